//! A key's event-time timers, as state of a process function.

use super::{Alarm, Timestamp};
use swiftrill_state::{Cell, Change, CodecError, EntryWriter, MapState, Save};

/// The event-time timers of one key: at most one for each time.
///
/// A timer fires, by a call of [`KeyedProcess::on_timer`](crate::KeyedProcess::on_timer), when the
/// watermark next moves and is at or past its time. Earlier timers fire first.
#[derive(Default)]
pub struct Timers {
    times: MapState<Timestamp, ()>,
    pub(crate) alarm: Alarm,
}

impl Timers {
    /// Sets a timer, unless there is one for that time.
    #[inline]
    pub fn register(&mut self, time: Timestamp) {
        let time = time.max(Timestamp::MIN.plus(1));
        if !self.times.contains_key(&time) {
            self.times.insert(time, ());
        }
    }

    /// Removes the timer for that time, if there is one.
    #[inline]
    pub fn delete(&mut self, time: Timestamp) {
        self.times.remove(&time.max(Timestamp::MIN.plus(1)));
    }

    /// Removes all of the key's timers.
    pub fn clear(&mut self) {
        self.times.clear();
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.times.len()
    }

    /// The time of the timer that fires next.
    #[inline]
    pub fn earliest(&self) -> Option<Timestamp> {
        self.times.iter().next().map(|(time, ())| *time)
    }
}

impl Save for Timers {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        self.times.save(out);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.times.is_vacant()
    }
}

impl Cell for Timers {
    fn kinds(kinds: &mut Vec<&'static str>) {
        kinds.push(Timers::KIND);
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        self.times.settle(part, may_hold);
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.times.load(change)
    }
}

impl Timers {
    pub(crate) const KIND: &str = "timers";
}
