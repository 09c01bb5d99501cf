//! Scripts of records and watermarks, and ways to run them.

use crate::support::{at, durable, finish, volatile};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use swiftrill::testing::SimDisk;
use swiftrill::{Job, Keyed, Stream, Timing, Watermarks, Window, WindowOutputs, WindowResult};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Event {
    pub key: u8,
    pub time: i64,
    pub id: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Record(Event),
    Mark(i64),
}

pub type Events = Keyed<u8, Event>;
pub type Span = (i64, i64);

/// A record of key 0, whose id is its time.
pub fn record(time: i64) -> Step {
    Step::Record(Event { key: 0, time, id: time as usize })
}

pub fn span(window: Window) -> Span {
    (window.start.as_nanos(), window.end.as_nanos())
}

pub fn ids(_: &u8, _: Window, events: &[Event]) -> Vec<usize> {
    events.iter().map(|event| event.id).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Firing {
    pub key: u8,
    pub window: Span,
    pub ids: Vec<usize>,
    pub timing: Timing,
    pub replaces: Vec<Span>,
}

pub fn firings(outputs: WindowOutputs<u8, Vec<usize>, Event>) -> Stream<Firing> {
    outputs.results().map(|WindowResult { key, window, value, timing, replaces, .. }| {
        let replaces = replaces.iter().copied().map(span).collect();
        Firing { key, window: span(window), ids: value, timing, replaces }
    })
}

/// A firing of key 0 that replaces nothing.
pub fn firing(window: Span, ids: &[usize], timing: Timing) -> Firing {
    Firing { key: 0, window, ids: ids.into(), timing, replaces: Vec::new() }
}

pub fn keyed(steps: Stream<Step>) -> Events {
    let mark = |step: &Step| if let Step::Mark(time) = step { Some(at(*time)) } else { None };
    let event = |step: Step| if let Step::Record(event) = step { Some(event) } else { None };
    let time = move |step: &Step| at(event(*step).map_or(0, |event| event.time));
    steps.event_time(time, Watermarks::punctuated(mark)).filter_map(event).key_by(|it| it.key)
}

pub fn run<U: Send + 'static>(steps: &[Step], build: impl FnOnce(Events) -> Stream<U>) -> Vec<U> {
    let build = |job: &Job| build(keyed(job.iter("steps", steps.to_vec()))).collect();
    finish(volatile(1), build).unwrap().take()
}

/// Runs the steps in pieces, each on some number of workers, with a stop or a crash after each.
pub fn run_interrupted<U: Send + 'static>(
    mut rest: &[Step],
    random: &mut Rng,
    build: impl Fn(Events) -> Stream<U>,
) -> Vec<U> {
    let (disk, mut results) = (SimDisk::new(random.u64(..)), Vec::new());
    loop {
        let job = Job::new(durable(&disk, random.usize(1..=3)));
        let (input, steps) = job.volatile_input("steps");
        let output = build(keyed(steps)).collect();
        let mut simulation = job.simulate(random.u64(..)).unwrap();
        if rest.is_empty() {
            simulation.drain().unwrap();
            results.extend(output.take());
            return results;
        }
        for step in rest.split_off(..random.usize(1..=rest.len().min(40))).unwrap() {
            input.push(*step).unwrap();
            simulation.step().unwrap();
            if random.u8(..6) == 0 {
                simulation.checkpoint().unwrap();
            }
        }
        simulation.checkpoint().unwrap();
        results.extend(output.take());
        if random.bool() {
            simulation.stop().unwrap();
        } else {
            // The crash must undo these, since the next run gets them again.
            rest.iter().take(5).for_each(|step| _ = input.push(*step).unwrap());
            simulation.settle().unwrap();
        }
        disk.power_cut();
    }
}

/// Records of two keys, out of order around a time that drifts up from below zero.
pub fn random_steps(random: &mut Rng) -> Vec<Step> {
    let (mut now, pace, disorder) = (-20, random.i64(1..5), random.i64(1..40));
    let step = |id| {
        now += random.i64(0..=pace);
        if random.u8(..5) == 0 {
            return Step::Mark(now - random.i64(0..=disorder));
        }
        Step::Record(Event { key: random.u8(..2), time: now - random.i64(0..=disorder), id })
    };
    (0..80).map(step).collect()
}
