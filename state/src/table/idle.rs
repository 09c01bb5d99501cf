//! Entries that have fallen empty stay for a while, since their keys often come back: that saves
//! a removal and an insertion. The table holds at most about twice the entries that it has needed.

use super::id_set::IdSet;
use super::{EntryId, Save, Table};
use crate::{Key, Revive};
use smallvec::SmallVec;
use std::collections::VecDeque;

const AT_A_TIME: usize = 128;

#[derive(Default)]
pub(super) struct Idle {
    /// Oldest first. Since it was listed, an entry may have been filled, moved or removed.
    queue: VecDeque<EntryId>,
    listed: IdSet,
    /// The most entries that the table has had with none of them idle.
    needed: usize,
}

impl<K: Key, C: Save + Revive> Table<K, C> {
    /// Lists an entry whose cell is vacant, to be freed if it stays so.
    #[inline]
    pub fn release_later(&mut self, id: EntryId) {
        let Idle { queue, listed, needed } = &mut self.idle;
        if !listed.contains(id) {
            if queue.is_empty() {
                *needed = self.entries.len().max(*needed);
            }
            listed.insert(id);
            queue.push_back(id);
        }
    }

    /// Frees idle entries if they have become too many, given that `added` may be new.
    #[inline]
    pub fn limit_idle(&mut self, added: usize) {
        let mut turns = (2 * added).div_ceil(AT_A_TIME);
        while turns > 0 && self.entries.len() > 2 * self.idle.needed && self.release_some_idle() {
            turns -= 1;
        }
    }

    /// Whether any entry is listed as idle.
    #[inline]
    pub fn has_idle(&self) -> bool {
        !self.idle.queue.is_empty()
    }

    /// Frees some of the idle entries, and says whether any was listed.
    #[inline(never)]
    pub fn release_some_idle(&mut self) -> bool {
        let count = self.idle.queue.len().min(AT_A_TIME);
        let ids: SmallVec<EntryId, AT_A_TIME> = self.idle.queue.drain(..count).collect();
        for id in &ids {
            self.idle.listed.remove(*id);
            self.entries.prefetch_id(*id);
        }
        self.release_vacant(ids.iter().copied());
        self.report();
        count > 0
    }
}
