//! What one worker records of itself and of each of its operators, in cache lines of its own.

use super::cells::{Count, Nanos, Shown, Timer};
use super::histogram::Recorder;
use super::keys::KeySample;
use super::text::tame;
use super::{Figures, Instance, LongStep, Partition, Worker};
use crate::time::{Timestamp, secs};
use crate::wait::{lock, try_lock};
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Mutex, OnceLock};
use swiftrill_state::TableSize;

/// The most characters of a partition's name.
const LONGEST_NAME: usize = 200;

/// What one of an operator's outputs carries.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Main,
    Side,
    Late,
    DeadLetters,
}

#[derive(Default)]
pub(crate) struct PortMeter {
    pub records: Count,
    /// With its sign flipped, so that zero is `Timestamp::MIN`.
    watermark: Count,
    /// How many records to sample of the next batch.
    pub wanted: Count,
    pub is_idle: Count,
}

impl PortMeter {
    #[inline(always)]
    pub fn set_watermark(&self, watermark: Timestamp) {
        self.watermark.set((watermark.as_nanos() ^ i64::MIN).cast_unsigned());
    }

    pub fn watermark(&self) -> Timestamp {
        Timestamp::from_nanos(self.watermark.get().cast_signed() ^ i64::MIN)
    }
}

/// What an operator tells of its state. It must be quick to find.
#[derive(Default)]
pub(crate) struct Census<'a> {
    pub size: TableSize,
    pub timers_pending: usize,
    /// Since the last census.
    pub timers_fired: u64,
    /// Likewise.
    pub expired: u64,
    /// The slowest and the fastest. Their names are apart, so that a census allocates nothing.
    pub partitions: Option<[(&'a str, Partition); 2]>,
}

/// One operator on one worker. The two halves of an exchange share it.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct Meter {
    pub records_in: Count,
    ports: [PortMeter; 4],
    pub busy: Timer,
    pub waiting: Timer,
    pub backpressured: Timer,
    ring_fill: Count,
    keys: Count,
    spilled_keys: Count,
    memory_bytes: Count,
    timers_pending: Count,
    timers_fired: Count,
    expired: Count,
    /// The worker never waits for this lock or the next: it leaves the update for another time.
    partitions: Mutex<Option<[Partition; 2]>>,
    pub key_sample: Mutex<KeySample>,
    /// Present if the operator has an output of late records.
    pub lateness: OnceLock<Box<Recorder>>,
}

impl Meter {
    #[inline(always)]
    pub fn port(&self, role: Role) -> &PortMeter {
        &self.ports[role as usize]
    }

    pub fn set_ring_fill(&self, fill: f64) {
        self.ring_fill.set(fill.to_bits());
    }

    pub fn record(&self, census: Census<'_>) {
        self.keys.set(census.size.keys as u64);
        self.spilled_keys.set(census.size.spilled_keys as u64);
        self.memory_bytes.set(census.size.bytes as u64);
        self.timers_pending.set(census.timers_pending as u64);
        self.timers_fired.add(census.timers_fired);
        self.expired.add(census.expired);
        let Some(mut held) = try_lock(&self.partitions) else { return };
        let Some(partitions) = census.partitions else { return *held = None };
        for (held, (name, partition)) in held.get_or_insert_default().iter_mut().zip(partitions) {
            *held = Partition { name: std::mem::take(&mut held.name), ..partition };
            name.clone_into(&mut held.name);
        }
    }

    pub(super) fn read(&self, worker: usize, now: Nanos, time: Timestamp) -> Instance {
        let records = |role| self.port(role).records.get();
        let watermark = Some(self.port(Role::Main).watermark()).filter(|it| *it > Timestamp::MIN);
        let figures = Figures {
            records_in: self.records_in.get(),
            records_out: records(Role::Main) + records(Role::Side),
            late_records: records(Role::Late),
            dead_letters: records(Role::DeadLetters),
            expired: self.expired.get(),
            timers_fired: self.timers_fired.get(),
            timers_pending: self.timers_pending.get(),
            busy: self.busy.read(now),
            waiting: self.waiting.read(now),
            backpressured: self.backpressured.read(now),
            ring_fill: f64::from_bits(self.ring_fill.get()),
            watermark,
            watermark_lag: watermark.filter(|it| *it < Timestamp::MAX).map(|it| time.since(it)),
            keys: self.keys.get(),
            spilled_keys: self.spilled_keys.get(),
            memory_bytes: self.memory_bytes.get(),
        };
        let partition = |it: Partition| Partition { name: tame(&it.name, LONGEST_NAME), ..it };
        let partitions = lock(&self.partitions).clone();
        let (slowest_partition, fastest_partition) =
            partitions.map(|it| it.map(partition).into()).unzip();
        let key_sample = lock(&self.key_sample).clone();
        let hot_keys = key_sample.hot_keys();
        let is_idle = self.port(Role::Main).is_idle.get() > 0;
        Instance { worker, figures, is_idle, slowest_partition, fastest_partition, hot_keys }
    }
}

/// One worker, through all runs.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct WorkerMeter {
    /// One more than the id of the operator that is running, or 0 between turns.
    running: Count,
    /// The job's beat at the start of the latest turn.
    beat: Count,
    pub busy: Timer,
    /// Runs while any of its operators has no room.
    pub blocked: Timer,
    pub busy_while_blocked: Count,
    pub spilled_bytes: Count,
    /// When the barrier in flight had passed all its operators, or `u64::MAX` until it has.
    pub aligned_at: Count,
    pub latency: Recorder,
    core: Option<usize>,
    /// By the operators' ids. Those that the worker does not run stay empty.
    pub(super) operators: Vec<OnceLock<Arc<Meter>>>,
    backpressured: Shown,
    idle: Shown,
}

impl WorkerMeter {
    pub(super) fn new(core: Option<usize>, operators: usize) -> Self {
        WorkerMeter { core, operators: vec![OnceLock::new(); operators], ..Self::default() }
    }

    pub fn operator(&self, id: usize) -> Arc<Meter> {
        Arc::clone(self.operators[id].get_or_init(Arc::default))
    }

    #[inline(always)]
    pub fn set_running(&self, operator: Option<usize>) {
        self.running.set(operator.map_or(0, |id| id as u64 + 1));
    }

    pub fn set_beat(&self, beat: u64) {
        self.beat.set(beat);
        // Whoever sees an operator of this turn running must not pair it with the beat before.
        fence(Ordering::Release);
    }

    fn long_step(&self, beat: u64) -> Option<LongStep> {
        let operator = self.running.get().checked_sub(1)? as usize;
        fence(Ordering::Acquire);
        let seconds = beat.checked_sub(self.beat.get() + 1).filter(|it| *it > 0)?;
        Some(LongStep { operator, duration: secs(seconds) })
    }

    pub(super) fn read(&self, index: usize, now: Nanos, beat: u64) -> Worker {
        let blocked = self.blocked.sum(now).saturating_sub(self.busy_while_blocked.get());
        // During a timed turn both timers may run.
        let rest = now.saturating_sub(self.busy.sum(now));
        let blocked = blocked.min(rest);
        let idle = self.idle.at_least(rest - blocked);
        let (busy, backpressured) = (self.busy.read(now), self.backpressured.at_least(blocked));
        let (long_step, spilled_bytes) = (self.long_step(beat), self.spilled_bytes.get());
        Worker { index, core: self.core, busy, backpressured, idle, long_step, spilled_bytes }
    }
}
