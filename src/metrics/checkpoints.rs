//! The history of a job's checkpoints.

use crate::time::Timestamp;
use serde::Serialize;
use std::time::Duration;

/// The checkpoints that a job has begun in this process.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Checkpoints {
    /// How many were completed, those that had nothing new to write among them.
    pub completed: u64,
    /// How many were in flight when the job failed.
    pub failed: u64,
    /// The log that all of them have written.
    pub written_bytes: u64,
    /// The log that a start from the newest would read.
    pub stored_bytes: u64,
    /// The last 64, oldest first. The last may be in flight.
    pub recent: Vec<Checkpoint>,
}

/// One checkpoint. Its five stages add up to its duration.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// After a restart, the id of one that failed is used again.
    pub id: u64,
    /// When its barrier was sent.
    pub began: Timestamp,
    /// Until it was completed or failed, or until now.
    pub duration: Duration,
    /// Until its barrier had passed every operator on every worker.
    pub alignment: Duration,
    /// From then until the workers had encoded what had changed.
    pub saving: Duration,
    /// For the sinks to make their output durable.
    pub preparing: Duration,
    /// For the disk of the state directory.
    pub syncing: Duration,
    /// For the sinks to commit, and the sources to be told.
    pub committing: Duration,
    /// The worker that its barrier passed last, or has yet to pass.
    pub slowest_worker: usize,
    /// The log that it has added.
    pub written_bytes: u64,
    /// The log that a start from it would read, once it is completed.
    pub stored_bytes: u64,
    /// How it went.
    pub outcome: Outcome,
}

/// How a checkpoint went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It has yet to end.
    InFlight,
    /// It is durable, and its output is committed.
    Completed,
    /// The job failed first, with this cause. It leaves out the text of an error from user code.
    Failed(String),
}
