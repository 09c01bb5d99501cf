//! Runs a job on threads: one for each worker, and a supervisor that runs the coordinator.
//!
//! The supervisor starts and joins every other thread, so when it has ended nothing is left.

use super::launch::Launch;
use super::placement::{Placement, parallelism};
use super::requests::{Desk, ended_first};
use super::worker::Worker;
use super::{Plan, lock};
use crate::checkpoint::{Control, Coordinator, Deadline, Message, Phase, Reply, Report};
use crate::error::{Error, Result};
use crate::hub::Status;
use crate::wait::Parker;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a job that has timed out gets to end, before the host stops waiting for its threads.
const GRACE: Duration = Duration::from_secs(1);
/// How often a waiting host looks whether the coordinator is stuck.
const GLANCE: Duration = Duration::from_millis(100);

/// A job that runs in the background.
///
/// Dropping it is the same as [`stop`](Self::stop), except that an error goes unseen.
#[must_use = "the job stops when this is dropped"]
pub struct Running {
    supervisor: Option<JoinHandle<Result<Report>>>,
    control: Arc<Control>,
    pub(super) desk: Desk,
    deadline: Arc<Deadline>,
    /// Hangs up when the supervisor ends.
    alive: Mutex<mpsc::Receiver<()>>,
}

impl Running {
    /// Returns once every worker has restored its state. `takes_all` gives a job that names no
    /// number of workers one for each CPU.
    pub(crate) fn start(
        plan: Plan,
        mailbox: mpsc::Receiver<Message>,
        takes_all: bool,
    ) -> Result<Running> {
        let workers = plan.settings.workers.unwrap_or(if takes_all { parallelism() } else { 1 });
        let placement = match &plan.settings.cores[..] {
            [] => Placement::claim(workers, plan.settings.pin),
            cores => Placement::on(cores)?,
        };
        let parkers: Vec<Arc<Parker>> = (0..workers).map(|_| Arc::default()).collect();
        let wakers: Vec<_> = parkers.iter().cloned().map(Waker::from).collect();
        plan.hub.begin(wakers.clone(), false);
        let (plan, background) = (Arc::new(plan), placement.background.clone());
        let (launch, coordinator) =
            Launch::open(Arc::clone(&plan), wakers, Some(background.clone()))?;

        let (control, desk) = (Arc::clone(&launch.control), Desk::of(&plan));
        let deadline = Arc::clone(&coordinator.deadline);
        let supervisor = Supervisor {
            control: Arc::clone(&control),
            threads: Vec::new(),
            cancel_compaction: Arc::default(),
            coordinator,
            placement,
            plan,
            mailbox,
        };
        let (started, has_started) = mpsc::channel();
        let (lives, alive) = mpsc::channel();
        let supervise = move || {
            let _lives = lives;
            supervisor.run(launch, parkers, started)
        };
        let supervisor =
            Some(background.spawn("swiftrill-io", supervise).map_err(Error::no_thread)?);
        let mut running = Running { supervisor, control, desk, deadline, alive: Mutex::new(alive) };
        if has_started.recv().is_err() {
            running.join()?;
        }
        Ok(running)
    }

    /// Waits for the coordinator's answer.
    pub(super) fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Message) -> Result<T> {
        self.receive(&self.desk.send(request)?)?.ok_or_else(ended_first)
    }

    /// Waits for a value or a hang-up, unless a checkpoint times out.
    fn receive<T>(&self, channel: &mpsc::Receiver<T>) -> Result<Option<T>> {
        loop {
            match channel.recv_timeout(GLANCE) {
                Ok(value) => return Ok(Some(value)),
                Err(RecvTimeoutError::Timeout) => self.deadline.left()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return self.deadline.verdict().map(|()| None);
                }
            };
        }
    }

    /// Whether the job has ended by itself, at the end of its input or with an error.
    pub fn has_ended(&self) -> bool {
        self.control.phase() == Phase::Exiting || self.deadline.left().is_err()
    }

    /// Processes what was pushed, takes a checkpoint and stops. Open windows stay open, and a
    /// later run on the same state directory goes on with them.
    ///
    /// # Errors
    ///
    /// The job's error, if it has failed at any time.
    pub fn stop(mut self) -> Result<Report> {
        self.desk.hub.set_ending();
        // If the job has ended, `join` tells how.
        let _ = self.desk.messages.send(Message::Stop);
        self.join()
    }

    /// Ends every input where it is, closes every window, fires every timer and finishes. The
    /// state directory then takes no more input.
    ///
    /// # Errors
    ///
    /// The job's error, if it has failed at any time.
    pub fn drain(mut self) -> Result<Report> {
        self.desk.hub.set_ending();
        self.control.enter(Phase::Draining);
        self.join()
    }

    /// Waits for the end of every input. From now on a pushed input also ends when its last
    /// handle is gone.
    ///
    /// # Errors
    ///
    /// The job's error, if it has failed at any time.
    pub fn wait(mut self) -> Result<Report> {
        self.control.set_awaited();
        self.join()
    }

    fn join(&mut self) -> Result<Report> {
        let supervisor = self.supervisor.take().expect("a job is joined once");
        let alive = lock(&self.alive);
        if let Err(timeout) = self.receive(&alive)
            && alive.recv_timeout(GRACE) == Err(RecvTimeoutError::Timeout)
        {
            // A thread that is stuck cannot be ended. The supervisor joins it if it ever returns.
            self.control.enter(Phase::Exiting);
            return Err(timeout);
        }
        join(supervisor)?
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.supervisor.is_some() {
            self.desk.hub.set_ending();
            let _ = self.desk.messages.send(Message::Stop);
            let _ = self.join();
        }
    }
}

