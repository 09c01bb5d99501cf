//! Runs one attempt at a request on the host's executor, and brings its outcome back to the worker.

use super::{AsyncIo, Task};
use crate::error::BoxError;
use crate::runtime::Host;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, mpsc};
use std::task::Waker;

/// What became of an attempt: its result or its panic, or nothing if its task was dropped.
pub(super) type Outcome<U> = Option<std::thread::Result<Result<U, BoxError>>>;

/// Cancels its attempt when it is dropped.
pub(super) struct Attempt(AbortHandle);

impl Drop for Attempt {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Reports when it is dropped, so that a task that never ran is heard of too.
struct Report<U> {
    request: u64,
    outcome: Outcome<U>,
    to: mpsc::Sender<(u64, Outcome<U>)>,
    worker: Waker,
}

impl<U> Drop for Report<U> {
    fn drop(&mut self) {
        // The job may have ended.
        let _ = self.to.send((self.request, self.outcome.take()));
        self.worker.wake_by_ref();
    }
}

pub(crate) struct Launcher<U, F> {
    request: Arc<F>,
    spawn: Arc<dyn Fn(Task) + Send + Sync>,
    sender: mpsc::Sender<(u64, Outcome<U>)>,
    pub(super) outcomes: mpsc::Receiver<(u64, Outcome<U>)>,
    worker: Waker,
}

/// The user's function, with its future and error types hidden.
pub(crate) trait Requester<T, U>: Send + Sync + 'static {
    fn call(&self, record: T) -> impl Future<Output = Result<U, BoxError>> + Send;
}

impl<T, U, E: Into<BoxError>, R, F> Requester<T, U> for F
where
    F: Fn(T) -> R + Send + Sync + 'static,
    R: Future<Output = Result<U, E>> + Send,
{
    fn call(&self, record: T) -> impl Future<Output = Result<U, BoxError>> + Send {
        self(record).map(|result| result.map_err(Into::into))
    }
}

impl<U: Send + 'static, F> Launcher<U, F> {
    pub fn new(request: &Arc<F>, options: &AsyncIo, host: &Host) -> Self {
        let (sender, outcomes) = mpsc::channel();
        let (request, spawn) = (Arc::clone(request), Arc::clone(&options.spawn));
        Launcher { request, spawn, sender, outcomes, worker: host.waker() }
    }

    pub(super) fn launch<T: Send + 'static>(&self, request: u64, record: T) -> Attempt
    where
        F: Requester<T, U>,
    {
        let (to, worker) = (self.sender.clone(), self.worker.clone());
        let report = Report { request, outcome: None, to, worker };
        let (function, (attempt, cancelled)) = (Arc::clone(&self.request), AbortHandle::new_pair());
        (self.spawn)(Box::pin(async move {
            let mut report = report;
            // The function is called here, where it can use the executor's timers and sockets.
            let work = AssertUnwindSafe(async { function.call(record).await }).catch_unwind();
            report.outcome = Abortable::new(work, cancelled).await.ok();
        }));
        Attempt(attempt)
    }
}
