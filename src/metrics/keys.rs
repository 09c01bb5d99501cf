//! A sample of the keys that a worker has lately received.

use super::HotKey;
use smallvec::SmallVec;
use swiftrill_state::describe_key;

const SAMPLED: usize = 256;
const INLINE_BYTES: usize = 64;
/// A key is hot with this share of the sample, and enough hits that it is not chance.
const LEAST_SHARE: f64 = 0.05;
const LEAST_HITS: usize = 8;
const MOST_HOT_KEYS: usize = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Sampled {
    Short(SmallVec<u8, INLINE_BYTES>),
    /// Its hash tells it from others that begin alike.
    Long(u64, String),
}

#[derive(Clone, Default)]
pub(crate) struct KeySample {
    keys: Vec<Sampled>,
    oldest: usize,
}

impl KeySample {
    pub fn add(&mut self, encoded: &[u8]) {
        use std::hash::BuildHasher;
        let key = match encoded.len() {
            ..=INLINE_BYTES => Sampled::Short(SmallVec::from(encoded)),
            _ => {
                let hash = foldhash::fast::FixedState::default().hash_one(encoded);
                Sampled::Long(hash, describe_key(encoded))
            }
        };
        if self.keys.len() < SAMPLED {
            self.keys.reserve_exact(SAMPLED - self.keys.len());
            return self.keys.push(key);
        }
        self.keys[self.oldest] = key;
        self.oldest = (self.oldest + 1) % SAMPLED;
    }

    pub(super) fn hot_keys(mut self) -> Vec<HotKey> {
        self.keys.sort_unstable();
        let share = |hits: &[Sampled]| hits.len() as f64 / self.keys.len() as f64;
        let is_hot = |hits: &&[Sampled]| hits.len() >= LEAST_HITS && share(hits) >= LEAST_SHARE;
        let mut hot: Vec<_> = self.keys.chunk_by(PartialEq::eq).filter(is_hot).collect();
        hot.sort_by_key(|hits| std::cmp::Reverse(hits.len()));
        let describe = |hits: &[Sampled]| HotKey {
            key: match &hits[0] {
                Sampled::Short(encoded) => describe_key(encoded),
                Sampled::Long(_, text) => text.clone(),
            },
            share: share(hits),
        };
        hot.into_iter().take(MOST_HOT_KEYS).map(describe).collect()
    }
}
