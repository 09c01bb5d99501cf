//! Sums that never wrap.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use swiftrill_state::Stored;

/// A number that [`sum`] can add up.
pub trait Summable: Sized + Send + 'static {
    /// The running total, which is wide enough that the order of the terms cannot matter to
    /// whether it overflows.
    type Total: Stored + Copy + Default;
    /// Whether adding is exact, so that any order gives the same total.
    const IS_EXACT: bool;

    /// The total of this number alone.
    fn into_total(self) -> Self::Total;
    /// Adds two totals.
    fn add(total: Self::Total, other: Self::Total) -> Self::Total;
    /// The total as this type, if it fits.
    fn from_total(total: Self::Total) -> Option<Self>;
}

macro_rules! summable_integers {
    ($total:ty: $($number:ty),+) => {$(
        impl Summable for $number {
            type Total = $total;
            const IS_EXACT: bool = true;

            #[inline]
            fn into_total(self) -> $total {
                self as $total
            }

            #[inline]
            fn add(total: $total, other: $total) -> $total {
                total.saturating_add(other)
            }

            #[inline]
            fn from_total(total: $total) -> Option<Self> {
                total.try_into().ok().filter(|_| total != <$total>::MAX)
            }
        }
    )+};
}

// An unsigned total only grows, so once it has stopped at its maximum it stays there.
summable_integers!(u64: u8, u16, u32, u64, usize);
summable_integers!(i128: i8, i16, i32, i64, isize);

macro_rules! summable_floats {
    ($($number:ty),+) => {$(
        impl Summable for $number {
            type Total = f64;
            const IS_EXACT: bool = false;

            #[inline]
            fn into_total(self) -> f64 {
                self.into()
            }

            #[inline]
            fn add(total: f64, other: f64) -> f64 {
                total + other
            }

            #[inline]
            fn from_total(total: f64) -> Option<Self> {
                Some(total as $number)
            }
        }
    )+};
}

summable_floats!(f32, f64);

/// The sum of a number in each record.
///
/// An integer sum never wraps: one that does not fit its type, or reaches `u64::MAX`, fails the
/// job. Floats are added in the order in which they arrive.
pub fn sum<T, N: Summable, F: Fn(&T) -> N>(number: F) -> Sum<F> {
    Sum(number)
}

/// The aggregate that [`sum`] makes.
#[derive(Clone, Copy)]
pub struct Sum<F>(F);

impl<T, N: Summable, F: Fn(&T) -> N + Clone + Send + 'static> Aggregate<T> for Sum<F> {
    type Accumulator = N::Total;
    type Output = N;

    fn is_order_free(&self) -> bool {
        N::IS_EXACT
    }

    #[inline]
    fn empty(&self) -> N::Total {
        N::Total::default()
    }

    #[inline]
    fn add(&self, total: &mut N::Total, record: &T, _: Timestamp) {
        *total = N::add(*total, (self.0)(record).into_total());
    }

    #[inline]
    fn merge(&self, total: &mut N::Total, other: &N::Total) {
        *total = N::add(*total, *other);
    }

    #[inline]
    fn result(&self, total: &N::Total) -> Result<N, BoxError> {
        N::from_total(*total)
            .ok_or_else(|| format!("a sum overflows {}", std::any::type_name::<N>()).into())
    }
}
