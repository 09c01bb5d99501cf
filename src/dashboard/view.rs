//! What the page is sent: rates and shares between two snapshots. Times are in seconds.

use crate::metrics::{
    Checkpoint, Diagnosis, Figures, Instance, Operator, OperatorKind, Partition, Snapshot, Worker,
};
use crate::time::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use std::time::Duration;

/// One moment of the charts.
#[derive(Serialize)]
pub(super) struct Point {
    /// In Unix milliseconds.
    pub time: u64,
    read: f32,
    written: f32,
    median: Option<f32>,
    p99: Option<f32>,
    lag: Option<f64>,
    memory: u64,
    spilled: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Interval<'a> {
    pub before: &'a Snapshot,
    pub now: &'a Snapshot,
}

impl Interval<'_> {
    pub fn point(self, time: u64) -> Point {
        let Interval { before, now } = self;
        let rate = |kind, records: fn(&Figures) -> u64| {
            let sum = |it: &Snapshot| {
                it.operators.iter().filter(|it| it.kind == kind).map(|it| records(&it.total)).sum()
            };
            self.rate(sum(before), sum(now)) as f32
        };
        let latency = now.latency.since(&before.latency);
        let totals = || now.operators.iter().map(|it| &it.total);
        Point {
            time,
            read: rate(OperatorKind::Source, |it| it.records_out),
            written: rate(OperatorKind::Sink, |it| it.records_in),
            median: latency.quantile(0.5).map(|it| it.as_secs_f32()),
            p99: latency.quantile(0.99).map(|it| it.as_secs_f32()),
            lag: totals().filter_map(|it| it.watermark_lag).max().map(|it| it.as_secs_f64()),
            memory: totals().map(|it| it.memory_bytes).sum(),
            spilled: now.workers.iter().map(|it| it.spilled_bytes).sum(),
        }
    }

    pub fn view(self, diagnoses: &[Diagnosis]) -> Value {
        let Snapshot { workers, operators, checkpoints, counters, .. } = self.now;
        let counters = counters.iter().map(|it| {
            let before = self.before.counters.iter().find(|before| before.name == it.name);
            let rate = self.rate(before.map_or(0, |it| it.value), it.value);
            json!({ "name": it.name, "value": it.value, "rate": rate })
        });
        json!({
            "status": self.now.status,
            "uptime": self.now.uptime.as_secs(),
            "restarts": self.now.restarts,
            "lastFailure": self.now.last_failure,
            "diagnoses": diagnoses,
            "workers": Value::from_iter(workers.iter().map(|it| self.worker(it))),
            "operators": Value::from_iter(operators.iter().map(|it| self.operator(it))),
            "checkpoints": {
                "completed": checkpoints.completed,
                "failed": checkpoints.failed,
                "stored": checkpoints.stored_bytes,
                "recent": Value::from_iter(checkpoints.recent.iter().map(checkpoint)),
            },
            "counters": Value::from_iter(counters),
            "gauges": self.now.gauges,
        })
    }

    fn worker(self, now: &Worker) -> Value {
        let before = self.before.workers.get(now.index).cloned().unwrap_or_default();
        json!({
            "core": now.core,
            "busy": self.share(before.busy, now.busy),
            "backpressured": self.share(before.backpressured, now.backpressured),
            "spilled": now.spilled_bytes,
        })
    }

    fn operator(self, now: &Operator) -> Value {
        let before = self.before.operators.get(now.id).map_or(&[][..], |it| &it.instances);
        let instances = now.instances.iter().enumerate().map(|(place, it)| {
            self.instance(before.get(place).map_or(&Figures::default(), |it| &it.figures), it)
        });
        json!({
            "id": now.id,
            "name": now.name,
            "label": now.label,
            "kind": now.kind,
            "inputs": now.inputs,
            "chain": now.chain,
            "state": now.state,
            "instances": Value::from_iter(instances),
        })
    }

    fn instance(self, before: &Figures, instance: &Instance) -> Value {
        let now = &instance.figures;
        let partition = |it: &Partition| it.name.clone();
        json!({
            "worker": instance.worker,
            "in": self.rate(before.records_in, now.records_in),
            "out": self.rate(before.records_out, now.records_out),
            "recordsIn": now.records_in,
            "recordsOut": now.records_out,
            "busy": self.share(before.busy, now.busy),
            "waiting": self.share(before.waiting, now.waiting),
            "backpressured": self.share(before.backpressured, now.backpressured),
            "ring": now.ring_fill,
            "late": now.late_records,
            "deadLetters": now.dead_letters,
            "expired": now.expired,
            "timers": now.timers_pending,
            "watermark": now.watermark.filter(|it| *it != Timestamp::MAX).map(unix_seconds),
            "lag": now.watermark_lag.map(|it| it.as_secs_f64()),
            "keys": now.keys,
            "spilledKeys": now.spilled_keys,
            "memory": now.memory_bytes,
            "slowestPartition": instance.slowest_partition.as_ref().map(partition),
            "hotKeys": instance.hot_keys,
        })
    }

    fn rate(self, before: u64, now: u64) -> f64 {
        self.per_second(now.saturating_sub(before) as f64)
    }

    fn share(self, before: Duration, now: Duration) -> f64 {
        self.per_second(now.saturating_sub(before).as_secs_f64()).min(1.0)
    }

    fn per_second(self, amount: f64) -> f64 {
        let elapsed = self.now.uptime.saturating_sub(self.before.uptime);
        if elapsed.is_zero() { 0.0 } else { amount / elapsed.as_secs_f64() }
    }
}

fn checkpoint(it: &Checkpoint) -> Value {
    json!({
        "id": it.id,
        "began": unix_seconds(it.began),
        "duration": it.duration.as_secs_f64(),
        "stages": it.stages().map(|(_, time)| time.as_secs_f64()),
        "written": it.written_bytes,
        "stored": it.stored_bytes,
        "outcome": it.outcome,
    })
}

fn unix_seconds(time: Timestamp) -> f64 {
    time.as_nanos() as f64 / 1e9
}
