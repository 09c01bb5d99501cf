//! How much of its input a source has read.

use crate::connectors::background::lock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// Counts a source's bytes as they are stored, so a gzip file counts at its packed size. Made by
/// [`FileSource::progress`](super::FileSource::progress).
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    read: AtomicU64,
    total: AtomicU64,
    doubt: Mutex<Option<String>>,
}

impl Progress {
    /// The bytes read so far, with those that a restart has read again.
    pub fn bytes_read(&self) -> u64 {
        self.0.read.load(Relaxed)
    }

    /// The size of the files when the job started. Pipes and followed files have none.
    pub fn total_bytes(&self) -> Option<u64> {
        Some(self.0.total.load(Relaxed)).filter(|&total| total > 0)
    }

    /// A message for the user, while a field that [`Rows`](super::Rows) asks for has been in none
    /// of the JSON rows that this run has read from a pipe, or from followed or watched files.
    pub fn doubt(&self) -> Option<String> {
        lock(&self.0.doubt).clone()
    }

    pub(super) fn set_doubt(&self, doubt: Option<String>) {
        *lock(&self.0.doubt) = doubt;
    }

    pub(super) fn add_read(&self, bytes: u64) {
        self.0.read.fetch_add(bytes, Relaxed);
    }

    pub(super) fn set_total(&self, bytes: u64) {
        self.0.total.store(bytes, Relaxed);
    }

    pub(super) fn reset(&self) {
        self.0.read.store(0, Relaxed);
    }
}
