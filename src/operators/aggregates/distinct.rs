//! Aggregates that keep every distinct value.

use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::time::Timestamp;
use std::collections::{BTreeMap, BTreeSet};
use swiftrill_state::Stored;

/// The exact number of different values.
///
/// It keeps them all, and a checkpoint writes them all if a record came since the last.
pub fn distinct_count<T, V: Ord, F: Fn(&T) -> V>(value: F) -> DistinctCount<F> {
    DistinctCount(value)
}

/// The aggregate that [`distinct_count`] makes.
#[derive(Clone, Copy)]
pub struct DistinctCount<F>(F);

impl<T, V, F> Aggregate<T> for DistinctCount<F>
where
    V: Ord + Clone + Stored,
    F: Fn(&T) -> V + Clone + Send + 'static,
{
    type Accumulator = BTreeSet<V>;
    type Output = u64;

    fn is_order_free(&self) -> bool {
        true
    }

    fn empty(&self) -> BTreeSet<V> {
        BTreeSet::new()
    }

    #[inline]
    fn add(&self, seen: &mut BTreeSet<V>, record: &T, _: Timestamp) {
        seen.insert((self.0)(record));
    }

    fn merge(&self, seen: &mut BTreeSet<V>, other: &BTreeSet<V>) {
        seen.extend(other.iter().cloned());
    }

    fn result(&self, seen: &BTreeSet<V>) -> Result<u64, BoxError> {
        Ok(seen.len() as u64)
    }
}

/// How many records have each value. For ranges of values, have `value` give the range's number.
///
/// ```
/// use swiftrill::*;
///
/// let job = Job::new(Config::new());
/// let decades = job
///     .iter("ages", [31, 47, 35])
///     .key_by(|_| ())
///     .aggregate("decades", histogram(|age: &u32| age / 10 * 10))
///     .collect();
/// job.run()?;
/// assert_eq!(decades.take()[2].1, [(30, 2), (40, 1)].into());
/// # Ok::<(), Error>(())
/// ```
pub fn histogram<T, V: Ord, F: Fn(&T) -> V>(value: F) -> Histogram<F> {
    Histogram(value)
}

/// The aggregate that [`histogram`] makes.
#[derive(Clone, Copy)]
pub struct Histogram<F>(F);

impl<T, V, F> Aggregate<T> for Histogram<F>
where
    V: Ord + Clone + Stored,
    F: Fn(&T) -> V + Clone + Send + 'static,
{
    type Accumulator = BTreeMap<V, u64>;
    type Output = BTreeMap<V, u64>;

    fn is_order_free(&self) -> bool {
        true
    }

    fn empty(&self) -> Self::Accumulator {
        BTreeMap::new()
    }

    #[inline]
    fn add(&self, counts: &mut Self::Accumulator, record: &T, _: Timestamp) {
        *counts.entry((self.0)(record)).or_default() += 1;
    }

    fn merge(&self, counts: &mut Self::Accumulator, other: &Self::Accumulator) {
        other.iter().for_each(|(value, count)| *counts.entry(value.clone()).or_default() += count);
    }

    fn result(&self, counts: &Self::Accumulator) -> Result<Self::Output, BoxError> {
        Ok(counts.clone())
    }
}
