//! Times the checkpoint in flight, and knows what it waits for.
//!
//! The host's threads look at it too, since the coordinator's own may be stuck in the disk or in a
//! sink. Once anyone has seen it pass, it has passed for good.

use crate::error::{Error, ErrorKind, Result};
use crate::wait::lock;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub(crate) enum Awaited {
    Workers(Vec<usize>),
    Prepare,
    Disk,
    Commit,
}

enum Watch {
    Idle,
    Timing { checkpoint: u64, began: Instant, awaited: Awaited },
    Passed(String),
}

pub(crate) struct Deadline {
    pub timeout: Duration,
    watch: Mutex<Watch>,
}

impl Deadline {
    pub fn new(timeout: Duration) -> Self {
        Deadline { timeout, watch: Mutex::new(Watch::Idle) }
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        lock(&self.watch)
    }

    pub fn begin(&self, checkpoint: u64, workers: usize) {
        let awaited = Awaited::Workers((0..workers).collect());
        *self.watch() = Watch::Timing { checkpoint, began: Instant::now(), awaited };
    }

    pub fn heard_from(&self, worker: usize) {
        if let Watch::Timing { awaited: Awaited::Workers(workers), .. } = &mut *self.watch() {
            workers.retain(|it| *it != worker);
        }
    }

    /// Fails if the step before took too long, so that the error names that one.
    pub fn wait_for(&self, next: Awaited) -> Result<()> {
        self.left()?;
        if let Watch::Timing { awaited, .. } = &mut *self.watch() {
            *awaited = next;
        }
        Ok(())
    }

    pub fn end(&self) -> Result<()> {
        let watch = &mut *self.watch();
        self.left_in(watch, Duration::ZERO)?;
        *watch = Watch::Idle;
        Ok(())
    }

    /// The error, if it was seen to pass. A job that failed otherwise does not time out later.
    pub fn verdict(&self) -> Result<()> {
        match &*self.watch() {
            Watch::Passed(message) => Err(Error::new(ErrorKind::Timeout, message)),
            _ => Ok(()),
        }
    }

    /// Says what the checkpoint in flight waits for, if it has taken longer than `usual`.
    pub fn slower_than(&self, usual: Duration) -> Option<Error> {
        let message = match &*self.watch() {
            Watch::Timing { checkpoint, began, awaited } if began.elapsed() > usual => format!(
                "checkpoint {checkpoint} has taken over {usual:?}, and waits for {}",
                awaited.describe()
            ),
            Watch::Passed(message) => message.clone(),
            _ => return None,
        };
        Some(Error::new(ErrorKind::Timeout, message))
    }

    /// The time that is left, or the error if none is.
    pub fn left(&self) -> Result<Duration> {
        self.left_after(Duration::ZERO)
    }

    /// The same, if at least `spent` has gone by, as it may have on a simulated clock.
    pub fn left_after(&self, spent: Duration) -> Result<Duration> {
        self.left_in(&mut self.watch(), spent)
    }

    fn left_in(&self, watch: &mut Watch, spent: Duration) -> Result<Duration> {
        let message = match watch {
            Watch::Idle => return Ok(Duration::MAX),
            Watch::Passed(message) => message.clone(),
            Watch::Timing { checkpoint, began, awaited } => {
                let left = self.timeout.saturating_sub(began.elapsed().max(spent));
                if !left.is_zero() {
                    return Ok(left);
                }
                format!(
                    "checkpoint {checkpoint} timed out after {:?}, waiting for {}; a restart goes \
                     on from the newest checkpoint, and `Config::checkpoint_timeout` allows longer",
                    self.timeout,
                    awaited.describe()
                )
            }
        };
        *watch = Watch::Passed(message.clone());
        Err(Error::new(ErrorKind::Timeout, message))
    }
}

impl Awaited {
    fn describe(&self) -> String {
        match self {
            Awaited::Workers(workers) => {
                let workers: Vec<_> = workers.iter().map(|it| format!("worker {it}")).collect();
                format!(
                    "{} (held up by a sink that is not ready, a broadcast that loads first, a \
                     function that does not return, or a slow disk)",
                    workers.join(", ")
                )
            }
            Awaited::Prepare => "a sink to prepare its output".into(),
            Awaited::Disk => "the disk of the state directory".into(),
            Awaited::Commit => "a sink to commit its output".into(),
        }
    }
}
