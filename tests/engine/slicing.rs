//! The sliced path, the general path and a naive model give the same firings and late records.

use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use swiftrill::{Job, Sliding, Tumbling, Watermarks, count, sum};

/// The key, the time and the value.
type Event = (u8, i64, i64);
/// The key, the window's start, and the count and sum.
type Firing = (u8, i64, (u64, i64));

#[derive(Clone, Copy, Debug)]
struct Shape {
    size: i64,
    slide: i64,
    offset: i64,
    lateness: i64,
    delay: i64,
}

#[derive(Clone, Copy, Debug)]
enum Path {
    Sliced,
    General,
}

/// Keeps every window for ever, and follows Flink's rules one event at a time.
fn model(shape: Shape, events: &[Event]) -> (Vec<Firing>, Vec<Event>) {
    let Shape { size, slide, offset, lateness, delay } = shape;
    let (mut windows, mut firings, mut late) = (BTreeMap::new(), Vec::new(), Vec::new());
    let mut watermark = i64::MIN;
    for (index, &(key, time, value)) in events.iter().enumerate() {
        let starts = (time - size + 1..=time).filter(|start| (start - offset) % slide == 0);
        let live: Vec<_> = starts.filter(|start| start + size - 1 + lateness > watermark).collect();
        if live.is_empty() && time + lateness <= watermark {
            late.push((key, time, value));
        }
        for start in live {
            let last = start + size - 1;
            let totals: &mut (u64, i64) = windows.entry((last, key)).or_default();
            *totals = (totals.0 + 1, totals.1 + value);
            if last <= watermark {
                firings.push((key, start, *totals));
            }
        }
        let next = if index + 1 == events.len() { i64::MAX } else { time - delay - 1 };
        if next > watermark {
            let completed = windows.range((watermark + 1, 0)..=(next, u8::MAX));
            firings.extend(completed.map(|(&(last, key), totals)| (key, last + 1 - size, *totals)));
            watermark = next;
        }
    }
    in_lanes(firings, late)
}

/// The sorts are stable, so the order within a window, and within a key, still counts.
fn in_lanes(mut firings: Vec<Firing>, mut late: Vec<Event>) -> (Vec<Firing>, Vec<Event>) {
    firings.sort_by_key(|&(key, start, _)| (key, start));
    late.sort_by_key(|event| event.0);
    (firings, late)
}

fn run(path: Path, shape: Shape, events: &[Event], random: &mut Rng) -> (Vec<Firing>, Vec<Event>) {
    let job = Job::new(volatile(random.usize(1..=5)));
    let windowed = job
        .iter("events", events.to_vec())
        .event_time(|event| at(event.1), Watermarks::out_of_order(ticks(shape.delay)))
        .key_by(|event| event.0)
        .window(Sliding::of(ticks(shape.size), ticks(shape.slide)).offset(ticks(shape.offset)))
        .allowed_lateness(ticks(shape.lateness));
    let outputs = match path {
        Path::Sliced => windowed.aggregate("window", (count(), sum(|event: &Event| event.2))),
        Path::General => windowed.apply("window", |_, _, events| {
            (events.len() as u64, events.iter().map(|event| event.2).sum())
        }),
    };
    let firings = outputs.results().map(|it| (it.key, it.window.start.as_nanos(), it.value));
    let (firings, late) = (firings.collect(), outputs.late().collect());
    let report = job.simulate(random.u64(..)).unwrap().wait().unwrap();
    let (firings, late) = in_lanes(firings.take(), late.take());
    assert_eq!(report.late_records, late.len() as u64);
    (firings, late)
}

fn check(shape: Shape, events: &[Event], seed: u64) {
    let (firings, late) = model(shape, events);
    for path in [Path::Sliced, Path::General] {
        let actual = run(path, shape, events, &mut Rng::with_seed(seed));
        let context = format!("seed {seed}, {path:?}, {shape:?}");
        assert_same(&actual.0, &firings, &context);
        assert_same(&actual.1, &late, &context);
    }
}

#[test]
fn both_paths_match_the_model_for_any_shape() {
    for seed in seeds(120) {
        let mut random = Rng::with_seed(seed);
        let shape = Shape {
            size: random.i64(1..25),
            slide: random.i64(1..15),
            offset: random.i64(0..30),
            lateness: random.i64(-15..30).max(0),
            delay: random.i64(0..10),
        };
        let (keys, disorder, mut now) = (random.u8(1..12), random.i64(1..60), -200);
        let events: Vec<Event> = (0..random.usize(1..600))
            .map(|_| {
                now += if random.u8(..50) == 0 { random.i64(0..100) } else { random.i64(0..2) };
                (random.u8(..keys), now - random.i64(0..disorder), random.i64(-99..99))
            })
            .collect();
        check(shape, &events, seed);
    }
}

#[test]
fn both_paths_match_the_model_with_more_open_slices_than_the_combiner_keeps() {
    let mut random = Rng::with_seed(0);
    let events: Vec<Event> =
        (0..6_000).map(|n| (random.u8(..3), random.i64(0..6_000), n)).collect();
    check(Shape { size: 3, slide: 2, offset: 0, lateness: 100, delay: 5_000 }, &events, 0);
}

#[test]
fn no_record_is_lost_as_the_combiner_fills_up_pauses_and_resumes() {
    // Distinct keys overfill its table and fail its trial. The few hot ones outlast the pause.
    const DISTINCT: i64 = 200_000;
    const RECORDS: i64 = 2_400_000;
    const SIZE: i64 = 1_000_000;
    let key_of = |n: &i64| if *n < DISTINCT { *n } else { n % 8 };
    let results = finish(volatile(2), |job| {
        let numbers = job.iter("numbers", 0..RECORDS);
        let watermarks = Watermarks::punctuated(|n: &i64| (n % 4096 == 0).then(|| at(*n)));
        let keyed = numbers.event_time(|n| at(*n), watermarks).key_by(key_of);
        let sums = keyed.window(Tumbling::of(ticks(SIZE))).aggregate("sums", sum(|n: &i64| *n));
        sums.results().map(|it| (it.window.start.as_nanos() / SIZE, it.key, it.value)).collect()
    });
    let mut expected: Vec<_> = (8..DISTINCT).map(|key| (0, key, key)).collect();
    let mut hot = [[0; 8]; 3];
    for n in (0..8).chain(DISTINCT..RECORDS) {
        hot[(n / SIZE) as usize][n as usize % 8] += n;
    }
    for (window, sums) in (0..).zip(hot) {
        expected.extend((0..).zip(sums).map(|(key, sum)| (window, key, sum)));
    }
    assert_same(&sorted(results.unwrap().take()), &sorted(expected), "one partition");
}

#[test]
fn a_seed_replays_the_very_order_of_the_results() -> Outcome {
    let run = || {
        let results = finish(volatile(3), |job| {
            let keyed = in_order(job.iter("times", 0..5_000)).key_by(|time| time % 97);
            let windowed = keyed.window(Sliding::of(ticks(1_000), ticks(250)));
            windowed.aggregate("counts", count()).results().collect()
        });
        results.map(|results| results.take())
    };
    assert_same(&run()?, &run()?, "the second run");
    Ok(())
}
