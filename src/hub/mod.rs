//! What a job shares with the host's handles, from its making to its end and across restarts.
//!
//! Every wait of a host goes through a [`Patience`], which ends it at its deadline or with the
//! job's error. So no caller is left waiting by a job that has failed or ended.

mod deadline;
mod patience;
mod status;
mod turn;

pub(crate) use deadline::{Awaited, Deadline};
pub(crate) use patience::Patience;
pub use status::{Status, StatusWatch};
pub use turn::is_replaying;
pub(crate) use turn::{Turn, after_step};

use crate::error::{Error, ErrorKind, Result};
use crate::metrics::Metrics;
use crate::wait::{self, Level, Timer, lock};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};
use std::thread::ThreadId;

const ENDED: u64 = u64::MAX;

#[derive(Default)]
pub(crate) struct Hub {
    /// One for each worker, the same in every run.
    wakers: OnceLock<Vec<Waker>>,
    standing: Mutex<Standing>,
    /// Counts the changes of status.
    changes: Level,
    /// Counts the failures, and is `ENDED` at the end.
    failures: Level,
    is_ending: AtomicBool,
    is_cancelled: AtomicBool,
    is_awaited: AtomicBool,
    /// A simulation has no threads, so no deadline passes in it.
    is_simulated: AtomicBool,
    timer: Timer,
    pub metrics: Metrics,
}

#[derive(Default)]
struct Standing {
    status: Status,
    changes: u64,
    /// What the waits that `failures` has ended are told.
    error: Option<Error>,
    /// Times the checkpoints of the current run.
    deadline: Option<Arc<Deadline>>,
    /// The threads without which the job makes no progress.
    own_threads: Vec<ThreadId>,
}

impl Hub {
    pub fn begin(&self, wakers: Vec<Waker>, is_simulated: bool) {
        self.is_simulated.store(is_simulated, Ordering::Relaxed);
        self.wakers.get_or_init(|| wakers);
        self.set_status(Status::Restoring);
    }

    pub fn is_simulated(&self) -> bool {
        self.is_simulated.load(Ordering::Relaxed)
    }

    /// The workers' wakers. There are none until the job is started.
    #[inline]
    pub fn wakers(&self) -> &[Waker] {
        if self.wakers.get().is_none() {
            // Pairs with the fence of a worker that has just started and is parking.
            fence(Ordering::SeqCst);
        }
        self.wakers.get().map_or(&[], Vec::as_slice)
    }

    pub fn wake_all(&self) {
        self.wakers().iter().for_each(Waker::wake_by_ref);
    }

    /// Whether the host has asked for the end, and so may no longer be reading outputs.
    #[inline]
    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Ordering::Acquire)
    }

    pub fn set_ending(&self) {
        self.is_ending.store(true, Ordering::Release);
        self.wake_all();
    }

    /// Whether the workers are to exit, even if the coordinator is too stuck to tell them.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.set_ending();
    }

    /// Whether the host has given up its handle and waits for the input to end.
    #[inline]
    pub fn is_awaited(&self) -> bool {
        self.is_awaited.load(Ordering::Acquire)
    }

    pub fn set_awaited(&self) {
        self.is_awaited.store(true, Ordering::Release);
        self.wake_all();
    }

    /// How the job has ended, once it has.
    pub fn outcome(&self) -> Option<Result<()>> {
        match &lock(&self.standing).status {
            Status::Stopped => Some(Ok(())),
            Status::Failed(error) => Some(Err(error.clone())),
            _ => None,
        }
    }

    /// Waits for the end, through any restarts. No worker runs after it, unless one is stuck.
    pub async fn ended(&self) {
        self.failures.reach(ENDED).await;
    }

    /// Ends every wait that has begun with `error`. The job may yet restart.
    pub fn fail(&self, error: &Error) {
        if self.set_status(Status::Degraded(error.clone())) {
            self.failures.raise(self.failures.get().saturating_add(1));
        }
    }

    /// Only the first call counts.
    pub fn end(&self, outcome: Result<()>) {
        if self.outcome().is_none() {
            self.metrics.end(outcome.as_ref().err());
        }
        self.set_status(outcome.map_or_else(Status::Failed, |()| Status::Stopped));
        self.failures.raise(ENDED);
        self.timer.stop();
    }

    /// What a wait is told that the last failure, or the end, has cut short.
    pub fn error(&self) -> Error {
        let error = lock(&self.standing).error.clone();
        error.unwrap_or_else(|| Error::new(ErrorKind::Ended, "the job has ended"))
    }

    /// From now on a blocking wait on the calling thread is refused, since it would never end.
    pub fn adopt_thread(&self) {
        lock(&self.standing).own_threads.push(std::thread::current().id());
    }

    pub fn release_thread(&self) {
        lock(&self.standing).own_threads.retain(|id| *id != std::thread::current().id());
    }

    pub fn is_own_thread(&self) -> bool {
        lock(&self.standing).own_threads.contains(&std::thread::current().id())
    }

    /// The blocking form of a wait for the job.
    pub fn block_on<F: Future>(&self, future: F) -> Result<F::Output> {
        if !self.is_own_thread() {
            return Ok(wait::block_on(future));
        }
        match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => Err(would_block()),
        }
    }
}

pub(crate) fn would_block() -> Error {
    Error::new(
        ErrorKind::WouldBlock,
        "this thread runs the job, so it cannot wait for it; outside the job's own functions, give \
         the async form to `block_on` of the inline job or the simulation",
    )
}
