//! A hash map made for batches: its lookups can be prefetched, its entries keep their ids, and
//! no call does more than a bounded amount of work.

use super::{index::Index, slab::Slab};
use crate::Usage;
use std::hash::Hash;
use std::num::NonZeroU32;
use std::sync::LazyLock;

/// One seed for the process, so that a [`Probe`] suits every map.
static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

const CACHED_BYTES: usize = 512 << 10;
const INDEX_BYTES_PER_ENTRY: usize = 20;

/// Names an entry for as long as it is in its map. Ids are small, and are reused.
pub type EntryId = u32;

/// A lookup in progress. It stays right whatever happens to the map meanwhile.
#[derive(Clone, Copy)]
pub struct Probe {
    hash: NonZeroU32,
    guess: EntryId,
}

impl Probe {
    /// The id that the key had when it was prefetched, or else one that no entry has.
    #[inline(always)]
    pub fn guess(self) -> EntryId {
        self.guess
    }
}

/// Starts lookups for every [`KeyMap`].
#[derive(Clone)]
pub struct Prober(ahash::RandomState);

impl Default for Prober {
    fn default() -> Self {
        Prober(HASHER.clone())
    }
}

impl Prober {
    /// Hashes `key`.
    #[inline(always)]
    pub fn probe<K: Hash>(&self, key: &K) -> Probe {
        let hash = NonZeroU32::MIN | (self.0.hash_one(key) >> 32) as u32;
        Probe { hash, guess: EntryId::MAX }
    }
}

/// A hash map whose cache misses overlap when a batch is looked up in three passes.
///
/// ```
/// use swiftrill_state::{KeyMap, Prober};
///
/// let (prober, mut counts) = (Prober::default(), KeyMap::new());
/// let words = ["to", "be", "or", "not", "to", "be"];
/// let mut probes = words.map(|word| prober.probe(&word));
/// counts.prefetch_buckets(&probes);
/// counts.prefetch_entries(&mut probes);
/// for (word, probe) in words.into_iter().zip(probes) {
///     let id = counts.find(probe, &word).unwrap_or_else(|| counts.insert(probe, word, 0));
///     *counts.get_mut(id).unwrap().1 += 1;
/// }
/// assert_eq!(counts.get(0), Some((&"to", &2)));
/// ```
pub struct KeyMap<K, V> {
    index: Index,
    entries: Slab<(K, V)>,
    cleared_buckets: usize,
}

impl<K: Eq + Hash, V> Default for KeyMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Eq + Hash, V> KeyMap<K, V> {
    /// An empty map, which has allocated nothing.
    pub fn new() -> Self {
        KeyMap { index: Index::default(), entries: Slab::new(), cleared_buckets: 0 }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every entry's id is below this.
    pub fn id_bound(&self) -> EntryId {
        self.entries.end()
    }

    /// The memory that it takes, apart from what its entries hold on the heap.
    pub fn usage(&self) -> Usage {
        let slot_bytes = size_of::<Option<(K, V)>>();
        let (index, vacant_slots) =
            (self.index.usage(), (self.id_bound() as usize).saturating_sub(self.len()));
        let used = index.used + self.len() * slot_bytes;
        Usage { used, vacant: index.vacant + vacant_slots * slot_bytes }
    }

    /// The id of an entry with the hash of `probe`, which is nearly always that of its key.
    #[inline]
    pub(super) fn likely(&self, probe: Probe) -> Option<EntryId> {
        self.index.find(probe.hash, |_| true)
    }

    /// Gives up the highest slot, unless that is below `bound` or its entry finds no other. Returns
    /// its id, and that of the slot that its entry has moved to if it had one.
    pub(super) fn lower_top(&mut self, bound: EntryId) -> Option<(EntryId, Option<EntryId>)> {
        let (from, to) = self.entries.lower_top(bound)?;
        if let Some((to, (key, _))) = to.and_then(|to| Some((to, self.entries.get(to)?))) {
            let hash = Prober::default().probe(key).hash;
            self.index.remove(hash, from);
            self.index.insert(hash, to);
        }
        Some((from, to))
    }

    /// Gives back the memory above the highest slot, and that of an index that is far too large.
    pub(super) fn release_spare(&mut self) {
        self.entries.release_spare();
        self.index.shrink();
    }

    /// Whether it is small enough to stay in a core's own cache, where prefetching only costs.
    #[inline]
    pub fn is_small(&self) -> bool {
        self.id_bound() as usize * (size_of::<(K, V)>() + INDEX_BYTES_PER_ENTRY) <= CACHED_BYTES
    }

    /// Notes in each probe where its entry likely is.
    #[inline]
    pub fn guess(&self, probes: &mut [Probe]) {
        self.index.guess(probes.iter_mut().map(|probe| (probe.hash, &mut probe.guess)));
    }

    /// Starts loading the index buckets that these lookups need.
    #[inline]
    pub fn prefetch_buckets(&self, probes: &[Probe]) {
        self.index.prefetch(probes.iter().map(|probe| probe.hash));
    }

    /// Reads those buckets, and starts loading the entries that they point to.
    #[inline]
    pub fn prefetch_entries(&self, probes: &mut [Probe]) {
        self.guess(probes);
        // The tighter this loop, the more page walks the processor has in flight.
        probes.iter().for_each(|probe| self.entries.prefetch(probe.guess));
    }

    /// Starts loading the entry at `id`.
    #[inline]
    pub fn prefetch_id(&self, id: EntryId) {
        self.entries.prefetch(id);
    }

    /// The id of `key`, which `probe` was made from.
    #[inline(always)]
    pub fn find(&self, probe: Probe, key: &K) -> Option<EntryId> {
        let holds_key = |id| self.entries.get(id).is_some_and(|(held, _)| held == key);
        if probe.guess != EntryId::MAX && holds_key(probe.guess) {
            return Some(probe.guess);
        }
        self.index.find(probe.hash, holds_key)
    }

    /// The value of `key`, which `probe` was made from.
    #[inline(always)]
    pub fn find_mut(&mut self, probe: Probe, key: &K) -> Option<&mut V> {
        let id = self.find(probe, key)?;
        self.get_mut(id).map(|(_, value)| value)
    }

    /// Adds a key that is not in the map.
    #[inline]
    pub fn insert(&mut self, probe: Probe, key: K, value: V) -> EntryId {
        let id = self.entries.insert((key, value));
        self.index.insert(probe.hash, id);
        id
    }

    /// The entry at `id`.
    #[inline(always)]
    pub fn get(&self, id: EntryId) -> Option<(&K, &V)> {
        self.entries.get(id).map(|(key, value)| (key, value))
    }

    /// The entry at `id`, to change its value.
    #[inline(always)]
    pub fn get_mut(&mut self, id: EntryId) -> Option<(&K, &mut V)> {
        self.entries.get_mut(id).map(|(key, value)| (&*key, value))
    }

    /// Drops the entry at `id`, if there is one.
    pub fn remove(&mut self, id: EntryId) {
        if let Some((key, _)) = self.entries.get(id) {
            self.index.remove(Prober::default().probe(key).hash, id);
            self.entries.remove(id);
        }
    }

    /// Moves up to `limit` entries into `each`, and says whether the map is empty and ready for
    /// use again. Until it is, only this method may be called.
    #[inline]
    pub fn drain_some(&mut self, limit: usize, mut each: impl FnMut(K, V)) -> bool {
        for _ in 0..limit {
            match self.entries.pop() {
                Some((key, value)) => each(key, value),
                None => return self.index.clear_some(&mut self.cleared_buckets, limit * 4),
            }
        }
        false
    }
}
