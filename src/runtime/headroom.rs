//! Whether the process has processor time to spare for work that can wait.

use std::time::{Duration, Instant};

/// A verdict rests on at least this much time.
const SAMPLE: Duration = Duration::from_millis(200);
const SCARCE_ABOVE: f64 = 0.75;

pub(super) struct Headroom {
    sampled: Instant,
    used: Duration,
    is_scarce: bool,
}

impl Headroom {
    pub fn new() -> Self {
        Headroom { sampled: Instant::now(), used: processor_time(), is_scarce: false }
    }

    /// Whether the process has lately kept nearly all of its CPUs busy.
    pub fn is_scarce(&mut self, cpus: usize) -> bool {
        let passed = self.sampled.elapsed();
        if passed >= SAMPLE {
            let before = std::mem::replace(self, Headroom::new()).used;
            let busy_cpus = self.used.saturating_sub(before).div_duration_f64(passed);
            self.is_scarce = busy_cpus > SCARCE_ABOVE * cpus as f64;
        }
        self.is_scarce
    }
}

#[cfg(target_os = "linux")]
fn processor_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.try_into().unwrap_or_default()
}

#[cfg(not(target_os = "linux"))]
fn processor_time() -> Duration {
    Duration::ZERO
}
