//! Finds a worker's longest step by the CPU time of its thread, so that the moments in which the
//! system runs something else do not count.
//!
//! The CPU clock costs a system call. So steps are timed by the wall clock, and one that looks like
//! a record is credited with the time that the thread has lost since a recent look at both.

use std::time::{Duration, Instant};

/// How stale that look may get. Time lost in other steps since then is credited too.
const FRESH: Duration = Duration::from_micros(200);

pub(super) struct Stopwatch {
    pub longest: Duration,
    began: Instant,
    looked: (Instant, Duration),
}

impl Stopwatch {
    pub fn new() -> Self {
        let began = Instant::now();
        Stopwatch { longest: Duration::ZERO, began, looked: (began, cpu_time()) }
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
        if wall > self.longest || self.began - looked_at > FRESH {
            let since = self.began - looked_at;
            let lost = since.saturating_sub(self.look().saturating_sub(spent_then));
            self.longest = self.longest.max(wall.saturating_sub(lost));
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
