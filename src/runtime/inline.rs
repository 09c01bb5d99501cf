//! A job whose one worker is the host's thread. Its checkpoints are written in the background.

use super::running::{DROP_PATIENCE, Ending, GLANCE, Running, Staffing};
use super::threads::{Seat, Seated, park};
use super::worker::Worker;
use super::{Plan, Reading};
use crate::checkpoint::{Inputs, Message, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::{Hub, Status, StatusWatch};
use crate::metrics::Metrics;
use crate::wait::Parker;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

/// A record that is still unread after this many steps is held back by something outside.
const MOST_STEPS_TO_READ: usize = 1 << 16;
/// This many steps after its record a call reads no more input, so that a busy source cannot keep it.
const READING_STEPS: usize = 64;
/// Several times what a push changes, and little enough that pushes keep their pace.
const SAVED_PER_PUSH: usize = 4;
/// While the job has no worker, it may be about to restart.
const RESTART_GLANCE: Duration = Duration::from_millis(10);
/// How long after a barrier is due the host looks for it.
const BARRIER_GLANCE: Duration = Duration::from_millis(1);

/// A job that runs on the thread that calls it, and only then.
///
/// A push returns once the job's functions have seen the record and all that follows from it.
/// Checkpoints are encoded a slice at a time during the calls, and written by another thread. A
/// caller with nothing to push calls [`poll`](Self::poll) when the job has asked for it.
///
/// Dropping it is the same as dropping a [`Running`].
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// let (words, stream) = job.input::<String>("words");
/// let counts = stream.key_by(|word| word.clone()).sum("counts", |_| 1u32).collect();
///
/// let mut inline = job.inline()?;
/// inline.push(&words, "rill".into())?;
/// assert_eq!(counts.take(), [("rill".into(), 1)]);
/// inline.stop()?;
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
#[must_use = "the job stops when this is dropped"]
pub struct Inline {
    driver: Driver,
    running: Running,
}

struct Driver {
    seated: Option<Seated>,
    seats: mpsc::Receiver<Seat>,
    parker: Arc<Parker>,
    hub: Arc<Hub>,
}

/// Wakes the host's thread for the future that it is running.
struct Nudge(AtomicBool, Arc<Parker>);

impl Wake for Nudge {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Release);
        self.1.unpark();
    }
}

impl Driver {
    /// Lets `act` at the worker. There is none while the job restarts, or once it has ended.
    #[inline]
    fn act<T>(&mut self, act: impl FnOnce(&mut Worker, &Parker) -> Result<T>) -> Option<T> {
        if self.seated.as_ref().is_none_or(|it| it.worker.should_exit()) {
            self.change_seats();
        }
        let done = self.seated.as_mut()?.act(|worker| {
            worker.resume();
            act(worker, &self.parker)
        });
        done.inspect_err(|_| self.leave()).ok()
    }

    #[cold]
    fn change_seats(&mut self) {
        self.leave();
        self.seated = self.seats.try_recv().ok().and_then(|seat| Seated::take(seat).ok());
    }

    fn leave(&mut self) {
        // An operator's destructor is user code.
        let _ = Error::contain("a worker", || {
            self.seated = None;
            Ok(())
        });
    }

    /// Takes a step, or else waits up to `longest` for work. Says whether there is a worker.
    fn work(&mut self, longest: impl FnOnce() -> Duration) -> bool {
        self.act(|worker, parker| park(worker, parker, longest)).is_some()
    }

    /// The same, but it also waits while there is no worker.
    fn work_or_wait(&mut self, longest: impl Fn() -> Duration) {
        if !self.work(&longest) {
            self.parker.park(|| longest().min(RESTART_GLANCE));
        }
    }
}

impl Inline {
    pub(crate) fn start(plan: Plan, mailbox: mpsc::Receiver<Message>) -> Result<Inline> {
        let (parker, (host, seats), hub) = (Arc::default(), mpsc::channel(), Arc::clone(&plan.hub));
        let Inputs { journal, .. } = &*plan.inputs;
        let is_journalled = journal.is_stored && plan.inputs.journalled().next().is_some();
        let issuer = Arc::clone(&journal.issuer);
        let running = Running::spawn(plan, mailbox, Staffing::Inline(Arc::clone(&parker), host))?;
        hub.adopt_thread();
        let mut inline = Inline { driver: Driver { seated: None, seats, parker, hub }, running };
        loop {
            match inline.status() {
                Status::Failed(error) => return Err(error),
                Status::Degraded(error) if error.is_poison() => return Err(error),
                Status::Stopped => return Ok(inline),
                // After a start from elsewhere, tickets wait for the first checkpoint.
                Status::Ready
                    if !is_journalled || !issuer.needs_workers.load(Ordering::Acquire) =>
                {
                    return Ok(inline);
                }
                _ => inline.driver.work_or_wait(|| BARRIER_GLANCE),
            }
        }
    }

