//! What a worker asks of an operator.

use crate::checkpoint::{Barrier, Snapshot};
use crate::error::BoxError;
use swiftrill_state::{CodecError, Record, Saver};

pub(crate) enum Step {
    /// Nothing can be done until a waker is called or a neighbour moves.
    Idle,
    Worked,
    /// The barrier has just passed, and no record after it has been touched.
    Barrier(Barrier),
}

impl Step {
    pub fn worked_if(worked: bool) -> Step {
        if worked { Step::Worked } else { Step::Idle }
    }
}

/// What the operators of one worker share.
pub(crate) struct StepContext {
    pub saver: Saver,
    /// How many of the worker's sources have not ended.
    pub open_sources: usize,
}

/// One worker's instance of a node of the job.
pub(crate) trait Operator {
    /// Does a bounded amount of work, without blocking.
    fn step(&mut self, cx: &mut StepContext) -> Result<Step, BoxError>;

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        None
    }
}

/// The part of an operator that checkpoints see.
pub(crate) trait Stateful {
    /// Applies a log record of one of the operator's states, before the first step.
    fn load(&mut self, _record: &Record<'_>) -> Result<(), CodecError> {
        Ok(())
    }

    /// Rebuilds what is derived from the state, once all of it is loaded.
    fn loaded(&mut self) {}

    /// Fixes what the checkpoint will hold, as the barrier passes. It must be quick.
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError>;

    /// Logs about `limit` more entries of that, and says whether it is all logged.
    fn save_some(&mut self, _limit: usize, _saver: &mut Saver) -> bool {
        true
    }
}
