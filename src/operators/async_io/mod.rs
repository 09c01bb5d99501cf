//! Requests that run on the host's executor, one for each record.

mod in_flight;
mod launcher;

pub(crate) use in_flight::{InFlight, KEPT_RECORDS};
pub(crate) use launcher::Launcher;

use crate::error::BoxError;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

/// One attempt at a request, for the host's executor to run.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Where and how [`Stream::map_async`](crate::Stream::map_async) runs its requests.
#[derive(Clone)]
#[must_use]
pub struct AsyncIo {
    spawn: Arc<dyn Fn(Task) + Send + Sync>,
    timeout: Duration,
    capacity: usize,
    is_ordered: bool,
    retries: u32,
    backoff: Duration,
}

impl AsyncIo {
    /// Gives each task to `spawn`, which must not block, and drops what that returns. With tokio it
    /// is `move |task| handle.spawn(task)`. A task that the executor drops fails the job.
    ///
    /// A request that has no outcome after `timeout`, retries included, is cancelled.
    pub fn new<R>(spawn: impl Fn(Task) -> R + Send + Sync + 'static, timeout: Duration) -> Self {
        let spawn = Arc::new(move |task| drop(spawn(task)));
        let (retries, backoff) = Default::default();
        AsyncIo { spawn, timeout, capacity: 100, is_ordered: true, retries, backoff }
    }

    /// How many records each worker may have waiting for an outcome, or for their turn to be
    /// emitted: 100 by default. Beyond that the stream is held back.
    pub fn capacity(self, capacity: usize) -> Self {
        AsyncIo { capacity, ..self }
    }

    /// Emits each outcome as soon as it is there, rather than in the order of the records. A
    /// watermark still waits for every record that came before it.
    pub fn unordered(self) -> Self {
        AsyncIo { is_ordered: false, ..self }
    }

    /// After an error, tries up to `retries` times more. The first waits `backoff`, and each after
    /// that twice as long as the one before. For an error that is final, return `Ok(Err(error))`.
    pub fn retry(self, retries: u32, backoff: Duration) -> Self {
        AsyncIo { retries, backoff, ..self }
    }

    pub(crate) fn mistake(&self) -> Option<&'static str> {
        (self.capacity == 0 || self.timeout.is_zero())
            .then_some("has a capacity or timeout of zero")
    }
}

/// A record whose request timed out, or failed on its last attempt.
#[non_exhaustive]
pub struct RequestError<T> {
    /// The record.
    pub record: T,
    /// Whether the time ran out, rather than the attempts.
    pub timed_out: bool,
    /// How many attempts were begun in this run of the job.
    pub attempts: u32,
    /// The error of the last attempt that failed.
    pub cause: Option<BoxError>,
}

impl<T> fmt::Display for RequestError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.timed_out { "timed out" } else { "failed" };
        write!(f, "a request {verb} after {} attempt(s)", self.attempts)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl<T> fmt::Debug for RequestError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> std::error::Error for RequestError<T> {}
