//! Every `tracing` event of a job. None comes from a worker's step, and the host brings the
//! subscriber. Texts are recorded with `Debug`, which keeps each event on one line.

use crate::error::Error;
use std::path::Path;
use std::time::Duration;
use tracing::field::debug as debugged;
use tracing::{debug, error, info, warn};

const TARGET: &str = "swiftrill";

/// There are no `cores` if the workers are unpinned.
pub fn starting(workers: usize, cores: &[usize], state_dir: Option<&Path>) {
    info!(target: TARGET, workers, ?cores, state_dir = state_dir.map(debugged), "job starting");
}

#[cfg(feature = "dashboard")]
pub fn dashboard_listening(address: std::net::SocketAddr) {
    info!(target: TARGET, %address, "dashboard listening");
}

pub fn restored(checkpoint: u64) {
    info!(target: TARGET, checkpoint, "state restored");
}

pub fn ready() {
    info!(target: TARGET, "job ready");
}

pub fn checkpoint_completed(checkpoint: u64, took: Duration) {
    debug!(target: TARGET, checkpoint, ?took, "checkpoint completed");
}

pub fn checkpoint_failed(checkpoint: u64, error: &Error) {
    warn!(target: TARGET, checkpoint, error = ?error.to_string(), "checkpoint failed");
}

pub fn restarting(restart: u64, delay: Duration, error: &Error) {
    warn!(target: TARGET, restart, ?delay, error = ?error.to_string(), "job restarting");
}

pub fn stopped(finished: bool, checkpoint: Option<u64>) {
    info!(target: TARGET, finished, checkpoint, "job stopped");
}

pub fn failed(error: &Error) {
    error!(target: TARGET, error = ?error.to_string(), "job failed");
}
