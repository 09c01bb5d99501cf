//! The joins of two connected streams that share a key and a window.

use super::{WindowOutputs, Windowed, WithLate};
use crate::operators::Either;
use crate::operators::window::{Trigger, Window};
use smallvec::SmallVec;
use std::sync::Arc;
use swiftrill_state::{Key, Stored};

/// Most windows of most keys need no allocation.
type Group<'a, T> = SmallVec<&'a T, 16>;

impl<K: Key, L: Stored + Clone, R: Stored + Clone, W: Trigger<Either<L, R>>>
    Windowed<K, Either<L, R>, W>
{
    /// Gives each firing's left and right records to `group`, in the order that
    /// [`apply`](Self::apply) has them. One of the two sides may be empty.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let timed = |name, seconds: Vec<i64>| {
    ///     job.iter(name, seconds).event_time(|it| Timestamp::from_secs(*it), Watermarks::at_end())
    /// };
    /// let sizes = timed("views", vec![1, 2, 11])
    ///     .connect(timed("clicks", vec![3]))
    ///     .key_by(|_| (), |_| ())
    ///     .window(Tumbling::of(secs(10)))
    ///     .co_group("sizes", |_, _, views, clicks| (views.len(), clicks.len()))
    ///     .results()
    ///     .map(|result| result.value)
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(sizes.take(), [(2, 1), (1, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn co_group<V: Send + 'static>(
        self,
        name: &str,
        mut group: impl FnMut(&K, Window, &[&L], &[&R]) -> V + Clone + Send + 'static,
    ) -> WindowOutputs<K, V, Either<L, R>> {
        self.apply(name, move |key, window, records| {
            let (mut lefts, mut rights) = (Group::new(), Group::new());
            for record in records {
                match record {
                    Either::Left(left) => lefts.push(left),
                    Either::Right(right) => rights.push(right),
                }
            }
            group(key, window, &lefts, &rights)
        })
    }

    /// Calls `join` for each left and right record of each firing. The result has the window's
    /// last instant as its time. Pairs are made only as fast as the job takes them.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let timed = |name, seconds: Vec<i64>| {
    ///     job.iter(name, seconds).event_time(|it| Timestamp::from_secs(*it), Watermarks::at_end())
    /// };
    /// let pairs = timed("views", vec![1, 2, 11])
    ///     .connect(timed("clicks", vec![3]))
    ///     .key_by(|_| (), |_| ())
    ///     .window(Tumbling::of(secs(10)))
    ///     .join("pairs", |view, click| (*view, *click))
    ///     .results()
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(pairs.take(), [(1, 3), (2, 3)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn join<U: Send + 'static>(
        self,
        name: &str,
        mut join: impl FnMut(&L, &R) -> U + Clone + Send + 'static,
    ) -> WithLate<U, Either<L, R>>
    where
        L: Sync,
        R: Sync,
    {
        let groups = self.co_group(name, |_, _, lefts, rights| {
            let has_pairs = !lefts.is_empty() && !rights.is_empty();
            has_pairs.then(|| Arc::new((owned(lefts), owned(rights))))
        });
        let results = groups
            .results()
            .filter_map(|firing| firing.value)
            .flat_map(places_of_pairs)
            .map(move |(sides, left, right)| join(&sides.0[left], &sides.1[right]));
        WithLate { results, late: groups.late() }
    }
}

type Sides<L, R> = Arc<(Vec<L>, Vec<R>)>;

fn owned<T: Clone>(records: &[&T]) -> Vec<T> {
    records.iter().copied().cloned().collect()
}

/// A pair is two places in the shared sides, so that no record is cloned for it.
fn places_of_pairs<L, R>(sides: Sides<L, R>) -> impl Iterator<Item = (Sides<L, R>, usize, usize)> {
    let (lefts, rights) = (sides.0.len(), sides.1.len());
    let places = (0..lefts).flat_map(move |left| (0..rights).map(move |right| (left, right)));
    places.map(move |(left, right)| (Arc::clone(&sides), left, right))
}
