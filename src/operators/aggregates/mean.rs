//! The arithmetic mean.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use std::ops::AddAssign;
use swiftrill_state::Stored;

/// A number that has a [`mean`] and a [`variance`](crate::variance).
pub trait Numeric: Send + 'static {
    /// A type that holds the sum of as many of these as can be counted.
    type Wide: Stored + Copy + Default + AddAssign;
    /// Whether adding is exact, so that any order gives the same sum.
    const IS_EXACT: bool;

    /// The same number in the wide type.
    fn widen(self) -> Self::Wide;
    /// The nearest float.
    fn to_f64(wide: Self::Wide) -> f64;
}

macro_rules! numeric {
    ($wide:ty, $is_exact:literal: $($number:ty),+) => {$(
        impl Numeric for $number {
            type Wide = $wide;
            const IS_EXACT: bool = $is_exact;

            #[inline]
            fn widen(self) -> $wide {
                self as $wide
            }

            #[inline]
            fn to_f64(wide: $wide) -> f64 {
                wide as f64
            }
        }
    )+};
}

// A `u64` counts the terms, so 128 bits hold their sum.
numeric!(u128, true: u8, u16, u32, u64, usize);
numeric!(i128, true: i8, i16, i32, i64, isize);
numeric!(f64, false: f32, f64);

/// The mean of a number in each record, as an `f64`.
///
/// Integers are summed exactly, in 128 bits, and cannot overflow. One NaN makes the mean NaN.
pub fn mean<T, N: Numeric, F: Fn(&T) -> N>(number: F) -> Mean<F> {
    Mean(number)
}

/// The aggregate that [`mean`] makes.
#[derive(Clone, Copy)]
pub struct Mean<F>(F);

impl<T, N: Numeric, F: Fn(&T) -> N + Clone + Send + 'static> Aggregate<T> for Mean<F> {
    /// The count and the sum.
    type Accumulator = (u64, N::Wide);
    type Output = f64;

    fn is_order_free(&self) -> bool {
        N::IS_EXACT
    }

    #[inline]
    fn empty(&self) -> Self::Accumulator {
        Default::default()
    }

    #[inline]
    fn add(&self, held: &mut Self::Accumulator, record: &T, _: Timestamp) {
        self.merge(held, &(1, (self.0)(record).widen()));
    }

    #[inline]
    fn merge(&self, (count, sum): &mut Self::Accumulator, other: &Self::Accumulator) {
        *count += other.0;
        *sum += other.1;
    }

    #[inline]
    fn result(&self, (count, sum): &Self::Accumulator) -> Result<f64, BoxError> {
        Ok(N::to_f64(*sum) / *count as f64)
    }
}
