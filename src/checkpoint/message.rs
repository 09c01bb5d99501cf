//! What the coordinator is told, by the workers, the host and its own threads.

use super::Snapshot;
use crate::error::{Error, Result};
use std::sync::mpsc;
use swiftrill_state::{Block, Compacted, Hold};

/// Told when something is done, and dropped if it never will be.
pub(crate) type Reply<T = ()> = mpsc::Sender<T>;

pub(crate) enum Message {
    /// A worker has restored its state.
    Ready,
    /// The journal has been replayed.
    Replayed,
    /// All of a worker's sources have ended, and its loops and requests are done.
    Exhausted,
    /// Log that a worker has written after completing its part of the checkpoint `after`.
    Block {
        block: Block,
        after: u64,
    },
    /// A worker's part of the checkpoint is complete: its blocks came before.
    Snapshot(usize, Snapshot),
    Compacted(Result<Compacted>),
    Failed(Error),
    Checkpoint(Reply<u64>),
    /// For that checkpoint, or else the newest.
    Hold(Option<u64>, Reply<Result<Hold>>),
    Stop,
    Drain,
    Cancel,
}
