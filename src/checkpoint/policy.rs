//! When checkpoints are taken, which are kept, and which one a run starts from.

use crate::time::{Timestamp, mins, secs};
use std::time::Duration;
use swiftrill_state::{Listed, Options};

/// [`Config`](crate::Config) documents each field.
#[derive(Clone)]
pub(crate) struct Policy {
    pub interval: Duration,
    pub pause: Duration,
    pub timeout: Duration,
    pub store: Options,
}

impl Default for Policy {
    fn default() -> Self {
        let (interval, pause, timeout) = (secs(1), Duration::ZERO, mins(30));
        Policy { interval, pause, timeout, store: Options::default() }
    }
}

impl Policy {
    pub fn mistake(&self, is_durable: bool) -> Option<&'static str> {
        if self.interval.is_zero() {
            Some("its checkpoint interval is zero")
        } else if self.timeout.is_zero() {
            Some("its checkpoint timeout is zero")
        } else if !is_durable && (self.store.requires_state || self.store.start.is_some()) {
            Some("it is to start from existing state, but has no `Config::state_dir`")
        } else {
            None
        }
    }
}

/// A checkpoint that a state directory has retained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckpointInfo {
    /// What [`Start::checkpoint`](crate::Start::checkpoint) takes.
    pub id: u64,
    /// The [`Host::incarnation`](crate::Host::incarnation) that took it.
    pub incarnation: u64,
    /// The processing time at which it was taken.
    pub time: Timestamp,
    /// What a start from it reads. Checkpoints share most of these bytes.
    pub bytes: u64,
}

impl CheckpointInfo {
    pub(crate) fn of(Listed { id, incarnation, time, bytes }: Listed) -> Self {
        CheckpointInfo { id, incarnation, time: Timestamp::from_nanos(time), bytes }
    }
}
