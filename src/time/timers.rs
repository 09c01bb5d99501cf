//! A key's timers, as state of a process function.

use super::{Alarm, Timestamp};
use std::marker::PhantomData;
use swiftrill_state::{Cell, Change, CodecError, EntryWriter, Layout, MapState, Save};

/// The timers of one key: at most one for each time. Earlier ones fire first.
///
/// A plain `Timers` is in event time. A timer fires, by a call of
/// [`KeyedProcess::on_timer`](crate::KeyedProcess::on_timer), when the watermark next moves and is
/// at or past its time. [`ProcessingTimers`] follow the clock.
pub struct Timers<D = EventTime> {
    times: MapState<Timestamp, ()>,
    pub(crate) alarm: Alarm,
    domain: PhantomData<D>,
}

/// Timers that fire when the clock reaches them, by a call of
/// [`KeyedProcess::on_processing_timer`](crate::KeyedProcess::on_processing_timer).
///
/// One that came due while the job was down fires as it starts.
pub type ProcessingTimers = Timers<ProcessingTime>;

/// Marks [`Timers`] that follow the watermark.
pub enum EventTime {}

/// Marks [`Timers`] that follow the clock.
pub enum ProcessingTime {}

/// Which time a timer is in.
pub trait TimeDomain: 'static {
    /// What a checkpoint calls such timers.
    const KIND: &str;
}

impl TimeDomain for EventTime {
    const KIND: &str = "timers";
}

impl TimeDomain for ProcessingTime {
    const KIND: &str = "processing timers";
}

impl<D> Default for Timers<D> {
    fn default() -> Self {
        Timers { times: MapState::default(), alarm: Alarm::default(), domain: PhantomData }
    }
}

impl<D> Timers<D> {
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
        self.take(time);
    }

    /// Removes the timer for that time, and says whether there was one.
    #[inline]
    pub(crate) fn take(&mut self, time: Timestamp) -> bool {
        self.times.remove(&time.max(Timestamp::MIN.plus(1))).is_some()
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
        self.times.first().map(|(time, ())| *time)
    }

    pub(crate) fn times(&self) -> impl Iterator<Item = Timestamp> {
        self.times.iter().map(|(time, ())| *time)
    }

    /// The alarm and the earliest timer, as keyed logic reports them.
    #[inline]
    pub(crate) fn next(&mut self) -> (&mut Alarm, Option<Timestamp>) {
        let earliest = self.earliest();
        (&mut self.alarm, earliest)
    }
}

impl<D> Save for Timers<D> {
    #[inline]
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        self.times.save(out);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.times.is_vacant()
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.times.dump(out);
    }

    fn heap_bytes(&self) -> usize {
        self.times.heap_bytes()
    }

    #[inline]
    fn prefetch_heap(&self) {
        self.times.prefetch_heap();
    }
}

impl<D: TimeDomain> Cell for Timers<D> {
    fn kinds(kinds: &mut Vec<&'static str>) {
        kinds.push(D::KIND);
    }

    fn layout(_: usize) -> Layout {
        Layout::default()
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        self.times.settle(part, may_hold);
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.times.load(change)
    }
}
