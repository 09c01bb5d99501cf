//! Keeps a batch's table lookups in flight ahead of the record being processed.
//!
//! The batch is hashed first. Then each record starts the load of a later record's index bucket,
//! and of a nearer one's entry, so the cache misses overlap with each other and with the work. A
//! prefetch is only a hint, so it runs past watermarks.

use std::hash::Hash;
use swiftrill_state::{KeyMap, Probe, Prober};

/// How many lookups ahead an entry is loaded. Its bucket is loaded twice as far ahead.
const DISTANCE: usize = 16;

#[derive(Default)]
pub(super) struct Lookahead {
    pub prober: Prober,
    probes: Vec<Probe>,
    next: usize,
}

impl Lookahead {
    /// How many of the keys given to `begin` have not had their turn.
    #[inline]
    pub fn left(&self) -> usize {
        self.probes.len() - self.next
    }

    /// Starts on a batch. `map_of(n)` is the map in which the `n`-th key will be looked up.
    #[inline]
    pub fn begin<'k, 'm, K: Eq + Hash + 'k + 'm, V: 'm>(
        &mut self,
        keys: impl Iterator<Item = &'k K>,
        map_of: impl Fn(usize) -> Option<&'m KeyMap<K, V>>,
    ) {
        self.next = 0;
        self.probes.clear();
        self.probes.extend(keys.map(|key| self.prober.probe(key)));
        for (place, probe) in self.probes.iter().take(2 * DISTANCE).enumerate() {
            map_of(place).inspect(|map| map.prefetch_index(*probe));
        }
        for (place, probe) in self.probes.iter_mut().take(DISTANCE).enumerate() {
            map_of(place).inspect(|map| map.prefetch_entry(probe));
        }
    }

    /// The probe for the next key. `map_of(n)` is the map for the key `n` places after that.
    #[inline(always)]
    pub fn advance<'m, K: Eq + Hash + 'm, V: 'm>(
        &mut self,
        map_of: impl Fn(usize) -> Option<&'m KeyMap<K, V>>,
    ) -> Probe {
        let rest = &mut self.probes[self.next..];
        self.next += 1;
        if let Some(probe) = rest.get(2 * DISTANCE) {
            map_of(2 * DISTANCE).inspect(|map| map.prefetch_index(*probe));
        }
        if let Some(probe) = rest.get_mut(DISTANCE) {
            map_of(DISTANCE).inspect(|map| map.prefetch_entry(probe));
        }
        rest[0]
    }
}
