//! Drops the records that lie within a horizon of one that has passed with the same key.

use super::derived::Derived;
use super::expiry::Expiry;
use super::keyed::{Call, KeyedLogic};
use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::{Alarm, Timestamp};
use swiftrill_state::MapState;

#[derive(Clone)]
pub(crate) struct Deduplicate {
    horizon: Expiry,
    late_records: u64,
}

impl Deduplicate {
    pub fn new(horizon_ticks: i64) -> Self {
        Deduplicate { horizon: Expiry(horizon_ticks), late_records: 0 }
    }
}

impl<K, T: 'static> KeyedLogic<K, T> for Deduplicate {
    /// The times of the records that have passed.
    type Cell = (Derived<Alarm>, MapState<Timestamp, ()>);
    type Out = (Output<T>, Output<T>);

    #[inline]
    fn on_record(
        &mut self,
        Call { time, watermark, .. }: Call<'_, K>,
        record: T,
        (_, passed): &mut Self::Cell,
        (unique, late): &mut Self::Out,
    ) -> Result<(), BoxError> {
        if self.horizon.has_expired(time, watermark) {
            self.late_records += 1;
            late.push(time, record);
            return Ok(());
        }
        let reach = self.horizon.0 - 1;
        // When an expired entry is removed must not show in the results.
        let is_remembered = |(it, _): (&Timestamp, _)| !self.horizon.has_expired(*it, watermark);
        if !passed.range(time.plus(-reach)..=time.plus(reach)).any(is_remembered) {
            passed.insert(time, ());
            unique.push(time, record);
        }
        Ok(())
    }

    #[inline]
    fn timer<'c>(
        &self,
        (Derived(alarm), passed): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        Some((alarm, self.horizon.timer(passed)))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        (_, passed): &mut Self::Cell,
        _: &mut Self::Out,
    ) -> Result<(), BoxError> {
        self.horizon.remove_some(passed, call.time);
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}
