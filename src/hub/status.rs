//! How a job is doing, and the handle that follows it.

use super::{Deadline, Hub};
use crate::error::{Error, Result};
use crate::wait::lock;
use std::fmt;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

/// A checkpoint that has taken this long makes its job degraded.
const SLOW_CHECKPOINT: Duration = Duration::from_secs(10);
/// Nobody announces that a checkpoint is slow, since the thread that would may be the stuck one.
const GLANCE: Duration = Duration::from_secs(1);

/// How a job is doing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Status {
    /// Nothing has started it.
    #[default]
    NotStarted,
    /// Another job has its state directory: see [`wait_for_lock`](crate::Config::wait_for_lock).
    WaitingForLock,
    /// It is reading its checkpoint, and opening its sources and sinks.
    Restoring,
    /// It is processing the journalled events that came after that checkpoint.
    Replaying,
    /// It is processing new input.
    Ready,
    /// It has failed and is about to restart or end, or a checkpoint has taken over ten seconds.
    Degraded(Error),
    /// It has ended without an error.
    Stopped,
    /// It has ended with this error.
    Failed(Error),
}

impl Status {
    /// Whether it is [`Ready`](Self::Ready).
    pub fn is_ready(&self) -> bool {
        matches!(self, Status::Ready)
    }

    pub(crate) fn poison(&self) -> Option<&Error> {
        let Status::Degraded(error) = self else { return None };
        error.is_poison().then_some(error)
    }

    fn name(&self) -> &'static str {
        match self {
            Status::NotStarted => "not started",
            Status::WaitingForLock => "waiting for the lock",
            Status::Restoring => "restoring",
            Status::Replaying => "replaying",
            Status::Ready => "ready",
            Status::Degraded(_) => "degraded",
            Status::Stopped => "stopped",
            Status::Failed(_) => "failed",
        }
    }

    /// Whether it is [`Stopped`](Self::Stopped) or [`Failed`](Self::Failed), and so final.
    pub fn has_ended(&self) -> bool {
        matches!(self, Status::Stopped | Status::Failed(_))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Status::Degraded(error) | Status::Failed(error) => {
                write!(f, "{}: {error}", self.name())
            }
            _ => f.write_str(self.name()),
        }
    }
}

impl Hub {
    /// Says whether it was set: after the end nothing is, and only a restart follows a failure.
    pub fn set_status(&self, status: Status) -> bool {
        let mut standing = lock(&self.standing);
        match (&standing.status, &status) {
            (Status::Stopped | Status::Failed(_), _) => return false,
            (Status::Degraded(_), Status::Replaying | Status::Ready) => return false,
            (_, Status::Degraded(error) | Status::Failed(error)) => {
                standing.error = Some(error.clone());
            }
            (_, Status::Stopped) => standing.error = None,
            _ => {}
        }
        self.metrics.set_status(status.name());
        standing.status = status;
        standing.changes += 1;
        let changes = standing.changes;
        drop(standing);
        self.changes.raise(changes);
        true
    }

    pub fn time_checkpoints_by(&self, deadline: Option<&Arc<Deadline>>) {
        lock(&self.standing).deadline = deadline.cloned();
    }

    /// That of the present run.
    pub fn deadline(&self) -> Option<Arc<Deadline>> {
        lock(&self.standing).deadline.clone()
    }

    /// Waits while the job is restoring, replaying, or about to after a failure.
    pub async fn recovered(&self) {
        loop {
            let next = self.changes.get() + 1;
            let status = lock(&self.standing).status.clone();
            if !matches!(status, Status::Restoring | Status::Replaying | Status::Degraded(_)) {
                return;
            }
            self.changes.reach(next).await;
        }
    }

    /// The error of a checkpoint that has timed out, which the coordinator may be too stuck to see.
    pub fn check_deadline(&self) -> Result<()> {
        self.deadline().map_or(Ok(()), |deadline| deadline.left().map(drop))
    }

    pub fn status(&self) -> Status {
        let standing = lock(&self.standing);
        let deadline = standing.deadline.as_ref().filter(|_| standing.status.is_ready());
        let slow = deadline.and_then(|deadline| deadline.slower_than(SLOW_CHECKPOINT));
        slow.map_or_else(|| standing.status.clone(), Status::Degraded)
    }
}

/// Follows a job's [`Status`] from any thread, for as long as the job lives and after.
///
/// ```
/// use swiftrill::{Config, Job, Status};
///
/// let job = Job::new(Config::new());
/// let (_input, _) = job.input::<u64>("numbers");
/// let status = job.status();
/// let running = job.spawn()?;
/// status.wait_until_ready()?;
/// running.stop()?;
/// assert!(matches!(status.get(), Status::Stopped));
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[derive(Clone)]
pub struct StatusWatch(pub(crate) Arc<Hub>);

impl StatusWatch {
    /// The status now.
    pub fn get(&self) -> Status {
        self.0.status()
    }

    /// Waits for a status of another kind than `seen`, or for a final one. Those that last only a
    /// moment may be missed.
    pub async fn changed(&self, seen: &Status) -> Status {
        self.until(|status| discriminant(status) != discriminant(seen)).await
    }

    /// The blocking form of [`changed`](Self::changed).
    pub fn wait_for_change(&self, seen: &Status) -> Status {
        self.0.block_on(self.changed(seen)).unwrap_or_else(|_| self.get())
    }

    /// Waits until the job is ready, through any restarts.
    ///
    /// # Errors
    ///
    /// If it has ended first: its error, if it has one. Also if its replay has failed on [an
    /// event](Error::event), since it may then be restarting in vain until that is set aside.
    pub async fn ready(&self) -> Result<()> {
        match self.until(|status| status.is_ready() || status.poison().is_some()).await {
            Status::Ready => Ok(()),
            status => Err(status.poison().cloned().unwrap_or_else(|| self.0.error())),
        }
    }

    /// The blocking form of [`ready`](Self::ready).
    pub fn wait_until_ready(&self) -> Result<()> {
        self.0.block_on(self.ready())?
    }

    async fn until(&self, is_wanted: impl Fn(&Status) -> bool) -> Status {
        loop {
            let (next, status) = (self.0.changes.get() + 1, self.get());
            if is_wanted(&status) || status.has_ended() {
                return status;
            }
            let may_be_slow = matches!(status, Status::Ready | Status::Degraded(_));
            let patience = self.0.patience(if may_be_slow { GLANCE } else { Duration::MAX });
            // However that ends, the status is looked at again.
            let _ = patience.guard("change", self.0.changes.reach(next)).await;
        }
    }
}

impl fmt::Debug for StatusWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StatusWatch").field(&self.get()).finish()
    }
}
