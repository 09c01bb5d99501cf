//! A job's figures at one moment, as plain values.

use super::{Checkpoints, Histogram};
use crate::time::Timestamp;
use serde::Serialize;
use std::time::Duration;

/// A job's figures at one moment. Counters and times add up from the job's start in this process,
/// through any restarts, so a rate is the difference between two snapshots.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// When it was taken, by the job's [clock](crate::Config::clock).
    pub time: Timestamp,
    /// Since the job was started.
    pub uptime: Duration,
    /// The [`Status`](crate::Status) in lower case and without its error, such as `"ready"`.
    pub status: &'static str,
    /// How often the job has begun another run after a failure.
    pub restarts: u64,
    /// Why its last run failed. It leaves out the text of an error from user code.
    pub last_failure: Option<String>,
    /// By their numbers. There are none before the start.
    pub workers: Vec<Worker>,
    /// By their ids, so each comes after those that feed it. There are none before the start.
    pub operators: Vec<Operator>,
    /// The checkpoints of a job with a state directory.
    pub checkpoints: Checkpoints,
    /// How long sampled records took from being read to the end of a branch.
    pub latency: Histogram,
    /// Those of [`Job::counter`](crate::Job::counter), by name.
    pub counters: Vec<Named<u64>>,
    /// Those of [`Job::gauge`](crate::Job::gauge), by name.
    pub gauges: Vec<Named<f64>>,
}

impl Snapshot {
    /// The operator with that [`name`](Operator::name). Of several, the one with state, or the first.
    pub fn operator(&self, name: &str) -> Option<&Operator> {
        self.operators.iter().filter(|it| it.name == name).min_by_key(|it| it.state.is_none())
    }
}

/// A counter or a gauge of the user's.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Named<V> {
    /// As the user gave it.
    pub name: String,
    /// Over all workers.
    pub value: V,
}

/// One worker. Its three times are estimates, and add up to about the job's uptime.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Worker {
    /// Its number, from 0.
    pub index: usize,
    /// The CPU that it is pinned to.
    pub core: Option<usize>,
    /// The time in which it had work.
    pub busy: Duration,
    /// The time in which it had none, and an operator had no room for its output or the disk was behind.
    pub backpressured: Duration,
    /// The rest.
    pub idle: Duration,
    /// Present while one step of it has lasted over a second. Its times may leave that step out.
    pub long_step: Option<LongStep>,
    /// The size of its files of state that is past the memory budget.
    pub spilled_bytes: u64,
}

/// A step that has yet to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LongStep {
    /// The id of the operator that is running.
    pub operator: usize,
    /// How long the step has lasted at least, in whole seconds.
    pub duration: Duration,
}

/// What an operator is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OperatorKind {
    /// A source, or a pushed input.
    Source,
    /// It gives records their time, and makes watermarks.
    EventTime,
    /// It sends records to the workers of another chain, as `key_by` does.
    Exchange,
    /// A window, a join, a process function or anything else with named state.
    Stateful,
    /// A sink, an output or a callback.
    Sink,
    /// Any other, such as a `map` or a `union`.
    Transform,
}

/// One node of the job's graph.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Operator {
    /// Its place in [`Snapshot::operators`].
    pub id: usize,
    /// The name that the user gave it, or else that of its method, such as `map`.
    pub name: String,
    /// What errors call it, such as ``the map after `orders` ``. Two may have the same.
    pub label: String,
    /// What it is for.
    pub kind: OperatorKind,
    /// The ids of the operators that feed it. They are complete once the job has restored.
    pub inputs: Vec<usize>,
    /// Its chain, counted from 0. An exchange is the last of the chain that it sends from.
    pub chain: usize,
    /// Whether a live source feeds it, or is it.
    pub is_live: bool,
    /// Over all workers: sums, except for the fullest ring and the watermark that counts downstream.
    pub total: Figures,
    /// One for each worker that runs it. For an exchange, the senders and the receivers.
    pub instances: Vec<Instance>,
    /// Its named state, if it has any.
    pub state: Option<State>,
    /// How far behind the watermark a sample of its late records were.
    pub lateness: Histogram,
}

/// An operator on one worker.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Instance {
    /// The worker's number.
    pub worker: usize,
    /// What it has done there.
    pub figures: Figures,
    /// Whether its input is idle, so that its watermark holds nothing back.
    pub is_idle: bool,
    /// For `event_time`: the partition with the lowest watermark, of those that count.
    pub slowest_partition: Option<Partition>,
    /// The one with the highest.
    pub fastest_partition: Option<Partition>,
    /// For an exchange by key: the keys that this worker has lately received most, hottest first.
    pub hot_keys: Vec<HotKey>,
}

/// What an operator has done, on one worker or on all.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The records that it has taken. A source has none.
    pub records_in: u64,
    /// The records that it has emitted, apart from late ones and dead letters.
    pub records_out: u64,
    /// The records that came too late for it.
    pub late_records: u64,
    /// The records that it has sent to a stream of failures.
    pub dead_letters: u64,
    /// The values, elements and entries that their TTL has removed.
    pub expired: u64,
    /// The timers that have fired, those of windows and TTLs among them.
    pub timers_fired: u64,
    /// About how many keys wait for a timer.
    pub timers_pending: u64,
    /// The time that it has worked, estimated from a sample of steps.
    pub busy: Duration,
    /// The time in which it has waited for something outside the job, such as a sink's destination.
    pub waiting: Duration,
    /// The time in which it had no room for its output.
    pub backpressured: Duration,
    /// For an exchange: how full the fullest ring to the worker is, from 0 to 1.
    pub ring_fill: f64,
    /// The last that it has sent on. It is [`Timestamp::MAX`] after the end of its input.
    pub watermark: Option<Timestamp>,
    /// How far that is behind the job's clock. There is none after the end.
    pub watermark_lag: Option<Duration>,
    /// Its keys in memory. A key counts once for each slice of time in which a window has it.
    pub keys: u64,
    /// The keys that it has on disk, past the memory budget.
    pub spilled_keys: u64,
    /// About how much memory its keys, state and timers take.
    pub memory_bytes: u64,
}

/// An operator's named state. The size of what it keeps by key is in its [`Figures`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct State {
    /// The name by which a checkpoint finds it, or the first of its parts that has no TTL.
    pub name: String,
    /// Whether a TTL or the watermark removes what is old.
    pub expires: bool,
}

/// A partition of a source.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Partition {
    /// Its name, shortened and with control characters escaped.
    pub name: String,
    /// There is none before its first record.
    pub watermark: Option<Timestamp>,
    /// That of [`Watermarks::out_of_order`](crate::Watermarks::out_of_order), or else zero.
    pub delay: Duration,
    /// When `with_idleness` or `follow_clock` takes over if it stays silent, by the job's clock.
    pub quiet_at: Option<Timestamp>,
}

/// A key that has a large share of one worker's records.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HotKey {
    /// The key as text, shortened and with control characters escaped.
    pub key: String,
    /// Its share of the sample, from 0 to 1.
    pub share: f64,
}
