//! The samples behind the charts. They are taken with no page open too, so a new one has a past.

use super::view::{Interval, Point};
use crate::metrics::{Metrics, Snapshot};
use crate::time::{Clock, SystemClock};
use std::collections::VecDeque;
use std::time::Instant;

const POINTS: usize = 900;
/// The graph and the tables average over the time between this many, which steadies them.
const SNAPSHOTS: usize = 3;

pub(super) struct History {
    metrics: Metrics,
    /// In Unix milliseconds too. It tells a page that another job has taken the port.
    began: (u64, Instant),
    points: VecDeque<Point>,
    /// Never empty.
    snapshots: VecDeque<Snapshot>,
    /// Of the newest sample, once a page has asked for it.
    view: Option<String>,
}

impl History {
    pub fn new(metrics: Metrics) -> Self {
        let now = SystemClock::default().now().as_millis().max(0) as u64;
        let snapshots = [metrics.snapshot()].into();
        History {
            metrics,
            began: (now, Instant::now()),
            points: VecDeque::new(),
            snapshots,
            view: None,
        }
    }

    pub fn sample(&mut self, last_status: Option<&'static str>) {
        let mut now = self.metrics.snapshot();
        now.status = last_status.unwrap_or(now.status);
        let time = self.began.0 + self.began.1.elapsed().as_millis() as u64;
        let before = &self.snapshots[self.snapshots.len() - 1];
        push(&mut self.points, Interval { before, now: &now }.point(time), POINTS);
        push(&mut self.snapshots, now, SNAPSHOTS);
        self.view = None;
    }

    pub fn has_any_after(&self, time: u64) -> bool {
        self.points.back().is_some_and(|it| it.time > time)
    }

    pub fn json_after(&mut self, time: u64) -> String {
        let view = self.view.get_or_insert_with(|| {
            let (before, now) = (&self.snapshots[0], &self.snapshots[self.snapshots.len() - 1]);
            Interval { before, now }.view(&self.metrics.diagnose()).to_string()
        });
        let points: Vec<_> = self.points.iter().filter(|it| it.time > time).collect();
        let points = serde_json::to_string(&points).expect("they are only numbers");
        format!(r#"{{"began":{},"points":{points},"job":{view}}}"#, self.began.0)
    }
}

fn push<T>(queue: &mut VecDeque<T>, newest: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(newest);
}
