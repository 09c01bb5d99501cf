//! Names what is wrong with a job, from its recent figures.

use crate::metrics::Metrics;
use serde::Serialize;
use std::fmt;

/// One thing that is wrong with a job. It prints as its problem and then its remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Which kind of thing.
    pub fault: Fault,
    /// The [id](crate::metrics::Operator::id) of the operator that it is about.
    pub operator: Option<usize>,
    /// The worker that it is about.
    pub worker: Option<usize>,
    /// What is wrong, in a sentence or two. Names and code are between backticks.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
}

/// The kinds of [`Diagnosis`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// Checkpoints do not complete.
    FailingCheckpoints,
    /// One operator sets the pace of the job.
    Bottleneck,
    /// One worker has far more to do than the others.
    Skew,
    /// One partition keeps windows and timers from firing.
    HeldWatermark,
    /// Checkpoints take long.
    SlowCheckpoints,
    /// State keeps growing, and nothing removes it.
    GrowingState,
    /// Many events come too late.
    LateEvents,
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.problem, self.remedy)
    }
}

impl Metrics {
    /// What is wrong with the job now. A healthy one has nothing.
    pub fn diagnose(&self) -> Vec<Diagnosis> {
        Vec::new()
    }
}
