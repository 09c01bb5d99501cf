//! The events that every engine gets, and the checksum over its results.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

#[inline]
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Event {
    pub key: u64,
    pub value: u64,
    /// In milliseconds.
    pub time: u64,
}

/// A million events for each second of event time, up to 99 ms out of order.
#[derive(Clone, Copy)]
pub struct Events {
    pub count: u64,
    pub keys: u64,
    pub seed: u64,
    pub skew: bool,
}

impl Events {
    #[inline]
    pub fn event(&self, i: u64) -> Event {
        let h = mix(i.wrapping_add(self.seed << 40));
        let mut u = h >> 32;
        if self.skew {
            for _ in 0..3 {
                u = (u * u) >> 32;
            }
        }
        Event {
            key: u.wrapping_mul(self.keys) >> 32,
            value: ((h & 0xFFFF) * 1000) >> 16,
            time: 1_000_000 + i / 1000 - ((((h >> 16) & 0xFFFF) * 100) >> 16),
        }
    }
}

/// One worker's count of results, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Count(AtomicU64);

#[derive(Default)]
pub struct Totals {
    counts: Mutex<Vec<Arc<Count>>>,
    /// It is whole once the job has ended.
    pub checksum: AtomicU64,
}

impl Totals {
    /// How many results there have been so far.
    pub fn results(&self) -> u64 {
        let counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.iter().map(|count| count.0.load(Relaxed)).sum()
    }
}

/// Sums up the results of one worker. A clone starts from nothing.
pub struct Tally {
    results: u64,
    published: Arc<Count>,
    checksum: u64,
    totals: Arc<Totals>,
}

impl Tally {
    pub fn new(totals: &Arc<Totals>) -> Self {
        let published = Arc::<Count>::default();
        totals.counts.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&published));
        Tally { results: 0, published, checksum: 0, totals: Arc::clone(totals) }
    }

    #[inline]
    pub fn add(&mut self, a: u64, b: u64, c: u64) {
        self.checksum =
            self.checksum.wrapping_add(mix(mix(mix(a).wrapping_add(b)).wrapping_add(c)));
        self.results += 1;
        self.published.0.store(self.results, Relaxed);
    }
}

impl Clone for Tally {
    fn clone(&self) -> Self {
        Tally::new(&self.totals)
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.totals.checksum.fetch_add(self.checksum, Relaxed);
    }
}
