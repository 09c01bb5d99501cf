//! All that a pattern keeps for one key.

use super::queue::Queue;
use super::rules::Place;
use super::trails::{EventId, Pool, Step, StepId, Trails};
use crate::time::{Alarm, Timestamp};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use swiftrill_state::{
    Cell, Change, CodecError, EntryWriter, Layout, MapState, Save, Stored, ValueState,
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Partial {
    pub place: Place,
    pub last: StepId,
}

/// The partial matches that start with one event. They time out and are skipped together.
#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    pub began: Timestamp,
    pub partials: SmallVec<Partial, 1>,
}

/// Events that the watermark has not reached, by time and then by arrival.
type Buffer<T> = MapState<(Timestamp, u64), T>;
type Attempts = MapState<EventId, Attempt>;
type Parts<T> = (Buffer<T>, Attempts, ValueState<Queue>, Pool<T>, Pool<Step>);

pub(crate) struct Progress<T> {
    parts: Parts<T>,
    pub(super) alarm: Alarm,
    tally: Tally,
    /// The tally and the holders in the pools have yet to be counted.
    is_restored: bool,
}

/// What follows from the stored parts, and is not stored itself.
#[derive(Default)]
pub(super) struct Tally {
    /// Above the number of any buffered event.
    arrivals: u64,
    pub partials: usize,
    pub places: Places,
}

/// The places of a key's partial matches, and maybe some that they have left. With each is a start
/// before which no attempt is there.
#[derive(Default)]
pub(super) struct Places {
    pub listed: SmallVec<(Place, EventId), 2>,
    /// The same start for all places that are not listed, if there are any.
    pub others_from: Option<EventId>,
}

impl Places {
    /// With more, searching the list would cost what it saves.
    const MOST: usize = 16;

    pub fn note(&mut self, start: EventId, partials: &[Partial]) {
        for &Partial { place, .. } in partials {
            let has_room = self.listed.len() < Self::MOST;
            match self.listed.iter_mut().find(|it| it.0 == place) {
                Some((_, from)) => *from = start.min(*from),
                None if has_room => self.listed.push((place, start)),
                None => self.others_from = Some(self.others_from.map_or(start, |it| it.min(start))),
            }
        }
    }
}

/// A key's state, taken apart to be worked on.
pub(super) struct Open<'a, T> {
    buffer: &'a mut Buffer<T>,
    pub attempts: &'a mut Attempts,
    pub queue: &'a mut ValueState<Queue>,
    pub trails: Trails<'a, T>,
    pub tally: &'a mut Tally,
}

impl<T> Progress<T> {
    pub const NAMES: &'static [&'static str] =
        &["buffer", "partial-matches", "waiting-matches", "events", "steps"];

    pub(super) fn open(&mut self) -> Open<'_, T> {
        let (buffer, attempts, queue, events, steps) = &mut self.parts;
        let trails = Trails { events, steps };
        let mut open = Open { buffer, attempts, queue, trails, tally: &mut self.tally };
        if std::mem::take(&mut self.is_restored) {
            open.recount();
        }
        open
    }

    /// The time of the next buffered event, and that at which the oldest partial match began.
    pub(super) fn earliest(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        let (buffer, attempts, ..) = &self.parts;
        (buffer.first().map(|(it, _)| it.0), attempts.first().map(|(_, it)| it.began))
    }
}

impl<T> Open<'_, T> {
    pub fn buffer(&mut self, time: Timestamp, event: T) {
        self.buffer.insert((time, self.tally.arrivals), event);
        self.tally.arrivals += 1;
    }

    pub fn take_buffered(&mut self, due: Timestamp) -> Option<T> {
        let first = *self.buffer.first().filter(|((time, _), _)| *time <= due)?.0;
        self.buffer.remove(&first)
    }

    /// Removes the oldest attempt if it `is_over`. The caller releases its trails.
    pub fn take_attempt(
        &mut self,
        is_over: impl FnOnce(EventId, &Attempt) -> bool,
    ) -> Option<(EventId, Attempt)> {
        let start = *self.attempts.first().filter(|(start, it)| is_over(**start, it))?.0;
        let attempt = self.attempts.remove(&start)?;
        self.tally.partials -= attempt.partials.len();
        Some((start, attempt))
    }

    #[cold]
    fn recount(&mut self) {
        self.tally.arrivals = self.buffer.iter().map(|(it, _)| it.1 + 1).max().unwrap_or(0);
        self.trails.recount();
        for (start, Attempt { partials, .. }) in self.attempts.iter() {
            partials.iter().for_each(|partial| self.trails.hold(partial.last, 1));
            self.tally.partials += partials.len();
            self.tally.places.note(*start, partials);
        }
        let waiting = self.queue.get().into_iter().flat_map(Queue::as_slice);
        waiting.for_each(|it| self.trails.hold(it.last, 1));
    }
}

impl<T> Default for Progress<T> {
    fn default() -> Self {
        let (parts, alarm, tally, is_restored) = Default::default();
        Progress { parts, alarm, tally, is_restored }
    }
}

impl<T: Stored> Save for Progress<T> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        self.parts.save(out);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.parts.is_vacant()
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.parts.dump(out);
    }

    fn heap_bytes(&self) -> usize {
        self.parts.heap_bytes()
    }

    #[inline]
    fn prefetch_heap(&self) {
        self.parts.prefetch_heap();
    }
}

impl<T: Stored> Cell for Progress<T> {
    const PARTS: usize = Parts::<T>::PARTS;

    fn kinds(kinds: &mut Vec<&'static str>) {
        Parts::<T>::kinds(kinds);
    }

    fn layout(part: usize) -> Layout {
        Parts::<T>::layout(part)
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        self.parts.settle(part, may_hold);
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.is_restored = true;
        self.parts.load(change)
    }
}
