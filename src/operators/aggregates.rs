//! The ready-made aggregates.

use super::Aggregate;
use crate::error::BoxError;
use crate::time::Timestamp;
use std::cmp::Ordering;
use swiftrill_state::Stored;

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

/// The least of a value in each record. NaN is the result only where there is nothing else.
pub fn min<T, V: PartialOrd, F: Fn(&T) -> V>(value: F) -> Extreme<F> {
    Extreme { value, wanted: Ordering::Less }
}

/// The greatest of a value in each record. NaN is the result only where there is nothing else.
pub fn max<T, V: PartialOrd, F: Fn(&T) -> V>(value: F) -> Extreme<F> {
    Extreme { value, wanted: Ordering::Greater }
}

/// The aggregate that [`min`] and [`max`] make. Of values that compare equal, it gives any.
#[derive(Clone, Copy)]
pub struct Extreme<F> {
    value: F,
    wanted: Ordering,
}

/// Whether `new` lies further in the `wanted` direction than `held`, or `held` is a NaN.
#[inline]
pub(crate) fn beats<V: PartialOrd>(new: &V, held: &V, wanted: Ordering) -> bool {
    new.partial_cmp(held).map_or_else(|| held.partial_cmp(held).is_none(), |order| order == wanted)
}

impl<F> Extreme<F> {
    #[inline]
    fn is_beaten<V: PartialOrd>(&self, held: &Option<(V,)>, new: &V) -> bool {
        held.as_ref().is_none_or(|(held,)| beats(new, held, self.wanted))
    }
}

impl<T, V, F> Aggregate<T> for Extreme<F>
where
    V: PartialOrd + Clone + Stored,
    F: Fn(&T) -> V + Clone + Send + 'static,
{
    /// The tuple keeps a value that is itself `None` apart from having no value.
    type Accumulator = Option<(V,)>;
    type Output = V;

    fn is_order_free(&self) -> bool {
        true
    }

    #[inline]
    fn empty(&self) -> Self::Accumulator {
        None
    }

    #[inline]
    fn add(&self, held: &mut Self::Accumulator, record: &T, _: Timestamp) {
        let new = (self.value)(record);
        if self.is_beaten(held, &new) {
            *held = Some((new,));
        }
    }

    #[inline]
    fn merge(&self, held: &mut Self::Accumulator, other: &Self::Accumulator) {
        if other.as_ref().is_some_and(|(new,)| self.is_beaten(held, new)) {
            held.clone_from(other);
        }
    }

    #[inline]
    fn result(&self, held: &Self::Accumulator) -> Result<V, BoxError> {
        Ok(held.clone().ok_or("there is no minimum or maximum of no records")?.0)
    }
}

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
