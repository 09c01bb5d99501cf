//! Removing duplicates and disorder from a stream.

use super::{Keyed, Stream, WithLate};
use crate::operators::deduplicate::Deduplicate;
use crate::operators::sort::Sort;
use crate::time::ticks;
use std::time::Duration;
use swiftrill_state::{Key, Stored};

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    /// Drops each record that is less than `horizon`, in event time, before or after one that has
    /// passed with the same key. The first to arrive passes at once.
    ///
    /// A record that passed is forgotten when the watermark is `horizon` past it, and duplicates do
    /// not prolong that. A record that is itself so far behind the watermark is late.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new().workers(1));
    /// let unique = job
    ///     .iter("alerts", [('a', 0), ('b', 5), ('a', 0), ('a', 59), ('a', 60)])
    ///     .event_time(|alert| Timestamp::from_secs(alert.1), Watermarks::out_of_order(secs(0)))
    ///     .key_by(|alert| alert.0)
    ///     .deduplicate("once-a-minute", mins(1))
    ///     .results()
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(unique.take(), [('a', 0), ('b', 5), ('a', 60)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn deduplicate(self, name: &str, horizon: Duration) -> WithLate<T, T> {
        if horizon.is_zero() {
            self.stream.graph.mistake(format!("the horizon of `{name}` must be above zero"));
        }
        let settings = format!("duplicates within {horizon:?}");
        self.with_late_output(name, &[""], &settings, Deduplicate::new(ticks(horizon)))
    }
}

impl<K: Key, T: Stored> Keyed<K, T> {
    /// Emits each key's records in the order of their event times, and those of one time in the
    /// order of their arrival. A record waits until the watermark reaches it, and is late if that
    /// has already happened.
    pub fn sort_by_time(self, name: &str) -> WithLate<T, T> {
        self.with_late_output(name, &[""], "sorted by time", Sort::default())
    }
}

impl<T: Stored> Stream<T> {
    /// Like [`Keyed::sort_by_time`], over the whole stream. All records go to one worker.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let sorted = job
    ///     .iter("seconds", [3, 1, 9, 2, 7])
    ///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(secs(5)))
    ///     .sort_by_time("in-order");
    /// let (results, late) = (sorted.results().collect(), sorted.late().collect());
    /// job.run()?;
    /// assert_eq!((results.take(), late.take()), (vec![1, 3, 7, 9], vec![2]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sort_by_time(self, name: &str) -> WithLate<T, T> {
        self.key_by(|_| ()).sort_by_time(name)
    }
}
