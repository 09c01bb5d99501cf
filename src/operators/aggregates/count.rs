//! The number of records.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;

/// The number of records.
pub fn count() -> Count {
    Count
}

/// The aggregate that [`count`] makes.
#[derive(Clone, Copy)]
pub struct Count;

impl<T> Aggregate<T> for Count {
    type Accumulator = u64;
    type Output = u64;

    fn is_order_free(&self) -> bool {
        true
    }

    #[inline]
    fn empty(&self) -> u64 {
        0
    }

    #[inline]
    fn add(&self, count: &mut u64, _: &T, _: Timestamp) {
        *count += 1;
    }

    #[inline]
    fn merge(&self, count: &mut u64, other: &u64) {
        *count += other;
    }

    #[inline]
    fn result(&self, count: &u64) -> Result<u64, BoxError> {
        Ok(*count)
    }
}
