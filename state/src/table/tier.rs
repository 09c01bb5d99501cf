//! How a table stays within its worker's memory: it reports its size, and takes the entries that
//! it has evicted back from the spill before they are used.
//!
//! Lookups and updates know nothing of this. The owner warms a batch's keys first, and after that
//! a key that is not in the table has no state.

use super::id_set::IdSet;
use super::weights::Weights;
use super::{EntryId, Probe, Prober, Save, Table};
use crate::error::Result;
use crate::spill::{Alarms, Entry, Lookups, Scan, ShelfId};
use crate::{CodecError, Key, Memory, Revive, StateId, Usage, decode_key, heap_bytes};
use std::rc::Rc;

/// How many entries are evicted, moved or looked for together.
pub(super) const BATCH: usize = 128;
/// A table reports its size after this many touches.
const TOUCHES_PER_REPORT: usize = 16;

/// Keeps the alarms of a table's cells in step as the cells come, go and change their ids.
pub trait Alarmed<C> {
    /// Unsets the cell's alarms, and returns the times that they had.
    fn take(&mut self, _cell: &mut C) -> Alarms {
        [None; 2]
    }

    /// Sets them again, for the cell that now has this id.
    fn restore(&mut self, _id: EntryId, _cell: &mut C, _alarms: Alarms) {}
}

/// For cells that have no alarms.
impl<C> Alarmed<C> for () {}

pub(super) struct Tier {
    pub(super) memory: Rc<Memory>,
    pub(super) reported: Usage,
    unreported_touches: usize,
    pub(super) weights: Weights,
    /// It is opened by the first eviction.
    pub(super) shelf: Option<ShelfId>,
    pub(super) cold: usize,
    most_keys: usize,
    /// The earliest alarms on the shelf, or earlier.
    alarms: Alarms,
    /// The entries that have been used again since the hand last passed them.
    pub(super) referenced: IdSet,
    pub(super) hand: EntryId,
    /// While vacant slots are being given back: the id below which all entries are to be.
    pub(super) trim_to: Option<EntryId>,
    discarding: Option<Scan>,
    lookups: Lookups,
    places: Vec<u64>,
}

impl Drop for Tier {
    fn drop(&mut self) {
        self.memory.report(&mut self.reported, Usage::default());
    }
}

impl Tier {
    #[inline]
    pub(super) fn forget(&mut self, id: EntryId) {
        self.weights.forget(id);
    }

    pub(super) fn note_alarms(&mut self, shelf: ShelfId) {
        let spill = self.memory.spill.borrow();
        self.alarms = [0, 1].map(|queue| spill.next_alarm(shelf, queue).filter(|_| self.cold > 0));
    }
}

fn revive<K: Key, C: Revive>(entry: &Entry<'_>, states: &[StateId]) -> Result<(K, C), String> {
    let both = decode_key(entry.key).and_then(|key| Ok((key, C::revive(entry.image, states)?)));
    both.map_err(unreadable)
}

fn unreadable(cause: CodecError) -> String {
    format!("state does not deserialize as it was serialized: {cause}")
}

impl<K: Key, C: Save + Revive> Table<K, C> {
    /// Makes the table count against `memory`.
    #[must_use]
    pub fn within(mut self, memory: Option<&Rc<Memory>>) -> Self {
        self.tier = memory.map(|memory| {
            Box::new(Tier {
                memory: Rc::clone(memory),
                reported: Usage::default(),
                unreported_touches: TOUCHES_PER_REPORT,
                weights: Weights::default(),
                shelf: None,
                cold: 0,
                most_keys: 0,
                alarms: [None; 2],
                referenced: IdSet::default(),
                hand: 0,
                trim_to: None,
                discarding: None,
                lookups: Lookups::default(),
                places: Vec::new(),
            })
        });
        self
    }

    /// Notes that the entries of these lookups have been used, and may have grown.
    #[inline]
    pub fn account(&mut self, touched: &[Probe]) {
        let Some(tier) = &mut self.tier else { return };
        if std::mem::needs_drop::<(K, C)>() {
            let mut rest = touched;
            while let Some([probe, after @ ..]) = rest.get(tier.weights.wait..) {
                (rest, tier.weights.wait) = (after, tier.memory.weighing_stride() - 1);
                if let Some(id) = self.entries.likely(*probe)
                    && let Some((key, cell)) = self.entries.get(id)
                {
                    tier.weights.update(id, || heap_bytes(key) + cell.heap_bytes());
                    tier.unreported_touches = TOUCHES_PER_REPORT;
                }
            }
            tier.weights.wait -= rest.len();
        }
        tier.unreported_touches += touched.len();
        if tier.unreported_touches >= TOUCHES_PER_REPORT {
            self.report();
        }
    }

