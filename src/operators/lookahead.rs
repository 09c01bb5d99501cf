//! Keeps a batch's table lookups in flight ahead of the record being processed.
//!
//! The batch is hashed first. Then each record's index bucket, its entry, and what that has on the
//! heap are prefetched in turn, each a little nearer to its use. So the cache misses overlap with
//! each other and with the work. A prefetch is only a hint, so it runs past watermarks.

use crate::runtime::Stamped;
use std::hash::Hash;
use swiftrill_state::{Key, KeyMap, Probe, Prober, Save, Table};

/// How many records are prefetched together. The processor stalls on many more.
const GROUP: usize = 8;
/// How many records ahead of its use each of the three is prefetched.
const BUCKETS_AHEAD: usize = 64;
const ENTRIES_AHEAD: usize = 32;
const HEAPS_AHEAD: usize = 8;

/// A map whose lookups can be prefetched, in stages that each read what the one before loaded.
pub(super) trait Staged {
    fn map(&self) -> &KeyMap<impl Eq + Hash, impl Sized>;

    #[inline(always)]
    fn entries(&self, probes: &mut [Probe]) {
        self.map().prefetch_entries(probes);
    }

    fn heaps(&self, _probes: &[Probe]) {}
}

impl<K: Eq + Hash, V> Staged for KeyMap<K, V> {
    #[inline(always)]
    fn map(&self) -> &KeyMap<impl Eq + Hash, impl Sized> {
        self
    }
}

impl<K: Key, C: Save> Staged for Table<K, C> {
    #[inline(always)]
    fn map(&self) -> &KeyMap<impl Eq + Hash, impl Sized> {
        self.entries()
    }

    #[inline(always)]
    fn entries(&self, probes: &mut [Probe]) {
        self.prefetch_entries(probes);
    }

    #[inline(always)]
    fn heaps(&self, probes: &[Probe]) {
        if std::mem::needs_drop::<(K, C)>() {
            probes.iter().for_each(|probe| self.prefetch_heap(probe.guess()));
        }
    }
}

#[derive(Default)]
pub(super) struct Lookahead {
    pub prober: Prober,
    probes: Vec<Probe>,
    next: usize,
    /// The probe at which there is more to prefetch.
    due: usize,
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
        (self.next, self.due) = (0, 0);
        self.probes.clear();
        self.probes.extend(keys.map(|key| self.prober.probe(key)));
    }

    /// The probe for the next key. `map` is where the keys after it will likely be looked up.
    #[inline(always)]
    pub fn advance(&mut self, map: Option<&impl Staged>) -> Probe {
        if self.next >= self.due {
            map.inspect(|map| self.prefetch(*map));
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
    fn prefetch(&mut self, map: &impl Staged) {
        let (len, next) = (self.probes.len(), self.next);
        if map.map().is_small() {
            self.due = len;
            return map.map().guess(&mut self.probes[next..]);
        }
        self.due = next + GROUP;
        let stage = |ahead: usize| {
            let start = if next == 0 { 0 } else { next + ahead };
            start.min(len)..(next + ahead + GROUP).min(len)
        };
        map.map().prefetch_buckets(&self.probes[stage(BUCKETS_AHEAD)]);
        map.entries(&mut self.probes[stage(ENTRIES_AHEAD)]);
        map.heaps(&self.probes[stage(HEAPS_AHEAD)]);
    }
}
