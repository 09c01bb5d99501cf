//! A checkpoint costs what changed.

use crate::support::*;
use std::path::Path;
use swiftrill::testing::{SimClock, SimDisk, Simulation};
use swiftrill::*;

const FEW_RECORDS_BYTES: u64 = 400;
/// Room for a plain manifest, and far less than the states below take.
const SMALL_BYTES: u64 = 1_000;
const MANY: i64 = 5_000;
const MILLION: i64 = 1_000_000;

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
        let (input, numbers) = job.volatile_input("input");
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
        let names = self.disk.list(Path::new("state")).unwrap().into_iter();
        let newest = names.filter(|name| name.to_string_lossy().ends_with(".manifest")).max();
        let manifest = self.disk.map(&Path::new("state").join(newest.unwrap()), u64::MAX).unwrap();
        let logged = bytes - manifest.size();
        assert!(logged < FEW_RECORDS_BYTES, "it logged {logged} bytes");
        assert!(manifest.size() < 2 * SMALL_BYTES, "its manifest has {} bytes", manifest.size());
    }

    fn filled(mut self) -> Self {
        assert!(self.cost(0..MANY) > 20 * SMALL_BYTES);
        self
    }

    fn with_a_million(mut self) -> Self {
        assert!(self.cost([MILLION]) > MILLION.cast_unsigned());
        self
    }

    /// The bytes that it takes to let a second pass, with a checkpoint.
    fn idle_cost(&mut self) -> u64 {
        let before = self.disk.bytes_written();
        self.clock.advance(secs(1));
        self.simulation.settle().unwrap();
        self.disk.bytes_written() - before
    }
}

fn sums() -> Metered {
    Metered::new(|numbers| numbers.key_by(|n| *n).sum("sums", |n| *n))
}

#[test]
fn bytes_follow_the_share_of_keys_that_changed() {
    const KEYS: i64 = 20 * MANY;
    fn check<R>(build: fn(Keyed<i64, i64>) -> R) {
        let mut job = Metered::new(|shares| {
            let keys = shares.flat_map(|share| (0..KEYS).step_by(share as usize));
            build(keys.event_time(|_| at(0), Watermarks::at_end()).key_by(|key| *key))
        });
        let whole = job.cost([1]);
        for share in [10, 100] {
            let (bytes, fair) = (job.cost([share]), whole / share.cast_unsigned());
            assert!(bytes.abs_diff(fair) < fair / 10, "1/{share}: {bytes} of {whole}");
        }
    }
    check(|keys| keys.sum("sums", |_| 1));
    check(|keys| keys.window(Tumbling::of(ticks(10))).aggregate("sliced", count()));
    check(|keys| keys.window(Tumbling::of(ticks(10))).apply("lists", |_, _, all| all.len()));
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
        MILLION => list.extend(0..MILLION),
        _ => list.push(number),
    };
    let mut job = Metered::with_state(|_| 0, change).with_a_million();
    [7, -1, -2].into_iter().for_each(|number| job.assert_small([number]));
}

#[test]
fn a_map_writes_the_entries_that_changed() {
    let change = |number: i64, map: &mut MapState<i64, u32>| match number {
        -1 => drop(map.remove(&9)),
        -2 => map.clear(),
        MILLION => (0..MILLION).for_each(|key| _ = map.insert(key, 0)),
        _ => *map.get_or_default(number) += 1,
    };
    let mut job = Metered::with_state(|_| 0, change).with_a_million();
    [7, MILLION + 1, -1, -2].into_iter().for_each(|number| job.assert_small([number]));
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
    assert_eq!([(); 5].map(|()| job.idle_cost()), [0; 5]);

    job.input.push(1)?;
    assert!(job.idle_cost() > 0, "the clock does bring checkpoints");
    assert_eq!(job.simulation.stop()?.checkpoints, 2);
    Ok(())
}

#[test]
fn an_idle_job_whose_watermark_follows_the_clock_writes_only_manifests() {
    let mut job = Metered::new(|numbers| {
        let windowed = numbers.ingestion_time().key_by(|n| *n).window(Tumbling::of(hours(24)));
        windowed.aggregate("daily", count())
    })
    .filled();
    let costs = [(); 5].map(|()| job.idle_cost());
    assert!(costs.iter().all(|bytes| *bytes < SMALL_BYTES), "{costs:?}");
}

/// All records have one key and wait for the watermark. One more costs the same wherever it falls.
fn check_one_more<R>(build: impl FnOnce(Stream<i64>) -> R) {
    let timed = |times: Stream<i64>| times.event_time(|time| at(*time), Watermarks::at_end());
    let mut job = Metered::new(|times| build(timed(times))).filled();
    [MANY, MANY / 2, -1].into_iter().for_each(|time| job.assert_small([time]));
}

#[test]
fn a_window_writes_only_the_new_record() {
    check_one_more(|it| it.window_all(Tumbling::of(secs(1))).apply("all", |_, _, all| all.len()));
}

#[test]
fn a_key_with_many_windows_writes_only_the_one_that_changed() {
    check_one_more(|it| it.window_all(Tumbling::of(ticks(1))).aggregate("sliced", count()));
    check_one_more(|it| {
        let windowed = it.window_all(Tumbling::of(ticks(1))).trigger(CountTrigger::of(9));
        windowed.aggregate("w", count())
    });
}

#[test]
fn a_key_with_many_timers_writes_only_the_new_one() {
    check_one_more(|times| times.key_by(|_| ()).process("remind", Remind(secs(1))));
}

fn both_sides(times: Stream<i64>) -> Keyed<(), Either<i64, i64>> {
    times.clone().connect(times).key_by(|_| (), |_| ())
}

#[test]
fn a_join_writes_only_the_new_records() {
    let bounds = Offset::ZERO..=Offset::ZERO;
    check_one_more(|times| both_sides(times).interval_join("interval", bounds, |_| ()));
    check_one_more(|times| both_sides(times).as_of_join("as-of", |_, _| ()));
}

#[test]
fn sorting_and_trailing_write_only_the_new_record() {
    check_one_more(|times| times.sort_by_time("sorted"));
    check_one_more(|times| times.key_by(|_| ()).trailing(secs(1)).aggregate("trailing", count()));
}

/// Keeps every record, in operator state or in broadcast state.
#[derive(Clone)]
struct Hoard;

type Silent<'a> = Context<'a, (), ()>;

impl Process<i64> for Hoard {
    type Item = i64;
    type Output = ();

    fn on_record(&mut self, n: i64, items: &mut ListState<i64>, _: &mut Silent<'_>) -> Outcome {
        items.push(n);
        Ok(())
    }
}

impl BroadcastProcess<i64, i64> for Hoard {
    type Shared = MapState<i64, u32>;
    type Output = ();

    fn on_broadcast(&mut self, n: i64, seen: &mut Self::Shared, _: &mut Silent<'_>) -> Outcome {
        *seen.get_or_default(n) += 1;
        Ok(())
    }

    fn on_record(&mut self, _: i64, _: &Self::Shared, _: &mut Silent<'_>) -> Outcome {
        Ok(())
    }
}

#[test]
fn operator_state_writes_only_the_new_item() {
    check_one_more(|numbers| numbers.process("hoard", Hoard));
}

#[test]
fn broadcast_state_writes_only_the_entry_that_changed() {
    check_one_more(|numbers| numbers.clone().process_with("hoard", numbers.broadcast(), Hoard));
}
