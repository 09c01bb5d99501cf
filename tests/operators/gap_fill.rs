//! Fillers for empty windows.

use crate::events::*;
use crate::support::*;
use std::collections::BTreeMap;
use swiftrill::*;

const SIZE: i64 = 5;

/// The key, the window's number, and the count, to which each filler adds 100.
type Bar = (u8, i64, u64);

fn bars(events: Stream<Event>, lateness: i64, max_windows: u64) -> Outputs<Bar, Event> {
    let windows = events.key_by(|event| event.key).window(Tumbling::of(ticks(SIZE)));
    let counts = windows.allowed_lateness(ticks(lateness)).aggregate("counts", count());
    let filled = counts.results().fill_gaps("filled", max_windows, |previous| previous + 100);
    let bars = filled.with_time().map(|(time, it)| {
        assert_eq!(time, it.window.max_time());
        (it.key, it.window.start.as_nanos().div_euclid(SIZE), it.value)
    });
    (bars.collect(), counts.late().collect())
}

#[test]
fn each_key_is_filled_in_order_up_to_its_limit_and_the_end_of_the_stream() {
    for_random_events(80, |input, random, context| {
        let max_windows = [0, 1, 3, 20, u64::MAX][random.usize(..5)];
        let mut actual = run_somehow(input, random, |events| bars(events, 0, max_windows));
        let mut real = BTreeMap::<(u8, i64), u64>::new();
        for event in input {
            let window = event.time.div_euclid(SIZE);
            if window * SIZE + SIZE - 1 > event.watermark {
                *real.entry((event.key, window)).or_default() += 1;
            }
        }
        let end = real.keys().map(|(_, window)| *window).max().unwrap();
        let mut expected = Vec::new();
        for (&(key, window), &count) in &real {
            expected.push((key, window, count));
            let empty = (window + 1..=end).take_while(|next| !real.contains_key(&(key, *next)));
            expected
                .extend(empty.zip(1..=max_windows).map(|(it, nth)| (key, it, count + 100 * nth)));
        }
        assert_same(by_key(&mut actual.results, |bar| bar.0), &expected, context);
    });
}

/// What comes out for key 0 after each of these keys and times.
fn output_after_each(rows: &[(u8, i64)], lateness: i64) -> Vec<Vec<(i64, u64)>> {
    let job = Job::new(volatile(2));
    let (input, stream) = job.input("events");
    let (output, _) = bars(timed(stream), lateness, 3);
    let mut simulation = job.simulate(0).unwrap();
    let step = |event| {
        input.try_push(event).unwrap();
        simulation.settle().unwrap();
        output.take().into_iter().filter(|bar| bar.0 == 0).map(|bar| (bar.1, bar.2)).collect()
    };
    events(0, rows.iter().map(|(key, time)| (*key, *time, 0))).into_iter().map(step).collect()
}

#[test]
fn a_filler_comes_as_soon_as_the_watermark_passes_its_window() {
    assert_eq!(
        output_after_each(&[(0, 0), (1, 5), (1, 9), (1, 10), (1, 99)], 0),
        [vec![], vec![(0, 1)], vec![], vec![(1, 101)], vec![(2, 201), (3, 301)]]
    );
}

#[test]
fn a_correction_passes_at_once_and_only_the_latest_window_sets_later_fillers() {
    let output = output_after_each(&[(0, 0), (1, 15), (0, 6), (0, 1), (1, 99)], 50);
    assert_eq!(output[1], [(0, 1), (1, 101), (2, 201)]);
    assert_eq!(output[2..], [vec![(1, 1)], vec![(0, 2)], vec![(3, 101), (4, 201)]]);
}

fn fill(windows: &[(i64, i64)]) -> Result<Vec<i64>, Error> {
    let results: Vec<_> = windows.iter().map(|it| window_result(0, it.0..it.1, 0)).collect();
    let starts = finish(volatile(1), |job| {
        let timed = job
            .iter("results", results)
            .event_time(|it| it.window.max_time(), Watermarks::at_end());
        timed.fill_gaps("filled", u64::MAX, |_| 0).map(|it| it.window.start.as_nanos()).collect()
    });
    Ok(starts?.take())
}

#[test]
fn results_ahead_of_the_watermark_wait_for_the_windows_before_them() {
    assert_eq!(fill(&[(30, 40), (0, 10), (30, 40), (10, 20)]).unwrap(), [0, 10, 20, 30, 30]);
}

#[test]
fn filling_stops_where_time_ends() {
    assert_eq!(fill(&[(i64::MAX - 15, i64::MAX - 5)]).unwrap(), [i64::MAX - 15]);
}

#[test]
fn sliding_and_session_windows_are_an_error() {
    for other in [(5, 15), (20, 40)] {
        let error = fill(&[(0, 10), other]).unwrap_err().to_string();
        assert!(error.contains("only between tumbling windows of one size"), "{error}");
    }
}
