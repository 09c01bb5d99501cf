//! The incremental aggregate, and tuples of them.

use crate::error::BoxError;
use crate::time::Timestamp;
use swiftrill_state::Stored;

/// Folds records into an accumulator as they come, so that a window need not keep them.
///
/// [`count`](crate::count), [`sum`](crate::sum), [`min`](crate::min), [`mean`](crate::mean) and
/// others are ready made, and a tuple of up to six aggregates is an aggregate.
///
/// ```
/// use swiftrill::{Aggregate, BoxError, Timestamp};
///
/// /// Which of 64 features were used.
/// #[derive(Clone)]
/// struct Features;
///
/// impl Aggregate<u8> for Features {
///     type Accumulator = u64;
///     type Output = u32;
///
///     fn is_order_free(&self) -> bool {
///         true
///     }
///     fn empty(&self) -> u64 {
///         0
///     }
///     fn add(&self, used: &mut u64, feature: &u8, _: Timestamp) {
///         *used |= 1 << (feature % 64);
///     }
///     fn merge(&self, used: &mut u64, other: &u64) {
///         *used |= other;
///     }
///     fn result(&self, used: &u64) -> Result<u32, BoxError> {
///         Ok(used.count_ones())
///     }
/// }
///
/// let mut used = Features.empty();
/// [3, 5, 3].iter().for_each(|feature| Features.add(&mut used, feature, Timestamp::MIN));
/// assert_eq!(Features.result(&used)?, 2);
/// # Ok::<(), BoxError>(())
/// ```
pub trait Aggregate<T>: Clone + Send + 'static {
    /// The running value, which checkpoints store.
    type Accumulator: Stored;
    /// The result.
    type Output: Send + 'static;

    /// Whether the result is exactly the same however the records are ordered and grouped.
    ///
    /// If so, they are combined before they cross to another worker, and a record is added once
    /// however many sliding windows hold it. Otherwise each window gets its records in order.
    fn is_order_free(&self) -> bool {
        false
    }

    /// The accumulator of no records.
    fn empty(&self) -> Self::Accumulator;

    /// Adds a record, whose event time is `time`.
    fn add(&self, accumulator: &mut Self::Accumulator, record: &T, time: Timestamp);

    /// Adds the records of `other`. In sessions and trailing windows, `other` is the later one.
    /// Either may be empty.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: &Self::Accumulator);

    /// The result for one record or more. An error fails the job.
    fn result(&self, accumulator: &Self::Accumulator) -> Result<Self::Output, BoxError>;
}

macro_rules! tuple_aggregate {
    ($($part:ident $place:tt),+) => {
        impl<T, $($part: Aggregate<T>),+> Aggregate<T> for ($($part,)+) {
            type Accumulator = ($($part::Accumulator,)+);
            type Output = ($($part::Output,)+);

            fn is_order_free(&self) -> bool {
                $(self.$place.is_order_free())&&+
            }

            #[inline]
            fn empty(&self) -> Self::Accumulator {
                ($(self.$place.empty(),)+)
            }

            #[inline]
            fn add(&self, accumulator: &mut Self::Accumulator, record: &T, time: Timestamp) {
                $(self.$place.add(&mut accumulator.$place, record, time);)+
            }

            #[inline]
            fn merge(&self, accumulator: &mut Self::Accumulator, other: &Self::Accumulator) {
                $(self.$place.merge(&mut accumulator.$place, &other.$place);)+
            }

            #[inline]
            fn result(&self, accumulator: &Self::Accumulator) -> Result<Self::Output, BoxError> {
                Ok(($(self.$place.result(&accumulator.$place)?,)+))
            }
        }
    };
}

tuple_aggregate!(A 0, B 1);
tuple_aggregate!(A 0, B 1, C 2);
tuple_aggregate!(A 0, B 1, C 2, D 3);
tuple_aggregate!(A 0, B 1, C 2, D 3, E 4);
tuple_aggregate!(A 0, B 1, C 2, D 3, E 4, F 5);
