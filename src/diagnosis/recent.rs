//! What a job has done between two snapshots, which is all that most rules go by.

use super::wording::span;
use crate::metrics::{Figures, Instance, Operator, Snapshot};
use crate::time::secs;
use std::time::Duration;

/// A share of less time than this says too little.
const SHORTEST: Duration = secs(10);

pub(super) struct Recent<'a> {
    pub before: &'a Snapshot,
    pub now: &'a Snapshot,
}

/// An operator's recent work on one worker. Times are shares of the whole span.
#[derive(Clone, Copy)]
pub(super) struct Load<'a> {
    pub operator: &'a Operator,
    pub worker: usize,
    pub records_out: u64,
    pub busy: f64,
    pub waiting: f64,
    pub backpressured: f64,
}

impl<'a> Recent<'a> {
    pub fn span(&self) -> Duration {
        self.now.uptime.saturating_sub(self.before.uptime)
    }

    pub fn is_telling(&self) -> bool {
        self.span() >= SHORTEST
    }

    /// Such as "the last 30 s".
    pub fn period(&self) -> String {
        format!("the last {}", span(self.span()))
    }

    fn share(&self, now: Duration, before: Duration) -> f64 {
        now.saturating_sub(before).div_duration_f64(self.span().max(SHORTEST)).min(1.0)
    }

    pub fn busy_share(&self, worker: usize) -> f64 {
        self.share(self.now.workers[worker].busy, self.before.workers[worker].busy)
    }

    /// What a counter of the operator's total has gained.
    pub fn gain(&self, operator: &Operator, counter: impl Fn(&Figures) -> u64) -> u64 {
        counter(&operator.total).saturating_sub(counter(&self.before.operators[operator.id].total))
    }

    pub fn earlier(&self, operator: &Operator, worker: usize) -> Option<&'a Instance> {
        let instances = &self.before.operators[operator.id].instances;
        instances.binary_search_by_key(&worker, |it| it.worker).ok().map(|place| &instances[place])
    }

    pub fn loads_of(&self, operator: &'a Operator) -> impl Iterator<Item = Load<'a>> {
        operator.instances.iter().map(move |Instance { worker, figures: now, .. }| {
            let before = self.earlier(operator, *worker).map(|it| it.figures.clone());
            let before = before.unwrap_or_default();
            Load {
                operator,
                worker: *worker,
                records_out: now.records_out.saturating_sub(before.records_out),
                busy: self.share(now.busy, before.busy),
                waiting: self.share(now.waiting, before.waiting),
                backpressured: self.share(now.backpressured, before.backpressured),
            }
        })
    }

    pub fn loads(&self) -> impl Iterator<Item = Load<'a>> {
        self.now.operators.iter().flat_map(|operator| self.loads_of(operator))
    }
}

/// The item with the highest `measure`.
pub(super) fn most<T>(items: impl Iterator<Item = T>, measure: impl Fn(&T) -> f64) -> Option<T> {
    items.max_by(|one, other| measure(one).total_cmp(&measure(other)))
}
