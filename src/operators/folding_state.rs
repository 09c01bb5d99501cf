//! State for process functions that folds what is added to it into one value.

use super::Aggregate;
use super::process::State;
use crate::error::BoxError;
use crate::time::Timestamp;
use swiftrill_state::{Cell, Change, CodecError, EntryWriter, Layout, Save, Stored, ValueState};

/// For each key, the values added so far reduced to one.
///
/// ```
/// let mut longest = swiftrill::ReducingState::default();
/// [3, 8, 5].into_iter().for_each(|length| longest.add(length, u32::max));
/// assert_eq!(longest.get(), Some(&8));
/// ```
pub struct ReducingState<T>(ValueState<T>);

impl<T> ReducingState<T> {
    /// Keeps the first value as it is, and after that `combine(held, value)`.
    #[inline]
    pub fn add(&mut self, value: T, combine: impl FnOnce(T, T) -> T) {
        let reduced = match self.0.take() {
            Some(held) => combine(held, value),
            None => value,
        };
        self.0.set(reduced);
    }

    /// The reduction, unless nothing has been added.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    /// Removes the reduction and returns it.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        self.0.take()
    }
}

/// For each key, the [accumulator](Aggregate::Accumulator) of the records added so far. Every
/// call must be given the same aggregate.
///
/// ```
/// use swiftrill::*;
///
/// let average = mean(|cents: &u32| *cents);
/// let job = Job::new(Config::new());
/// let unusual = job
///     .iter("payments", [10, 14, 90, 20])
///     .key_by(|_| ())
///     .process_fn("unusual", move |cents, so_far: &mut AggregatingState<_>, cx| {
///         if so_far.get(&average)?.is_some_and(|usual| f64::from(cents) > 3.0 * usual) {
///             cx.emit(cents);
///         }
///         so_far.add(&average, &cents, cx.time());
///         Ok(())
///     })
///     .collect();
/// job.run()?;
/// assert_eq!(unusual.take(), [90]);
/// # Ok::<(), Error>(())
/// ```
pub struct AggregatingState<Accumulator>(ValueState<Accumulator>);

impl<Accumulator> AggregatingState<Accumulator> {
    /// Adds a record, whose event time is `time`.
    #[inline]
    pub fn add<T, A>(&mut self, aggregate: &A, record: &T, time: Timestamp)
    where
        A: Aggregate<T, Accumulator = Accumulator>,
    {
        aggregate.add(self.0.get_or_insert_with(|| aggregate.empty()), record, time);
    }

    /// The result, unless nothing has been added. It fails if the aggregate's result does.
    #[inline]
    pub fn get<T, A>(&self, aggregate: &A) -> Result<Option<A::Output>, BoxError>
    where
        A: Aggregate<T, Accumulator = Accumulator>,
    {
        self.0.get().map(|accumulator| aggregate.result(accumulator)).transpose()
    }
}

/// Both are stored as the value that they wrap, so either can take over a `ValueState`'s place.
macro_rules! stored_as_value {
    ($($state:ident),+) => {$(
        impl<T> $state<T> {
            /// Forgets all that has been added.
            pub fn clear(&mut self) {
                self.0.clear();
            }
        }

        impl<T> Default for $state<T> {
            fn default() -> Self {
                $state(ValueState::default())
            }
        }

        impl<T: Stored> Save for $state<T> {
            #[inline]
            fn save(&mut self, out: &mut EntryWriter<'_>) {
                self.0.save(out);
            }

            #[inline]
            fn is_vacant(&self) -> bool {
                self.0.is_vacant()
            }

            fn dump(&self, out: &mut EntryWriter<'_>) {
                self.0.dump(out);
            }

            fn heap_bytes(&self) -> usize {
                self.0.heap_bytes()
            }
        }

        impl<T: Stored> Cell for $state<T> {
            fn kinds(kinds: &mut Vec<&'static str>) {
                ValueState::<T>::kinds(kinds);
            }

            fn layout(_: usize) -> Layout {
                Layout::of::<T>()
            }

            fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
                self.0.load(change)
            }

            #[inline]
            fn settle(&mut self, part: u8, may_hold: bool) {
                self.0.settle(part, may_hold);
            }
        }

        impl<T: Stored> State for $state<T> {
            fn is_clear(&self) -> bool {
                self.0.is_clear()
            }
        }
    )+};
}

stored_as_value!(ReducingState, AggregatingState);
