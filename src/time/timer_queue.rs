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

type Ids = SmallVec<[EntryId; 4]>;

#[derive(Default)]
pub(crate) struct TimerQueue {
    by_time: BTreeMap<Timestamp, Ids>,
    len: usize,
    /// The time from which a sweep goes on, while one is under way.
    sweep_from: Option<Timestamp>,
}

impl TimerQueue {
    /// Makes sure that entry `id` comes up at or before `time`.
    #[inline]
    pub fn schedule(&mut self, id: EntryId, alarm: &mut Alarm, time: Timestamp) {
        if !alarm.is_by(time) {
            *alarm = Alarm::at(time);
            self.by_time.entry(time).or_default().push(id);
            self.len += 1;
        }
    }

    /// About how much memory it takes. Trees and vectors are about half full.
    #[inline]
    pub fn bytes(&self) -> usize {
        2 * (self.by_time.len() * size_of::<(Timestamp, Ids)>() + self.len * size_of::<EntryId>())
    }

    #[inline]
    pub fn earliest(&self) -> Option<Timestamp> {
        self.by_time.first_key_value().map(|(time, _)| *time)
    }

    #[inline]
    pub fn has_due(&self, watermark: Timestamp) -> bool {
        self.earliest().is_some_and(|time| time <= watermark)
    }

    /// The entries that are due at `watermark`, in the order in which they come up.
    pub fn due(&self, watermark: Timestamp) -> impl Iterator<Item = EntryId> {
        self.by_time.range(..=watermark).flat_map(|(_, ids)| ids.iter().rev().copied())
    }

    /// Takes an earliest item if `watermark` has reached it.
    #[inline]
    pub fn pop_due(&mut self, watermark: Timestamp) -> Option<(Timestamp, EntryId)> {
        let mut earliest = self.by_time.first_entry().filter(|entry| *entry.key() <= watermark)?;
        let item = (*earliest.key(), earliest.get_mut().pop()?);
        if earliest.get().is_empty() {
            earliest.remove();
        }
        self.len -= 1;
        Some(item)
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
        for (time, ids) in self.by_time.range_mut(from..) {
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
        emptied.iter().for_each(|time| drop(self.by_time.remove(time)));
    }
}
