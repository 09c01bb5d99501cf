//! Keeps a batch's table lookups in flight ahead of the record being processed.
//!
//! The batch is hashed first. Then, before each group of records, the entries of the next group
//! and the index buckets of the one after are prefetched, so the cache misses overlap with each
//! other and with the work. A prefetch is only a hint, so it runs past watermarks.

use crate::runtime::Stamped;
use std::hash::Hash;
use swiftrill_state::{KeyMap, Probe, Prober};

const GROUP: usize = 64;

#[derive(Default)]
pub(super) struct Lookahead {
    pub prober: Prober,
    probes: Vec<Probe>,
    next: usize,
}

impl Lookahead {
    /// Starts on the rest of an input batch, unless it has already. Each record that is then
    /// taken needs one [`advance`](Self::advance).
    #[inline]
    pub fn cover<K: Hash, M>(&mut self, upcoming: &[Stamped<(K, M)>]) {
        if self.next == self.probes.len() {
            self.begin(upcoming.iter().map(|record| &record.value.0));
        }
    }

    /// Starts on a batch of keys.
    #[inline]
    pub fn begin<'k, K: Hash + 'k>(&mut self, keys: impl Iterator<Item = &'k K>) {
        self.next = 0;
        self.probes.clear();
        self.probes.extend(keys.map(|key| self.prober.probe(key)));
    }

    /// The probe for the next key. `map` is where the keys after it will likely be looked up.
    #[inline(always)]
    pub fn advance<K: Eq + Hash, V>(&mut self, map: Option<&KeyMap<K, V>>) -> Probe {
        if self.next.is_multiple_of(GROUP) {
            map.inspect(|map| self.prefetch(map));
        }
        self.next += 1;
        self.probes[self.next - 1]
    }

    /// The probes of the last `count` keys.
    #[inline]
    pub fn last(&self, count: usize) -> &[Probe] {
        &self.probes[self.next - count..self.next]
    }

    #[inline(never)]
    fn prefetch<K: Eq + Hash, V>(&mut self, map: &KeyMap<K, V>) {
        let mut groups = self.probes[self.next..].chunks_mut(GROUP);
        let [now, next, later] = std::array::from_fn(|_| groups.next().unwrap_or_default());
        if self.next == 0 {
            map.prefetch_buckets(now);
            map.prefetch_buckets(next);
            map.prefetch_entries(now);
        }
        map.prefetch_entries(next);
        map.prefetch_buckets(later);
    }
}
