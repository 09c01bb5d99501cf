//! Hashes a batch of keys and prefetches their entries before the first of them is needed.
//!
//! The cache misses of a batch then overlap. A prefetch is only a hint, so it runs past watermarks.

use crate::runtime::{BATCH_RECORDS, Stamped};
use crate::time::Timestamp;
use std::hash::Hash;
use std::ops::Range;
use swiftrill_state::{KeyMap, Probe, Prober};

#[derive(Default)]
pub(super) struct Lookahead {
    pub prober: Prober,
    probes: Vec<Probe>,
    used: usize,
}

impl Lookahead {
    /// The numbers of the probes for the first of the `upcoming` records, at most `count`. The
    /// caller must take exactly those records. `map_at` gives the map for a record of that time.
    #[inline]
    pub fn next<'a, K: Eq + Hash + 'a, M, V: 'a>(
        &mut self,
        upcoming: &[Stamped<(K, M)>],
        count: usize,
        map_at: impl Fn(Timestamp) -> Option<&'a KeyMap<K, V>>,
    ) -> Range<usize> {
        if self.used == self.probes.len() {
            let batch = upcoming.iter().take(BATCH_RECORDS);
            self.prepare(batch.map(|record| (&record.value.0, map_at(record.time))));
        }
        let first = self.used;
        self.used = (first + count).min(self.probes.len());
        first..self.used
    }

    /// Replaces the probes with one for each lookup, numbered from zero.
    #[inline]
    pub fn prepare<'k, 'm, K: Eq + Hash + 'k + 'm, V: 'm>(
        &mut self,
        lookups: impl Iterator<Item = (&'k K, Option<&'m KeyMap<K, V>>)> + Clone,
    ) {
        self.used = 0;
        self.probes.clear();
        self.probes.extend(lookups.clone().map(|(key, map)| {
            let probe = self.prober.probe(key);
            map.inspect(|map| map.prefetch_index(probe));
            probe
        }));
        for ((_, map), probe) in lookups.zip(&mut self.probes) {
            map.inspect(|map| map.prefetch_entry(probe));
        }
    }

    #[inline(always)]
    pub fn probe(&self, number: usize) -> Probe {
        self.probes[number]
    }
}
