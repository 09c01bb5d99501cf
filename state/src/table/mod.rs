//! The write-back table that holds a worker's hot entries, decoded, in front of the log.
//!
//! A barrier only swaps two sets of ids. The entries that had changed by then are saved later, a
//! few at a time, and one that is touched before its turn is saved first. So a checkpoint holds
//! every entry as it was at the barrier, though processing never pauses for it.

mod eviction;
mod id_set;
mod idle;
mod index;
mod key_map;
mod memory;
mod pager;
mod saver;
mod size;
mod slab;
mod tier;
mod weights;

pub use key_map::{EntryId, KeyMap, Probe, Prober};
pub(crate) use memory::random_access_vec;
pub use memory::{prefetch, prefetch_for_write, prefetch_key};
pub use pager::Pager;
pub use saver::{EntryWriter, SaveFailure, Saver};

pub use eviction::Relief;
pub use size::TableSize;
pub use tier::Alarmed;

use crate::{Key, Namespace, Result, Revive, StateId};
use id_set::IdSet;
use idle::Idle;
use std::sync::Arc;
use tier::Tier;

/// What a [`Table`] holds for one key.
pub trait Save {
    /// Writes what has changed since the last call.
    fn save(&mut self, out: &mut EntryWriter<'_>);

    /// Whether it holds nothing, and the log holds nothing for it either.
    fn is_vacant(&self) -> bool;

    /// Writes all that the log holds for it, which is all that it has: it has just been saved.
    fn dump(&self, out: &mut EntryWriter<'_>);

    /// About how many bytes it holds on the heap. It must not walk a whole collection for that.
    fn heap_bytes(&self) -> usize;

    /// Starts loading what its next use will likely read on the heap.
    #[inline]
    fn prefetch_heap(&self) {}
}

/// A map from keys to cells that knows what its next checkpoint must write.
///
/// ```
/// use swiftrill_state::{KEY_GROUPS, Prober, Saver, StateId, Table, ValueState};
///
/// let mut saver = Saver::new(0..KEY_GROUPS);
/// let mut table = Table::<u64, ValueState<u32>>::new([StateId(1)].into());
/// let id = table.find_or_insert(Prober::default().probe(&7u64), 7, ValueState::default);
/// table.touch(id, &mut saver).unwrap().1.set(1);
///
/// table.begin_snapshot();
/// while !table.save_some(100, &mut saver) {}
/// assert!(saver.log().flush().is_some());
///
/// // Nothing has changed since.
/// table.begin_snapshot();
/// while !table.save_some(100, &mut saver) {}
/// assert!(saver.log().flush().is_none());
/// ```
pub struct Table<K, C> {
    entries: KeyMap<K, C>,
    /// Touched since the last barrier.
    changed: IdSet,
    /// Touched before the last barrier, and not yet in the log.
    unsaved: IdSet,
    idle: Idle,
    states: Arc<[StateId]>,
    namespace: Option<Namespace>,
    tier: Option<Box<Tier>>,
}

impl<K: Key, C: Save> Table<K, C> {
    /// A table whose cells are logged as `states`, one for each part.
    ///
    /// # Panics
    ///
    /// If `states` is empty.
    pub fn new(states: Arc<[StateId]>) -> Self {
        assert!(!states.is_empty(), "a table has a state");
        let (entries, changed, unsaved, idle) = Default::default();
        Table { entries, changed, unsaved, idle, states, namespace: None, tier: None }
    }

    /// The entries, for reading and prefetching.
    #[inline(always)]
    pub fn entries(&self) -> &KeyMap<K, C> {
        &self.entries
    }

    /// As [`KeyMap::prefetch_entries`], and also what a change to those entries looks at.
    #[inline]
    pub fn prefetch_entries(&self, probes: &mut [Probe]) {
        self.entries.prefetch_entries(probes);
        for set in [&self.changed, &self.unsaved].into_iter().filter(|set| set.is_large()) {
            probes.iter().for_each(|probe| set.prefetch(probe.guess()));
        }
    }

    /// Reads the entry at `id`, and starts loading what it has on the heap.
    #[inline(always)]
    pub fn prefetch_heap(&self, id: EntryId) {
        if let Some((key, cell)) = self.entries.get(id) {
            prefetch_key(key);
            cell.prefetch_heap();
        }
    }

    /// The id of `key`, which gets the cell `empty()` if it has none.
    #[inline(always)]
    pub fn find_or_insert(&mut self, probe: Probe, key: K, empty: impl FnOnce() -> C) -> EntryId {
        match self.entries.find(probe, &key) {
            Some(id) => id,
            None => self.entries.insert(probe, key, empty()),
        }
    }

    /// The entry at `id`, to change it.
    #[inline(always)]
    pub fn touch(&mut self, id: EntryId, saver: &mut Saver) -> Option<(&K, &mut C)> {
        if self.unsaved.remove(id) {
            self.save(id, saver);
        }
        // A mark on a vacant slot would pass to an entry that is moved there.
        self.entries.get_mut(id).inspect(|_| self.changed.insert(id))
    }

    /// Lets `change` at the entry of `key`, which gets the cell `empty()` if it has none.
    #[inline(always)]
    pub fn update<R>(
        &mut self,
        probe: Probe,
        key: K,
        empty: impl FnOnce() -> C,
        saver: &mut Saver,
        change: impl FnOnce(EntryId, &K, &mut C) -> R,
    ) -> R {
        let guess = probe.guess();
        let guessed = if self.unsaved.contains(guess) { None } else { self.entries.get_mut(guess) };
        let (id, (key, cell)) = match guessed.filter(|(held, _)| **held == key) {
            Some(entry) => {
                self.changed.insert(guess);
                (guess, entry)
            }
            None => {
                let id = self.find_or_insert(probe, key, empty);
                (id, self.touch(id, saver).expect("it was just found"))
            }
        };
        change(id, key, cell)
    }

    /// The entry at `id`, for a change that the log has already or has no use for.
    #[inline]
    pub fn get_unlogged(&mut self, id: EntryId) -> Option<(&K, &mut C)> {
        self.entries.get_mut(id)
    }

    /// Sets the cell of `key` to one that the log has already.
    pub fn load(&mut self, probe: Probe, key: K, cell: C) {
        match self.entries.find_mut(probe, &key) {
            Some(held) => *held = cell,
            None => drop(self.entries.insert(probe, key, cell)),
        }
    }

    /// Frees the entry at `id` if its cell is vacant.
    #[inline]
    pub fn release_if_vacant(&mut self, id: EntryId) {
        if self.entries.get(id).is_some_and(|(_, cell)| cell.is_vacant()) {
            self.remove(id);
        }
    }

    #[inline]
    fn remove(&mut self, id: EntryId) {
        self.changed.remove(id);
        self.unsaved.remove(id);
        self.entries.remove(id);
        self.tier.iter_mut().for_each(|tier| tier.forget(id));
    }

    #[inline]
    fn prefetch_removals(&self, ids: impl Iterator<Item = EntryId>) {
        let prober = Prober::default();
        for (key, _) in ids.filter_map(|id| self.entries.get(id)) {
            self.entries.prefetch_buckets(&[prober.probe(key)]);
        }
    }

    /// The same for several entries, with their cache misses overlapped.
    fn release_vacant(&mut self, ids: impl Iterator<Item = EntryId> + Clone) {
        let is_vacant = |id: &_| self.entries.get(*id).is_some_and(|(_, cell)| cell.is_vacant());
        if ids.clone().any(|id| is_vacant(&id)) {
            self.prefetch_removals(ids.clone().filter(is_vacant));
            ids.for_each(|id| self.release_if_vacant(id));
        }
    }

    /// Whether anything may have changed since the last barrier.
    #[inline]
    pub fn has_changes(&self) -> bool {
        !self.changed.is_unused()
    }

    /// Marks a barrier.
    ///
    /// # Panics
    ///
    /// If the previous snapshot is not complete.
    pub fn begin_snapshot(&mut self) {
        assert!(self.unsaved.is_unused(), "one checkpoint is in flight at a time");
        std::mem::swap(&mut self.changed, &mut self.unsaved);
    }

    /// Saves about `limit` entries, and says whether the snapshot is complete.
    pub fn save_some(&mut self, limit: usize, saver: &mut Saver) -> bool {
        let mut work = 0;
        while work < limit
            && let Some(ids) = self.unsaved.pop_some(limit)
        {
            work += 1;
            ids.clone().for_each(|id| self.entries.prefetch_id(id));
            for id in ids.clone() {
                work += 1;
                self.save(id, saver);
            }
            self.release_vacant(ids);
        }
        self.unsaved.is_unused()
    }

    #[inline(never)]
    fn save(&mut self, id: EntryId, saver: &mut Saver) {
        if let Some((key, cell)) = self.entries.get_mut(id)
            && let Some(mut out) = saver.entry(key, &self.states, self.namespace)
        {
            cell.save(&mut out);
        }
    }

    /// Empties the table over several calls, and says when it is done. The log is not told: the
    /// caller drops the namespace. Until it is done, only `save_some` may be called besides.
    ///
    /// # Errors
    ///
    /// Those of [`warm`](Self::warm).
    pub fn discard_some(&mut self, limit: usize, saver: &mut Saver) -> Result<bool>
    where
        C: Revive,
    {
        self.changed.clear();
        let is_done = self.save_some(limit, saver)
            && self.discard_cold()?
            && self.entries.drain_some(limit * 4, |_, _| ());
        self.report();
        Ok(is_done)
    }

    /// Puts a table that is new or emptied, with any memory that it has grown, to use for a namespace.
    pub fn reuse_for(&mut self, namespace: Namespace) {
        self.namespace = Some(namespace);
    }
}
