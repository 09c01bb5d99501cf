//! A result leaves as soon as its watermark arrives, while the input is still open.

use crate::support::*;
use swiftrill::{Job, Keyed, Session, Sliding, Stream, Tumbling, Windows, count};

/// Enough that every worker owns some.
const KEYS: usize = 32;

/// In each round every key gets a record at `time`, and then the watermark goes to
/// `due`. That must bring one result for each key, with the time `due`.
fn check(rounds: &[(i64, i64)], build: impl Fn(Keyed<usize, (usize, i64)>) -> Stream<i64>) {
    for workers in [1, 2, 4] {
        let job = Job::new(volatile(workers));
        let (input, records) = job.input::<(usize, i64)>("input");
        let watermarks = swiftrill::Watermarks::punctuated(|&(key, time): &(usize, i64)| {
            (key == KEYS).then(|| at(time))
        });
        let records = records.event_time(|it| at(it.1), watermarks).filter(|it| it.0 < KEYS);
        let results = build(records.key_by(|it| it.0)).collect();
        let running = job.start().unwrap();
        for &(time, due) in rounds {
            (0..KEYS).for_each(|key| _ = input.push((key, time)).unwrap());
            input.push((KEYS, due)).unwrap();
            let mut seen = Vec::new();
            wait_until(|| {
                seen.extend(results.take());
                seen.len() >= KEYS
            });
            assert_eq!(seen, [due; KEYS], "{workers} workers");
        }
        running.stop().unwrap();
        assert_eq!(results.take(), [0; 0], "nothing more is due");
    }
}

/// Checks an accumulator and a list, which take different paths.
fn check_windows<W: Into<Windows<(usize, i64)>>>(rounds: &[(i64, i64)], shape: impl Fn() -> W) {
    check(rounds, |keyed| {
        let results = keyed.window(shape()).aggregate("window", count()).results();
        results.map(|it| it.window.max_time().as_nanos())
    });
    check(rounds, |keyed| {
        let results = keyed.window(shape()).apply("window", |_, window, _| window.max_time());
        results.results().map(|it| it.value.as_nanos())
    });
}

#[test]
fn a_tumbling_window_fires_at_its_watermark() {
    check_windows(&[(3, 9), (10, 19), (45, 49)], || Tumbling::of(ticks(10)));
}

#[test]
fn a_sliding_window_fires_at_its_watermark() {
    check_windows(&[(3, 4), (7, 9), (12, 14)], || Sliding::of(ticks(10), ticks(5)));
}

#[test]
fn a_session_fires_at_its_watermark() {
    check_windows(&[(3, 7), (20, 24)], || Session::with_gap(ticks(5)));
}

#[test]
fn a_timer_fires_at_its_watermark() {
    check(&[(3, 8), (9, 14)], |keyed| keyed.process("remind", Remind(ticks(5))));
}

#[test]
fn a_watermark_passes_through_two_windows_in_a_row() {
    check(&[(3, 9), (15, 19)], |keyed| {
        let first = keyed.window(Tumbling::of(ticks(5))).aggregate("first", count()).results();
        let regrouped = first.key_by(|it| it.key + 1).window(Tumbling::of(ticks(10)));
        regrouped.aggregate("second", count()).results().map(|it| it.window.max_time().as_nanos())
    });
}
