//! Runs a job's real workers and coordinator on the calling thread, in a seeded order.

use super::requests::{Desk, ended_first};
use super::run::Run;
use super::running::Ending;
use super::{Plan, worker::Worker};
use crate::checkpoint::{Message, Reply, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::metrics::Metrics;
use crate::time::Timestamp;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};

const MOST_STAGES: usize = 16;

/// A job that runs only when told to, on the calling thread, for tests.
///
/// The workers are the ones that threads would run. The seed decides whose turn it is, so with a
/// [`SimDisk`](crate::testing::SimDisk) and a [`SimClock`](crate::testing::SimClock) it replays
/// any failure. Dropping a simulation is a crash: no checkpoint is taken. No timeout passes in it, and
/// it never [restarts](crate::Config::restart). [`Harness`](crate::testing::Harness) is built on it.
///
/// ```
/// use swiftrill::testing::SimDisk;
/// use swiftrill::{Config, Job};
///
/// let disk = SimDisk::new(1);
/// let run = |workers, number: u64| {
///     let job = Job::new(Config::new().workers(workers).state_dir("state").disk(disk.clone()));
///     let (input, numbers) = job.volatile_input::<u64>("numbers");
///     let sums = numbers.key_by(|_| ()).sum("sum", |n| *n).collect();
///     let mut simulation = job.simulate(7)?;
///     input.push(number)?;
///     simulation.settle()?;
///     simulation.checkpoint()?;
///     Ok::<_, swiftrill::BoxError>(sums.take())
/// };
/// assert_eq!(run(1, 2)?, [((), 2)]);
/// disk.power_cut();
/// assert_eq!(run(3, 5)?, [((), 7)]);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Simulation {
    /// There is none once the job has ended, failed or crashed.
    up: Option<(Vec<Worker>, Run)>,
    report: Option<Report>,
    /// Whether the job's handles outlast a failure.
    is_revivable: bool,
    has_isolated: bool,
    mailbox: mpsc::Receiver<Message>,
    pub(super) desk: Desk,
    plan: Arc<Plan>,
    random: fastrand::Rng,
}

impl Simulation {
    pub(crate) fn new(plan: Plan, mailbox: mpsc::Receiver<Message>, seed: u64) -> Result<Self> {
        plan.hub.begin(vec![Waker::noop().clone(); plan.settings.workers.unwrap_or(1)], true);
        plan.start_metrics(plan.hub.wakers().iter().map(|_| None), false);
        plan.hub.adopt_thread();
        let mut simulation = Simulation {
            up: None,
            report: None,
            is_revivable: false,
            has_isolated: false,
            mailbox,
            desk: Desk::of(&plan),
            plan: Arc::new(plan),
            random: fastrand::Rng::with_seed(seed),
        };
        simulation.revive().inspect_err(|error| simulation.plan.inputs.end(Err(error.clone())))?;
        Ok(simulation)
    }

    pub(crate) fn revivable(mut self) -> Self {
        self.is_revivable = true;
        self
    }

    pub(crate) fn is_up(&self) -> bool {
        self.up.is_some()
    }

    /// Begins another run, unless there is one or the job has ended well.
    pub(crate) fn revive(&mut self) -> Result<()> {
        if self.up.is_none() && self.report.is_none() {
            self.mailbox.try_iter().for_each(drop);
            let (run, launch) = Run::open(&self.plan, None)?;
            let workers =
                (0..self.plan.hub.wakers().len()).map(|index| Worker::build(&launch, index));
            self.up = Some((workers.collect::<Result<_>>()?, run));
        }
        Ok(())
    }

    /// Ends the run as the death of its process would.
    pub(crate) fn crash(&mut self) {
        let Some((workers, run)) = self.up.take() else { return };
        let cause = Error::new(ErrorKind::Ended, "the job has crashed");
        self.plan.hub.fail(&cause);
        drop(workers);
        run.crash(&cause);
    }

    /// Gives one turn to a worker or to the coordinator, and says whether it had work.
    ///
    /// # Errors
    ///
    /// The job's error. Every later call fails too.
    pub fn step(&mut self) -> Result<bool> {
        let actor = self.random.usize(0..=self.plan.hub.wakers().len());
        self.turn(actor)
    }

    fn turn(&mut self, actor: usize) -> Result<bool> {
        let Some((workers, run)) = &mut self.up else {
            let failed = || Error::new(ErrorKind::Ended, "the job has failed");
            return self.report.as_ref().map(|_| false).ok_or_else(failed);
        };
        let worked = match workers.get_mut(actor) {
            Some(worker) => worker.step(),
            None => coordinate(workers, run, &self.mailbox, &self.plan),
        };
        match worked.map(|worked| (worked, run.coordinator.outcome())) {
            Ok((worked, None)) => Ok(worked),
            Ok((_, Some(report))) => self.end(Ok(report)),
            Err(error) => self.end(Err(error)),
        }
    }

    fn end(&mut self, outcome: Result<Report>) -> Result<bool> {
        let (workers, run) = self.up.take().expect("it has just had a turn");
        outcome.as_ref().err().inspect(|error| self.plan.hub.fail(error));
        drop(workers);
        let ending = run.end(outcome);
        self.has_isolated = ending.can_isolate && !self.has_isolated && !self.plan.hub.is_ending();
        let mut outcome = match &ending.outcome {
            Err(error) if self.has_isolated || self.is_revivable => {
                self.plan.hub.fail(error);
                Err(error.clone())
            }
            _ => return self.conclude(ending.conclude(&self.plan.inputs)),
        };
        drop(ending);
        if self.has_isolated {
            let Err(error) = self.revive() else { return Ok(true) };
            outcome = Err(error);
        }
        self.conclude(outcome)
    }

