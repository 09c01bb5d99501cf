//! Whatever fails and whenever, the committed output is that of a run with no faults.

use crate::ledger::Ledger;
use crate::partitions::Partitions;
use crate::support::*;
use fastrand::Rng;
use std::convert::identity;
use std::fmt::Debug;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{
    Context, Error, ErrorKind, Job, Keyed, KeyedProcess, ListState, MapState, Report, Session,
    Sliding, Stream, Timers, Tumbling, ValueState, Watermarks, WindowOutputs, Windows, count, secs,
    sum,
};

const RECORDS: i64 = 1_500;

/// The key, the time and the value.
type Event = (u16, i64, i64);

/// One run of a job, which ends by a crash or a stop unless the input ends first.
fn attempt(
    build: impl Fn(&Job) -> Stream<String>,
    (disk, ledger): (&SimDisk, &Ledger),
    random: &mut Rng,
) -> Result<Option<Report>, Error> {
    let clock = SimClock::default();
    let job = Job::new(durable(disk, random.usize(1..=4)).clock(clock.clone()));
    build(&job).sink("ledger", ledger.clone());
    disk.fail_after(if random.u8(..3) == 0 { random.u64(..80) } else { u64::MAX });
    let mut simulation = job.simulate(random.u64(..))?;
    let pace = random.u8(1..20);
    for _ in 0..random.usize(..120) {
        if random.u8(..pace) == 0 {
            clock.advance(secs(1));
        }
        simulation.step()?;
    }
    if random.u8(..5) == 0 { simulation.stop().map(Some) } else { Ok(simulation.report()) }
}

fn check(build: impl Fn(&Job) -> Stream<String>) {
    let job = Job::new(volatile(1));
    let lines = build(&job).collect();
    let faultless = job.simulate(0).unwrap().wait().unwrap();
    let expected = sorted(lines.take());

    let mut resumed_midway = 0;
    for seed in seeds(5) {
        let (disk, ledger, mut random) =
            (SimDisk::new(seed), Ledger::default(), Rng::with_seed(seed));
        let report = (0..1_000).find_map(|_| {
            match attempt(&build, (&disk, &ledger), &mut random) {
                Ok(Some(report)) if report.finished => return Some(report),
                Ok(_) => {}
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Storage, "seed {seed}: {error}");
                    assert!(error.to_string().contains("simulated disk"), "seed {seed}: {error}");
                }
            }
            resumed_midway += usize::from((1..expected.len()).contains(&ledger.committed().len()));
            // Otherwise only the process died, and what it had not synced is still there.
            if random.u8(..4) > 0 {
                disk.power_cut();
            }
            None
        });
        let report = report.unwrap_or_else(|| panic!("seed {seed} never finishes"));
        assert_same(&ledger.committed(), &expected, &format!("seed {seed}"));
        let totals = |report: &Report| (report.records_read, report.late_records);
        assert_eq!(totals(&report), totals(&faultless), "seed {seed}");
    }
    assert!(resumed_midway > 0, "no fault fell in the middle of the output");
}

/// A few keys are hot, and some events are late.
fn event(number: i64) -> Event {
    let mut random = Rng::with_seed(number.cast_unsigned());
    let key = if random.bool() { random.u16(..6) } else { random.u16(..200) };
    let delay = if random.u8(..8) == 0 { random.i64(0..120) } else { random.i64(0..10) };
    (key, number / 2 - delay, number)
}

fn keyed(numbers: Stream<i64>, delay: i64) -> Keyed<u16, Event> {
    let watermarks = Watermarks::out_of_order(ticks(delay));
    numbers.map(event).event_time(|event| at(event.1), watermarks).key_by(|event| event.0)
}

fn partitioned(job: &Job, count: usize) -> Stream<i64> {
    let source = Partitions::new(count);
    for partition in 0..count {
        source.append(partition, (partition as i64..RECORDS).step_by(count));
        source.end(partition);
    }
    job.source("numbers", source)
}

/// One partition, so that each key's order and what is late are the same in every run.
fn events(job: &Job) -> Keyed<u16, Event> {
    keyed(partitioned(job, 1), 5)
}

fn lines<T: Debug + Send + 'static>(stream: Stream<T>) -> Stream<String> {
    stream.map(|record| format!("{record:?}"))
}

fn window_lines<V: Debug + Send + 'static>(
    outputs: WindowOutputs<u16, V, Event>,
) -> Stream<String> {
    let results = outputs
        .results()
        .map(|it| (it.key, it.window.start.as_nanos(), it.window.end.as_nanos(), it.value));
    lines(results).connect(lines(outputs.late())).map(identity, identity)
}

fn totals(events: Keyed<u16, Event>, windows: impl Into<Windows<Event>>) -> Stream<String> {
    let windowed = events.window(windows).allowed_lateness(ticks(30));
    window_lines(windowed.aggregate("totals", (count(), sum(|event: &Event| event.2))))
}

