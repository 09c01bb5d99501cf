//! Which entries of a table need attention when the watermark moves.
//!
//! Timers themselves live in their key's state, where they are checkpointed. The queue has one
//! live item for a key, at or before its earliest timer, and is rebuilt by a restore. Deleting or
//! postponing a timer leaves the queue alone: the item is checked when it comes up, or swept
//! away if many like it gather first.

use super::Timestamp;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::num::NonZeroI64;
use swiftrill_state::EntryId;

/// The time of a key's live item in the queue, if it has one.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Alarm(Option<NonZeroI64>);

impl Alarm {
    /// No timer is at `Timestamp::MIN`, which leaves that pattern free to mean "none".
    #[inline]
    fn at(time: Timestamp) -> Self {
        Alarm(NonZeroI64::new(time.as_nanos() ^ i64::MIN))
    }

    #[inline]
    pub(crate) fn time(self) -> Option<Timestamp> {
        self.0.map(|bits| Timestamp::from_nanos(bits.get() ^ i64::MIN))
    }

    #[inline]
    fn is_by(self, time: Timestamp) -> bool {
        self.time().is_some_and(|own| own <= time)
    }

    /// Resets the alarm if it was set for `time`. Otherwise that item of the queue is stale.
    #[inline]
    pub(crate) fn answer(&mut self, time: Timestamp) -> bool {
        let live = *self == Alarm::at(time);
        if live {
            self.0 = None;
        }
        live
    }
}

type Ids = SmallVec<EntryId, 4>;

/// How many times are remembered, for finding their lists without a walk down the tree.
const SHORTCUTS: usize = 4096;
const NO_LIST: u32 = u32::MAX;
/// Round times are at most 33 ms apart, so that no more entries come up together than that brings.
const COARSEST_BITS: u32 = 25;

#[derive(Default)]
pub(crate) struct TimerQueue {
    /// The place in `lists` of each time's entries.
    by_time: BTreeMap<Timestamp, u32>,
    /// The first of those.
    first: Option<(Timestamp, u32)>,
    lists: Vec<Ids>,
    unused_lists: Vec<u32>,
    /// Some of `by_time`, by a hash of the time. It is allocated with the first timer.
    shortcuts: Vec<(Timestamp, u32)>,
    len: usize,
    /// The time from which a sweep goes on, while one is under way.
    sweep_from: Option<Timestamp>,
}

#[inline]
fn shortcut(time: Timestamp) -> usize {
    let mixed = time.as_nanos().cast_unsigned().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (64 - SHORTCUTS.ilog2())) as usize
}

impl TimerQueue {
    /// Makes sure that entry `id` comes up at or before `time`.
    #[inline(always)]
    pub fn schedule(&mut self, id: EntryId, alarm: &mut Alarm, time: Timestamp) {
        if !alarm.is_by(time) {
            *alarm = Alarm::at(time);
            let list = match self.shortcuts.get(shortcut(time)) {
                Some(&(known, list)) if known == time && list != NO_LIST => list,
                _ => self.list_of(time),
            };
            self.lists[list as usize].push(id);
            self.len += 1;
        }
    }

    /// The same for an entry that came up at `now`, and whose timer had moved on to `time`.
    ///
    /// That is likely to move again. So the entry joins others at a round time a little earlier,
    /// which keeps the lists few, and gets its exact time only if it has then stayed in place.
    #[inline(always)]
    pub fn postpone(&mut self, id: EntryId, alarm: &mut Alarm, now: Timestamp, time: Timestamp) {
        let (now, exact) = (now.as_nanos(), time.as_nanos());
        let wait = exact.abs_diff(now);
        let has_stayed = wait.ilog2() < now.trailing_zeros().min(COARSEST_BITS);
        let bits = if has_stayed { 0 } else { wait.ilog2().saturating_sub(2).min(COARSEST_BITS) };
        self.schedule(id, alarm, Timestamp::from_nanos(exact >> bits << bits));
    }