    fn conclude(&mut self, outcome: Result<Report>) -> Result<bool> {
        if outcome.is_ok() || !self.is_revivable {
            self.plan.inputs.end(outcome.clone().map(drop));
        }
        self.report = Some(outcome?);
        Ok(true)
    }

    /// Steps until nobody has work. It never returns while a source has endless records ready.
    ///
    /// # Errors
    ///
    /// The job's error.
    pub fn settle(&mut self) -> Result<()> {
        let coordinator = self.plan.hub.wakers().len();
        loop {
            while self.step()? {}
            // The coordinator goes first, since a barrier that it sends is work for the others.
            let mut worked = false;
            for actor in (0..=coordinator).rev() {
                worked |= self.turn(actor)?;
            }
            if !worked && !self.turn(coordinator)? {
                return Ok(());
            }
        }
    }

    /// As `settle`, with the turns in order. Returns the earliest time at which an operator wants
    /// another step, and the earliest at which a timer is due.
    pub(super) fn come_to_rest(&mut self) -> Result<(Timestamp, Timestamp)> {
        let coordinator = self.plan.hub.wakers().len();
        let mut worked = true;
        while std::mem::take(&mut worked) || self.turn(coordinator)? {
            for worker in 0..coordinator {
                worked |= self.turn(worker)?;
            }
        }
        let agendas = self.up.iter().flat_map(|(workers, _)| workers).map(|it| &it.agenda);
        Ok(agendas.fold((Timestamp::MAX, Timestamp::MAX), |(wake_at, ring_at), it| {
            (wake_at.min(it.wake_at), ring_at.min(it.ring_at))
        }))
    }

    /// Runs the job until `future` is ready. This is how to wait for a ticket, a reply, a query or
    /// an output, whose blocking forms would be refused on this thread.
    ///
    /// # Errors
    ///
    /// The job's error, or [`ErrorKind::Timeout`] if the job comes to rest first.
    pub fn block_on<F: IntoFuture>(&mut self, future: F) -> Result<F::Output> {
        let mut future = pin!(future.into_future());
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        // A wait has a few stages, such as for the start, for room, for a reply and for the journal.
        for _ in 0..MOST_STAGES {
            if let Poll::Ready(output) = poll() {
                return Ok(output);
            }
            self.settle()?;
        }
        Err(Error::new(ErrorKind::Timeout, "the job has come to rest, and the wait has not ended"))
    }

    /// Steps until the coordinator has answered.
    pub(super) fn ask<T>(&mut self, request: impl FnOnce(Reply<T>) -> Message) -> Result<T> {
        let answer = self.desk.send(request)?;
        loop {
            match answer.try_recv() {
                Ok(answer) => return Ok(answer),
                Err(mpsc::TryRecvError::Empty) if self.report.is_none() => self.step()?,
                Err(_) => return self.settle().and(Err(ended_first())),
            };
        }
    }

    /// As [`Running::metrics`](crate::Running::metrics).
    pub fn metrics(&self) -> Metrics {
        self.plan.hub.metrics.clone()
    }

    /// The report, once the job has ended well.
    pub fn report(&self) -> Option<Report> {
        self.report.clone()
    }

    /// As [`Running::stop`](crate::Running::stop).
    pub fn stop(self) -> Result<Report> {
        self.run_to_end(Ending::Stop)
    }

    /// As [`Running::drain`](crate::Running::drain).
    pub fn drain(self) -> Result<Report> {
        self.run_to_end(Ending::Drain)
    }

    /// As [`Running::wait`](crate::Running::wait).
    pub fn wait(self) -> Result<Report> {
        self.run_to_end(Ending::Wait)
    }

    fn run_to_end(mut self, ending: Ending) -> Result<Report> {
        self.desk.announce(ending);
        loop {
            match self.report() {
                Some(report) => return Ok(report),
                None => self.step()?,
            };
        }
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.plan.inputs.end(Ok(()));
        self.plan.hub.release_thread();
    }
}

/// A turn of all the threads that are not workers.
fn coordinate(
    workers: &mut [Worker],
    Run { coordinator, scribe, .. }: &mut Run,
    mailbox: &mpsc::Receiver<Message>,
    plan: &Plan,
) -> Result<bool> {
    if !plan.settings.is_offline {
        plan.hub.metrics.tick();
    }
    if let Some(compaction) = coordinator.compaction() {
        let compacted = compaction.run(&AtomicBool::new(false)).map_err(Error::from);
        let _ = plan.messages.send(Message::Compacted(compacted));
    }
    let scribe = scribe.as_ref().filter(|_| coordinator.is_live());
    let has_written = scribe.map_or(Ok(false), |scribe| scribe.write())?;
    let had_message =
        mailbox.try_recv().ok().map(|it| coordinator.handle(it)).transpose()?.is_some();
    coordinator.poll()?;
    if had_message || has_written {
        return Ok(true);
    }
    // A test may move its clock by hours between two steps. So a checkpoint times out by that
    // clock only if no worker can do anything for it.
    let waited = coordinator.waited();
    if waited < coordinator.deadline.timeout {
        return Ok(false);
    }
    for worker in workers {
        if worker.step()? {
            return Ok(true);
        }
    }
    coordinator.deadline.left_after(waited).map(|_| false)
}
