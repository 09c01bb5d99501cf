//! What a job has done between two snapshots, which is all that most rules go by.

use super::wording::span;
use crate::metrics::{Figures, Operator, Snapshot};
use crate::time::secs;
use std::time::Duration;

/// A share of less time than this says too little.
const SHORTEST: Duration = secs(10);
/// A worker has no time to spare if it is this busy. Workers that feed each other also lose some
/// time to backpressure, which counts if it leaves them `MOSTLY` busy.
const SATURATED: f64 = 0.9;
const MOSTLY: f64 = 0.7;

pub(super) struct Recent<'a> {
    pub before: &'a Snapshot,
    /// That one and those since, oldest first.
    pub past: &'a [&'a Snapshot],
    pub now: &'a Snapshot,
    pub is_inline: bool,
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

    /// The newest figures that are old enough for what still holds to be more than a moment's.
    pub fn settled(&self) -> Option<&'a Snapshot> {
        self.past.iter().copied().rfind(|it| it.uptime + SHORTEST <= self.now.uptime)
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

    pub fn backpressured_share(&self, worker: usize) -> f64 {
        let [now, before] = [self.now, self.before].map(|it| it.workers[worker].backpressured);
        self.share(now, before)
    }

    pub fn is_saturated(&self, worker: usize) -> bool {
        let busy = self.busy_share(worker);
        busy >= MOSTLY && busy + self.backpressured_share(worker) >= SATURATED
    }

    /// What a counter of the operator's total has gained.
    pub fn gain(&self, operator: &Operator, counter: impl Fn(&Figures) -> u64) -> u64 {
        counter(&operator.total).saturating_sub(counter(&self.before.operators[operator.id].total))
    }

    pub fn load(&self, operator: &'a Operator, worker: usize) -> Option<Load<'a>> {
        let (now, nothing) = (figures_on(operator, worker)?, Figures::default());
        let before = figures_on(&self.before.operators[operator.id], worker).unwrap_or(&nothing);
        Some(Load {
            operator,
            worker,
            records_out: now.records_out.saturating_sub(before.records_out),
            busy: self.share(now.busy, before.busy),
            waiting: self.share(now.waiting, before.waiting),
            backpressured: self.share(now.backpressured, before.backpressured),
        })
    }

    pub fn loads_of(&self, operator: &'a Operator) -> impl Iterator<Item = Load<'a>> {
        operator.instances.iter().filter_map(move |it| self.load(operator, it.worker))
    }

    pub fn loads_on(&self, worker: usize) -> impl Iterator<Item = Load<'a>> {
        self.now.operators.iter().filter_map(move |it| self.load(it, worker))
    }

    pub fn loads(&self) -> impl Iterator<Item = Load<'a>> {
        self.now.operators.iter().flat_map(|operator| self.loads_of(operator))
    }
}

fn figures_on(Operator { instances, .. }: &Operator, worker: usize) -> Option<&Figures> {
    let place = instances.binary_search_by_key(&worker, |it| it.worker).ok()?;
    Some(&instances[place].figures)
}

/// The item with the highest `measure`.
pub(super) fn most<T>(items: impl Iterator<Item = T>, measure: impl Fn(&T) -> f64) -> Option<T> {
    items.max_by(|one, other| measure(one).total_cmp(&measure(other)))
}
