//! The records that an interval join holds for one key.
//!
//! Most keys have a record or two, which sit in the table entry itself, in no order. A key with
//! more has a timeline for each side. The log has the same form for both.

use super::bounds::Side;
use super::slots::{INLINE, Slots, side_of};
use crate::operators::Either;
use crate::time::{Alarm, Timeline, Timestamp};
use std::ops::RangeInclusive;
use swiftrill_state::{Cell, Change, CodecError, EntryWriter, Layout, Save, Stored, heap_bytes};

/// How many of one side's records a call drops, so that a hot key cannot make a step long.
const EVICTIONS_AT_A_TIME: usize = 32;

type Timelines<L, R> = (Timeline<L>, Timeline<R>);

pub(crate) struct Buffer<L, R> {
    records: Records<L, R>,
    pub(super) alarm: Alarm,
}

enum Records<L, R> {
    /// With, for each side, whether the log has records, which the next save replaces.
    Few {
        slots: Slots<L, R>,
        logged: [bool; 2],
    },
    Many(Box<Timelines<L, R>>),
}
use Records::{Few, Many};

impl<L, R> Default for Buffer<L, R> {
    #[inline]
    fn default() -> Self {
        let records = Few { slots: Slots::default(), logged: [false; 2] };
        Buffer { records, alarm: Alarm::default() }
    }
}

#[inline(never)]
fn push_to<L, R>((lefts, rights): &mut Timelines<L, R>, time: Timestamp, record: Either<L, R>) {
    match record {
        Either::Left(left) => lefts.push(time, left),
        Either::Right(right) => rights.push(time, right),
    }
}

#[inline(never)]
fn evict_from<T>(timeline: &mut Timeline<T>, expired: Timestamp) {
    for _ in 0..EVICTIONS_AT_A_TIME {
        if timeline.earliest().is_none_or(|time| time > expired) {
            break;
        }
        timeline.pop_first();
    }
}

impl<L: Stored, R: Stored> Buffer<L, R> {
    #[inline(always)]
    pub(super) fn push(&mut self, time: Timestamp, record: Either<L, R>) {
        match &mut self.records {
            Few { slots, .. } if slots.has_room() => slots.push(time, record),
            _ => push_to(self.timelines(), time, record),
        }
    }

    /// Shows `each` the left and the right record of every pair that `record` makes with one held
    /// at `times`, and the time of the one held.
    #[inline(always)]
    pub(super) fn pair_up(
        &self,
        record: &Either<L, R>,
        times: RangeInclusive<Timestamp>,
        mut each: impl FnMut(&L, &R, Timestamp),
    ) {
        use Either::{Left, Right};
        match (&self.records, record) {
            (Few { slots, .. }, _) => {
                for (time, held) in slots.partners(side_of(record), times) {
                    if let (Left(left), Right(right)) | (Right(right), Left(left)) = (record, held)
                    {
                        each(left, right, time);
                    }
                }
            }
            (Many(both), Left(left)) => {
                both.1.range(times).for_each(|(time, right)| each(left, right, time));
            }
            (Many(both), Right(right)) => {
                both.0.range(times).for_each(|(time, left)| each(left, right, time));
            }
        }
    }

    /// When to look for expired records, given each one's `sweep_time`. That grows with its time,
    /// and is told whether the key keeps coming back.
    /// Dropping some of the inline records would free no memory, so those wait for the last.
    #[inline(always)]
    pub(super) fn next_sweep(
        &self,
        sweep_time: impl Fn(Side, Timestamp, bool) -> Timestamp,
    ) -> Option<Timestamp> {
        match &self.records {
            Few { slots, .. } => {
                slots.greatest(|side, time| sweep_time(side, time, slots.pushes > 2))
            }
            Many(both) => {
                let left = both.0.earliest().map(|time| sweep_time(Side::Left, time, true));
                let right = both.1.earliest().map(|time| sweep_time(Side::Right, time, true));
                left.into_iter().chain(right).min()
            }
        }
    }

    /// Drops records at or before their side's time in `expired`: at least one if there is any,
    /// but maybe not all.
    #[inline(always)]
    pub(super) fn evict_some(&mut self, expired: [Timestamp; 2]) {
        match &mut self.records {
            Few { slots, .. } => slots.evict(expired),
            Many(both) => {
                evict_from(&mut both.0, expired[0]);
                evict_from(&mut both.1, expired[1]);
                if both.0.len() + both.1.len() < INLINE {
                    self.records = Self::gathered(both);
                }
            }
        }
    }

    #[cold]
    fn gathered((lefts, rights): &mut Timelines<L, R>) -> Records<L, R> {
        let mut slots = Slots::default();
        slots.pushes = u8::MAX;
        while let Some((time, left)) = lefts.pop_first() {
            slots.push(time, Either::Left(left));
        }
        while let Some((time, right)) = rights.pop_first() {
            slots.push(time, Either::Right(right));
        }
        Few { slots, logged: [!lefts.is_vacant(), !rights.is_vacant()] }
    }

    /// The timelines, to which the records first move if they are inline.
    #[inline(never)]
    fn timelines(&mut self) -> &mut Timelines<L, R> {
        if let Few { slots, logged } = &mut self.records {
            let mut both = Box::<Timelines<L, R>>::default();
            both.0.settle(0, logged[0]);
            both.1.settle(1, logged[1]);
            slots.drain().for_each(|(time, record)| push_to(&mut both, time, record));
            self.records = Many(both);
        }
        let Many(both) = &mut self.records else { unreachable!("they have just moved") };
        both
    }
}

impl<L: Stored, R: Stored> Save for Buffer<L, R> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        let (slots, logged) = match &mut self.records {
            Few { slots, logged } => (slots, logged),
            Many(both) => return both.save(out),
        };
        for (part, was_logged) in std::mem::take(logged).into_iter().enumerate() {
            if was_logged {
                out.part(part).delete();
            }
        }
        *logged = slots.sides();
        self.dump(out);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        match &self.records {
            Few { slots, logged } => slots.sides() == [false; 2] && *logged == [false; 2],
            Many(both) => both.is_vacant(),
        }
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        let slots = match &self.records {
            Few { slots, .. } => slots,
            Many(both) => return both.dump(out),
        };
        for (number, (time, record)) in (0_u64..).zip(slots.iter()) {
            match record {
                Either::Left(left) => out.part(0).set_element(&(time, number), Some(left)),
                Either::Right(right) => out.part(1).set_element(&(time, number), Some(right)),
            }
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.records {
            Few { slots, .. } => slots.iter().map(|(_, record)| heap_bytes(record)).sum(),
            Many(both) => size_of_val(&**both) + both.heap_bytes(),
        }
    }

    #[inline]
    fn prefetch_heap(&self) {
        if let Many(both) = &self.records {
            swiftrill_state::prefetch(&**both);
        }
    }
}

impl<L: Stored, R: Stored> Cell for Buffer<L, R> {
    const PARTS: usize = Timelines::<L, R>::PARTS;

    fn kinds(kinds: &mut Vec<&'static str>) {
        Timelines::<L, R>::kinds(kinds);
    }

    fn layout(part: usize) -> Layout {
        Timelines::<L, R>::layout(part)
    }

    /// Only a timeline knows a record's number in the log, by which a later change may delete it.
    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.timelines().load(change)
    }
}
