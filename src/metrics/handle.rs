//! The handle by which a host reads a job's figures, and the engine keeps them.

use super::histogram::Recorder;
use super::history::History;
use super::text::tame;
use super::user::UserMetrics;
use super::{Counter, Gauge, Registry, Snapshot};
use crate::error::Error;
use crate::time::{Timestamp, millis, secs};
use crate::wait::lock;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

const LONGEST_CAUSE: usize = 600;

/// Reads a job's figures from any thread, from before its start to after its end. It keeps nothing
/// of the job alive but those figures, and no worker ever waits for it.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// job.iter("numbers", 0..100).filter(|n| n % 2 == 0).for_each(drop);
/// let metrics = job.metrics();
/// job.run()?;
///
/// let snapshot = metrics.snapshot();
/// let filter = &snapshot.operator("filter").unwrap().total;
/// assert_eq!((filter.records_in, filter.records_out), (100, 50));
/// assert!(metrics.diagnose().is_empty());
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Metrics(Arc<Shared>);

#[derive(Default)]
struct Shared {
    registry: OnceLock<Arc<Registry>>,
    life: Mutex<Life>,
    user: Mutex<UserMetrics>,
}

#[derive(Clone, Default)]
struct Life {
    status: Option<&'static str>,
    runs: u64,
    is_running: bool,
    last_failure: Option<String>,
}

impl Metrics {
    /// The figures now, or as they were at the job's end.
    pub fn snapshot(&self) -> Snapshot {
        let Life { status, runs, last_failure, .. } = lock(&self.0.life).clone();
        let (counters, gauges) = lock(&self.0.user).read();
        let registry = self.0.registry.get();
        let unstarted = || (0, Timestamp::from(SystemTime::now()));
        let (now, time) = registry.map_or_else(unstarted, |it| it.present());
        let workers = registry.map_or(&[][..], |it| &it.workers);
        let beat = registry.map_or(0, |it| it.beat.0.get());
        Snapshot {
            time,
            uptime: Duration::from_nanos(now),
            status: status.unwrap_or("not started"),
            restarts: runs.saturating_sub(1),
            last_failure,
            workers: workers
                .iter()
                .enumerate()
                .map(|(index, it)| it.read(index, now, beat))
                .collect(),
            operators: registry.map(|it| it.operators(now, time)).unwrap_or_default(),
            checkpoints: registry.map(|it| it.checkpoints(now)).unwrap_or_default(),
            latency: Recorder::merged(&workers.iter().map(|it| &it.latency).collect::<Vec<_>>()),
            counters,
            gauges,
        }
    }

    pub(crate) fn counter(&self, name: &str) -> Counter {
        lock(&self.0.user).counter(name)
    }

    pub(crate) fn gauge(&self, name: &str) -> Gauge {
        lock(&self.0.user).gauge(name)
    }

    pub(crate) fn start(&self, registry: Registry) {
        self.0.registry.get_or_init(|| Arc::new(registry));
        self.begin_run();
        self.tick();
    }

    /// That of a job that has been started.
    pub(crate) fn registry(&self) -> &Arc<Registry> {
        self.0.registry.get().expect("the job has been started")
    }

    pub(crate) fn set_status(&self, status: &'static str) {
        lock(&self.0.life).status = Some(status);
    }

    /// Only the first call after the end of a run counts.
    pub(crate) fn begin_run(&self) {
        let mut life = lock(&self.0.life);
        life.runs += u64::from(!std::mem::replace(&mut life.is_running, true));
    }

    pub(crate) fn end_run(&self, error: Option<&Error>) {
        let cause = error.map(|error| tame(&error.without_user_text(), LONGEST_CAUSE));
        let mut life = lock(&self.0.life);
        life.is_running = false;
        life.last_failure = cause.clone().or(life.last_failure.take());
        self.0.registry.get().inspect(|it| it.abandon_checkpoint(cause));
    }

    pub(crate) fn end(&self, error: Option<&Error>) {
        self.end_run(error);
        self.0.registry.get().inspect(|it| it.end());
    }

    /// Does what is due by the clock, and says when to call again.
    pub(crate) fn tick(&self) -> Duration {
        let registry = self.registry();
        let uptime = Duration::from_nanos(registry.now());
        let beat = uptime.as_secs();
        if registry.beat.0.get() != beat {
            registry.beat.0.set(beat);
        }
        if lock(&registry.history).is_due(uptime) {
            let snapshot = self.snapshot();
            lock(&registry.history).add(snapshot);
        }
        // A clock that stands still must not make the caller spin.
        (secs(beat + 1) - uptime).max(millis(10))
    }

    /// The figures now, and those of before. There are none before the start.
    pub(crate) fn with_history(&self) -> Option<(Snapshot, History)> {
        let registry = self.0.registry.get()?;
        let (mut history, snapshot) = ({ lock(&registry.history).clone() }, self.snapshot());
        history.trim(snapshot.uptime);
        Some((snapshot, history))
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}
