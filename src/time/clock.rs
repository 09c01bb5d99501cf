//! Where the engine gets the present time from.

use super::{Timestamp, ticks};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// The present time, which paces and dates checkpoints.
pub trait Clock: Send + Sync + 'static {
    /// The time now. It is never less than an earlier answer.
    fn now(&self) -> Timestamp;
}

/// The wall time at which it was made, plus the monotonic time since.
#[derive(Clone, Debug)]
pub struct SystemClock {
    wall: Timestamp,
    made: Instant,
}

impl Default for SystemClock {
    fn default() -> Self {
        SystemClock { wall: SystemTime::now().into(), made: Instant::now() }
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        self.wall + self.made.elapsed()
    }
}

/// A clock that starts in 1970 and moves only when told to. Its clones show the same time.
#[derive(Clone, Debug, Default)]
pub struct SimClock(Arc<AtomicI64>);

impl SimClock {
    /// Moves the time forward.
    pub fn advance(&self, by: Duration) {
        self.0.update(Ordering::Relaxed, Ordering::Relaxed, |now| now.saturating_add(ticks(by)));
    }
}

impl Clock for SimClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_nanos(self.0.load(Ordering::Relaxed))
    }
}