fn lists(events: Keyed<u16, Event>, windows: impl Into<Windows<Event>>) -> Stream<String> {
    let windowed = events.window(windows).allowed_lateness(ticks(30));
    window_lines(windowed.apply("lists", |_, _, events| values(events)))
}

fn values(events: &[Event]) -> Vec<i64> {
    events.iter().map(|event| event.2).collect()
}

fn sliding() -> Sliding {
    Sliding::of(ticks(50), ticks(20))
}

/// Grows, shrinks and clears every kind of state, and shows all of it on every call.
#[derive(Clone)]
struct Churn;

type Everything = (ValueState<i64>, ListState<i64>, MapState<i64, i64>, Timers);

fn show((value, list, map, timers): &Everything, cx: &mut Context<'_, u16, String>) {
    let (list, map) = (Vec::from_iter(list.iter()), Vec::from_iter(map.iter()));
    let state = (value.get(), list, map, timers.earliest().map(|time| time.as_nanos()));
    cx.emit(format!("{} at {}: {state:?}", cx.key(), cx.time().as_nanos()));
}

impl KeyedProcess<u16, Event> for Churn {
    type State = Everything;
    type Output = String;
    const STATE_NAMES: &[&str] = &["value", "list", "map", "timers"];

    fn on_record(
        &mut self,
        (_, time, number): Event,
        state: &mut Everything,
        cx: &mut Context<'_, u16, String>,
    ) -> Outcome {
        let (value, list, map, timers) = state;
        match number % 29 {
            0 => list.clear(),
            1 => map.clear(),
            2 => timers.clear(),
            _ => {
                *value.get_or_default() += number;
                list.push(number);
                *map.get_or_default(number % 7) += 1;
                timers.register(at(time + number % 40));
            }
        }
        show(state, cx);
        Ok(())
    }

    fn on_timer(&mut self, state: &mut Everything, cx: &mut Context<'_, u16, String>) -> Outcome {
        show(state, cx);
        let (value, list, map, _) = state;
        value.clear();
        if let Some(number) = list.pop_front() {
            map.remove(&(number % 7));
        }
        Ok(())
    }
}

#[test]
fn values_lists_maps_and_timers_survive() {
    check(|job| events(job).process("churn", Churn));
}

#[test]
fn rolling_sums_survive() {
    check(|job| lines(events(job).sum("sums", |event| event.2)));
}

#[test]
fn tumbling_slices_survive() {
    check(|job| totals(events(job), Tumbling::of(ticks(40))));
}

#[test]
fn sliding_slices_survive() {
    check(|job| totals(events(job), sliding()));
}

#[test]
fn sliding_accumulators_that_depend_on_order_survive() {
    let hash = |held: Event, next: Event| (next.0, next.1, (held.2 * 31 + next.2) % 1009);
    check(|job| window_lines(events(job).window(sliding()).reduce("hashes", hash)));
}

#[test]
fn sliding_lists_survive() {
    check(|job| lists(events(job), sliding()));
}

#[test]
fn session_accumulators_survive() {
    check(|job| totals(events(job), Session::with_gap(ticks(8))));
}

#[test]
fn session_lists_survive() {
    let gap = |event: &Event| ticks(1 + event.2 % 15);
    check(|job| lists(events(job), Session::with_dynamic_gap(gap)));
}

#[test]
fn count_windows_survive() {
    check(|job| lines(events(job).count_window(3).aggregate("threes", sum(|it: &Event| it.2))));
}

#[test]
fn sliding_count_windows_survive() {
    check(|job| lines(events(job).sliding_count_window(5, 2).apply("fives", |_, it| values(it))));
}

#[test]
fn an_iterator_resumes_where_it_was() {
    check(|job| totals(keyed(job.iter("numbers", 0..4 * RECORDS), 5), Tumbling::of(ticks(400))));
}

/// No event is this far behind, so none is late however the partitions interleave.
const ANY_DELAY: i64 = 120;

#[test]
fn a_generator_resumes_where_it_was() {
    check(|job| {
        let numbers = job.generate("numbers", 6 * RECORDS.cast_unsigned(), u64::cast_signed);
        totals(keyed(numbers, ANY_DELAY), Tumbling::of(ticks(400)))
    });
}

#[test]
fn partitions_resume_on_other_workers() {
    check(|job| totals(keyed(partitioned(job, 3), ANY_DELAY), sliding()));
}

#[test]
fn both_arms_of_a_diamond_are_cut_at_one_place() {
    check(|job| {
        let windowed = events(job).window(Tumbling::of(ticks(20)));
        let counts = windowed.aggregate("counts", count()).results().map(|it| (it.key, it.value));
        let detour = counts.clone().key_by(|it| it.0 % 7).reduce("detour", |_, next| next);
        let both = counts.connect(detour).key_by(|it| it.0 % 3, |it| it.0 % 5);
        let counts = both.window(Tumbling::of(ticks(60))).aggregate("both", count());
        lines(counts.results())
    });
}
