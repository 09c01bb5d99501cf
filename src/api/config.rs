//! How a job is run.

use crate::runtime::{LongestStep, Restart, Settings};
use crate::time::{Clock, SystemClock};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::Disk;

/// How a [`Job`](crate::Job) is run.
///
/// The number of workers changes how partitions interleave, and with that what depends on the
/// order of records from different ones. Of the other settings, only [`batch`](Self::batch) and
/// [`at_least_once`](Self::at_least_once) change the results.
///
/// ```
/// use swiftrill::{Config, millis};
///
/// let config = Config::new().workers(2).state_dir("var/sales").checkpoint_every(millis(500));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config(pub(super) Settings);

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// The defaults, under which state is kept in memory only.
    pub fn new() -> Self {
        Config(Settings {
            workers: None,
            cores: Vec::new(),
            pin: true,
            spin: Duration::from_micros(50),
            longest_step: None,
            state_dir: None,
            checkpoints: Default::default(),
            restart: None,
            lock_patience: Duration::ZERO,
            is_exactly_once: true,
            is_batch: false,
            is_offline: false,
            memory_bytes: None,
            fingerprint: String::new(),
            compacts_eagerly: false,
            #[cfg(feature = "dashboard")]
            dashboard: None,
            disk: None,
            clock: Arc::new(SystemClock::default()),
        })
    }

    /// The number of workers, from 1 to 1,024. It may differ from run to run.
    ///
    /// By default [`run`](crate::Job::run) has one for each allowed CPU, and
    /// [`start`](crate::Job::start), which shares the process with a service, has one.
    pub fn workers(mut self, workers: usize) -> Self {
        self.0.workers = Some(workers);
        self
    }

    /// Has one worker pinned to each of these CPUs, which a chain can then be
    /// [confined](crate::Workers::on_cores) to. It is for Linux only.
    pub fn cores(mut self, cores: impl IntoIterator<Item = usize>) -> Self {
        self.0.cores = cores.into_iter().collect();
        self.0.workers = Some(self.0.cores.len());
        self
    }

    /// How many bytes of memory the job's keyed and window state may take, with its timers and the
    /// buffers of its checkpoints. What does not fit is kept in files in the state directory.
    ///
    /// By default it is half the machine's memory, or half the container's. A job with no state
    /// directory has nowhere to spill to, and so no budget.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.0.memory_bytes = Some(bytes);
        self
    }

    /// Treats the input as bounded. Watermarks wait for its end, so nothing is late, and a rolling
    /// aggregate emits only each key's final value.
    pub fn batch(mut self) -> Self {
        self.0.is_batch = true;
        self
    }

    /// Does not hold an input back while a checkpoint's barrier is on its way through another. That
    /// spares records a pause, but after a crash some may count twice. A stop is still exact.
    pub fn at_least_once(mut self) -> Self {
        self.0.is_exactly_once = false;
        self
    }

    /// Keeps checkpoints in `dir`, which is created if need be, and starts from the newest there.
    /// One job at a time can use a directory.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.0.state_dir = Some(dir.into());
        self
    }

    /// The time from the start of one checkpoint to that of the next: a second by default. It
    /// applies only with a state directory.
    pub fn checkpoint_every(mut self, interval: Duration) -> Self {
        self.0.checkpoints.interval = interval;
        self
    }

    /// Waits up to `patience` for another job to give up the state directory, as in a rolling
    /// deployment. By default a start fails at once.
    pub fn wait_for_lock(mut self, patience: Duration) -> Self {
        self.0.lock_patience = patience;
        self
    }

    /// After a failure, goes on from the last checkpoint and the journal, within this process and
    /// with the same handles. By default the job ends with its error, as it always does if it
    /// fails to start.
    pub fn restart(mut self, restart: Restart) -> Self {
        self.0.restart = Some(restart);
        self
    }

    /// Says what the job computes, where the names of its states do not. A state directory that
    /// was written under another fingerprint is refused.
    pub fn fingerprint(mut self, fingerprint: impl Into<String>) -> Self {
        self.0.fingerprint = fingerprint.into();
        self
    }

    /// Leaves the workers to the scheduler. By default each is pinned to a CPU, unless there are
    /// too few free ones or a CPU quota is below the affinity mask.
    pub fn unpinned(mut self) -> Self {
        self.0.pin = false;
        self
    }

    /// How long an idle worker spins before it parks: 50 µs by default. [`Duration::MAX`] spends
    /// a core to save the wake-up.
    pub fn spin_for(mut self, spin: Duration) -> Self {
        self.0.spin = spin;
        self
    }

    /// Serves a live page at `/` and Prometheus text at `/metrics`, for as long as the job runs.
    ///
    /// `address` is a port on loopback, such as `8081`, or a host and a port. There is no login, so
    /// anyone who can reach the address sees the job's names, figures and hottest keys. The start
    /// fails if the port is in use. Simulations and offline runs serve nothing.
    ///
    /// ```
    /// use swiftrill::{Config, Job};
    ///
    /// // Port 0 is any that is free.
    /// let job = Job::new(Config::new().dashboard(0));
    /// let (_input, _) = job.input::<u64>("numbers");
    /// let running = job.start()?;
    /// assert!(running.dashboard_address().is_some_and(|it| it.ip().is_loopback()));
    /// # Ok::<(), swiftrill::Error>(())
    /// ```
    #[cfg(feature = "dashboard")]
    pub fn dashboard(mut self, address: impl ToString) -> Self {
        self.0.dashboard = Some(address.to_string());
        self
    }

    /// Times the workers' steps, for a look at the clock in each.
    pub fn time_steps(mut self, longest: &LongestStep) -> Self {
        self.0.longest_step = Some(longest.clone());
        self
    }

    /// Reaches the state directory through `disk`, such as a [`SimDisk`](crate::testing::SimDisk).
    pub fn disk(mut self, disk: impl Disk + 'static) -> Self {
        self.0.disk = Some(Arc::new(disk));
        self
    }

    /// For tests: compacts after every checkpoint that logs anything, and through a scratch file
    /// however small the state is.
    pub fn compact_eagerly(mut self) -> Self {
        self.0.compacts_eagerly = true;
        self
    }

    /// Takes the time from `clock`, such as a [`SimClock`](crate::testing::SimClock).
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.0.clock = Arc::new(clock);
        self
    }
}
