//! A key's buffered records, in the order of their times.

use super::Timestamp;
use std::ops::RangeInclusive;
use swiftrill_state::{Cell, Change, CodecError, EntryWriter, Layout, MapState, Save, Stored};

/// Records by time, and by arrival among equal times. Every operation takes logarithmic time, and
/// a checkpoint writes only the records that came or went.
pub(crate) struct Timeline<T>(MapState<(Timestamp, u64), T>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Timeline(MapState::default())
    }
}

impl<T> Timeline<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn push(&mut self, time: Timestamp, record: T) {
        let before = self.0.range(..=(time, u64::MAX)).next_back().map(|(place, _)| *place);
        let number = before.filter(|(held, _)| *held == time).map_or(0, |(_, number)| number + 1);
        self.0.insert((time, number), record);
    }

    #[inline]
    pub fn earliest(&self) -> Option<Timestamp> {
        self.0.first().map(|((time, _), _)| *time)
    }

    #[inline]
    pub fn pop_first(&mut self) -> Option<(Timestamp, T)> {
        self.0.pop_first().map(|((time, _), record)| (time, record))
    }

    #[inline]
    pub fn range(&self, times: RangeInclusive<Timestamp>) -> impl Iterator<Item = (Timestamp, &T)> {
        let places = (*times.start(), 0)..=(*times.end(), u64::MAX);
        self.0.range(places).map(|((time, _), record)| (*time, record))
    }
}

impl<T: Stored> Save for Timeline<T> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        self.0.save(out);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.0.is_vacant()
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.0.dump(out);
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    #[inline]
    fn prefetch_heap(&self) {
        self.0.prefetch_heap();
    }
}

impl<T: Stored> Cell for Timeline<T> {
    fn kinds(kinds: &mut Vec<&'static str>) {
        kinds.push("timeline");
    }

    fn layout(_: usize) -> Layout {
        Layout::of::<T>()
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        self.0.settle(part, may_hold);
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.0.load(change)
    }
}
