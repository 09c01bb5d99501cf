//! The joins of two connected streams that share a key.

use super::{Keyed, Stream, WithLate};
use crate::operators::Either;
use crate::operators::join::as_of::AsOfJoin;
use crate::operators::join::interval::{IntervalJoin, Pair};
use crate::operators::join::{Bounds, Offset};
use crate::operators::ttl::Expiring;
use std::ops::RangeBounds;
use std::time::Duration;
use swiftrill_state::{Key, Stored, ValueState};

const SIDES: [&str; 2] = ["left", "right"];

impl<K: Key, L: Stored, R: Stored> Keyed<K, Either<L, R>> {
    /// Calls `join` for each left and right record of a key whose times are within `bounds` of
    /// each other, as soon as both have come. The result has the later of the two times.
    ///
    /// A record whose time is below the watermark is late, and pairs with nothing. What is held
    /// depends on the bounds, so a state directory written with others is refused.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let timed = |name, events: Vec<(char, i64)>| {
    ///     job.iter(name, events).event_time(|it| Timestamp::from_secs(it.1), Watermarks::at_end())
    /// };
    /// let delays = timed("views", vec![('a', 10), ('b', 20)])
    ///     .connect(timed("clicks", vec![('a', 5), ('a', 14), ('b', 90)]))
    ///     .key_by(|view| view.0, |click| click.0)
    ///     .interval_join("clicked", Offset::ZERO..=Offset::after(mins(1)), |pair| {
    ///         (*pair.key, pair.right_time.since(pair.left_time))
    ///     })
    ///     .results()
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(delays.take(), [('a', secs(4))]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn interval_join<U: Send + 'static>(
        self,
        name: &str,
        bounds: impl RangeBounds<Offset>,
        join: impl FnMut(Pair<'_, K, L, R>) -> U + Clone + Send + 'static,
    ) -> WithLate<U, Either<L, R>> {
        if let Some(mistake) = Bounds::mistake(&bounds) {
            self.stream.graph.mistake(format!("join `{name}`: {mistake}"));
        }
        let bounds = Bounds::new(&bounds);
        self.with_late_output(name, &SIDES, &bounds.describe(), IntervalJoin::new(bounds, join))
    }

    /// Calls `join` for each left record, once the watermark has reached its time, with the latest
    /// right record of its key at or before that time, if there is one. Of right records with equal
    /// times, the last to come counts. The result has the left record's time.
    ///
    /// A record at or below the watermark is late. A late left record gives no result. A late right
    /// record changes no result already given, but counts for those still to come.
    ///
    /// Each key's latest right record is held for ever, unless the join has a
    /// [tolerance](Self::as_of_join_within).
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let timed = |name, events: Vec<(i64, u32)>| {
    ///     job.iter(name, events).event_time(|it| Timestamp::from_secs(it.0), Watermarks::at_end())
    /// };
    /// let costs = timed("trades", vec![(1, 1), (7, 2), (5, 3)])
    ///     .connect(timed("quotes", vec![(7, 110), (2, 100)]))
    ///     .key_by(|_| (), |_| ())
    ///     .as_of_join("priced", |trade, quote| quote.map(|quote| trade.1 * quote.1))
    ///     .results()
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(costs.take(), [None, Some(300), Some(220)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn as_of_join<U: Send + 'static>(
        self,
        name: &str,
        join: impl FnMut(L, Option<&R>) -> U + Clone + Send + 'static,
    ) -> WithLate<U, Either<L, R>>
    where
        R: Clone,
    {
        self.as_of_join_within(name, Duration::MAX, join)
    }

    /// An [as-of join](Self::as_of_join) in which a right record is no match once it is more than
    /// `tolerance` older than the left one, and is then dropped.
    ///
    /// A state directory written with another tolerance is refused.
    pub fn as_of_join_within<U: Send + 'static>(
        self,
        name: &str,
        tolerance: Duration,
        join: impl FnMut(L, Option<&R>) -> U + Clone + Send + 'static,
    ) -> WithLate<U, Either<L, R>>
    where
        R: Clone,
    {
        let settings = match tolerance {
            Duration::MAX => "as of".into(),
            _ => format!("as of, within {tolerance:?}"),
        };
        self.with_late_output(name, &SIDES, &settings, AsOfJoin::new(tolerance, join))
    }
}

impl<K: Key, L: Send + 'static, R: Send + 'static> Keyed<K, Either<L, R>> {
    /// Keeps the right side as a table with a row for each key, and calls `join` for each left
    /// record at once, with its key's row as it stands. `row` turns a right record into its key's
    /// new row, or into `None` to delete the row.
    ///
    /// It needs no event time and never waits, so which row a record meets depends on how the two
    /// sides interleave. For results that can be repeated, use an [as-of join](Self::as_of_join).
    ///
    /// A row is held until it is deleted, or expires by a [`state_ttl`](Self::state_ttl).
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let (orders, order_stream) = job.input::<u32>("orders");
    /// let (customers, changes) = job.input::<(u32, Option<String>)>("customers");
    /// let names = order_stream
    ///     .connect(changes)
    ///     .key_by(|customer| *customer, |change| change.0)
    ///     .table_join("names", |change| change.1, |_, name| name.cloned())
    ///     .collect();
    ///
    /// let mut simulation = job.simulate(0)?;
    /// for name in [Some("Ada".to_owned()), None] {
    ///     customers.push((7, name))?;
    ///     simulation.settle()?;
    ///     orders.push(7)?;
    ///     simulation.settle()?;
    /// }
    /// assert_eq!(names.take(), [Some("Ada".to_owned()), None]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn table_join<V: Stored, U: Send + 'static>(
        self,
        name: &str,
        mut row: impl FnMut(R) -> Option<V> + Clone + Send + 'static,
        mut join: impl FnMut(L, Option<&V>) -> U + Clone + Send + 'static,
    ) -> Stream<U> {
        // The two states have the same methods, but no trait in common.
        macro_rules! join_in {
            ($state:ty) => {
                self.process_fn(name, move |record, held: &mut $state, cx| {
                    match record {
                        Either::Left(left) => cx.emit(join(left, held.get())),
                        Either::Right(change) => match row(change) {
                            Some(row) => held.set(row),
                            None => held.clear(),
                        },
                    }
                    Ok(())
                })
            };
        }
        if self.ttls.is_empty() {
            join_in!(ValueState<V>)
        } else {
            join_in!(Expiring<ValueState<V>>)
        }
    }
}
