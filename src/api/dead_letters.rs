//! Fallible operators whose failures become a stream, and do not fail the job.

use super::Stream;
use crate::metrics::Role;
use crate::operators::split::Split;
use crate::runtime::staged;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// A record that an operator failed on. It keeps the record's event time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter<T, E> {
    /// The record, as the operator got it.
    pub record: T,
    /// What the operator's closure returned.
    pub error: E,
}

/// A stream whose next operator sends its failures to a stream of [`DeadLetter`]s.
///
/// The closures borrow each record, so that it is still there if they fail. A panic fails the job.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// let lines = job.iter("lines", ["1", "two", "3"]);
/// let (numbers, failed) = lines.with_dead_letters().try_map(|line| line.parse::<u32>());
/// let (numbers, failed) = (numbers.collect(), failed.map(|it| it.record).collect());
/// job.run()?;
/// assert_eq!(numbers.take(), [1, 3]);
/// assert_eq!(failed.take(), ["two"]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct WithDeadLetters<T>(Stream<T>);

impl<T: Send + 'static> Stream<T> {
    /// Lets the next operator fail on a record without failing the job.
    pub fn with_dead_letters(self) -> WithDeadLetters<T> {
        WithDeadLetters(self)
    }

    fn split<U: 'static, E: 'static>(
        self,
        operator: &str,
        function: impl FnMut(T) -> Result<Option<U>, E> + Clone + Send + 'static,
    ) -> (Stream<U>, Stream<E>) {
        let (label, port) = (self.label(operator), self.graph.port().carrying(Role::DeadLetters));
        let failures = self.beside(port.clone()).named(&format!("{}.failed", self.origin));
        let results = self.then(&label, Vec::new(), move |input, results, setup| {
            Ok(staged(input, Split(function.clone(), PhantomData), (results, setup.output(&port))))
        });
        (results, failures)
    }
}

impl<U: Send + 'static, E: Send + 'static> Stream<Result<U, E>> {
    /// The values, and the errors. After [`map_async`](Self::map_async) those are its dead letters.
    pub fn split_errors(self) -> (Stream<U>, Stream<E>) {
        self.split("split_errors", |outcome| outcome.map(Some))
    }
}

impl<T: Send + 'static> WithDeadLetters<T> {
    /// Runs `attempt`, and if it succeeds gives its value and the record to `finish`.
    fn attempt<V, U: 'static, E: 'static>(
        self,
        operator: &str,
        mut attempt: impl FnMut(&T) -> Result<V, E> + Clone + Send + 'static,
        finish: impl Fn(V, T) -> Option<U> + Clone + Send + 'static,
    ) -> (Stream<U>, Stream<DeadLetter<T, E>>) {
        self.0.split(operator, move |record| match attempt(&record) {
            Ok(value) => Ok(finish(value, record)),
            Err(error) => Err(DeadLetter { record, error }),
        })
    }

    /// As [`Stream::try_map`].
    pub fn try_map<U: Send + 'static, E: Send + 'static>(
        self,
        map: impl FnMut(&T) -> Result<U, E> + Clone + Send + 'static,
    ) -> (Stream<U>, Stream<DeadLetter<T, E>>) {
        self.attempt("try_map", map, |value, _| Some(value))
    }

    /// As [`Stream::try_filter`].
    pub fn try_filter<E: Send + 'static>(
        self,
        keep: impl FnMut(&T) -> Result<bool, E> + Clone + Send + 'static,
    ) -> (Stream<T>, Stream<DeadLetter<T, E>>) {
        self.attempt("try_filter", keep, bool::then_some)
    }

    /// As [`Stream::try_flat_map`].
    pub fn try_flat_map<I: IntoIterator<Item: Send> + Send + 'static, E: Send + 'static>(
        self,
        expand: impl FnMut(&T) -> Result<I, E> + Clone + Send + 'static,
    ) -> (Stream<I::Item>, Stream<DeadLetter<T, E>>) {
        let (expansions, failures) = self.attempt("try_flat_map", expand, |items, _| Some(items));
        (expansions.flat_map(|items| items), failures)
    }

    /// As [`Stream::try_for_each`].
    pub fn try_for_each<E: Send + 'static>(
        self,
        each: impl FnMut(&T) -> Result<(), E> + Clone + Send + 'static,
    ) -> Stream<DeadLetter<T, E>> {
        WithDeadLetters(self.0.for_callback()).attempt("try_for_each", each, |(), _| None::<()>).1
    }
}