    #[inline(never)]
    fn list_of(&mut self, time: Timestamp) -> u32 {
        let list = *self.by_time.entry(time).or_insert_with(|| {
            self.unused_lists.pop().unwrap_or_else(|| {
                self.lists.push(Ids::new());
                self.lists.len() as u32 - 1
            })
        });
        self.first = Some(self.first.map_or((time, list), |first| first.min((time, list))));
        self.shortcuts.resize(SHORTCUTS, (Timestamp::MIN, NO_LIST));
        self.shortcuts[shortcut(time)] = (time, list);
        list
    }

    #[inline(never)]
    fn remove(&mut self, time: Timestamp) {
        let Some(list) = self.by_time.remove(&time) else { return };
        self.lists[list as usize] = Ids::new();
        self.unused_lists.push(list);
        self.shortcuts[shortcut(time)].1 = NO_LIST;
        self.first = self.by_time.first_key_value().map(|(time, list)| (*time, *list));
    }

    /// Stale ones count too.
    pub fn items(&self) -> usize {
        self.len
    }

    /// About how much memory it takes. Trees and vectors are about half full.
    #[inline]
    pub fn bytes(&self) -> usize {
        let per_time = 2 * size_of::<(Timestamp, u32)>() + size_of::<Ids>();
        self.by_time.len() * per_time + 2 * self.len * size_of::<EntryId>()
    }

    #[inline]
    pub fn earliest(&self) -> Option<Timestamp> {
        self.first.map(|(time, _)| time)
    }

    #[inline]
    pub fn has_due(&self, watermark: Timestamp) -> bool {
        self.earliest().is_some_and(|time| time <= watermark)
    }

    /// Shows `each` the next `limit` entries that are due at `watermark`.
    #[inline]
    pub fn peek_due(&self, watermark: Timestamp, mut limit: usize, mut each: impl FnMut(EntryId)) {
        for (_, list) in self.by_time.iter().take_while(|(time, _)| **time <= watermark) {
            let ids = &self.lists[*list as usize];
            let next = &ids[ids.len().saturating_sub(limit)..];
            next.iter().rev().copied().for_each(&mut each);
            limit -= next.len();
            if limit == 0 {
                return;
            }
        }
    }

    /// Takes an earliest item if `watermark` has reached it.
    #[inline(always)]
    pub fn pop_due(&mut self, watermark: Timestamp) -> Option<(Timestamp, EntryId)> {
        let (time, list) = self.first.filter(|(time, _)| *time <= watermark)?;
        let ids = &mut self.lists[list as usize];
        let id = ids.pop()?;
        if ids.is_empty() {
            self.remove(time);
        }
        self.len -= 1;
        Some((time, id))
    }

    /// Once most items are stale, drops about `limit` more of them with each call. There are
    /// `keys` entries, and `alarm_of` gives the alarm of each.
    #[inline]
    pub fn sweep_some(
        &mut self,
        keys: usize,
        limit: usize,
        mut alarm_of: impl FnMut(EntryId) -> Alarm,
    ) {
        const TOLERATED: usize = 4096;
        let is_due = self.len > 2 * keys + TOLERATED;
        let Some(from) = self.sweep_from.or(is_due.then_some(Timestamp::MIN)) else { return };
        let (mut looked_at, mut emptied) = (0, Vec::new());
        self.sweep_from = None;
        for (time, list) in self.by_time.range(from..) {
            let ids = &mut self.lists[*list as usize];
            if looked_at >= limit {
                self.sweep_from = Some(*time);
                break;
            }
            looked_at += ids.len();
            self.len -= ids.len();
            ids.retain(|id| alarm_of(*id) == Alarm::at(*time));
            // An id that was reused can be here many times over.
            ids.sort_unstable();
            ids.dedup();
            ids.shrink_to_fit();
            self.len += ids.len();
            emptied.extend(ids.is_empty().then_some(*time));
        }
        emptied.into_iter().for_each(|time| self.remove(time));
    }
}
