//! Gathers a stream in memory.

use crate::runtime::lock;
use std::sync::{Arc, Mutex};

/// The records that have reached [`Stream::collect`](crate::Stream::collect).
///
/// They are in the order in which they arrived, which is the stream's order on each worker.
pub struct Collected<T>(Arc<Mutex<Vec<T>>>);

impl<T> Collected<T> {
    pub(crate) fn new() -> Self {
        Collected(Arc::default())
    }

    pub(crate) fn push(&self, record: T) {
        lock(&self.0).push(record);
    }

    /// Removes and returns the records so far. It can be called while the job runs.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl<T> Clone for Collected<T> {
    fn clone(&self) -> Self {
        Collected(Arc::clone(&self.0))
    }
}
