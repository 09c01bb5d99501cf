//! The as-of join: a left record waits for the watermark, and then takes the right record that
//! was in force at its time.
//!
//! Right records are retired as their key's other records come or are joined, which leaves the
//! oldest as the only one that can be in force. A timer retires those of a key that has gone quiet.

use super::JoinOut;
use crate::error::BoxError;
use crate::operators::Either;
use crate::operators::derived::Derived;
use crate::operators::keyed::{Call, KeyedLogic};
use crate::time::{Alarm, Timeline, Timestamp};
use std::time::Duration;
use swiftrill_state::{MapState, Stored};

/// What one call retires, so that a large key's backlog takes many short calls.
const RETIRED_AT_A_TIME: usize = 32;

#[derive(Clone)]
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

    /// The last time at which a right record is within the tolerance, unless that is for ever.
    #[inline]
    fn last_in_reach(&self, since: Timestamp) -> Option<Timestamp> {
        since.as_nanos().checked_add_unsigned(self.tolerance).map(Timestamp::from_nanos)
    }

    /// Drops some of the right records that are in force at no time after `passed`, and says
    /// whether none of those is left.
    #[inline]
    fn retire<R>(&self, rights: &mut MapState<Timestamp, R>, passed: Timestamp) -> bool {
        for _ in 0..RETIRED_AT_A_TIME {
            let Some((&oldest, _)) = rights.first() else { return true };
            let replaced = || rights.iter().nth(1).map(|(next, _)| next.plus(-1));
            let is_over = |last: Option<Timestamp>| last.is_some_and(|last| last <= passed);
            if oldest > passed || !(is_over(self.last_in_reach(oldest)) || is_over(replaced())) {
                return true;
            }
            rights.pop_first();
        }
        false
    }
}

impl<K, L: Stored, R: Stored + Clone, U: 'static, F> KeyedLogic<K, Either<L, R>> for AsOfJoin<F>
where
    F: FnMut(L, Option<&R>) -> U + 'static,
{
    /// The left records that wait, and the right record of each time.
    type Cell = (Timeline<L>, MapState<Timestamp, R>, Derived<Alarm>);
    type Out = JoinOut<U, L, R>;

    #[inline]
    fn on_record(
        &mut self,
        Call { time, watermark, .. }: Call<'_, K>,
        record: Either<L, R>,
        (lefts, rights, _): &mut Self::Cell,
        (_, late): &mut Self::Out,
    ) -> Result<(), BoxError> {
        if time > watermark {
            match record {
                Either::Left(left) => lefts.push(time, left),
                Either::Right(right) => {
                    self.retire(rights, watermark);
                    rights.insert(time, right);
                }
            }
            return Ok(());
        }
        // Were a late right record only turned away, every result until the next would be stale.
        if let Either::Right(right) = &record {
            rights.insert(time, right.clone());
            self.retire(rights, watermark);
        }
        self.late_records += 1;
        late.push(time, record);
        Ok(())
    }

    #[inline]
    fn timer<'c>(
        &self,
        (lefts, rights, Derived(alarm)): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let cleanup = || {
            let (&newest, _) = rights.last()?;
            if rights.len() > 1 { Some(newest.plus(-1)) } else { self.last_in_reach(newest) }
        };
        Some((alarm, lefts.earliest().into_iter().chain(cleanup()).min()))
    }

    #[inline]
    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        (lefts, rights, _): &mut Self::Cell,
        (results, _): &mut Self::Out,
    ) -> Result<(), BoxError> {
        let due = lefts.earliest().filter(|time| *time <= call.time);
        // If right records are left to retire, the timer stays where it is and fires again.
        if self.retire(rights, due.map_or(call.time, |time| time.plus(-1)))
            && let Some((time, left)) = due.and_then(|_| lefts.pop_first())
        {
            let in_force = rights.first().filter(|(since, _)| **since <= time);
            results.push(time, (self.join)(left, in_force.map(|(_, right)| right)));
        }
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}
