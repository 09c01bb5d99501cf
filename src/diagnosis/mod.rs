//! Names what is wrong with a job, from its recent figures.
//!
//! Each rule is a function of the figures now and of those that the job has kept from before. So
//! asking changes nothing, and a fault that is over is forgotten.

mod bottleneck;
mod checkpoints;
mod growth;
mod lateness;
mod recent;
mod skew;
mod watermark;
mod wording;

use crate::metrics::Metrics;
use recent::Recent;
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
    /// One partition, or the lack of any watermark, keeps windows and timers from firing.
    HeldWatermark,
    /// Checkpoints take long.
    SlowCheckpoints,
    /// State keeps growing, and nothing removes it.
    GrowingState,
    /// Many events come too late.
    LateEvents,
}

impl Diagnosis {
    fn new(fault: Fault, problem: String, remedy: impl Into<String>) -> Self {
        Diagnosis { fault, operator: None, worker: None, problem, remedy: remedy.into() }
    }

    fn of(self, operator: usize) -> Self {
        Diagnosis { operator: Some(operator), ..self }
    }

    fn on(self, worker: usize) -> Self {
        Diagnosis { worker: Some(worker), ..self }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.problem, self.remedy)
    }
}

impl Metrics {
    /// What is wrong with the job now, or was at its end. A healthy one has nothing.
    ///
    /// It goes by about the last half minute, and for the growth of state by the last ten minutes.
    ///
    /// ```
    /// use swiftrill::{Config, Job, Timestamp, Tumbling, Watermarks, count, secs};
    ///
    /// let job = Job::new(Config::new());
    /// job.iter("seconds", (0..100).rev())
    ///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::monotonic())
    ///     .window_all(Tumbling::of(secs(1)))
    ///     .aggregate("counts", count());
    /// let metrics = job.metrics();
    /// job.run()?;
    /// assert!(metrics.diagnose()[0].problem.starts_with("Many events are late: 99%"));
    /// # Ok::<(), swiftrill::Error>(())
    /// ```
    pub fn diagnose(&self) -> Vec<Diagnosis> {
        let Some((now, history)) = self.with_history() else { return Vec::new() };
        let (past, registry) = (Vec::from_iter(history.snapshots()), self.registry());
        let Some(before) = past.first() else { return Vec::new() };
        let recent = Recent { before, past: &past, now: &now, is_inline: registry.is_inline };
        let mut found = Vec::from_iter(checkpoints::failing(&now));
        if recent.is_telling() {
            let skews: Vec<_> = skew::find(&recent).collect();
            // Skew says the same with the cause, and has another remedy.
            let is_news = |it: &Diagnosis| skews.iter().all(|skew| skew.worker != it.worker);
            found.extend(bottleneck::find(&recent).filter(is_news));
            found.extend(skews);
            found.extend(watermark::find(&recent));
        }
        found.extend(checkpoints::slow(&recent, registry.checkpoint_interval));
        found.extend(growth::find(&now, &history));
        found.extend(lateness::find(&recent));
        found
    }
}
