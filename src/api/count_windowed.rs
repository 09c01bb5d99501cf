//! Windows that count records.

use super::keyed::states_of;
use super::{Keyed, Stream};
use crate::operators::Aggregate;
use crate::operators::window::count::{Counted, Refolded};
use crate::operators::window::function::{Buffered, Incremental, WindowFunction};
use swiftrill_state::{Key, ListState, Stored, ValueState};

/// Windows of so many records of a key, back to back. A result has its last record's time.
///
/// ```
/// use swiftrill::{Config, Job, sum};
///
/// let job = Job::new(Config::new());
/// let pairs = job
///     .iter("numbers", 1..=5)
///     .key_by(|_| ())
///     .count_window(2)
///     .aggregate("pairs", sum(|n: &i32| *n))
///     .collect();
/// job.run()?;
/// assert_eq!(pairs.take(), [((), 3), ((), 7)]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct CountWindowed<K, T> {
    pub(super) keyed: Keyed<K, T>,
    pub(super) size: u64,
}

/// Overlapping windows of so many records of a key, which keep those records.
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct SlidingCountWindowed<K, T> {
    pub(super) keyed: Keyed<K, T>,
    pub(super) size: u64,
    pub(super) slide: u64,
}

fn counted<K: Key, T: Send + 'static, F: WindowFunction<K, T, ()>>(
    keyed: Keyed<K, T>,
    name: &str,
    (size, every): (u64, u64),
    function: F,
    evict: Option<fn(&mut F::Contents, u64)>,
) -> Stream<(K, F::Output)> {
    if size == 0 || every == 0 {
        keyed
            .stream
            .graph
            .mistake(format!("the size or slide of the count window `{name}` is zero"));
    }
    let settings = format!("{size} records every {every}");
    let states = states_of::<(F::Contents, ValueState<u64>)>(name, &["", "count"], &settings);
    keyed.with_logic(name, states, move || Counted {
        size,
        every,
        function: function.clone(),
        evict,
    })
}

impl<K: Key, T: Send + 'static> CountWindowed<K, T> {
    /// Aggregates each window's records as they come.
    pub fn aggregate<A: Aggregate<T>>(self, name: &str, aggregate: A) -> Stream<(K, A::Output)> {
        counted(self.keyed, name, (self.size, self.size), Incremental(aggregate), None)
    }

    /// Keeps each window's records, and gives them to `apply` in the order of their arrival.
    pub fn apply<V: Send + 'static>(
        self,
        name: &str,
        apply: impl FnMut(&K, &[T]) -> V + Clone + Send + 'static,
    ) -> Stream<(K, V)>
    where
        T: Stored + Clone,
    {
        self.keyed.sliding_count_window(self.size, self.size).apply(name, apply)
    }
}

impl<K: Key, T: Stored + Clone> SlidingCountWindowed<K, T> {
    /// Aggregates each window's records when it fires.
    pub fn aggregate<A: Aggregate<T>>(self, name: &str, aggregate: A) -> Stream<(K, A::Output)> {
        self.buffered(name, Refolded(aggregate))
    }

    /// Gives each window's records to `apply`, in the order of their arrival.
    pub fn apply<V: Send + 'static>(
        self,
        name: &str,
        mut apply: impl FnMut(&K, &[T]) -> V + Clone + Send + 'static,
    ) -> Stream<(K, V)> {
        self.buffered(name, Buffered(move |key: &K, (), records: &[T]| apply(key, records)))
    }

    fn buffered<E, F>(self, name: &str, function: F) -> Stream<(K, F::Output)>
    where
        F: WindowFunction<K, T, (), Contents = ListState<E>>,
    {
        let evict: fn(&mut ListState<E>, u64) = |records, size| {
            if records.len() as u64 > size {
                records.pop_front();
            }
        };
        let evict = (self.size != self.slide).then_some(evict);
        counted(self.keyed, name, (self.size, self.slide), function, evict)
    }
}
