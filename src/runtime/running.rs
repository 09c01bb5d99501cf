//! The host's handle on a job that runs on threads, and the ways to end it.

use super::placement::{Placement, parallelism};
use super::requests::{Desk, ended_first};
use super::supervisor::{Supervisor, join};
use super::threads::Seat;
use super::{Plan, lock};
use crate::checkpoint::{Inputs, Message, Reply, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::{Status, StatusWatch};
use crate::metrics::Metrics;
use crate::wait::Parker;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a job that has timed out gets to end, before the host stops waiting for its threads.
const GRACE: Duration = Duration::from_secs(1);
/// How often a waiting host looks whether the coordinator is stuck.
pub(super) const GLANCE: Duration = Duration::from_millis(100);
/// How long a handle that is dropped waits for its job's last checkpoint.
pub(super) const DROP_PATIENCE: Duration = Duration::from_secs(30);

/// A job that runs in the background.
///
/// Dropping it is the same as [`stop_within`](Self::stop_within) 30 seconds, except that an error
/// goes unseen.
#[must_use = "the job stops when this is dropped"]
pub struct Running {
    supervisor: Option<JoinHandle<Result<Report>>>,
    pub(super) desk: Desk,
    /// There are none once the job has been waited for.
    inputs: Option<Arc<Inputs>>,
    /// Hears that the first run has restored its state, and hangs up when the supervisor ends.
    alive: Mutex<mpsc::Receiver<()>>,
    #[cfg(feature = "dashboard")]
    pub(super) dashboard_address: Option<std::net::SocketAddr>,
}

/// Who runs the workers.
pub(crate) enum Staffing {
    /// One thread, unless the job names another number.
    Guest,
    /// One for each CPU, likewise.
    Whole,
    /// The host's thread, which this wakes, and which gets its seats from there.
    Inline(Arc<Parker>, mpsc::Sender<Seat>),
}

/// The ways to end a job.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Stop,
    Drain,
    Cancel,
    Wait,
}

impl Running {
    pub(crate) fn spawn(
        plan: Plan,
        mailbox: mpsc::Receiver<Message>,
        staffing: Staffing,
    ) -> Result<Running> {
        let inputs = Arc::clone(&plan.inputs);
        Self::try_spawn(plan, mailbox, staffing).inspect_err(|error| inputs.end(Err(error.clone())))
    }

    fn try_spawn(plan: Plan, mailbox: mpsc::Receiver<Message>, staffing: Staffing) -> Result<Self> {
        let settings = &plan.settings;
        let parkers = |default: usize| -> Vec<Arc<Parker>> {
            (0..settings.workers.unwrap_or(default)).map(|_| Arc::default()).collect()
        };
        let (parkers, host) = match staffing {
            Staffing::Guest => (parkers(1), None),
            Staffing::Whole => (parkers(parallelism()), None),
            Staffing::Inline(parker, host) => (vec![parker], Some(host)),
        };
        let placement = match &settings.cores[..] {
            [] => Placement::claim(parkers.len(), settings.pin && host.is_none()),
            cores => Placement::on(cores)?,
        };
        plan.start_metrics(
            (0..parkers.len()).map(|worker| placement.core_of(worker)),
            host.is_some(),
        );
        #[cfg(feature = "dashboard")]
        let dashboard = super::dashboard::start(&plan, &placement)?;
        #[cfg(feature = "dashboard")]
        let dashboard_address = dashboard.as_ref().map(|it| it.address);
        plan.hub.begin(parkers.iter().cloned().map(Waker::from).collect(), false);

        let (desk, inputs) = (Desk::of(&plan), Some(Arc::clone(&plan.inputs)));
        let ((lives, alive), background) = (mpsc::channel(), placement.background.clone());
        let (plan, started) = (Arc::new(plan), Some(lives.clone()));
        let supervisor = Supervisor {
            plan,
            mailbox,
            placement,
            parkers,
            host,
            started,
            #[cfg(feature = "dashboard")]
            dashboard,
        };
        let span = tracing::Span::current();
        let supervise = move || {
            let _lives = lives;
            span.in_scope(|| supervisor.supervise())
        };
        let thread = background.spawn("swiftrill-io", supervise).map_err(Error::no_thread)?;
        Ok(Running {
            supervisor: Some(thread),
            desk,
            inputs,
            alive: Mutex::new(alive),
            #[cfg(feature = "dashboard")]
            dashboard_address,
        })
    }

    /// Returns once every worker has restored its state.
    pub(crate) fn restored(mut self) -> Result<Running> {
        if lock(&self.alive).recv().is_err() {
            self.end(Ending::Wait, Duration::MAX, || false)?;
        }
        Ok(self)
    }

    /// Waits for the coordinator's answer, unless a checkpoint times out. `work` is as for `end`.
    pub(super) fn ask_while<T>(
        &self,
        request: impl FnOnce(Reply<T>) -> Message,
        mut work: impl FnMut(Duration) -> bool,
    ) -> Result<T> {
        let (hub, answer) = (&self.desk.hub, self.desk.send(request)?);
        let mut deadline = hub.deadline();
        loop {
            // The coordinator does not wake an inline worker for its answer.
            let wait = if work(Duration::from_millis(1)) { Duration::ZERO } else { GLANCE };
            deadline = hub.deadline().or(deadline);
            match (answer.recv_timeout(wait), &deadline) {
                (Ok(answer), _) => return Ok(answer),
                (Err(RecvTimeoutError::Timeout), _) => hub.check_deadline()?,
                (Err(RecvTimeoutError::Disconnected), deadline) => {
                    deadline.iter().try_for_each(|deadline| deadline.verdict())?;
                    return Err(ended_first());
                }
            }
        }
    }

