//! Windows with an evictor.

use super::windowed::emit;
use super::{WindowOutputs, Windowed};
use crate::error::BoxError;
use crate::operators::window::function::{Evicting, fold};
use crate::operators::window::{DefaultTrigger, Evictor, Trigger, Window, WindowContext};
use crate::operators::{Aggregate, Reduce};
use crate::time::Timestamp;
use std::sync::Arc;
use swiftrill_state::{Key, Stored};

/// Windows that keep all their records, and show their function those that an [`Evictor`] leaves.
///
/// Where it leaves none, an aggregate has no result, and `apply` and `process` get an empty slice.
///
/// ```
/// use swiftrill::*;
///
/// let job = Job::new(Config::new());
/// let last_three = job
///     .iter("numbers", 1..=6)
///     .window_all(Global)
///     .trigger(CountTrigger::of(2))
///     .evictor(CountEvictor::of(3))
///     .reduce("last-three", |a, b| a + b)
///     .results()
///     .map(|it| it.value)
///     .collect();
/// job.run()?;
/// assert_eq!(last_three.take(), [1 + 2, 2 + 3 + 4, 4 + 5 + 6]);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct EvictingWindowed<K, T, R = DefaultTrigger> {
    pub(super) windowed: Windowed<K, T, R>,
    pub(super) evictor: Arc<dyn Evictor<T>>,
}

impl<K: Key, T: Stored + Clone, R: Trigger<T>> EvictingWindowed<K, T, R> {
    /// As [`Windowed::aggregate`], but anew for each firing.
    pub fn aggregate<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> WindowOutputs<K, A::Output, T> {
        self.aggregate_and_process(name, aggregate, emit)
    }

    /// As [`Windowed::aggregate_and_process`], but anew for each firing.
    pub fn aggregate_and_process<A: Aggregate<T>, V: Send + 'static>(
        self,
        name: &str,
        aggregate: A,
        mut process: impl FnMut(A::Output, &mut WindowContext<'_, K, V>) -> Result<(), BoxError>
        + Clone
        + Send
        + 'static,
    ) -> WindowOutputs<K, V, T> {
        self.evicting(name, move |records, times, cx| {
            if records.is_empty() {
                return Ok(());
            }
            process(fold(&aggregate, times.iter().copied().zip(records))?, cx)
        })
    }

    /// As [`Windowed::reduce`], but anew for each firing.
    pub fn reduce(
        self,
        name: &str,
        combine: impl Fn(T, T) -> T + Clone + Send + 'static,
    ) -> WindowOutputs<K, T, T> {
        self.aggregate(name, Reduce(combine))
    }

    /// As [`Windowed::apply`].
    pub fn apply<V: Send + 'static>(
        self,
        name: &str,
        mut apply: impl FnMut(&K, Window, &[T]) -> V + Clone + Send + 'static,
    ) -> WindowOutputs<K, V, T> {
        self.process(name, move |records, cx| emit(apply(cx.key(), cx.window(), records), cx))
    }

    /// As [`Windowed::process`].
    pub fn process<V: Send + 'static>(
        self,
        name: &str,
        mut process: impl FnMut(&[T], &mut WindowContext<'_, K, V>) -> Result<(), BoxError>
        + Clone
        + Send
        + 'static,
    ) -> WindowOutputs<K, V, T> {
        self.evicting(name, move |records, _, cx| process(records, cx))
    }

    fn evicting<V: 'static, F>(self, name: &str, function: F) -> WindowOutputs<K, V, T>
    where
        F: FnMut(&[T], &[Timestamp], &mut WindowContext<'_, K, V>) -> Result<(), BoxError>,
        F: Clone + Send + 'static,
    {
        self.windowed.general(name, Evicting(self.evictor, function))
    }
}
