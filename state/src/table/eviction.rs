//! Which entries leave a table that is over its memory, and how the slots that they leave are given
//! back. A hand goes round the ids, and spares those that have been used since it last passed.

use super::tier::BATCH;
use super::{Alarmed, EntryId, Save, Saver, Table};
use crate::error::Result;
use crate::spill::Entry;
use crate::{Key, Revive};
use std::rc::Rc;

/// What one call of [`Table::relieve`] came to.
#[derive(Clone, Copy)]
pub struct Relief {
    /// How many entries it has evicted or moved.
    pub entries: usize,
    /// Whether every entry has now had its turn, so that it is another table's.
    pub has_lapped: bool,
}

impl Relief {
    /// From a table that can do nothing now.
    pub const NONE: Relief = Relief { entries: 0, has_lapped: true };
}

impl<K: Key, C: Save + Revive> Table<K, C> {
    /// Does a batch of work towards the memory's limit: it evicts the entries that have gone unused
    /// for longest, or gives vacant slots back.
    ///
    /// An entry's changes are logged before it leaves. While a checkpoint's barrier has passed the
    /// table and is not yet complete, the log takes no later changes, so `may_log_changes` must be
    /// false. Without a `saver`, only entries that the log has whole can leave.
    pub fn relieve(
        &mut self,
        saver: Option<&mut Saver>,
        may_log_changes: bool,
        alarms: &mut impl Alarmed<C>,
    ) -> Result<Relief> {
        self.report();
        let Some(tier) = &mut self.tier else { return Ok(Relief::NONE) };
        if tier.memory.is_slack() && tier.reported.vacant > tier.reported.used / 32 {
            tier.trim_to.get_or_insert(self.entries.len() as EntryId);
        }
        let relief = match tier.trim_to {
            Some(bound) => self.trim_some(bound, alarms),
            None if tier.memory.is_full() => self.evict_some(saver, may_log_changes, alarms)?,
            None => Relief::NONE,
        };
        self.report();
        Ok(relief)
    }

    fn evict_some(
        &mut self,
        mut saver: Option<&mut Saver>,
        may_log_changes: bool,
        alarms: &mut impl Alarmed<C>,
    ) -> Result<Relief> {
        let tier = self.tier.as_mut().expect("it is being relieved");
        let bound = self.entries.id_bound();
        let ids = tier.hand.min(bound)..bound.min(tier.hand.saturating_add(BATCH as EntryId));
        tier.hand = if ids.end < bound { ids.end } else { 0 };
        let may_leave = |id: &EntryId| {
            let is_held = self.changed.contains(*id) && !(may_log_changes && saver.is_some())
                || self.unsaved.contains(*id) && saver.is_none()
                || tier.weights.get(*id) > Some(tier.memory.largest_spilled());
            !tier.referenced.remove(*id) && !is_held && self.entries.get(*id).is_some()
        };
        let leaving: smallvec::SmallVec<EntryId, BATCH> = ids.clone().filter(may_leave).collect();
        let relief = Relief { entries: leaving.len(), has_lapped: ids.end == bound };
        if leaving.is_empty() {
            return Ok(relief);
        }
        let memory = Rc::clone(&tier.memory);
        let (mut spill, mut dumper) = (memory.spill.borrow_mut(), memory.dumper.borrow_mut());
        let shelf = *tier.shelf.get_or_insert_with(|| spill.open_shelf());
        memory.note_spilling();
        self.prefetch_removals(leaving.iter().copied());
        let mut spilled = 0;
        for &id in &leaving {
            if let Some(saver) = saver.as_deref_mut()
                && self.changed.remove(id) | self.unsaved.remove(id)
            {
                self.save(id, saver);
            }
            let (key, cell) = self.entries.get_mut(id).expect("it was just seen");
            if !cell.is_vacant() {
                let times = alarms.take(cell);
                let Some((key, image)) = dumper.image(key, cell, &self.states) else {
                    // It stays, and the saver fails the job as it tries to store the same.
                    alarms.restore(id, cell, times);
                    continue;
                };
                spill.stage(&Entry { shelf, key, alarms: times, image });
                spilled += 1;
            }
            self.remove(id);
        }
        spill.append_staged()?;
        drop(spill);
        let tier = self.tier.as_mut().expect("it is being relieved");
        tier.cold += spilled;
        tier.note_alarms(shelf);
        Ok(relief)
    }

    /// Moves some entries from the top into vacant slots below `bound`, and frees what is above.
    fn trim_some(&mut self, bound: EntryId, alarms: &mut impl Alarmed<C>) -> Relief {
        let tier = self.tier.as_mut().expect("it is being relieved");
        for _ in 0..BATCH {
            let Some((from, to)) = self.entries.lower_top(bound) else {
                self.entries.release_spare();
                tier.trim_to = None;
                break;
            };
            let Some(to) = to else { continue };
            for set in [&mut self.changed, &mut self.unsaved, &mut tier.referenced] {
                if set.remove(from) {
                    set.insert(to);
                }
            }
            tier.weights.forget(from).into_iter().for_each(|bytes| tier.weights.put(to, bytes));
            let (_, cell) = self.entries.get_mut(to).expect("it has just moved there");
            let times = alarms.take(cell);
            alarms.restore(to, cell, times);
        }
        Relief { entries: BATCH, has_lapped: false }
    }
}
