//! A checkpoint writes what came or went, and state goes once the watermark has passed it.

use crate::support::*;
use std::sync::Arc;
use swiftrill::testing::SimDisk;
use swiftrill::*;

const MANY: i64 = 2_000;

fn assert_incremental(build: impl FnOnce(Keyed<(), i64>)) {
    let disk = SimDisk::new(0);
    let job = Job::new(durable(&disk, 1));
    let (input, times) = job.input("times");
    build(times.event_time(|it| at(*it), Watermarks::out_of_order(ticks(MANY))).key_by(|_| ()));
    let mut simulation = job.simulate(0).unwrap();
    let mut cost = |times: std::ops::Range<i64>| {
        let before = disk.bytes_written();
        times.for_each(|time| _ = input.try_push(time).unwrap());
        simulation.checkpoint().unwrap();
        disk.bytes_written() - before
    };
    let (whole, increment) = (cost(0..2 * MANY), cost(2 * MANY..2 * MANY + 3));
    assert!(increment < whole / 10, "{increment} bytes after {whole}");
}

#[test]
fn a_few_records_cost_a_few_bytes_however_large_their_key() {
    assert_incremental(|keyed| drop(keyed.trailing(ticks(100)).aggregate("state", count())));
    assert_incremental(|keyed| drop(keyed.deduplicate("state", ticks(1))));
    assert_incremental(|keyed| drop(keyed.sort_by_time("state")));
}

/// A key whose clones can be counted, to see whether an operator still holds one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
struct Counted(bool, #[serde(skip)] Arc<()>);

fn assert_freed(build: impl FnOnce(Keyed<Counted, i64>)) {
    let (job, clones) = (Job::new(volatile(1)), Arc::new(()));
    let (input, times) = job.input("times");
    let weak = Arc::downgrade(&clones);
    build(in_order(times).key_by(move |time| match *time < 500 {
        true => Counted(true, weak.upgrade().unwrap()),
        false => Counted(false, Arc::default()),
    }));
    let mut simulation = job.simulate(0).unwrap();
    let mut is_held_after = |times: std::ops::Range<i64>| {
        times.for_each(|time| _ = input.try_push(time).unwrap());
        simulation.settle().unwrap();
        Arc::strong_count(&clones) > 1
    };
    assert!(is_held_after(0..500));
    assert!(!is_held_after(1_000..1_001));
}

#[test]
fn a_quiet_key_is_forgotten() {
    let counts = |keyed: Keyed<Counted, i64>| {
        keyed.window(Tumbling::of(ticks(10))).aggregate("counts", count()).results()
    };
    assert_freed(|keyed| drop(keyed.trailing(ticks(200)).aggregate("state", count())));
    assert_freed(|keyed| drop(keyed.deduplicate("state", ticks(200))));
    assert_freed(|keyed| drop(keyed.sort_by_time("state")));
    assert_freed(|keyed| drop(counts(keyed).fill_gaps("state", 5, |_| 0)));
    assert_freed(|keyed| drop(counts(keyed).updating_top_n("state", 1, ticks(200), |it| *it)));
}
