//! Runs one attempt at a request on the host's executor, and brings its outcome back to the worker.

use super::{AsyncIo, Task};
use crate::error::BoxError;
use crate::runtime::Setup;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};
use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::time::{Duration, Instant};

/// What became of an attempt: its result or its panic, or nothing if its task was dropped.
pub(super) type Outcome<U> = Option<std::thread::Result<Result<U, BoxError>>>;

/// Cancels its attempt when it is dropped.
pub(super) struct Attempt(AbortHandle);

impl Drop for Attempt {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// All that an attempt needs of its operator, behind one count of references.
struct Shared<U, F> {
    request: Arc<F>,
    outcomes: mpsc::Sender<(u64, Outcome<U>)>,
    worker: Waker,
}

/// Reports when it is dropped, so that a task that never ran is heard of too.
struct Report<U, F> {
    request: u64,
    outcome: Outcome<U>,
    shared: Arc<Shared<U, F>>,
}

impl<U, F> Drop for Report<U, F> {
    fn drop(&mut self) {
        // The job may have ended.
        let _ = self.shared.outcomes.send((self.request, self.outcome.take()));
        self.shared.worker.wake_by_ref();
    }
}

pub(crate) struct Launcher<U, F> {
    shared: Arc<Shared<U, F>>,
    spawn: Arc<dyn Fn(Task) + Send + Sync>,
    outcomes: mpsc::Receiver<(u64, Outcome<U>)>,
    /// Offline: how long to wait for the attempts of a step, which then take no processing time.
    patience: Option<Duration>,
    awaited: BTreeSet<u64>,
    arrived: BTreeMap<u64, Outcome<U>>,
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
    pub fn new(request: &Arc<F>, options: &AsyncIo, setup: &Setup<'_>) -> Self {
        let (sender, outcomes) = mpsc::channel();
        let (request, spawn) = (Arc::clone(request), Arc::clone(&options.spawn));
        let patience = setup.settings.is_offline.then_some(options.timeout);
        let shared = Arc::new(Shared { request, outcomes: sender, worker: setup.host.waker() });
        let (awaited, arrived) = Default::default();
        Launcher { shared, spawn, outcomes, patience, awaited, arrived }
    }

    /// Offline they come in the order of their requests, so that timing changes nothing.
    pub(super) fn next_outcome(&mut self) -> Option<(u64, Outcome<U>)> {
        let Some(patience) = self.patience else { return self.outcomes.try_recv().ok() };
        let mut began = None;
        while !self.awaited.is_empty() {
            let left = patience.saturating_sub(began.get_or_insert_with(Instant::now).elapsed());
            match self.outcomes.recv_timeout(left) {
                Ok((request, outcome)) if self.awaited.remove(&request) => {
                    self.arrived.insert(request, outcome);
                }
                Ok(_too_late) => {}
                Err(_) => self.awaited.clear(),
            }
        }
        self.arrived.pop_first()
    }

    pub(super) fn launch<T: Send + 'static>(&mut self, request: u64, record: T) -> Attempt
    where
        F: Requester<T, U>,
    {
        self.awaited.extend(self.patience.map(|_| request));
        let report = Report { request, outcome: None, shared: Arc::clone(&self.shared) };
        let (attempt, cancelled) = AbortHandle::new_pair();
        (self.spawn)(Box::pin(async move {
            let mut report = report;
            let function = &*report.shared.request;
            // The function is called here, where it can use the executor's timers and sockets.
            let work = AssertUnwindSafe(async { function.call(record).await }).catch_unwind();
            report.outcome = Abortable::new(work, cancelled).await.ok();
        }));
        Attempt(attempt)
    }
}
