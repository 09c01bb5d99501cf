//! Finds a worker's longest step by the CPU time of its thread, so that the moments in which the
//! system runs something else do not count.
//!
//! The CPU clock costs a system call. So steps are timed by the wall clock, and one that looks like
//! a record is credited with the time that the thread has lost since a recent look at both.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How stale that look may get. Time lost in other steps since then is credited too.
const FRESH: Duration = Duration::from_micros(200);

/// The CPU time of the longest step of any worker, which is the longest that a job itself can have
/// kept a record waiting. It includes the job's functions.
///
/// ```
/// use swiftrill::{Config, Job, LongestStep};
///
/// let longest = LongestStep::default();
/// let job = Job::new(Config::new().time_steps(&longest));
/// job.iter("numbers", 0..100_000).for_each(drop);
/// job.run()?;
/// println!("no step took over {:?}", longest.take());
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct LongestStep(Arc<AtomicU64>);

impl LongestStep {
    /// That since the last call.
    pub fn take(&self) -> Duration {
        Duration::from_nanos(self.0.swap(0, Relaxed))
    }
}

pub(super) struct Stopwatch {
    longest: LongestStep,
    began: Instant,
    looked: (Instant, Duration),
}

impl Stopwatch {
    pub fn new(longest: LongestStep) -> Self {
        let began = Instant::now();
        Stopwatch { longest, began, looked: (began, cpu_time()) }
    }

    /// Begins a step that does not follow straight on the last.
    #[inline]
    pub fn resume(&mut self) {
        self.began = Instant::now();
        if self.began - self.looked.0 > FRESH {
            self.look();
        }
    }

    /// Ends a step, and begins the next.
    #[inline]
    pub fn lap(&mut self) {
        let (began, (looked_at, spent_then)) = (self.began, self.looked);
        self.began = Instant::now();
        let wall = self.began - began;
        if wall > Duration::from_nanos(self.longest.0.load(Relaxed))
            || self.began - looked_at > FRESH
        {
            let since = self.began - looked_at;
            let lost = since.saturating_sub(self.look().saturating_sub(spent_then));
            self.longest.0.fetch_max(wall.saturating_sub(lost).as_nanos() as u64, Relaxed);
        }
    }

    fn look(&mut self) -> Duration {
        let spent = cpu_time();
        self.began = Instant::now();
        self.looked = (self.began, spent);
        spent
    }
}

#[cfg(target_os = "linux")]
fn cpu_time() -> Duration {
    let spent = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    spent.try_into().unwrap_or_default()
}

/// Elsewhere a step counts by the wall clock.
#[cfg(not(target_os = "linux"))]
fn cpu_time() -> Duration {
    static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}
