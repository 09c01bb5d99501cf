//! The handle that any thread or task pushes through.

use super::load::{Load, Watermark};
use super::offer::Offer;
use super::{Ingress, Producer, PushError};
use crate::checkpoint::Ticket;
use crate::time::Timestamp;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::time::Duration;

/// Pushes records into a job. Clone it for each thread or task.
///
/// A record is either refused and handed back, or processed before [`stop`](crate::Running::stop)
/// or [`drain`](crate::Running::drain) returns. Its [`Ticket`] tells when it would also survive a
/// crash. Pushes can be made before the job has started, and while it restarts.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// let (numbers, stream) = job.input::<u64>("numbers");
/// let seen = stream.collect();
/// let running = job.start()?;
///
/// numbers.push(1)?;
/// numbers.push_all(vec![2, 3])?;
/// running.stop()?;
/// assert_eq!(seen.take(), [1, 2, 3]);
/// assert_eq!(numbers.push(4).unwrap_err().into_record(), 4);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Input<T>(pub(crate) Arc<Ingress<T>>);

impl<T> Input<T> {
    pub(crate) fn new(ingress: &Arc<Ingress<T>>) -> Self {
        ingress.handles.fetch_add(1, Relaxed);
        Input(Arc::clone(ingress))
    }

    #[inline]
    pub(super) fn offer<L: Load<T>>(&self, load: L) -> Offer<'_, T, L> {
        Offer::new(&self.0, None, load)
    }

    /// Queues a record, and waits for room if the job or its journal is behind.
    ///
    /// A thread that the job needs in order to make room gets [`PushError::Full`] instead: a
    /// worker, or the one that drives an inline job or a simulation.
    ///
    /// # Errors
    ///
    /// If the input is closed, nothing runs the job, or the record cannot be journalled. The error
    /// holds the record.
    #[inline]
    pub fn push(&self, record: T) -> Result<Ticket, PushError<T>> {
        self.offer(Some(record)).block()
    }

    /// Queues a record if there is room now.
    ///
    /// # Errors
    ///
    /// Also [`PushError::Full`].
    #[inline]
    pub fn try_push(&self, record: T) -> Result<Ticket, PushError<T>> {
        self.offer(Some(record)).attempt()
    }

    /// The async form of [`push`](Self::push), for any runtime. If it is dropped before it is
    /// ready, the record was not pushed.
    pub async fn push_async(&self, record: T) -> Result<Ticket, PushError<T>> {
        self.offer(Some(record)).persist(&self.0.hub.patience(Duration::MAX)).await
    }

    /// Pushes the records in order, faster than one by one. The ticket covers them all. Other
    /// pushes, and a checkpoint, may fall between them.
    ///
    /// # Errors
    ///
    /// Those of [`push`](Self::push). It holds the first record that was refused and all after it.
    pub fn push_all(&self, records: Vec<T>) -> Result<Ticket, PushError<Vec<T>>> {
        self.offer(records.into_iter()).block()
    }

    /// The async form of [`push_all`](Self::push_all). If it is dropped before it is ready, the
    /// first few records may have been pushed.
    pub async fn push_all_async(&self, records: Vec<T>) -> Result<Ticket, PushError<Vec<T>>> {
        self.offer(records.into_iter()).persist(&self.0.hub.patience(Duration::MAX)).await
    }

    /// Raises the watermark that [`event_time`](crate::Stream::event_time) keeps for this input,
    /// behind the records pushed so far. It is journalled as they are.
    ///
    /// # Errors
    ///
    /// Those of [`push`](Self::push).
    pub fn push_watermark(&self, watermark: Timestamp) -> Result<Ticket, PushError<Timestamp>> {
        self.offer(Watermark(Some(watermark))).block()
    }

    /// A handle for one thread, with a ring of its own.
    pub fn producer(&self) -> Producer<T> {
        Producer::new(self.clone())
    }

    /// Tells whether the host is caught up with whatever it gets its records from, which is assumed
    /// at first. Say that it is not during an outage, until the backlog has been pushed: the input
    /// then neither goes [idle](crate::Watermarks::with_idleness) nor
    /// [follows the clock](crate::Watermarks::follow_clock).
    pub fn set_caught_up(&self, is_caught_up: bool) {
        self.0.is_caught_up.store(is_caught_up, Release);
        self.0.wake_reader();
    }

    /// Ends this input for every handle, and from the next checkpoint on for later runs. Its
    /// watermark goes to the end of time once the queued records are read. To pause a job instead,
    /// [`stop`](crate::Running::stop) it.
    pub fn close(&self) {
        self.0.end();
    }
}

impl<T> Clone for Input<T> {
    fn clone(&self) -> Self {
        Input::new(&self.0)
    }
}

impl<T> Drop for Input<T> {
    fn drop(&mut self) {
        if self.0.handles.fetch_sub(1, AcqRel) == 1 {
            self.0.wake_reader();
        }
    }
}

impl<T> fmt::Debug for Input<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("queued", &self.0.queue.len()).finish_non_exhaustive()
    }
}
