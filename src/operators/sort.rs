//! Holds each key's records until the watermark reaches them, and emits them in time order.

use super::derived::Derived;
use super::keyed::{Call, KeyedLogic};
use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::{Alarm, Timeline, Timestamp};
use swiftrill_state::Stored;

/// What one timer emits, so that a large key's backlog takes many short calls.
const RECORDS_AT_A_TIME: usize = 32;

/// Takes the earliest record, unless it is after `by`.
pub(super) fn pop_due<T>(waiting: &mut Timeline<T>, by: Timestamp) -> Option<(Timestamp, T)> {
    waiting.earliest().filter(|time| *time <= by).and_then(|_| waiting.pop_first())
}

#[derive(Clone, Default)]
pub(crate) struct Sort {
    late_records: u64,
}

impl<K, T: Stored> KeyedLogic<K, T> for Sort {
    type Cell = (Derived<Alarm>, Timeline<T>);
    type Out = (Output<T>, Output<T>);

    #[inline]
    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        (_, waiting): &mut Self::Cell,
        (_, late): &mut Self::Out,
    ) -> Result<(), BoxError> {
        if call.time > call.watermark {
            waiting.push(call.time, record);
        } else {
            self.late_records += 1;
            late.push(call.time, record);
        }
        Ok(())
    }

    #[inline]
    fn timer<'c>(
        &self,
        (Derived(alarm), waiting): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        Some((alarm, waiting.earliest()))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        (_, waiting): &mut Self::Cell,
        (sorted, _): &mut Self::Out,
    ) -> Result<(), BoxError> {
        let due = std::iter::from_fn(|| pop_due(waiting, call.watermark));
        due.take(RECORDS_AT_A_TIME).for_each(|(time, record)| sorted.push(time, record));
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late_records)
    }
}
