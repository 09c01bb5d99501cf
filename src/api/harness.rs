//! Runs a user's job in a test, with no threads and no sleeps.

use super::{Config, Job};
use crate::checkpoint::Report;
use crate::connectors::{CallError, Input, PushError, Requester};
use crate::error::{Error, ErrorKind, Result};
use crate::metrics::Metrics;
use crate::runtime::Simulation;
use crate::time::{Clock, SimClock, Timestamp};
use std::time::Duration;
use swiftrill_state::SimDisk;

/// 2100-01-01, so that no event of a test is [in the future](crate::Watermarks::with_future_limit).
const START_SECS: u64 = 4_102_444_800;

/// Drives a job on the calling thread, on a simulated disk and clock.
///
/// Each call returns when the job has done all that follows from it. The operators, the journal and
/// the checkpoints are the real ones, and the job's handles stay good across a crash.
///
/// ```
/// use swiftrill::testing::Harness;
/// use swiftrill::{Job, Timestamp, Tumbling, Watermarks, count, secs};
///
/// let mut harness = Harness::new();
/// let job = Job::new(harness.config());
/// let (clicks, stream) = job.input::<i64>("clicks");
/// let counts = stream
///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(secs(5)))
///     .window_all(Tumbling::of(secs(10)))
///     .aggregate("counts", count())
///     .results()
///     .map(|result| result.value)
///     .collect();
/// harness.start(job)?;
///
/// harness.push(&clicks, 1)?;
/// harness.checkpoint()?;
/// harness.push(&clicks, 2)?;
/// harness.crash();
/// harness.restore()?;
/// assert!(counts.take().is_empty());
///
/// harness.watermark(&clicks, Timestamp::from_secs(10))?;
/// assert_eq!(counts.take(), [2]);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Harness {
    disk: SimDisk,
    clock: SimClock,
    seed: u64,
    simulation: Option<Simulation>,
}

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

fn idle() -> Error {
    Error::new(ErrorKind::Ended, "the harness has no job: call `start`")
}

impl Harness {
    /// With an empty disk, and the clock at the start of the year 2100.
    pub fn new() -> Self {
        Self::seeded(0, Timestamp::from_nanos(0) + Duration::from_secs(START_SECS))
    }

    /// `seed` decides the order of the workers' steps, and what a crash leaves of unsynced writes.
    /// The clock starts at `now`, or in 1970 if that is later.
    pub fn seeded(seed: u64, now: Timestamp) -> Self {
        let clock = SimClock::default();
        clock.advance(now.since(clock.now()));
        Harness { disk: SimDisk::new(seed), clock, seed, simulation: None }
    }

    /// What to build the job with. It takes a checkpoint only when told to, or as it ends.
    pub fn config(&self) -> Config {
        let config = Config::new().state_dir("state").disk(self.disk.clone());
        config.clock(self.clock.clone()).checkpoint_every(Duration::MAX)
    }

    /// Starts `job` from what is on the disk. A job that was running [crashes](Self::crash) first,
    /// so this is how to test an upgrade, or another number of workers.
    ///
    /// # Errors
    ///
    /// Those of [`Job::start`], and of a replay. Also if it was not built with [`config`](Self::config).
    pub fn start(&mut self, job: Job) -> Result<()> {
        if job.settings.state_dir.is_none() || job.settings.clock.now() != self.now() {
            let problem = "invalid job: a job for a harness is built with `Harness::config`";
            return Err(Error::new(ErrorKind::InvalidJob, problem));
        }
        self.crash();
        self.simulation = None;
        self.simulation.insert(job.simulate(self.seed)?.revivable()).settle()
    }

    fn simulation(&mut self) -> Result<&mut Simulation> {
        self.simulation.as_mut().ok_or_else(idle)
    }

    /// Lets the job do all that it can, such as after pushes made straight into a handle.
    ///
    /// # Errors
    ///
    /// The job's error, as for every call that runs it. [`restore`](Self::restore) goes on from there.
    pub fn settle(&mut self) -> Result<()> {
        self.simulation()?.settle()
    }

    /// Pushes a record. If its input is journalled, it is then durable.
    pub fn push<T>(&mut self, input: &Input<T>, record: T) -> Result<(), CallError<T>> {
        self.deliver(input.push(record).map(drop))
    }

    /// [Moves the watermark](Input::push_watermark) of an input.
    pub fn watermark<T>(
        &mut self,
        input: &Input<T>,
        watermark: Timestamp,
    ) -> Result<(), CallError<Timestamp>> {
        self.deliver(input.push_watermark(watermark).map(drop))
    }

    fn deliver<T>(&mut self, pushed: Result<(), PushError<T>>) -> Result<(), CallError<T>> {
        pushed?;
        self.settle().map_err(CallError::MayHaveCounted)
    }

    /// As [`Requester::ask`]. A job that comes to rest with no reply gives a timeout at once.
    pub fn ask<T, R>(&mut self, requester: &Requester<T, R>, event: T) -> Result<R, CallError<T>> {
        self.block_on(requester.ask_async(event, Duration::MAX))
            .map_err(CallError::MayHaveCounted)?
    }

    /// As [`Simulation::block_on`], for the async form of a query, a ticket or an output.
    pub fn block_on<F: IntoFuture>(&mut self, future: F) -> Result<F::Output> {
        self.simulation()?.block_on(future)
    }

    /// The processing time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Moves the clock forward. While the job is down, that is an outage.
    pub fn advance(&mut self, by: Duration) -> Result<()> {
        self.clock.advance(by);
        self.simulation.as_mut().filter(|it| it.is_up()).map_or(Ok(()), Simulation::settle)
    }

    /// Takes a checkpoint, and returns its id. Sinks commit with it.
    pub fn checkpoint(&mut self) -> Result<u64> {
        self.simulation()?.checkpoint()
    }

    /// Cuts the power. All that was in memory is lost, and so may be any write that was not synced.
    pub fn crash(&mut self) {
        self.simulation.iter_mut().for_each(Simulation::crash);
        self.disk.power_cut();
    }

    /// Runs the same job again after a crash or a failure, from its last checkpoint and its journal.
    pub fn restore(&mut self) -> Result<()> {
        self.simulation()?.revive()?;
        self.settle()
    }

    /// As [`Running::stop`](crate::Running::stop).
    pub fn stop(&mut self) -> Result<Report> {
        self.simulation.take().ok_or_else(idle)?.stop()
    }

    /// As [`Running::drain`](crate::Running::drain).
    pub fn drain(&mut self) -> Result<Report> {
        self.simulation.take().ok_or_else(idle)?.drain()
    }

    /// As [`Running::metrics`](crate::Running::metrics), with times by the harness's clock.
    ///
    /// # Errors
    ///
    /// If it has no job.
    pub fn metrics(&self) -> Result<Metrics> {
        self.simulation.as_ref().map(Simulation::metrics).ok_or_else(idle)
    }

    /// The disk, to make it fail or fill up.
    pub fn disk(&self) -> &SimDisk {
        &self.disk
    }
}
