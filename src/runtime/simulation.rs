//! Runs a job's real workers and coordinator on the calling thread, in a seeded order.

use super::launch::Launch;
use super::threads::{ended_first, request_checkpoint};
use super::{Plan, worker::Worker};
use crate::checkpoint::{Control, Coordinator, Message, Phase, Report};
use crate::error::{Error, Result};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::task::Waker;

/// A job that runs only when told to, on the calling thread, for tests.
///
/// The workers are the ones that threads would run. The seed decides whose turn it is, so with a
/// [`SimDisk`](crate::testing::SimDisk) and a [`SimClock`](crate::testing::SimClock) it replays
/// any failure. Dropping a simulation is a crash: no checkpoint is taken.
///
/// ```
/// use swiftrill::testing::SimDisk;
/// use swiftrill::{Config, Job};
///
/// let disk = SimDisk::new(1);
/// let run = |workers, number: u64| {
///     let job = Job::new(Config::new().workers(workers).state_dir("state").disk(disk.clone()));
///     let (input, numbers) = job.input::<u64>("numbers");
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
    workers: Vec<Worker>,
    coordinator: Coordinator,
    control: Arc<Control>,
    mailbox: mpsc::Receiver<Message>,
    plan: Arc<Plan>,
    random: fastrand::Rng,
    has_failed: bool,
}

impl Simulation {
    pub(crate) fn new(plan: Plan, mailbox: mpsc::Receiver<Message>, seed: u64) -> Result<Self> {
        let count = plan.settings.workers.unwrap_or(1);
        let (plan, wakers) = (Arc::new(plan), vec![Waker::noop().clone(); count]);
        let (launch, coordinator) = Launch::open(Arc::clone(&plan), wakers, None)?;
        let workers =
            (0..count).map(|index| Worker::build(&launch, index)).collect::<Result<_>>()?;
        let (control, random) = (launch.control, fastrand::Rng::with_seed(seed));
        Ok(Simulation { workers, coordinator, control, mailbox, plan, random, has_failed: false })
    }

    /// Gives one turn to a worker or to the coordinator, and says whether it had work.
    ///
    /// # Errors
    ///
    /// The job's error. Every later call fails too.
    pub fn step(&mut self) -> Result<bool> {
        let actor = self.random.usize(0..=self.workers.len());
        self.turn(actor)
    }

    fn turn(&mut self, actor: usize) -> Result<bool> {
        if self.has_failed {
            return Err(Error::new(crate::ErrorKind::Ended, "the job has failed"));
        }
        let worked = match self.workers.get_mut(actor) {
            _ if self.coordinator.outcome().is_some() => Ok(false),
            Some(worker) => worker.step(),
            None => self.coordinate(),
        };
        self.has_failed = worked.is_err();
        worked
    }

    fn coordinate(&mut self) -> Result<bool> {
        if let Some(compaction) = self.coordinator.compaction() {
            let compacted = compaction.run(&AtomicBool::new(false)).map_err(Error::from);
            let _ = self.plan.messages.send(Message::Compacted(compacted));
        }
        let message = self.mailbox.try_recv().ok();
        let had_message = message.map(|it| self.coordinator.handle(it)).transpose()?.is_some();
        self.coordinator.poll();
        Ok(had_message)
    }

    /// Steps until nobody has work. It never returns while a source has endless records ready.
    ///
    /// # Errors
    ///
    /// The job's error.
    pub fn settle(&mut self) -> Result<()> {
        loop {
            while self.step()? {}
            // The coordinator goes first, since a barrier that it sends is work for the others.
            let mut worked = false;
            for actor in (0..=self.workers.len()).rev() {
                worked |= self.turn(actor)?;
            }
            if !worked && self.mailbox_is_drained()? {
                return Ok(());
            }
        }
    }

    fn mailbox_is_drained(&mut self) -> Result<bool> {
        Ok(!self.turn(self.workers.len())?)
    }

    /// Steps until a new checkpoint is committed.
    ///
    /// # Errors
    ///
    /// As [`Running::checkpoint`](crate::Running::checkpoint), and the job's error.
    pub fn checkpoint(&mut self) -> Result<()> {
        let is_durable = self.plan.settings.state_dir.is_some();
        let committed = request_checkpoint(&self.plan.messages, is_durable)?;
        while committed.try_recv().is_err() {
            if self.report().is_some() {
                return Err(ended_first());
            }
            self.step()?;
        }
        Ok(())
    }

    /// The report, once the job has ended well.
    pub fn report(&self) -> Option<Report> {
        self.coordinator.outcome()
    }

    /// As [`Running::stop`](crate::Running::stop).
    pub fn stop(self) -> Result<Report> {
        let _ = self.plan.messages.send(Message::Stop);
        self.run_to_end()
    }

    /// As [`Running::drain`](crate::Running::drain).
    pub fn drain(mut self) -> Result<Report> {
        while self.control.phase() == Phase::Starting {
            self.step()?;
        }
        self.control.enter(Phase::Draining);
        self.run_to_end()
    }

    /// As [`Running::wait`](crate::Running::wait).
    pub fn wait(self) -> Result<Report> {
        self.control.set_awaited();
        self.run_to_end()
    }

    fn run_to_end(mut self) -> Result<Report> {
        loop {
            match self.report() {
                Some(report) => return Ok(report),
                None => self.step()?,
            };
        }
    }
}
