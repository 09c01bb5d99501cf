//! A reduce function as an aggregate.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use swiftrill_state::Stored;

/// A function that makes one record of two, as an aggregate.
#[derive(Clone)]
pub(crate) struct Reduce<F>(pub F);

impl<T: Stored + Clone, F: Fn(T, T) -> T + Clone + Send + 'static> Aggregate<T> for Reduce<F> {
    type Accumulator = Option<(T,)>;
    type Output = T;

    fn empty(&self) -> Self::Accumulator {
        None
    }

    fn add(&self, held: &mut Self::Accumulator, record: &T, _: Timestamp) {
        *held = Some((match held.take() {
            Some((earlier,)) => (self.0)(earlier, record.clone()),
            None => record.clone(),
        },));
    }

    fn merge(&self, held: &mut Self::Accumulator, other: &Self::Accumulator) {
        other.iter().for_each(|(later,)| self.add(held, later, Timestamp::MIN));
    }

    fn result(&self, held: &Self::Accumulator) -> Result<T, BoxError> {
        Ok(held.clone().ok_or("there is no reduction of no records")?.0)
    }
}
