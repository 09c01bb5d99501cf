//! Seeded inputs, and ways to run a job on them.

use crate::support::*;
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use std::fmt::Debug;
use std::ops::Range;
use std::sync::LazyLock;
use swiftrill::testing::SimDisk;
use swiftrill::{
    Collected, Job, Stream, Tumbling, Watermarks, Window, WindowResult, WithLate, sum,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    pub key: u8,
    /// Its place in the input.
    pub id: usize,
    pub time: i64,
    pub value: i64,
    /// The watermark that it meets, and the one that it leaves behind.
    pub watermark: i64,
    pub next_watermark: i64,
}

/// Events of these keys, times and values, with a watermark that is `delay` behind.
pub fn events(delay: i64, rows: impl IntoIterator<Item = (u8, i64, i64)>) -> Vec<Event> {
    let mut next_watermark = i64::MIN;
    let event = |(id, (key, time, value)): (usize, (u8, i64, i64))| {
        let watermark = next_watermark;
        next_watermark = watermark.max(time.saturating_sub(delay).saturating_sub(1));
        Event { key, id, time, value, watermark, next_watermark }
    };
    rows.into_iter().enumerate().map(event).collect()
}

/// Times on both sides of zero, with ties, pauses, and none, few or many out of order.
pub fn random_events(random: &mut Rng) -> Vec<Event> {
    let (keys, step) = (random.u8(1..=4), random.i64(1..=4));
    let (stray_percent, reach) = ([0, 1, 10, 60][random.usize(..4)], 1 << random.u8(1..9));
    let (delay, mut now) = (random.i64(0..=reach), -200);
    let row = |_| {
        now += random.i64(0..=step) + if random.u8(..100) == 0 { random.i64(0..200) } else { 0 };
        let behind = if random.u8(..100) < stray_percent { random.i64(0..=reach) } else { 0 };
        // Higher keys are rarer.
        (random.u8(..keys).min(random.u8(..keys)), now - behind, random.i64(-9..=9))
    };
    events(delay, (0..400).map(row))
}

pub fn timed(events: Stream<Event>) -> Stream<Event> {
    let watermarks = Watermarks::punctuated(|event: &Event| Some(at(event.next_watermark)));
    events.event_time(|event| at(event.time), watermarks)
}

/// A job's results, its late records, and how many of those it counted.
pub struct Run<U, L> {
    pub results: Vec<U>,
    pub late: Vec<L>,
    pub late_count: u64,
}

impl<U, L: Ord + Debug> Run<U, L> {
    #[track_caller]
    pub fn assert_late(self, expected: Vec<L>, context: &str) {
        assert_eq!(self.late_count, expected.len() as u64, "with {context}");
        assert_same(&sorted(self.late), &sorted(expected), context);
    }
}

pub type Outputs<U, L> = (Collected<U>, Collected<L>);

pub fn collect<U: Send + 'static, L: Send + 'static>(outputs: WithLate<U, L>) -> Outputs<U, L> {
    (outputs.results().collect(), outputs.late().collect())
}

/// Runs the input in one go.
pub fn run<U, L>(
    input: &[Event],
    workers: usize,
    build: impl FnOnce(Stream<Event>) -> Outputs<U, L>,
) -> Run<U, L> {
    let job = Job::new(volatile(workers));
    let (results, late) = build(timed(job.iter("events", input.to_vec())));
    let late_count = job.simulate(0).unwrap().wait().unwrap().late_records;
    Run { results: results.take(), late: late.take(), late_count }
}

/// One time in three, runs the input in one go. Otherwise it goes in pieces, each on some number of
/// workers, with checkpoints on the way and a crash after each.
pub fn run_somehow<U, L>(
    input: &[Event],
    random: &mut Rng,
    build: impl Fn(Stream<Event>) -> Outputs<U, L>,
) -> Run<U, L> {
    if random.u8(..3) == 0 {
        return run(input, random.usize(1..=4), build);
    }
    run_in_pieces(input, 200, random, build)
}

/// Runs the input in pieces of up to `longest` events.
pub fn run_in_pieces<U, L>(
    input: &[Event],
    longest: usize,
    random: &mut Rng,
    build: impl Fn(Stream<Event>) -> Outputs<U, L>,
) -> Run<U, L> {
    let (disk, mut rest) = (SimDisk::new(random.u64(..)), input);
    let mut whole = Run { results: Vec::new(), late: Vec::new(), late_count: 0 };
    loop {
        let job = Job::new(durable(&disk, random.usize(1..=4)));
        let (pushed, stream) = job.volatile_input("events");
        let (results, late) = build(timed(stream));
        let mut keep_output = || {
            whole.results.extend(results.take());
            whole.late.extend(late.take());
        };
        let mut simulation = job.simulate(random.u64(..)).unwrap();
        let Some(piece) = rest.split_off(..random.usize(1..=longest).min(rest.len().max(1))) else {
            let late_count = simulation.drain().unwrap().late_records;
            keep_output();
            return Run { late_count, ..whole };
        };
        for event in piece {
            pushed.try_push(*event).unwrap();
            match random.u8(..40) {
                0 => _ = simulation.checkpoint().unwrap(),
                _ => drop(simulation.step().unwrap()),
            }
        }
        simulation.checkpoint().unwrap();
        keep_output();
        rest.iter().take(10).for_each(|undone| _ = pushed.try_push(*undone).unwrap());
        simulation.settle().unwrap();
        drop(simulation);
        disk.power_cut();
    }
}

/// Calls `check` with an input for each of some seeds.
pub fn for_random_events(count: u64, check: impl Fn(&[Event], &mut Rng, &str)) {
    for seed in seeds(count) {
        let random = &mut Rng::with_seed(seed);
        check(&random_events(random), random, &format!("seed {seed}"));
    }
}

/// Groups the items by key, and keeps the order within each.
pub fn by_key<T, K: Ord>(items: &mut [T], key: impl FnMut(&T) -> K) -> &[T] {
    items.sort_by_key(key);
    items
}

/// A result as if a window operator had fired it. Only the engine can make one, but any can be
/// changed.
pub fn window_result(key: usize, times: Range<i64>, value: i64) -> WindowResult<usize, i64> {
    static FIRED: LazyLock<WindowResult<usize, i64>> = LazyLock::new(|| {
        let fired = finish(volatile(1), |job| {
            let windows =
                in_order(job.iter("one", [0])).key_by(|_| 0).window(Tumbling::of(ticks(1)));
            windows.aggregate("sum", sum(|time: &i64| *time)).results().collect()
        });
        fired.unwrap().take().remove(0)
    });
    let mut result = FIRED.clone();
    (result.key, result.value) = (key, value);
    result.window = Window { start: at(times.start), end: at(times.end) };
    result
}
