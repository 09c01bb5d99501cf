//! The first and the last value in event time.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use swiftrill_state::Stored;

/// A value of the record with the earliest event time. Of several, it is the first to arrive.
pub fn first<T, V, F: Fn(&T) -> V>(value: F) -> Endpoint<F> {
    Endpoint { value, is_last: false }
}

/// A value of the record with the latest event time. Of several, it is the last to arrive.
pub fn last<T, V, F: Fn(&T) -> V>(value: F) -> Endpoint<F> {
    Endpoint { value, is_last: true }
}

/// The aggregate that [`first`] and [`last`] make.
#[derive(Clone, Copy)]
pub struct Endpoint<F> {
    value: F,
    is_last: bool,
}

impl<F> Endpoint<F> {
    #[inline]
    fn is_replaced<V>(&self, held: &Option<(Timestamp, V)>, newcomer: Timestamp) -> bool {
        held.as_ref().is_none_or(|(time, _)| (newcomer >= *time) == self.is_last)
    }
}

impl<T, V: Clone + Stored, F: Fn(&T) -> V + Clone + Send + 'static> Aggregate<T> for Endpoint<F> {
    type Accumulator = Option<(Timestamp, V)>;
    type Output = V;

    #[inline]
    fn empty(&self) -> Self::Accumulator {
        None
    }

    #[inline]
    fn add(&self, held: &mut Self::Accumulator, record: &T, time: Timestamp) {
        if self.is_replaced(held, time) {
            *held = Some((time, (self.value)(record)));
        }
    }

    #[inline]
    fn merge(&self, held: &mut Self::Accumulator, other: &Self::Accumulator) {
        if other.as_ref().is_some_and(|(time, _)| self.is_replaced(held, *time)) {
            held.clone_from(other);
        }
    }

    #[inline]
    fn result(&self, held: &Self::Accumulator) -> Result<V, BoxError> {
        Ok(held.clone().ok_or("there is no first or last of no records")?.1)
    }
}
