//! Waiting for a running job's output.

use crate::support::wait_until;
use swiftrill::Collected;

/// Waits for at least `count` records.
pub fn take<T>(collected: &Collected<T>, count: usize) -> Vec<T> {
    let mut all = Vec::new();
    wait_until(|| {
        all.extend(collected.take());
        all.len() >= count
    });
    all
}
