//! Composes the job of a seed, out of stages whose output is determined where they stand.

use super::event::{Event, MAX_DELAY};
use super::functions::Delay;
use super::stages::{Events, IN_ANY_ORDER, IN_KEY_ORDER, ON_ONE_PARTITION, SEQUENCE, Site, Stage};
use crate::ledger::Ledger;
use crate::numbers::Numbers;
use crate::support::{at, ticks};
use fastrand::Rng;
use swiftrill::{Config, Job, Stream, Watermarks, sum};

pub const ACCUMULATOR: &str = "total";

pub fn stage_names() -> impl Iterator<Item = &'static str> {
    [ON_ONE_PARTITION, IN_KEY_ORDER, IN_ANY_ORDER].into_iter().flatten().map(|stage| stage.0)
}

/// The job, and the names of its stages.
pub fn random_job(seed: u64, config: Config, ledger: &Ledger) -> (Job, Vec<&'static str>) {
    let job = Job::new(config);
    let mut composer = Composer { job: &job, random: Rng::with_seed(seed), stages: Vec::new() };
    let mut events = if composer.random.bool() { composer.unruly() } else { composer.punctual() };
    if composer.random.u8(..4) == 0 {
        events = events.process("delay", Delay(composer.random.usize(1..20)));
    }
    let total = job.accumulator(ACCUMULATOR, sum(|value: &u64| *value));
    let lines = events.map(move |Event { key, value, .. }| {
        total.add(value);
        format!("{key} {value}")
    });
    lines.sink("ledger", ledger.clone());
    let stages = composer.stages;
    (job, stages)
}

struct Composer<'a> {
    job: &'a Job,
    random: Rng,
    stages: Vec<&'static str>,
}

impl Composer<'_> {
    /// One partition with late events, into one or two stages that mind their order.
    fn unruly(&mut self) -> Events {
        let delay = self.random.i64(0..8);
        let events = self.source(1, delay);
        let stages = [ON_ONE_PARTITION, IN_KEY_ORDER].concat();
        let results = match self.random.bool() {
            true => self.add_one_of(&stages, events),
            false => {
                self.add_one_of(&stages, events.clone()).union(self.add_one_of(&stages, events))
            }
        };
        if self.random.u8(..4) > 0 {
            return results;
        }
        // Whether a correction is late further on depends on timing, so the watermark must wait.
        let time = |event: &Event| at((event.value % 200).cast_signed());
        self.add_one_of(IN_ANY_ORDER, results.event_time(time, Watermarks::at_end()))
    }

    /// Several partitions with no late events, through a few stages in a row.
    fn punctual(&mut self) -> Events {
        let partitions = self.random.u64(1..4);
        let mut events = self.source(partitions, MAX_DELAY + 2);
        for _ in 0..self.random.u8(1..4) {
            events = match self.random.u8(..8) {
                0 => {
                    let sequenced = self.add(SEQUENCE, events);
                    self.add_one_of(IN_KEY_ORDER, sequenced)
                }
                1 => self.add_one_of(IN_ANY_ORDER, events.clone()).union(events),
                _ => self.add_one_of(IN_ANY_ORDER, events),
            };
        }
        events
    }

    fn source(&mut self, partitions: u64, delay: i64) -> Events {
        // A large job has more changed keys than a worker saves in one step.
        let is_large = self.random.u8(..32) == 0;
        let count = if is_large { self.random.u64(1_100..1_600) } else { self.random.u64(60..200) };
        let keys = if is_large { 600 } else { self.random.u16(3..40) };
        let per_read = count.div_ceil(partitions * self.random.u64(15..60));
        let numbers: Stream<u64> = match self.random.u8(..3) {
            0 if is_large => self.job.iter("numbers", 0..count),
            1 if is_large && partitions > 1 => self.job.generate("numbers", count, |number| number),
            _ => self.job.source("numbers", Numbers { count, partitions, per_read, ends: true }),
        };

        let salt = self.random.u64(..);
        let events = numbers.map(move |number| Event::numbered(number, keys, salt));
        events.event_time(|event| at(event.time), Watermarks::out_of_order(ticks(delay)))
    }

    fn add_one_of(&mut self, stages: &[Stage], events: Events) -> Events {
        let stage = stages[self.random.usize(..stages.len())];
        self.add(stage, events)
    }

    fn add(&mut self, (kind, build): Stage, events: Events) -> Events {
        self.stages.push(kind);
        let name = format!("{kind} {}", self.stages.len());
        let follows_source = self.stages.len() == 1;
        build(events, &mut Site { job: self.job, name, random: self.random.fork(), follows_source })
    }
}
