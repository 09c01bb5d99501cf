//! The thread that runs a job's coordinator, one run after another.
//!
//! It starts and joins the job's other threads, so when it has ended nothing is left.

use super::Plan;
use super::headroom::Headroom;
use super::launch::Launch;
use super::placement::Placement;
use super::run::{Ending, Run};
use super::threads::{Idling, Seat, work};
use crate::checkpoint::{Message, Phase, Reply, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::Status;
use crate::lifecycle;
use crate::wait::Parker;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Nothing announces that a lock is free.
const LOCK_RETRY: Duration = Duration::from_millis(20);

pub(super) struct Supervisor {
    pub plan: Arc<Plan>,
    pub mailbox: mpsc::Receiver<Message>,
    pub placement: Placement,
    pub parkers: Vec<Arc<Parker>>,
    /// For an inline job: takes the worker's seat to the host's thread.
    pub host: Option<mpsc::Sender<Seat>>,
    /// Told when the first run has restored its state.
    pub started: Option<Reply>,
    #[cfg(feature = "dashboard")]
    pub dashboard: Option<crate::dashboard::Dashboard>,
}

/// The threads of one run.
#[derive(Default)]
struct Threads {
    all: Vec<JoinHandle<()>>,
    scribe: Option<JoinHandle<()>>,
    cancel_compaction: Arc<AtomicBool>,
}

pub(super) fn join<T>(thread: JoinHandle<T>) -> Result<T> {
    Error::contain("a thread of the job", || {
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

impl Supervisor {
    pub fn supervise(mut self) -> Result<Report> {
        let plan = Arc::clone(&self.plan);
        plan.hub.adopt_thread();
        let workers = self.parkers.len();
        let cores: Vec<_> = (0..workers).filter_map(|it| self.placement.core_of(it)).collect();
        lifecycle::starting(workers, &cores, plan.settings.state_dir.as_deref());
        let outcome = Error::contain("the coordinator", || Ok(self.run_until_done()?));
        match &outcome {
            Ok(report) => lifecycle::stopped(report.finished, report.last_checkpoint),
            Err(error) => lifecycle::failed(error),
        }
        #[cfg(feature = "dashboard")]
        self.dashboard.iter_mut().for_each(|dashboard| dashboard.end(outcome.is_err()));
        // Whoever sees the end may start another job on these CPUs.
        drop(self.placement);
        plan.inputs.end(outcome.clone().map(drop));
        outcome
    }

    fn run_until_done(&mut self) -> Result<Report> {
        let (mut restarts, mut attempts, mut has_isolated) = (0, 0, false);
        loop {
            let ending = match self.open() {
                Ok((run, launch)) => self.conduct(run, launch, &mut attempts),
                Err(error) => {
                    self.plan.hub.metrics.end_run(Some(&error));
                    Ending::failed(error)
                }
            };
            let Err(error) = ending.outcome.clone() else {
                return Ok(ending.conclude(&self.plan.inputs)?.with_restarts(restarts));
            };
            self.plan.hub.fail(&error);
            has_isolated = ending.can_isolate && !has_isolated && !self.plan.hub.is_ending();
            let delay =
                if has_isolated { Some(Duration::ZERO) } else { self.delay(&error, attempts) };
            delay.inspect(|delay| lifecycle::restarting(restarts + 1, *delay, &error));
            match delay.map(|delay| self.pause(delay, &error)) {
                Some(Ok(())) => drop(ending),
                Some(Err(cause)) => return ending.conclude(&self.plan.inputs).map_err(|_| cause),
                None => return ending.conclude(&self.plan.inputs),
            }
            (restarts, attempts) = (restarts + 1, attempts.saturating_add((!has_isolated).into()));
        }
    }

    /// How long after `error` the job restarts, if it does. One that has never started does not.
    fn delay(&self, error: &Error, attempts: u32) -> Option<Duration> {
        let is_wanted = self.started.is_none() && !self.plan.hub.is_ending();
        self.plan.settings.restart.filter(|_| is_wanted)?.delay(error, attempts)
    }

    /// Lets time pass between two runs. If the host ends the job meanwhile, that is with `cause`.
    fn pause(&self, pause: Duration, cause: &Error) -> Result<()> {
        let began = Instant::now();
        loop {
            // The host says that the job is ending before it sends its request.
            let message = self.mailbox.try_recv().or_else(|_| match self.plan.hub.is_ending() {
                true => Err(mpsc::RecvTimeoutError::Timeout),
                false => self.mailbox.recv_timeout(pause.saturating_sub(began.elapsed())),
            });
            match message {
                Ok(Message::Failed(error)) if error.kind() == ErrorKind::InvalidJob => {
                    return Err(error);
                }
                // What the last run left, or a request that no run is there for.
                Ok(_) => {}
                Err(_) if self.plan.hub.is_ending() => return Err(cause.clone()),
                Err(_) => return Ok(()),
            }
        }
    }

    fn open(&self) -> Result<(Run, Launch)> {
        let is_first = self.started.is_some();
        let patience = if is_first { self.plan.settings.lock_patience } else { Duration::MAX };
        let began = Instant::now();
        loop {
            match Run::open(&self.plan, Some(self.placement.background.clone())) {
                Err(error) if error.is_locked() && began.elapsed() < patience => {
                    self.plan.hub.set_status(Status::WaitingForLock);
                    self.pause(LOCK_RETRY, &error)?;
                }
                opened => return opened,
            }
        }
    }

    fn conduct(&mut self, mut run: Run, launch: Launch, attempts: &mut u32) -> Ending {
        let (mut threads, (seated, all_left)) = (Threads::default(), mpsc::channel());
        let outcome = Error::contain("the coordinator", || {
            self.seat_workers(launch, seated, &mut threads)?;
            Ok(self.coordinate(&mut run, &mut threads)?)
        });
        *attempts = if run.coordinator.has_committed() { 0 } else { *attempts };
        match &outcome {
            Ok(_) => self.plan.inputs.shut(None),
            Err(error) => {
                self.plan.hub.fail(error);
                run.coordinator.unfinished().inspect(|id| lifecycle::checkpoint_failed(*id, error));
                // Now, since a worker may be stuck. A replay has yet to name its event.
                if self.delay(error, *attempts).is_none() && !run.control.is_replaying() {
                    self.plan.inputs.shut(Some(error));
                }
            }
        }
        run.control.enter(Phase::Exiting);
        threads.cancel_compaction.store(true, Ordering::Relaxed);
        let _hung_up: Result<(), _> = all_left.recv();
        let mut joined: Vec<Result<()>> = threads.all.into_iter().map(join).collect();
        run.scribe.iter().for_each(|scribe| scribe.dismiss());
        joined.extend(threads.scribe.map(join));
        run.end(
            outcome.and_then(|report| joined.into_iter().try_for_each(|it| it).map(|()| report)),
        )
    }

    /// The restored checkpoint is unmapped, and its pool ends, when the last worker has been built.
    fn seat_workers(
        &self,
        mut launch: Launch,
        seated: mpsc::Sender<()>,
        threads: &mut Threads,
    ) -> Result<()> {
        launch.loader.start_pool(&self.placement.background)?;
        let launch = Arc::new(launch);
        let idling = Idling { spin: self.plan.settings.spin, yields: self.placement.is_crowded };
        for (index, parker) in self.parkers.iter().cloned().enumerate() {
            let seat = Seat { launch: Arc::clone(&launch), index, taken: seated.clone() };
            if let Some(host) = &self.host {
                host.send(seat).map_err(|_| Error::new(ErrorKind::Ended, "the job was dropped"))?;
                parker.unpark();
                continue;
            }
            let (cpus, name) = (self.placement.of_worker(index), format!("swiftrill-{index}"));
            let thread = cpus.spawn(&name, move || work(seat, &parker, idling));
            threads.all.push(thread.map_err(Error::no_thread)?);
        }
        Ok(())
    }

    fn coordinate(&mut self, run: &mut Run, threads: &mut Threads) -> Result<Report> {
        let mut headroom = Headroom::new();
        loop {
            if let Some(started) = self.started.take_if(|_| run.coordinator.has_started()) {
                let _ = started.send(());
            }
            if run.coordinator.is_live() && threads.scribe.is_none() {
                threads.scribe = self.start_scribe(run)?;
            }
            if let Some(report) = run.coordinator.outcome() {
                return Ok(report);
            }
            if !(run.coordinator.can_put_off_compaction()
                && headroom.is_scarce(self.placement.parallelism))
            {
                self.compact_in_background(run, threads)?;
            }
            let wait = self.plan.hub.metrics.tick().min(run.coordinator.poll()?);
            if let Ok(message) = self.mailbox.recv_timeout(wait) {
                run.coordinator.handle(message)?;
            }
        }
    }

    fn start_scribe(&self, run: &Run) -> Result<Option<JoinHandle<()>>> {
        let Some(scribe) = run.scribe.clone() else { return Ok(None) };
        let messages = self.plan.messages.clone();
        let write = move || {
            if let Err(error) = Error::contain("the journal", || Ok(scribe.run()?)) {
                let _ = messages.send(Message::Failed(error));
            }
        };
        let thread = self.placement.background.spawn("swiftrill-journal", write);
        thread.map(Some).map_err(Error::no_thread)
    }

    fn compact_in_background(&self, run: &mut Run, threads: &mut Threads) -> Result<()> {
        let Some(compaction) = run.coordinator.compaction() else { return Ok(()) };
        threads.all.extract_if(.., |thread| thread.is_finished()).try_for_each(join)?;
        let (cancel, messages) =
            (Arc::clone(&threads.cancel_compaction), self.plan.messages.clone());
        let compact = move || {
            let compacted = compaction.run(&cancel).map_err(Error::from);
            let _ = messages.send(Message::Compacted(compacted));
        };
        let thread = self.placement.background.spawn("swiftrill-merge", compact);
        threads.all.push(thread.map_err(Error::no_thread)?);
        Ok(())
    }
}
