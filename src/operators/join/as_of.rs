//! The as-of join: a left record waits for the watermark, and then takes the right record that
//! was in force at its time.
//!
//! Each timer does one thing, in the order of time: it joins a left record, or retires a right
//! one. So the oldest right record that is held is the only one that can be in force.

use super::JoinOut;
use crate::error::BoxError;
use crate::operators::Either;
use crate::operators::keyed::{Call, KeyedLogic};
use crate::time::{Alarm, Timeline, Timestamp};
use std::time::Duration;
use swiftrill_state::{Cell, Change, CodecError, EntryWriter, MapState, Save, Stored};

/// The left records that wait, and the right record of each time.
type Sides<L, R> = (Timeline<L>, MapState<Timestamp, R>);

pub(crate) struct Held<L, R> {
    sides: Sides<L, R>,
    alarm: Alarm,
}

pub(crate) struct AsOfJoin<F> {
    /// In ticks.
    tolerance: u64,
    join: F,
    late_records: u64,
}

impl<F> AsOfJoin<F> {
    pub fn new(tolerance: Duration, join: F) -> Self {
        let tolerance = tolerance.as_nanos().try_into().unwrap_or(u64::MAX);
        AsOfJoin { tolerance, join, late_records: 0 }
    }

    /// The last time at which the oldest right record is in force, unless that is for ever.
    #[inline]
    fn retirement<R>(&self, rights: &MapState<Timestamp, R>) -> Option<Timestamp> {
        let mut times = rights.iter().map(|(time, _)| *time);
        let too_old = times.next()?.as_nanos().checked_add_unsigned(self.tolerance);
        let replaced = times.next().map(|next| next.plus(-1));
        replaced.into_iter().chain(too_old.map(Timestamp::from_nanos)).min()
    }
}

impl<K, L: Stored, R: Stored + Clone, U: 'static, F> KeyedLogic<K, Either<L, R>> for AsOfJoin<F>
where
    F: FnMut(L, Option<&R>) -> U + 'static,
{
    type Cell = Held<L, R>;
    type Out = JoinOut<U, L, R>;

    #[inline]
    fn on_record(
        &mut self,
        Call { time, watermark, .. }: Call<'_, K>,
        record: Either<L, R>,
        Held { sides: (lefts, rights), .. }: &mut Self::Cell,
        (_, late): &mut Self::Out,
    ) -> Result<(), BoxError> {
        if time > watermark {
            match record {
                Either::Left(left) => lefts.push(time, left),
                Either::Right(right) => drop(rights.insert(time, right)),
            }
            return Ok(());
        }
        // Were a late right record only turned away, every result until the next would be stale.
        if let Either::Right(right) = &record {
            rights.insert(time, right.clone());
            while self.retirement(rights).is_some_and(|last| last <= watermark) {
                rights.pop_first();
            }
        }
        self.late_records += 1;
        late.push(time, record);
        Ok(())
    }

    #[inline]
    fn timer<'c>(
        &self,
        Held { sides: (lefts, rights), alarm }: &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        Some((alarm, lefts.earliest().into_iter().chain(self.retirement(rights)).min()))
    }

    #[inline]
    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        Held { sides: (lefts, rights), .. }: &mut Self::Cell,
        (results, _): &mut Self::Out,
    ) -> Result<(), BoxError> {
        if lefts.earliest() == Some(call.time)
            && let Some((time, left)) = lefts.pop_first()
        {
            let in_force = rights.first().filter(|(since, _)| **since <= time);
            results.push(time, (self.join)(left, in_force.map(|(_, right)| right)));
        } else {
            rights.pop_first();
        }
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}

impl<L, R> Default for Held<L, R> {
    fn default() -> Self {
        Held { sides: Sides::default(), alarm: Alarm::default() }
    }
}

impl<L: Stored, R: Stored> Save for Held<L, R> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        self.sides.save(out);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.sides.is_vacant()
    }
}

impl<L: Stored, R: Stored> Cell for Held<L, R> {
    const PARTS: usize = Sides::<L, R>::PARTS;

    fn kinds(kinds: &mut Vec<&'static str>) {
        Sides::<L, R>::kinds(kinds);
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.sides.load(change)
    }
}
