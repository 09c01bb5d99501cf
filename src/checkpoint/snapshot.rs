//! What one worker adds to a checkpoint besides its log blocks.

use super::Barrier;
use crate::error::{BoxError, Result};
use serde::{Deserialize, Serialize};
use swiftrill_state::{Block, Progress, StateId, encode_value};

/// Counters over a job's whole life, restores included.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Totals {
    pub records_read: u64,
    pub late_records: u64,
}

/// A sink's output that is durable, and waits for its checkpoint.
pub(crate) struct Prepared {
    pub receipt: Progress,
    pub commit: Box<dyn FnOnce() -> Result<()>>,
}

pub(crate) struct Snapshot {
    pub barrier: Barrier,
    /// What was counted since the previous barrier.
    pub counted: Totals,
    /// Sink output. The coordinator makes it durable, since that blocks.
    pub outputs: Vec<Box<dyn FnOnce() -> Result<Prepared> + Send>>,
    /// Tells sources how far the checkpoint has got, once it and its output are committed.
    pub notices: Vec<Box<dyn FnOnce() -> Result<()> + Send>>,
    /// Settles tickets, as soon as the checkpoint is durable.
    pub confirmations: Vec<Box<dyn FnOnce() + Send>>,
    /// The log of state that belongs to no key.
    pub blocks: Vec<Block>,
    pub(super) progress: Vec<Progress>,
}

impl Snapshot {
    pub fn new(barrier: Barrier) -> Self {
        Snapshot {
            barrier,
            counted: Totals::default(),
            outputs: vec![],
            notices: vec![],
            confirmations: vec![],
            blocks: vec![],
            progress: vec![],
        }
    }

    /// Stores a small value that belongs to no key. It lasts for this checkpoint only, and every
    /// worker can read it in a restore.
    pub fn keep(
        &mut self,
        state: StateId,
        key: &str,
        value: &impl Serialize,
    ) -> Result<(), BoxError> {
        self.progress.push(Self::encode(state, key, value)?);
        Ok(())
    }

    pub fn encode(state: StateId, key: &str, value: &impl Serialize) -> Result<Progress, BoxError> {
        let mut progress = Progress { state, key: key.into(), value: Vec::new() };
        encode_value(value, &mut progress.value)?;
        Ok(progress)
    }
}
