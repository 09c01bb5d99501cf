//! What a job hands back when it ends.

use std::collections::BTreeMap;
use swiftrill_state::{Stored, decode_value};

/// How a job went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The checkpoints that this run committed to its state directory.
    pub checkpoints: u64,
    /// The checkpoint that this run started from.
    pub restored: Option<u64>,
    /// The checkpoint that holds the state in which it ended, if it has a state directory.
    pub last_checkpoint: Option<u64>,
    /// The records read from all sources, by this run and those that it was restored from.
    pub records_read: u64,
    /// The records that came too late for a window, a join or another operator, likewise.
    pub late_records: u64,
    /// Whether the input ended and every window closed, rather than the job being stopped.
    pub finished: bool,
    /// How often the job has [restarted](crate::Config::restart) within this process.
    pub restarts: u64,
    pub(super) accumulators: BTreeMap<String, Vec<u8>>,
}

impl Report {
    pub(crate) fn with_restarts(self, restarts: u64) -> Self {
        Report { restarts, ..self }
    }

    /// The result of the [`Accumulator`](crate::Accumulator) of that name, over this run and those
    /// that it was restored from. There is none if nothing was added, or if it is not a `V`.
    pub fn accumulator<V: Stored>(&self, name: &str) -> Option<V> {
        decode_value(self.accumulators.get(name)?).ok()
    }
}
