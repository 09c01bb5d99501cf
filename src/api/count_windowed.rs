//! Windows that count records.

use super::keyed::states_of;
use super::{Keyed, Stream};
use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::operators::window::count::Counted;
use crate::operators::window::function::fold;
use crate::time::Timestamp;
use std::marker::PhantomData;
use swiftrill_state::{Cell, Key, ListState, Stored, ValueState};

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

fn counted<K: Key, T: Send + 'static, C: Cell, V: 'static>(
    keyed: Keyed<K, T>,
    name: &str,
    (size, every): (u64, u64),
    add: impl FnMut(&mut C, T, Timestamp) + Clone + Send + 'static,
    fire: impl FnMut(&K, &mut C) -> Result<V, BoxError> + Clone + Send + 'static,
) -> Stream<(K, V)> {
    if size == 0 || every == 0 {
        keyed
            .stream
            .graph
            .mistake(format!("the size or slide of the count window `{name}` is zero"));
    }
    let settings = format!("{size} records every {every}");
    let states = states_of::<(C, ValueState<u64>)>(name, &["", "count"], &settings);
    keyed.with_logic(name, states, move || Counted {
        every,
        add: add.clone(),
        fire: fire.clone(),
        contents: PhantomData,
    })
}

impl<K: Key, T: Send + 'static> CountWindowed<K, T> {
    /// Aggregates each window's records as they come.
    pub fn aggregate<A: Aggregate<T>>(self, name: &str, aggregate: A) -> Stream<(K, A::Output)> {
        let adder = aggregate.clone();
        let add = move |held: &mut ValueState<A::Accumulator>, record: T, time| {
            adder.add(held.get_or_insert_with(|| adder.empty()), &record, time);
        };
        counted(self.keyed, name, (self.size, self.size), add, move |_, held| {
            aggregate.result(&held.take().ok_or("a window has lost its accumulator")?)
        })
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
        self.buffered(
            name,
            |record, time| (time, record),
            move |_, records| {
                fold(&aggregate, records.iter().map(|(time, record)| (*time, record)))
            },
        )
    }

    /// Gives each window's records to `apply`, in the order of their arrival.
    pub fn apply<V: Send + 'static>(
        self,
        name: &str,
        mut apply: impl FnMut(&K, &[T]) -> V + Clone + Send + 'static,
    ) -> Stream<(K, V)> {
        self.buffered(
            name,
            |record, _| record,
            move |key, records| Ok(apply(key, records.as_slice())),
        )
    }

    /// Keeps what `item` makes of each record.
    fn buffered<E: Stored, V: 'static>(
        self,
        name: &str,
        item: impl Fn(T, Timestamp) -> E + Clone + Send + 'static,
        mut result: impl FnMut(&K, &mut ListState<E>) -> Result<V, BoxError> + Clone + Send + 'static,
    ) -> Stream<(K, V)> {
        let SlidingCountWindowed { keyed, size, slide } = self;
        let add = move |items: &mut ListState<E>, record, time| {
            if items.len() as u64 == size {
                items.pop_front();
            }
            items.push(item(record, time));
        };
        counted(keyed, name, (size, slide), add, move |key, items| {
            let value = result(key, items);
            if size == slide {
                items.clear();
            }
            value
        })
    }
}
