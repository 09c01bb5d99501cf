//! The user's own counters and gauges.

use super::Named;
use crate::wait::lock;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

#[derive(Default)]
#[repr(align(128))]
struct Line(AtomicU64);

/// The clones of one counter.
#[derive(Default)]
struct Family {
    lines: Vec<Arc<Line>>,
    /// What those have counted that are gone.
    legacy: u64,
}

/// A count of the user's, from [`Job::counter`](crate::Job::counter).
///
/// Each clone counts in a cache line of its own, and each worker has its own clone of a closure. So
/// workers do not slow each other down. It is not part of a checkpoint, and counts a replayed
/// record again: for an exact count, use an [`Accumulator`](crate::Accumulator).
pub struct Counter {
    line: Arc<Line>,
    family: Arc<Mutex<Family>>,
}

impl Counter {
    fn of(family: &Arc<Mutex<Family>>) -> Self {
        let line = Arc::default();
        lock(family).lines.push(Arc::clone(&line));
        Counter { line, family: Arc::clone(family) }
    }

    /// Adds to it. The sum wraps around past `u64::MAX`.
    #[inline]
    pub fn add(&self, more: u64) {
        self.line.0.fetch_add(more, Relaxed);
    }
}

impl Clone for Counter {
    fn clone(&self) -> Self {
        Counter::of(&self.family)
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        let mut family = lock(&self.family);
        family.lines.retain(|line| !Arc::ptr_eq(line, &self.line));
        family.legacy = family.legacy.wrapping_add(self.line.0.load(Relaxed));
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counter").finish_non_exhaustive()
    }
}

/// A level of the user's, from [`Job::gauge`](crate::Job::gauge). It starts at 0.
///
/// Its clones share one value, so workers that set it for every record slow each other down.
#[derive(Clone, Default)]
pub struct Gauge(Arc<Line>);

impl Gauge {
    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: f64) {
        self.0.0.store(value.to_bits(), Relaxed);
    }

    fn get(&self) -> f64 {
        f64::from_bits(self.0.0.load(Relaxed))
    }
}

impl fmt::Debug for Gauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gauge").field(&self.get()).finish()
    }
}

#[derive(Default)]
pub(super) struct UserMetrics {
    counters: BTreeMap<String, Arc<Mutex<Family>>>,
    gauges: BTreeMap<String, Gauge>,
}

impl UserMetrics {
    pub fn counter(&mut self, name: &str) -> Counter {
        Counter::of(self.counters.entry(name.into()).or_default())
    }

    pub fn gauge(&mut self, name: &str) -> Gauge {
        self.gauges.entry(name.into()).or_default().clone()
    }

    pub fn read(&self) -> (Vec<Named<u64>>, Vec<Named<f64>>) {
        let counters = self.counters.iter().map(|(name, family)| {
            let Family { lines, legacy } = &*lock(family);
            let value = lines.iter().map(|it| it.0.load(Relaxed)).fold(*legacy, u64::wrapping_add);
            Named { name: name.clone(), value }
        });
        let gauges =
            self.gauges.iter().map(|(name, it)| Named { name: name.clone(), value: it.get() });
        (counters.collect(), gauges.collect())
    }
}
