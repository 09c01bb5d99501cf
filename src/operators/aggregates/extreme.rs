//! The least and the greatest value.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use std::cmp::Ordering;
use swiftrill_state::Stored;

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
