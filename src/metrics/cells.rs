//! Numbers that one worker writes and any thread reads. A write is a plain store.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

/// Nanoseconds since the job's start.
pub(crate) type Nanos = u64;

/// No time is later, which leaves a timer room for its sign and its flag.
pub(super) const LATEST: Nanos = 1 << 60;

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn add(&self, more: u64) {
        self.set(self.get().wrapping_add(more));
    }
}

/// The most that readers have been told of an estimate, so that they never see it fall.
#[derive(Default)]
pub(super) struct Shown(AtomicU64);

impl Shown {
    pub fn at_least(&self, estimate: Nanos) -> Duration {
        Duration::from_nanos(self.0.fetch_max(estimate, Relaxed).max(estimate))
    }
}

/// A sum of times that grows by itself while it runs, so that its worker may be parked or stuck.
#[derive(Default)]
pub(crate) struct Timer {
    /// In the low bit whether it runs. Above that the sum, less the time of its start if it does.
    word: AtomicI64,
    shown: Shown,
}

impl Timer {
    pub(super) fn sum(&self, now: Nanos) -> Nanos {
        let word = self.word.load(Relaxed);
        ((word >> 1) + (word & 1) * now as i64).max(0) as Nanos
    }

    /// Starts or stops it as of `now`.
    pub fn set_running(&self, is_running: bool, now: Nanos) {
        let flag = i64::from(is_running);
        self.word.store((self.sum(now) as i64 - flag * now as i64) << 1 | flag, Relaxed);
    }

    /// It must not be running.
    pub fn add(&self, more: Nanos) {
        self.word.store(((self.sum(0) + more).min(LATEST) as i64) << 1, Relaxed);
    }

    pub(super) fn read(&self, now: Nanos) -> Duration {
        self.shown.at_least(self.sum(now))
    }
}