    /// Works until nothing is left of the input that `is_read` tells of, and then does one slice of
    /// background work.
    #[inline]
    pub(crate) fn flow(&mut self, is_read: impl Fn() -> bool) -> Result<()> {
        let flowed = self.driver.act(|worker, parker| {
            let (mut steps, mut read_at) = (0, MOST_STEPS_TO_READ);
            loop {
                let reading =
                    if steps < read_at + READING_STEPS { Reading::All } else { Reading::Nothing };
                if worker.flow(reading)? {
                    // The first has its lap together with the next, which usually finds nothing.
                    if steps > 0 {
                        worker.lap();
                    }
                    steps += 1;
                    read_at = if is_read() { read_at.min(steps) } else { read_at };
                } else if worker.is_held() && !worker.should_exit() {
                    worker.hub.check_deadline()?;
                    park(worker, parker, || RESTART_GLANCE)?;
                } else {
                    worker.tend(SAVED_PER_PUSH)?;
                    worker.lap();
                    return Ok(!worker.should_exit() || is_read());
                }
            }
        });
        flowed.filter(|is_done| *is_done).map(drop).ok_or_else(|| self.driver.hub.error())
    }

    /// Does the work that is due: what other threads have pushed, timers, and a slice of a
    /// checkpoint. Returns how long the caller may take to call again, which is
    /// [`Duration::MAX`] if only a push can bring more.
    ///
    /// # Errors
    ///
    /// If the job has ended: its error, if it has one.
    pub fn poll(&mut self) -> Result<Duration> {
        let _restarts_or_ends = self.flow(|| true);
        let wait = self.driver.act(|worker, _| {
            let barrier = worker.until_barrier().saturating_add(BARRIER_GLANCE);
            if worker.step()? {
                return Ok(Duration::ZERO);
            }
            worker.rest();
            Ok(worker.patience().min(barrier))
        });
        match wait {
            Some(wait) => Ok(wait),
            None if self.status().has_ended() => Err(self.driver.hub.error()),
            None => Ok(RESTART_GLANCE),
        }
    }

    /// Runs the job for `duration`, and sleeps while it has no work. Unlike a caller that sleeps
    /// between polls, it is woken by another thread's push or query.
    ///
    /// # Errors
    ///
    /// Those of [`poll`](Self::poll).
    pub fn run_for(&mut self, duration: Duration) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = duration.checked_sub(began.elapsed()) {
            self.driver.work_or_wait(|| left);
            if self.driver.seated.is_none() && self.status().has_ended() {
                return Err(self.driver.hub.error());
            }
        }
        Ok(())
    }

    /// Runs the job until `future` is ready. This is how its thread waits for a reply, a query or
    /// an output, whose blocking forms would be refused there.
    pub fn block_on<F: IntoFuture>(&mut self, future: F) -> F::Output {
        let nudge = Arc::new(Nudge(true.into(), Arc::clone(&self.driver.parker)));
        let (waker, mut future) = (Waker::from(Arc::clone(&nudge)), pin!(future.into_future()));
        loop {
            if nudge.0.swap(false, Ordering::Acquire)
                && let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                return output;
            }
            let is_nudged = || nudge.0.load(Ordering::Relaxed);
            self.driver.work_or_wait(|| if is_nudged() { Duration::ZERO } else { Duration::MAX });
        }
    }

    pub(crate) fn check_owns(&self, hub: &Arc<Hub>) -> Result<()> {
        let problem = "invalid job: the input is another job's";
        Arc::ptr_eq(hub, &self.driver.hub)
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::InvalidJob, problem))
    }

    /// As [`Running::status`].
    pub fn status(&self) -> Status {
        self.running.status()
    }

    /// As [`Running::watch`].
    pub fn watch(&self) -> StatusWatch {
        self.running.watch()
    }

    /// As [`Running::metrics`].
    pub fn metrics(&self) -> Metrics {
        self.running.metrics()
    }

    /// As [`Running::dashboard_address`].
    #[cfg(feature = "dashboard")]
    pub fn dashboard_address(&self) -> Option<std::net::SocketAddr> {
        self.running.dashboard_address()
    }

    /// As [`Running::checkpoint`].
    pub fn checkpoint(&mut self) -> Result<u64> {
        self.running.ask_while(Message::Checkpoint, |longest| self.driver.work(|| longest))
    }

    /// As [`Running::stop`].
    pub fn stop(self) -> Result<Report> {
        self.stop_within(Duration::MAX)
    }

    /// As [`Running::stop_within`].
    pub fn stop_within(mut self, timeout: Duration) -> Result<Report> {
        self.end(Ending::Stop, timeout)
    }

    /// As [`Running::drain`].
    pub fn drain(self) -> Result<Report> {
        self.drain_within(Duration::MAX)
    }

    /// As [`Running::drain_within`].
    pub fn drain_within(mut self, timeout: Duration) -> Result<Report> {
        self.end(Ending::Drain, timeout)
    }

    /// As [`Running::cancel_within`].
    pub fn cancel_within(mut self, timeout: Duration) -> Result<()> {
        self.end(Ending::Cancel, timeout).map(drop)
    }

    fn end(&mut self, ending: Ending, timeout: Duration) -> Result<Report> {
        self.running.end(ending, timeout, || self.driver.work(|| GLANCE))
    }
}

impl Drop for Inline {
    fn drop(&mut self) {
        let _ = self.end(Ending::Stop, DROP_PATIENCE);
        self.driver.leave();
        self.driver.hub.release_thread();
    }
}

impl std::fmt::Debug for Inline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Inline").field("status", &self.status()).finish_non_exhaustive()
    }
}
