//! Runs a job's real workers and coordinator on the calling thread, in a seeded order.

use super::launch::Launch;
use super::requests::{Desk, ended_first};
use super::{Plan, worker::Worker};
use crate::checkpoint::{Control, Coordinator, Message, Phase, Reply, Report};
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
    pub(super) desk: Desk,
    plan: Arc<Plan>,
    random: fastrand::Rng,
    has_failed: bool,
}

impl Simulation {
    pub(crate) fn new(plan: Plan, mailbox: mpsc::Receiver<Message>, seed: u64) -> Result<Self> {
        let count = plan.settings.workers.unwrap_or(1);
        let (plan, wakers) = (Arc::new(plan), vec![Waker::noop().clone(); count]);
        plan.hub.begin(wakers.clone(), true);
        let (launch, coordinator) = Launch::open(Arc::clone(&plan), wakers, None)?;
        let workers =
            (0..count).map(|index| Worker::build(&launch, index)).collect::<Result<_>>()?;
        let (control, random) = (launch.control, fastrand::Rng::with_seed(seed));
        let desk = Desk::of(&plan);
        Ok(Simulation {
            workers,
            coordinator,
            control,
            mailbox,
            desk,
            plan,
            random,
            has_failed: false,
        })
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
        if self.has_failed || self.coordinator.outcome().is_some() {
            self.plan.hub.end(worked.clone().map(drop));
        }
        worked
    }

    fn coordinate(&mut self) -> Result<bool> {
        if let Some(compaction) = self.coordinator.compaction() {
            let compacted = compaction.run(&AtomicBool::new(false)).map_err(Error::from);
            let _ = self.plan.messages.send(Message::Compacted(compacted));
        }
        let message = self.mailbox.try_recv().ok();
        let had_message = message.map(|it| self.coordinator.handle(it)).transpose()?.is_some();
        self.coordinator.poll()?;
        Ok(had_message || self.hurry()?)
    }

    /// A test may move its clock by hours between two steps. So a checkpoint times out by that
    /// clock only if no worker can do anything for it.
    fn hurry(&mut self) -> Result<bool> {
        let waited = self.coordinator.waited();
        if waited < self.coordinator.deadline.timeout {
            return Ok(false);
        }
        for worker in &mut self.workers {
            if worker.step()? {
                return Ok(true);
            }
        }
        self.coordinator.deadline.left_after(waited).map(|_| false)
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

    /// Steps until the coordinator has answered.
    pub(super) fn ask<T>(&mut self, request: impl FnOnce(Reply<T>) -> Message) -> Result<T> {
        let answer = self.desk.send(request)?;
        loop {
            if let Ok(answer) = answer.try_recv() {
                return Ok(answer);
            }
            if self.report().is_some() {
                return Err(ended_first());
            }
            self.step()?;
        }
    }

    /// The report, once the job has ended well.
    pub fn report(&self) -> Option<Report> {
        self.coordinator.outcome()
    }

    /// As [`Running::stop`](crate::Running::stop).
    pub fn stop(self) -> Result<Report> {
        self.plan.hub.set_ending();
        let _ = self.plan.messages.send(Message::Stop);
        self.run_to_end()
    }

    /// As [`Running::drain`](crate::Running::drain).
    pub fn drain(mut self) -> Result<Report> {
        while self.control.phase() == Phase::Starting {
            self.step()?;
        }
        self.plan.hub.set_ending();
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
