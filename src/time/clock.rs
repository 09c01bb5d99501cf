//! Where the engine gets the present time from.

use super::{Timestamp, ticks};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// The present time. It is the processing time, and paces and dates checkpoints.
pub trait Clock: Send + Sync + 'static {
    /// The time now. It is never less than an earlier answer.
    fn now(&self) -> Timestamp;
}

/// The wall time at which it was made, plus the monotonic time since. When the system's clock gets
/// more than a second ahead of that, as after a suspend or a step, it jumps forward too. Otherwise
/// every event would from then on seem to come from the future.
#[derive(Debug)]
pub struct SystemClock {
    made: Instant,
    /// The wall time at `made`, as it now seems.
    origin: AtomicI64,
    /// The time since `made` from which the next look at the system's clock is due.
    next_look: AtomicI64,
}

const LOOK_EVERY_NANOS: i64 = 10_000_000;
const TOLERATED_NANOS: i64 = 1_000_000_000;

impl Default for SystemClock {
    fn default() -> Self {
        let origin = Timestamp::from(SystemTime::now()).as_nanos().into();
        SystemClock { made: Instant::now(), origin, next_look: LOOK_EVERY_NANOS.into() }
    }
}

impl SystemClock {
    #[cold]
    fn look(&self) {
        // In this order, so that a pause between the two cannot pass for a jump.
        let (wall, elapsed) = (Timestamp::from(SystemTime::now()), ticks(self.made.elapsed()));
        let origin = wall.plus(-elapsed);
        if origin.plus(-TOLERATED_NANOS).as_nanos() > self.origin.load(Ordering::Relaxed) {
            self.origin.fetch_max(origin.as_nanos(), Ordering::Relaxed);
        }
        self.next_look.store(elapsed + LOOK_EVERY_NANOS, Ordering::Relaxed);
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        let elapsed = ticks(self.made.elapsed());
        if elapsed >= self.next_look.load(Ordering::Relaxed) {
            self.look();
        }
        Timestamp::from_nanos(self.origin.load(Ordering::Relaxed)).plus(elapsed)
    }
}

/// A clock that goes on from an earlier run's, even if the system's has been set back since. It
/// then runs at half speed until the system's has caught up, so timers neither repeat nor stall.
pub(crate) struct Resumed {
    clock: Arc<dyn Clock>,
    started: Timestamp,
    reached: Timestamp,
}

impl Resumed {
    pub fn after(reached: Timestamp, clock: &Arc<dyn Clock>) -> Arc<dyn Clock> {
        let (clock, started) = (Arc::clone(clock), clock.now());
        if started >= reached { clock } else { Arc::new(Resumed { clock, started, reached }) }
    }
}

impl Clock for Resumed {
    fn now(&self) -> Timestamp {
        let now = self.clock.now();
        now.max(self.reached + now.since(self.started) / 2)
    }
}

/// A clock that is behind another, and is put forward as a replay goes through the recorded times.
/// Between those it runs at the usual speed, so timeouts still pass.
pub(crate) struct Rewound {
    clock: Arc<dyn Clock>,
    /// It stands here until it is first put forward.
    start: Timestamp,
    lag: AtomicI64,
}

impl Rewound {
    pub fn new(clock: &Arc<dyn Clock>, start: Timestamp) -> Self {
        Rewound { clock: Arc::clone(clock), start: start.min(clock.now()), lag: i64::MAX.into() }
    }

    /// It goes no further than the other clock.
    pub fn advance_to(&self, time: Timestamp) {
        self.lag.fetch_min(ticks(self.clock.now().since(time.max(self.start))), Ordering::Relaxed);
    }
}

impl Clock for Rewound {
    fn now(&self) -> Timestamp {
        self.start.max(self.clock.now().plus(-self.lag.load(Ordering::Relaxed)))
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
