//! The partial aggregates of one slice of time, on the sending side of an exchange.
//!
//! They are few enough to stay in cache, where a plain index beats the state tables' kind.

use super::Window;
use crate::operators::Aggregate;
use crate::runtime::Stamped;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use std::hash::BuildHasher;
use swiftrill_state::{Key, prefetch, prefetch_key};

/// Past this size the entries leave a core's own cache, and are worth prefetching.
const CACHED_BYTES: usize = 512 << 10;

pub(super) struct Partials<K, Accumulator> {
    /// In the order of their arrival. That of the index would differ from run to run.
    entries: Vec<(K, Accumulator)>,
    index: HashTable<u32>,
    hasher: RandomState,
}

impl<K, Accumulator> Default for Partials<K, Accumulator> {
    fn default() -> Self {
        Partials { entries: Vec::new(), index: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<K: Key, Accumulator> Partials<K, Accumulator> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds a key that has no partial.
    #[inline]
    pub fn insert(&mut self, key: K, partial: Accumulator) {
        let Partials { entries, index, hasher } = self;
        let hash_of = |place: &u32| hasher.hash_one(&entries[*place as usize].0);
        index.insert_unique(hasher.hash_one(&key), entries.len() as u32, hash_of);
        entries.push((key, partial));
    }

    /// Lists where each key's partial likely is. With no stores among them, these lookups overlap.
    #[inline(never)]
    pub fn guess(&self, keys: &[K], guesses: &mut Vec<u32>) {
        let guess = |key| self.index.find(self.hasher.hash_one(key), |_| true).map_or(0, |it| *it);
        guesses.extend(keys.iter().map(guess));
        if size_of_val(&self.entries[..]) > CACHED_BYTES {
            let entries = guesses.iter().filter_map(|guess| self.entries.get(*guess as usize));
            entries.clone().for_each(prefetch);
            entries.for_each(|(key, _)| prefetch_key(key));
        }
    }

    /// Adds records while they lie in `slice` and find a partial, and says how many did.
    #[inline(never)]
    pub fn add_run<T>(
        &mut self,
        aggregate: &impl Aggregate<T, Accumulator = Accumulator>,
        slice: Window,
        keys: &[K],
        guesses: &[u32],
        records: &[Stamped<T>],
    ) -> usize {
        let Partials { entries, index, hasher } = self;
        let entries = entries.as_mut_slice();
        let mut add = |((key, guess), Stamped { time, value }): ((&K, &u32), &Stamped<T>)| {
            let has_key = |at: &u32| entries.get(*at as usize).is_some_and(|it| it.0 == *key);
            let find = || index.find(hasher.hash_one(key), has_key).copied();
            let place =
                slice.holds(*time).then(|| Some(*guess).filter(has_key).or_else(find))??;
            aggregate.add(&mut entries[place as usize].1, value, *time);
            Some(())
        };
        let mut all = keys.iter().zip(guesses).zip(records);
        all.position(|record| add(record).is_none()).unwrap_or(keys.len())
    }

    /// Takes out up to `count` partials. Until all have left, none can be found or added.
    pub fn take_some(&mut self, count: usize) -> impl ExactSizeIterator<Item = (K, Accumulator)> {
        // Clearing costs as much as the index has room for.
        if self.index.len() > self.index.capacity() / 16 {
            self.index.clear();
        } else if !self.index.is_empty() {
            self.index = HashTable::new();
        }
        self.entries.drain(self.entries.len().saturating_sub(count)..)
    }
}
