//! What a worker asks of an operator.

use super::Outputs;
use crate::checkpoint::{Barrier, Snapshot};
use crate::error::{BoxError, Result};
use crate::metrics::Census;
use crate::time::Timestamp;
use swiftrill_state::{CodecError, Record, Relief, Saver};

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

/// What holds an operator up between two steps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pressure {
    None,
    /// It has no room for its output.
    Blocked,
    /// It has input, and waits for something outside the job.
    Waiting,
    /// It receives from an exchange, whose fullest ring is that full.
    Rings(f64),
}

impl Pressure {
    pub fn on(out: &mut impl Outputs) -> Pressure {
        if out.has_room() { Pressure::None } else { Pressure::Blocked }
    }
}

/// What a worker keeps track of for all its operators.
pub(crate) struct Agenda {
    /// How many of them have yet to end: sources, and those that hold records of their own.
    pub unfinished: usize,
    /// The earliest processing time at which one of them wants another step.
    pub(super) wake_at: Timestamp,
    /// The earliest at which a timer is due. The others only want to look at the clock.
    pub(super) ring_at: Timestamp,
    pub(super) reading: Reading,
}

/// Which sources are read in a step.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    All,
    /// Those that a replay needs.
    Replay,
    Nothing,
}

impl Agenda {
    #[inline]
    pub fn may_read(&self, is_needed_by_replay: bool) -> bool {
        self.reading == Reading::All || self.reading == Reading::Replay && is_needed_by_replay
    }

    /// Asks for a step at that processing time. The request lasts until the next step.
    pub fn wake_at(&mut self, time: Timestamp) {
        self.wake_at = self.wake_at.min(time);
    }

    /// The same for a timer, which a virtual clock must not pass over.
    pub fn ring_at(&mut self, time: Timestamp) {
        self.ring_at = self.ring_at.min(time);
        self.wake_at(time);
    }
}

/// What an operator is given for a step.
pub(crate) struct StepContext<'a> {
    pub saver: &'a mut Saver,
    pub agenda: &'a mut Agenda,
}

/// One worker's instance of a node of the job.
pub(crate) trait Operator {
    /// Does a bounded amount of work, without blocking.
    fn step(&mut self, cx: &mut StepContext<'_>) -> Result<Step, BoxError>;

    fn pressure(&mut self) -> Pressure;

    /// Whether records come to it from other threads, so that a spinning worker polls it most.
    fn is_entrance(&self) -> bool {
        false
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        None
    }
}

/// The part of an operator that checkpoints see.
pub(crate) trait Stateful {
    /// Brings back what it has spilled of the keys of these records, which come next.
    fn prepare_load(&mut self, _records: &[Record<'_>]) -> Result<()> {
        Ok(())
    }

    /// Applies a log record of one of the operator's states, before the first step.
    fn load(&mut self, _record: &Record<'_>) -> Result<(), CodecError> {
        Ok(())
    }

    /// Applies some records of one block in order. An error comes with its record's place.
    fn load_all(&mut self, records: &[Record<'_>]) -> Result<(), (usize, CodecError)> {
        let mut records = records.iter().enumerate();
        records.try_for_each(|(place, record)| self.load(record).map_err(|cause| (place, cause)))
    }

    /// Rebuilds what is derived from the state, once all of it is loaded, and opens the function.
    fn loaded(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Fixes what the checkpoint will hold, as the barrier passes. It must be quick.
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError>;

    /// For the metrics.
    fn census(&mut self) -> Census<'_> {
        Census::default()
    }

    /// Frees some memory, as [`Table::relieve`](swiftrill_state::Table::relieve) does.
    fn relieve(&mut self, _saver: &mut Saver, _may_log_changes: bool) -> Result<Relief> {
        Ok(Relief::NONE)
    }

    /// Logs about `limit` more entries of that, and says whether it is all logged.
    fn save_some(&mut self, _limit: usize, _saver: &mut Saver) -> bool {
        true
    }
}
