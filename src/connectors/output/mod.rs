//! The handle from which a host reads a stream.

mod outlet;

pub(crate) use outlet::Outlet;

use crate::error::Result;
use crate::hub::Hub;
use futures_util::future::{BoxFuture, FusedFuture, FutureExt, Shared};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

/// The records that reach [`Stream::output`](crate::Stream::output), for one reader.
///
/// It is a `futures` stream, and a `for` loop over it blocks. Both end after the job's last record,
/// whether the job has failed or not: [`outcome`](Self::outcome) tells which. Each worker's records
/// are in order. After a restart, those since the last checkpoint come again.
///
/// Once it is dropped, its records are discarded and the job goes on.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// let mut squares = job.iter("numbers", 1..=100u32).map(|n| n * n).output(16);
/// let running = job.start()?;
/// assert_eq!(squares.recv()?, Some(1));
/// assert_eq!(squares.iter().last(), Some(10_000));
/// running.wait()?;
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use = "an output's records are discarded once it is dropped"]
pub struct Output<T> {
    outlet: Arc<Outlet<T>>,
    hub: Arc<Hub>,
    /// It is shared with nobody. That wrapper makes it `Sync`, and tells when it has completed.
    ended: Shared<BoxFuture<'static, ()>>,
}

impl<T> Output<T> {
    pub(crate) fn new(outlet: Arc<Outlet<T>>, hub: Arc<Hub>) -> Self {
        let job = Arc::clone(&hub);
        Output { outlet, hub, ended: async move { job.ended().await }.boxed().shared() }
    }

    /// The next record, if there is one now.
    pub fn try_recv(&mut self) -> Option<T> {
        let record = self.outlet.pop();
        if self.outlet.should_wake_workers() {
            self.hub.wake_all();
        }
        record
    }

    /// Waits for the next record. There is none after the last of a job that has ended well.
    /// Dropping the future loses no record.
    ///
    /// # Errors
    ///
    /// After the last record of a job that has failed: its error.
    pub async fn recv_async(&mut self) -> Result<Option<T>> {
        match poll_fn(|cx| self.poll_recv(cx)).await {
            None => self.outcome().transpose().map(|_| None),
            record => Ok(record),
        }
    }

    /// The blocking form of [`recv_async`](Self::recv_async).
    ///
    /// # Errors
    ///
    /// Also [`WouldBlock`](crate::ErrorKind::WouldBlock), on a thread that runs the job.
    pub fn recv(&mut self) -> Result<Option<T>> {
        self.recv_timeout(Duration::MAX)
    }

    /// As [`recv`](Self::recv), but for at most `timeout`.
    ///
    /// # Errors
    ///
    /// Also [`Timeout`](crate::ErrorKind::Timeout).
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<T>> {
        if let Some(record) = self.try_recv() {
            return Ok(Some(record));
        }
        let hub = Arc::clone(&self.hub);
        let patience = hub.patience(timeout).through_restarts();
        // The job may have added its last records, and ended, since the last look.
        hub.block_on(patience.guard("record", self.recv_async()))?
            .unwrap_or_else(|error| self.recv_async().now_or_never().unwrap_or(Err(error)))
    }

    /// The records, waiting for each. It ends where [`recv`](Self::recv) has none, or an error.
    pub fn iter(&mut self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.recv().ok().flatten())
    }

    /// How the job has ended, once it has. Records may still be waiting here.
    pub fn outcome(&self) -> Option<Result<()>> {
        self.hub.outcome()
    }

    /// How many records a [lossy output](crate::Stream::lossy_output) has dropped for lack of room.
    pub fn dropped(&self) -> u64 {
        self.outlet.dropped()
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        if let Some(record) = self.try_recv() {
            return Poll::Ready(Some(record));
        }
        self.outlet.reader.register(cx.waker());
        let has_ended = self.ended.is_terminated() || self.ended.poll_unpin(cx).is_ready();
        match self.try_recv() {
            None if !has_ended => Poll::Pending,
            record => Poll::Ready(record),
        }
    }
}

impl<T> futures_util::Stream for Output<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.poll_recv(cx)
    }
}

/// Not `Iterator` itself, whose methods have the names of those of a `futures` stream.
impl<T: Send + 'static> IntoIterator for Output<T> {
    type Item = T;
    type IntoIter = Box<dyn Iterator<Item = T> + Send>;

    fn into_iter(mut self) -> Self::IntoIter {
        Box::new(std::iter::from_fn(move || self.iter().next()))
    }
}

impl<T> Drop for Output<T> {
    fn drop(&mut self) {
        self.outlet.close();
        self.hub.wake_all();
    }
}

impl<T> std::fmt::Debug for Output<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Output").field("dropped", &self.dropped()).finish_non_exhaustive()
    }
}
