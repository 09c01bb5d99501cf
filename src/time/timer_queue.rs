//! Which entries of a table need attention when the watermark moves.
//!
//! Timers themselves live in their key's state, where they are checkpointed. The queue has one
//! live item for a key, at or before its earliest timer, and is rebuilt by a restore. Deleting or
//! postponing a timer leaves the queue alone: the item is checked when it comes up.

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
    fn is_by(self, time: Timestamp) -> bool {
        self.0.is_some_and(|bits| bits.get() ^ i64::MIN <= time.as_nanos())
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

#[derive(Default)]
pub(crate) struct TimerQueue(BTreeMap<Timestamp, SmallVec<[EntryId; 4]>>);

impl TimerQueue {
    /// Makes sure that entry `id` comes up at or before `time`.
    #[inline]
    pub fn schedule(&mut self, id: EntryId, alarm: &mut Alarm, time: Timestamp) {
        if !alarm.is_by(time) {
            *alarm = Alarm::at(time);
            self.0.entry(time).or_default().push(id);
        }
    }

    #[inline]
    pub fn has_due(&self, watermark: Timestamp) -> bool {
        self.0.first_key_value().is_some_and(|(time, _)| *time <= watermark)
    }

    /// The entries that are due at `watermark`, in the order in which they come up.
    pub fn due(&self, watermark: Timestamp) -> impl Iterator<Item = EntryId> {
        self.0.range(..=watermark).flat_map(|(_, ids)| ids.iter().rev().copied())
    }

    /// Takes an earliest item if `watermark` has reached it.
    #[inline]
    pub fn pop_due(&mut self, watermark: Timestamp) -> Option<(Timestamp, EntryId)> {
        let mut earliest = self.0.first_entry().filter(|entry| *entry.key() <= watermark)?;
        let item = (*earliest.key(), earliest.get_mut().pop()?);
        if earliest.get().is_empty() {
            earliest.remove();
        }
        Some(item)
    }
}
