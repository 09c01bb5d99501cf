//! A checkpoint costs what changed.

use crate::support::*;
use swiftrill::testing::{SimClock, SimDisk, Simulation};
use swiftrill::{
    Input, Job, ListState, MapState, Session, State, Stream, Tumbling, ValueState, count, secs,
};

/// Room for a manifest and a handful of records, and far less than the states below take.
const SMALL_BYTES: u64 = 1_000;
const MANY: i64 = 5_000;

struct Metered {
    simulation: Simulation,
    input: Input<i64>,
    disk: SimDisk,
    clock: SimClock,
}

impl Metered {
    fn new<R>(build: impl FnOnce(Stream<i64>) -> R) -> Self {
        let (disk, clock) = (SimDisk::new(0), SimClock::default());
        let job = Job::new(durable(&disk, 2).clock(clock.clone()));
        let (input, numbers) = job.input("input");
        build(numbers);
        Metered { simulation: job.simulate(0).unwrap(), input, disk, clock }
    }

    /// Gives each number to `change`, with the state of its key.
    fn with_state<S: State>(key: fn(&i64) -> i64, change: fn(i64, &mut S)) -> Self {
        Self::new(|numbers| {
            numbers.key_by(key).process_fn::<S, ()>("state", move |number, state, _| {
                change(number, state);
                Ok(())
            })
        })
    }

    /// The bytes that it takes to checkpoint these records.
    fn cost(&mut self, records: impl IntoIterator<Item = i64>) -> u64 {
        let before = self.disk.bytes_written();
        for record in records {
            self.input.try_push(record).unwrap();
        }
        self.simulation.checkpoint().unwrap();
        self.disk.bytes_written() - before
    }

    #[track_caller]
    fn assert_small(&mut self, records: impl IntoIterator<Item = i64>) {
        let bytes = self.cost(records);
        assert!((1..SMALL_BYTES).contains(&bytes), "it took {bytes} bytes");
    }

    fn filled(mut self) -> Self {
        assert!(self.cost(0..MANY) > 20 * SMALL_BYTES);
        self
    }
}

fn sums() -> Metered {
    Metered::new(|numbers| numbers.key_by(|n| *n).sum("sums", |n| *n))
}

#[test]
fn bytes_follow_the_share_of_keys_that_changed() {
    let mut job = sums();
    let whole = job.cost(0..MANY);
    for share in [2, 10, 100] {
        let (bytes, fair) = (job.cost((0..MANY).step_by(share)), whole / share as u64);
        assert!(bytes.abs_diff(fair) < fair / 10 + SMALL_BYTES, "1/{share}: {bytes} of {whole}");
    }
}

#[test]
fn a_key_that_changes_often_is_written_once() {
    sums().filled().assert_small((0..MANY).map(|_| 7));
}

#[test]
fn a_list_writes_the_elements_that_came_or_went() {
    let change = |number, list: &mut ListState<i64>| match number {
        -1 => drop(list.pop_front()),
        -2 => list.clear(),
        _ => list.push(number),
    };
    let mut job = Metered::with_state(|_| 0, change).filled();
    [7, -1, -2].into_iter().for_each(|number| job.assert_small([number]));
}

#[test]
fn a_map_writes_the_entries_that_changed() {
    let change = |number: i64, map: &mut MapState<i64, u32>| match number {
        -1 => drop(map.remove(&9)),
        -2 => map.clear(),
        _ => *map.get_or_default(number) += 1,
    };
    let mut job = Metered::with_state(|_| 0, change).filled();
    [7, MANY, -1, -2].into_iter().for_each(|number| job.assert_small([number]));
}

#[test]
fn a_growing_session_writes_only_its_new_records() {
    let mut job = Metered::new(|times| {
        let timed = times.event_time(|time| at(*time), swiftrill::Watermarks::at_end());
        timed.window_all(Session::with_gap(ticks(10))).apply("session", |_, _, all| all.len())
    })
    .filled();
    // At its end, at its start, a session apart, and the bridge to that.
    for time in [MANY, -5, -25, -15] {
        job.assert_small([time]);
    }
}

fn windows() -> Metered {
    Metered::new(|times| {
        in_order(times).key_by(|n| *n).window(Tumbling::of(ticks(MANY))).aggregate("all", count())
    })
}

#[test]
fn closing_a_window_costs_the_same_for_any_number_of_keys() {
    windows().filled().assert_small([MANY]);
}

#[test]
fn a_window_that_opened_and_closed_between_checkpoints_is_never_written() {
    windows().assert_small(0..=MANY);
}

#[test]
fn state_that_came_and_went_is_never_written() {
    fn check<S: State>(change: fn(i64, &mut S)) {
        let mut job = Metered::with_state(|number| number.abs(), change);
        job.assert_small((1..MANY / 2).flat_map(|number| [number, -number]));
    }
    check(|n, value: &mut ValueState<i64>| if n > 0 { value.set(n) } else { value.clear() });
    check(|n, list: &mut ListState<i64>| if n > 0 { list.push(n) } else { _ = list.pop_front() });
    check(|n, map: &mut MapState<i64, ()>| {
        _ = if n > 0 { map.insert(n, ()) } else { map.remove(&-n) };
    });
}

#[test]
fn an_idle_job_commits_nothing() -> Outcome {
    let mut job = sums().filled();
    let written = job.disk.bytes_written();
    for _ in 0..5 {
        job.clock.advance(secs(1));
        job.simulation.settle()?;
    }
    assert_eq!(job.disk.bytes_written(), written);

    job.input.push(1)?;
    job.clock.advance(secs(1));
    job.simulation.settle()?;
    assert!(job.disk.bytes_written() > written, "the clock does bring checkpoints");
    assert_eq!(job.simulation.stop()?.checkpoints, 2);
    Ok(())
}
