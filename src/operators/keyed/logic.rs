//! What an operator with one cell of state for each key must supply. `KeyedStage` runs it.

use crate::error::BoxError;
use crate::operators::watermark::KeptWatermark;
use crate::runtime::Outputs;
use crate::time::{Alarm, Clock, Timestamp};
use swiftrill_state::Cell;

/// The key that logic is called for, and the time of the record or timer.
pub(crate) struct Call<'a, K> {
    pub key: &'a K,
    pub time: Timestamp,
    /// The event time for what the call emits. It is `time`, except for a processing timer.
    pub stamp: Timestamp,
    pub watermark: Timestamp,
    pub clock: &'a dyn Clock,
}

impl<'a, K> Call<'a, K> {
    #[inline]
    pub fn new(key: &'a K, time: Timestamp, watermark: Timestamp, clock: &'a dyn Clock) -> Self {
        Call { key, time, stamp: time, watermark, clock }
    }

    /// The processing time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }
}

pub(crate) trait KeyedLogic<K, T>: 'static {
    type Cell: Cell;
    type Out: Outputs;

    /// Comes before each run of calls, be they for records, timers or a broadcast.
    #[inline]
    fn begin_batch(&mut self, _watermark: &KeptWatermark, _clock: &dyn Clock) {}

    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        cell: &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError>;

    /// For logic with timers: the cell's alarm and its earliest timer, given that the watermark
    /// has passed `passed`.
    #[inline]
    fn timer<'c>(
        &self,
        _cell: &'c mut Self::Cell,
        _passed: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        None
    }

    fn on_timer(
        &mut self,
        _call: Call<'_, K>,
        _cell: &mut Self::Cell,
        _out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// For logic with processing-time timers: the cell's alarm for those, and the earliest.
    #[inline]
    fn processing_timer<'c>(
        &self,
        _cell: &'c mut Self::Cell,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        None
    }

    /// Once the watermark is `MAX` all such timers are due, so it must then set no new ones.
    fn on_processing_timer(
        &mut self,
        _call: Call<'_, K>,
        _cell: &mut Self::Cell,
        _out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Comes before any record, once the state is restored.
    fn open(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Comes just before the last checkpoint of a run.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Fails if the timers, after the end of input, look as if they will never run out.
    fn check_ending(&self, _keys: usize) -> Result<(), BoxError> {
        Ok(())
    }

    /// How many values a TTL has removed since the last call.
    fn take_expired_count(&mut self) -> u64 {
        0
    }

    /// How many records it has found late since the last call.
    fn take_late_count(&mut self) -> u64 {
        0
    }
}
