//! A directory whose journal has events that no checkpoint covers, and one that is set aside.

use crate::support::*;
use swiftrill::testing::SimDisk;
use swiftrill::{Collected, Input, InputOptions, Job, hours};

pub const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format/1-journal");

/// An idempotency key, and an event time.
type Event = (char, i64);

/// The counts of its windows, and its late events.
type Outputs = (Collected<(i64, u64)>, Collected<i64>);

fn build(disk: &SimDisk) -> (Job, Input<Event>, Outputs) {
    let job = Job::new(durable(disk, 2));
    let once = InputOptions::new("events").idempotent(|it: &Event| it.0, hours(1));
    let (input, events) = job.input(once);
    (job, input, count_by_tens(in_order(events.map(|it| it.1))))
}

pub fn write() -> Outcome<SimDisk> {
    let disk = SimDisk::new(1);
    let (job, input, _) = build(&disk);
    let mut simulation = job.simulate(0)?;
    input.push(('a', 1))?;
    simulation.checkpoint()?;
    input.push_all(vec![('b', 2), ('a', 3), ('c', 4)])?;
    simulation.settle()?;
    input.push_watermark(at(9))?;
    input.push(('d', 5))?;
    simulation.settle()?;
    durable(&disk, 1).set_aside(3)?;
    Ok(disk)
}

fn check_replay(disk: &SimDisk) -> Outcome {
    let (job, input, (counts, late)) = build(disk);
    let simulation = job.simulate(0)?;
    input.push_all(vec![('a', 11), ('b', 12), ('c', 13)])?;
    simulation.drain()?;
    assert_eq!((counts.take(), late.take()), (vec![(0, 2), (10, 1)], vec![5]));
    Ok(())
}

#[test]
fn the_journal_of_format_1_is_replayed() -> Outcome {
    check_replay(&crate::load(STORED)?)
}

#[test]
fn the_journal_of_this_build_is_replayed_to_the_same_output() -> Outcome {
    check_replay(&write()?)
}