    /// Tells the memory how much the table holds now.
    pub fn report(&mut self) {
        let Some(tier) = &mut self.tier else { return };
        let Usage { used, vacant } = self.entries.usage();
        let used = used + tier.weights.bytes(self.entries.len());
        tier.memory.report(&mut tier.reported, Usage { used, vacant });
        tier.unreported_touches = 0;
        tier.most_keys = tier.most_keys.max(self.entries.len() + tier.cold);
    }

    /// About the most keys that it has had at once, those in the spill included.
    pub fn most_keys(&self) -> usize {
        self.tier.as_ref().map_or(self.entries.id_bound() as usize, |tier| tier.most_keys)
    }

    /// Whether any of its entries is in the spill.
    #[inline]
    pub fn has_cold(&self) -> bool {
        self.tier.as_ref().is_some_and(|tier| tier.cold > 0)
    }

    /// Brings back those of `keys` that are in the spill, and marks the others as in use. All stay
    /// in the table until it is next [relieved](Self::relieve).
    ///
    /// # Errors
    ///
    /// Like all that use the spill: [`Error::Io`](crate::Error::Io) or
    /// [`Error::Damaged`](crate::Error::Damaged), after which the table is of no more use.
    pub fn warm<'k>(
        &mut self,
        keys: impl Iterator<Item = &'k K>,
        alarms: &mut impl Alarmed<C>,
    ) -> Result<()> {
        let (prober, mut keys) = (Prober::default(), keys.peekable());
        while let Some(tier) = self.tier.as_mut().filter(|_| keys.peek().is_some()) {
            let batch: smallvec::SmallVec<&K, BATCH> = keys.by_ref().take(BATCH).collect();
            let mut probes: smallvec::SmallVec<Probe, BATCH> =
                batch.iter().map(|key| prober.probe(*key)).collect();
            self.entries.prefetch_buckets(&probes);
            self.entries.prefetch_entries(&mut probes);
            // The spill's traffic pushes even these small sets out of the cache.
            for probe in &probes {
                tier.referenced.prefetch(probe.guess());
                self.changed.prefetch(probe.guess());
            }
            let (shelf, mut spill) =
                (tier.shelf.filter(|_| tier.cold > 0), tier.memory.spill.borrow_mut());
            for (key, probe) in batch.into_iter().zip(probes) {
                match (self.entries.find(probe, key), shelf) {
                    (Some(id), _) => tier.referenced.insert(id),
                    (None, Some(shelf)) => spill.look_for(shelf, key, 0, &mut tier.lookups),
                    (None, None) => {}
                }
            }
            let Some(shelf) = shelf else { continue };
            spill.find(shelf, &mut tier.lookups)?;
            tier.places.extend(tier.lookups.found.iter().map(|(_, place)| place));
            drop(spill);
            self.take_back(alarms, |_| ())?;
        }
        Ok(())
    }

    /// Moves the entries at the tier's `places` into the table.
    fn take_back(
        &mut self,
        alarms: &mut impl Alarmed<C>,
        mut each: impl FnMut(EntryId),
    ) -> Result<()> {
        let Some(tier) = &mut self.tier else { return Ok(()) };
        let (prober, mut spill) = (Prober::default(), tier.memory.spill.borrow_mut());
        let mut revived = Vec::with_capacity(tier.places.len());
        for place in tier.places.drain(..) {
            let taken =
                spill.take(place, |it| Ok((revive::<K, C>(&it, &self.states)?, it.alarms)))?;
            let Some(((key, cell), times)) = taken else { continue };
            let probe = prober.probe(&key);
            self.entries.prefetch_buckets(&[probe]);
            revived.push((probe, key, cell, times));
        }
        for (probe, key, cell, times) in revived {
            let heap = heap_bytes(&key) + cell.heap_bytes();
            let id = self.entries.insert(probe, key, cell);
            if std::mem::needs_drop::<(K, C)>() {
                tier.weights.put(id, heap);
            }
            alarms.restore(id, self.entries.get_mut(id).expect("it was just inserted").1, times);
            tier.cold -= 1;
            each(id);
        }
        drop(spill);
        self.report();
        Ok(())
    }

    /// Shows `each` the cell of every one of `keys` that has one, here or in the spill, with the
    /// key's place among them.
    pub fn peek<'k>(
        &mut self,
        keys: impl Iterator<Item = &'k K>,
        mut each: impl FnMut(usize, &C),
    ) -> Result<()> {
        let prober = Prober::default();
        let mut cold = self.tier.as_deref_mut().filter(|tier| tier.cold > 0);
        for (place, key) in keys.enumerate() {
            let hot = self.entries.find(prober.probe(key), key).and_then(|id| self.entries.get(id));
            match (hot, &mut cold) {
                (Some((_, cell)), _) => each(place, cell),
                (None, Some(Tier { memory, shelf: Some(shelf), lookups, .. })) => {
                    memory.spill.borrow().look_for(*shelf, key, place, lookups);
                }
                (None, _) => {}
            }
        }
        let Some(Tier { memory, shelf: Some(shelf), lookups, .. }) = cold else { return Ok(()) };
        let mut spill = memory.spill.borrow_mut();
        spill.find(*shelf, lookups)?;
        lookups.found.iter().try_for_each(|&(label, place)| {
            let found = spill.read(place, |entry| revive::<K, C>(&entry, &self.states))?;
            found.iter().for_each(|(_, (_, cell))| each(label, cell));
            Ok(())
        })
    }

    /// No entry in the spill has an alarm in that queue before this time.
    #[inline]
    pub fn next_cold_alarm(&self, queue: usize) -> Option<i64> {
        self.tier.as_ref()?.alarms[queue]
    }

    /// Brings back a batch of the entries with the earliest alarms in a queue, as far as `until`.
    pub fn wake_some(
        &mut self,
        queue: usize,
        until: i64,
        alarms: &mut impl Alarmed<C>,
    ) -> Result<()> {
        let Some(tier) = &mut self.tier else { return Ok(()) };
        let Some(shelf) = tier.shelf else { return Ok(()) };
        tier.memory.spill.borrow_mut().pop_alarms(
            (shelf, queue),
            until,
            BATCH,
            &mut tier.places,
        )?;
        tier.note_alarms(shelf);
        self.take_back(alarms, |_| ())
    }

    /// Begins a walk over the entries that are in the spill now, if there are any.
    pub fn begin_scan(&self) -> Option<Scan> {
        self.tier.as_ref().filter(|it| it.cold > 0).map(|it| it.memory.spill.borrow().begin_scan())
    }

    /// Lists the next places of a walk, and says whether they are the last.
    fn advance(&mut self, scan: &mut Scan) -> Result<bool> {
        let Some(Tier { memory, shelf: Some(shelf), places, .. }) = self.tier.as_deref_mut() else {
            return Ok(true);
        };
        memory.spill.borrow().scan_some(*shelf, scan, BATCH, places)
    }

    /// Brings back the next entries of a walk, and says whether they were the last.
    pub fn scan_back(
        &mut self,
        scan: &mut Scan,
        alarms: &mut impl Alarmed<C>,
        each: impl FnMut(EntryId),
    ) -> Result<bool> {
        let is_done = self.advance(scan)?;
        self.take_back(alarms, each).map(|()| is_done)
    }

    /// Gives `each` the keys of the next entries of a walk, and says whether they were the last.
    pub fn scan_keys(&mut self, scan: &mut Scan, mut each: impl FnMut(K)) -> Result<bool> {
        let is_done = self.advance(scan)?;
        let Some(tier) = &mut self.tier else { return Ok(true) };
        for place in tier.places.drain(..) {
            tier.memory
                .spill
                .borrow()
                .read(place, |it| decode_key(it.key).map(&mut each).map_err(unreadable))?;
        }
        Ok(is_done)
    }

    /// Drops some of its entries in the spill, and says whether none is left.
    pub(super) fn discard_cold(&mut self) -> Result<bool> {
        let begun = self.tier.as_mut().and_then(|tier| tier.discarding.take());
        if let Some(mut scan) = begun.or_else(|| self.begin_scan()) {
            let is_done = self.advance(&mut scan)?;
            let tier = self.tier.as_mut().expect("it has spilled");
            for place in tier.places.drain(..) {
                tier.memory.spill.borrow_mut().take(place, |_| Ok(()))?;
                tier.cold -= 1;
            }
            tier.discarding = (!is_done).then_some(scan);
            return Ok(false);
        }
        if let Some(tier) = &mut self.tier {
            tier.shelf
                .take()
                .into_iter()
                .for_each(|it| tier.memory.spill.borrow_mut().close_shelf(it));
            (tier.weights, tier.referenced, tier.hand, tier.trim_to) = Default::default();
        }
        Ok(true)
    }
}
