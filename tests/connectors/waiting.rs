//! Waiting for a running job's output.

use crate::support::{volatile, wait_until};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use swiftrill::{Collected, Job, Sink};

/// Waits for at least `count` records.
pub fn take<T>(collected: &Collected<T>, count: usize) -> Vec<T> {
    let mut all = Vec::new();
    wait_until(|| {
        all.extend(collected.take());
        all.len() >= count
    });
    all
}

/// Gives `sink` records of 10 kB that it cannot deliver, and says after how many it has stalled.
pub fn taken_by_stalled(sink: impl Sink<String>, unstall: impl FnOnce()) -> u64 {
    let (job, made) = (Job::new(volatile(1)), Arc::new(AtomicU64::new(0)));
    let counter = Arc::clone(&made);
    job.generate("large", 20_000, move |_| {
        counter.fetch_add(1, SeqCst);
        "x".repeat(10_000)
    })
    .sink("out", sink);
    let running = job.start().unwrap();
    let mut before = 0;
    wait_until(|| {
        std::thread::sleep(swiftrill::millis(300));
        let now = made.load(SeqCst);
        std::mem::replace(&mut before, now) == now && now > 0
    });
    unstall();
    running.stop().unwrap();
    before
}