    pub(super) fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Message) -> Result<T> {
        self.ask_while(request, |_| false)
    }

    /// How the job is doing.
    pub fn status(&self) -> Status {
        self.desk.hub.status()
    }

    /// A handle that follows the status, from any thread and beyond the job's end.
    pub fn watch(&self) -> StatusWatch {
        StatusWatch(Arc::clone(&self.desk.hub))
    }

    /// A handle on the job's figures and diagnosis, for any thread and beyond the job's end.
    pub fn metrics(&self) -> Metrics {
        self.desk.hub.metrics.clone()
    }

    /// Whether the job has ended by itself, at the end of its input or with an error.
    pub fn has_ended(&self) -> bool {
        self.status().has_ended() || self.desk.hub.check_deadline().is_err()
    }

    /// Processes what was pushed, takes a checkpoint and stops. Open windows stay open, and a
    /// later run on the same state directory goes on with them.
    ///
    /// # Errors
    ///
    /// The job's error, if it has failed and not restarted.
    pub fn stop(self) -> Result<Report> {
        self.stop_within(Duration::MAX)
    }

    /// As [`stop`](Self::stop), but past `timeout` the job is [cancelled](Self::cancel_within). The
    /// call then returns within another second.
    ///
    /// # Errors
    ///
    /// Also [`ErrorKind::Timeout`].
    pub fn stop_within(mut self, timeout: Duration) -> Result<Report> {
        self.end(Ending::Stop, timeout, || false)
    }

    /// Ends every input where it is, closes every window, fires every timer and finishes. The
    /// state directory then takes no more input.
    ///
    /// # Errors
    ///
    /// Those of [`stop`](Self::stop).
    pub fn drain(self) -> Result<Report> {
        self.drain_within(Duration::MAX)
    }

    /// As [`drain`](Self::drain), with a deadline as for [`stop_within`](Self::stop_within).
    pub fn drain_within(mut self, timeout: Duration) -> Result<Report> {
        self.end(Ending::Drain, timeout, || false)
    }

    /// Ends the job after the workers' present steps, with no checkpoint. The journal is synced, so
    /// the next run goes on from the last checkpoint with every journalled push.
    ///
    /// # Errors
    ///
    /// The job's error. Or [`ErrorKind::Timeout`] if a thread is stuck in a function or on the disk
    /// for `timeout`. That thread then ends when it returns, and keeps the state directory until then.
    pub fn cancel_within(mut self, timeout: Duration) -> Result<()> {
        self.end(Ending::Cancel, timeout, || false).map(drop)
    }

    /// Waits for the end of every input. From now on a pushed input also ends when its last
    /// handle is gone.
    ///
    /// # Errors
    ///
    /// Those of [`stop`](Self::stop).
    pub fn wait(mut self) -> Result<Report> {
        self.end(Ending::Wait, Duration::MAX, || false)
    }

    /// An inline job does its `work` meanwhile, which waits a little and says whether it has a worker.
    pub(super) fn end(
        &mut self,
        ending: Ending,
        timeout: Duration,
        mut work: impl FnMut() -> bool,
    ) -> Result<Report> {
        let (Some(supervisor), Some(inputs)) = (self.supervisor.take(), self.inputs.take()) else {
            return Err(Error::new(ErrorKind::Ended, "the job has ended"));
        };
        let (Desk { hub, messages, .. }, alive) = (&self.desk, lock(&self.alive));
        self.desk.announce(ending);
        let mut has_ended_within = |timeout: Duration, watches: bool| {
            let began = Instant::now();
            loop {
                let (is_working, left) = (work(), timeout.saturating_sub(began.elapsed()));
                match alive.recv_timeout(if is_working { Duration::ZERO } else { left.min(GLANCE) })
                {
                    Err(RecvTimeoutError::Disconnected) => return true,
                    _ if left.is_zero() || watches && hub.check_deadline().is_err() => {
                        return false;
                    }
                    _ => {}
                }
            }
        };
        let began = Instant::now();
        while !has_ended_within(timeout.saturating_sub(began.elapsed()), true) {
            let is_overdue = began.elapsed() >= timeout;
            let error = hub.check_deadline().err().unwrap_or_else(|| {
                let problem = format!("the job had not ended after {timeout:?}, and was cancelled");
                Error::new(ErrorKind::Timeout, problem)
            });
            if is_overdue {
                hub.cancel();
                let _ = messages.send(Message::Failed(error.clone()));
            }
            if !(is_overdue && ending == Ending::Cancel) && has_ended_within(GRACE, false) {
                break;
            }
            // After a checkpoint's timeout the job may have restarted.
            if is_overdue || hub.check_deadline().is_err() {
                // A thread that is stuck cannot be ended. The supervisor joins it if it ever returns.
                hub.cancel();
                inputs.end(Err(error.clone()));
                return Err(error);
            }
        }
        join(supervisor)?
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.end(Ending::Stop, DROP_PATIENCE, || false);
    }
}

impl std::fmt::Debug for Running {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Running").field("status", &self.status()).finish_non_exhaustive()
    }
}
