//! The interval join: each record pairs at once with those of the other side that are held, and
//! is then held until the watermark has passed all the times that it could pair with.

use super::JoinOut;
use super::bounds::{Bounds, Side};
use super::buffer::Buffer;
use super::slots::side_of;
use crate::error::BoxError;
use crate::operators::Either;
use crate::operators::keyed::{Call, KeyedLogic};
use crate::operators::watermark::KeptWatermark;
use crate::time::{Alarm, Clock, Timestamp};
use swiftrill_state::Stored;

/// Two records that an [interval join](crate::Keyed::interval_join) has matched.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pair<'a, K, L, R> {
    /// The key that they share.
    pub key: &'a K,
    /// The left record.
    pub left: &'a L,
    /// The right record.
    pub right: &'a R,
    /// The left record's event time.
    pub left_time: Timestamp,
    /// The right record's event time.
    pub right_time: Timestamp,
}

#[derive(Clone)]
pub(crate) struct IntervalJoin<F> {
    bounds: Bounds,
    /// For each side, the latest time at which a record has no partners left to come.
    expired: [Timestamp; 2],
    join: F,
    late_records: u64,
}

impl<F> IntervalJoin<F> {
    pub fn new(bounds: Bounds, join: F) -> Self {
        IntervalJoin { bounds, expired: [Timestamp::MIN; 2], join, late_records: 0 }
    }
}

impl<K, L: Stored, R: Stored, U: 'static, F> KeyedLogic<K, Either<L, R>> for IntervalJoin<F>
where
    F: FnMut(Pair<'_, K, L, R>) -> U + 'static,
{
    type Cell = Buffer<L, R>;
    type Out = JoinOut<U, L, R>;

    #[inline]
    fn begin_batch(&mut self, watermark: &KeptWatermark, _: &dyn Clock) {
        self.expired =
            [Side::Left, Side::Right].map(|it| self.bounds.expired(it, watermark.current));
    }

    #[inline(always)]
    fn on_record(
        &mut self,
        Call { key, time, watermark, .. }: Call<'_, K>,
        record: Either<L, R>,
        buffer: &mut Self::Cell,
        (results, late): &mut Self::Out,
    ) -> Result<(), BoxError> {
        // As in Flink, and unlike in a window, a record at the watermark is still in time.
        if time < watermark {
            self.late_records += 1;
            late.push(time, record);
            return Ok(());
        }
        let side = side_of(&record);
        buffer.pair_up(&record, self.bounds.partners(side, time), |left, right, held| {
            let (left_time, right_time) = match side {
                Side::Left => (time, held),
                Side::Right => (held, time),
            };
            let pair = Pair { key, left, right, left_time, right_time };
            results.push(time.max(held), (self.join)(pair));
        });
        buffer.evict_some(self.expired);
        if time > self.expired[side as usize] {
            buffer.push(time, record);
        }
        Ok(())
    }

    #[inline(always)]
    fn timer<'c>(
        &self,
        buffer: &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let next_sweep = buffer
            .next_sweep(|side, time, is_regular| self.bounds.sweep_time(side, time, is_regular));
        Some((&mut buffer.alarm, next_sweep))
    }

    #[inline]
    fn on_timer(
        &mut self,
        _: Call<'_, K>,
        buffer: &mut Self::Cell,
        _: &mut Self::Out,
    ) -> Result<(), BoxError> {
        buffer.evict_some(self.expired);
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}