impl std::fmt::Debug for Running {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Running").field("has_ended", &self.has_ended()).finish_non_exhaustive()
    }
}

fn join<T>(thread: JoinHandle<T>) -> Result<T> {
    Error::contain("a thread of the job", || {
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

struct Supervisor {
    coordinator: Coordinator,
    control: Arc<Control>,
    threads: Vec<JoinHandle<()>>,
    cancel_compaction: Arc<AtomicBool>,
    placement: Placement,
    plan: Arc<Plan>,
    mailbox: mpsc::Receiver<Message>,
}

impl Supervisor {
    fn run(mut self, launch: Launch, parkers: Vec<Arc<Parker>>, started: Reply) -> Result<Report> {
        let outcome = Error::contain("the coordinator", || {
            self.spawn_workers(launch, parkers)?;
            Ok(self.coordinate(started)?)
        });
        outcome.as_ref().err().inspect(|error| self.plan.hub.fail(error));
        self.control.enter(Phase::Exiting);
        self.cancel_compaction.store(true, Ordering::Relaxed);
        let joined: Vec<Result<()>> = self.threads.drain(..).map(join).collect();
        let outcome =
            outcome.and_then(|report| joined.into_iter().try_for_each(|it| it).map(|()| report));
        self.plan.hub.end(outcome.clone().map(drop));
        outcome
    }

    /// The restored checkpoint is unmapped, and its pool ends, when the last worker has been built.
    fn spawn_workers(&mut self, mut launch: Launch, parkers: Vec<Arc<Parker>>) -> Result<()> {
        launch.loader.start_pool(&self.placement.background)?;
        let launch = Arc::new(launch);
        for (index, parker) in parkers.into_iter().enumerate() {
            let (launch, messages) = (Arc::clone(&launch), self.plan.messages.clone());
            let idling =
                Idling { spin: self.plan.settings.spin, yields: self.placement.is_crowded };
            let work = move || {
                let mut worker = None;
                launch.plan.hub.adopt_thread();
                let ended = Error::contain("a worker", || {
                    let worker = worker.insert(Worker::build(&launch, index)?);
                    drop(launch);
                    Ok(run_worker(worker, &parker, idling)?)
                });
                if let Err(error) = ended {
                    let _ = messages.send(Message::Failed(error));
                }
            };
            let thread = self.placement.of_worker(index).spawn(&format!("swiftrill-{index}"), work);
            self.threads.push(thread.map_err(Error::no_thread)?);
        }
        Ok(())
    }

    fn coordinate(&mut self, started: Reply) -> Result<Report> {
        let mut started = Some(started);
        loop {
            if let Some(started) = started.take_if(|_| self.control.phase() != Phase::Starting) {
                self.plan.hub.set_status(Status::Ready);
                let _ = started.send(());
            }
            if let Some(report) = self.coordinator.outcome() {
                return Ok(report);
            }
            self.compact_in_background()?;
            if let Ok(message) = self.mailbox.recv_timeout(self.coordinator.poll()?) {
                self.coordinator.handle(message)?;
            }
        }
    }

    fn compact_in_background(&mut self) -> Result<()> {
        let Some(compaction) = self.coordinator.compaction() else { return Ok(()) };
        self.threads.extract_if(.., |thread| thread.is_finished()).try_for_each(join)?;
        let (cancel, messages) = (Arc::clone(&self.cancel_compaction), self.plan.messages.clone());
        let compact = move || {
            let compacted = compaction.run(&cancel).map_err(Error::from);
            let _ = messages.send(Message::Compacted(compacted));
        };
        let thread = self.placement.background.spawn("swiftrill-merge", compact);
        self.threads.push(thread.map_err(Error::no_thread)?);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Idling {
    spin: Duration,
    yields: bool,
}

fn run_worker(worker: &mut Worker, parker: &Parker, idling: Idling) -> Result<()> {
    let mut idle_since = None;
    while !worker.should_exit() {
        if worker.step()? {
            idle_since = None;
        } else if idle_since.get_or_insert_with(Instant::now).elapsed() >= idling.spin {
            let mut last_look = Ok(false);
            parker.park(|| {
                last_look = worker.step();
                let is_idle = matches!(last_look, Ok(false)) && !worker.should_exit();
                if is_idle { worker.patience() } else { Duration::ZERO }
            });
            last_look?;
            idle_since = None;
        } else if idling.yields {
            std::thread::yield_now();
        } else {
            std::hint::spin_loop();
        }
    }
    Ok(())
}
