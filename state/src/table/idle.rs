//! Entries that have fallen empty stay for a while, in case their keys come back: that saves a
//! removal and an insertion. They may add an eighth to the table, and double it if keys do return.

use super::id_set::IdSet;
use super::{EntryId, Save, Table};
use crate::{Key, Revive};
use smallvec::SmallVec;
use std::collections::VecDeque;

const AT_A_TIME: usize = 128;
/// Idle entries pay if more than one in this many is used again.
const PAYING_SHARE: usize = 16;
/// What an idle cell may keep on the heap, such as the room of a list that has been drained.
const MAX_HEAP_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Idle {
    /// Oldest first. Since it was listed, an entry may have been filled, moved or removed.
    pub queue: VecDeque<EntryId>,
    listed: IdSet,
    /// The most entries that the table has had with none of them idle.
    needed: usize,
    /// How many more it may have, for the returns that it has seen.
    earned: usize,
}

impl Idle {
    #[inline]
    fn most_entries(&self) -> usize {
        self.needed + (self.earned + self.needed / 8).min(self.needed)
    }
}

impl<K: Key, C: Save + Revive> Table<K, C> {
    /// Lists an entry whose cell is vacant, to be freed if it stays so. One that keeps much on the
    /// heap is freed now.
    #[inline]
    pub fn release_later(&mut self, id: EntryId) {
        if std::mem::needs_drop::<C>()
            && self.entries.get(id).is_some_and(|(_, cell)| cell.heap_bytes() > MAX_HEAP_BYTES)
        {
            return self.release_if_vacant(id);
        }
        let Idle { queue, listed, needed, .. } = &mut self.idle;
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
        for _ in 0..(2 * added).div_ceil(AT_A_TIME) {
            if !self.has_idle() || self.entries.len() <= self.idle.most_entries() {
                return;
            }
            self.release_some_idle();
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
        let returned = ids.iter().filter(|id| self.entries.get(**id).is_some()).count();
        let Idle { earned, needed, .. } = &mut self.idle;
        *earned = (*earned + PAYING_SHARE * returned).saturating_sub(count).min(*needed);
        self.report();
        count > 0
    }
}
