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
    let (input, stream) = job.volatile_input("events");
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
fn results_of_an_unknown_shape_must_be_of_tumbling_windows() {
    for other in [(5, 15), (20, 40)] {
        let error = fill(&[(0, 10), other]).unwrap_err().to_string();
        assert!(error.contains("only between tumbling windows of one size"), "{error}");
    }
}

/// The key, the window and the count of each result, for events of these keys and times.
fn filled(
    config: Config,
    windows: impl Into<Windows<Event>>,
    rows: &[(u8, &str)],
) -> Result<Vec<(u8, String, u64)>, Error> {
    let nanos = |time: &str| time.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64;
    let input = events(0, rows.iter().map(|(key, time)| (*key, nanos(time), 0)));
    let bars = finish(config, |job| {
        let windows = timed(job.iter("events", input)).key_by(|it| it.key).window(windows);
        let counts = windows.allowed_lateness(hours(2_000)).aggregate("counts", count()).results();
        let filled = counts.filter(|it| it.value > 0).fill_gaps("filled", 3, |_| 0);
        filled.map(|it| (it.key, it.window.start.to_string(), it.value)).collect()
    });
    Ok(sorted(bars?.take()))
}

fn starts_of_first_key(bars: Result<Vec<(u8, String, u64)>, Error>) -> Vec<String> {
    let own = bars.unwrap().into_iter().filter(|bar| bar.0 == 0);
    own.map(|(_, start, count)| format!("{} {count}", &start[5..16])).collect()
}

#[test]
fn days_are_filled_across_a_change_of_the_clocks() {
    let rows = [(0, "2024-03-30T12:00Z"), (0, "2024-04-02T12:00Z")];
    for config in [volatile(1), volatile(3).batch()] {
        assert_eq!(
            starts_of_first_key(filled(config, Calendar::days("Europe/Paris"), &rows)),
            ["03-29T23:00 1", "03-30T23:00 0", "03-31T22:00 0", "04-01T22:00 1"]
        );
    }
}

#[test]
fn the_months_that_a_correction_has_missed_count_against_its_limit() {
    let rows = [(1, "2024-03-05T00:00Z"), (0, "2024-01-20T00:00Z"), (1, "2024-09-05T00:00Z")];
    assert_eq!(
        starts_of_first_key(filled(volatile(1), Calendar::months("UTC"), &rows)),
        ["01-01T00:00 1", "03-01T00:00 0", "04-01T00:00 0"]
    );
}

#[test]
fn sliding_windows_are_filled_at_each_slide() {
    let rows = [(0, "2024-01-01T01:30Z"), (1, "2024-01-01T03:30Z")];
    assert_eq!(
        starts_of_first_key(filled(volatile(2), Sliding::of(hours(2), hours(1)), &rows)),
        ["01-01T00:00 1", "01-01T01:00 1", "01-01T02:00 0", "01-01T03:00 0"]
    );
}

#[test]
fn windows_that_have_no_next_one_are_a_mistake() {
    let shapes = [Windows::from(Session::with_gap(secs(1))), Global.into()];
    for (shape, name) in shapes.into_iter().zip(["sessions", "the global window"]) {
        let message = format!(
            "invalid job: `filled` fills gaps between tumbling, sliding or calendar windows, and \
             comes after {name}"
        );
        assert_fails(filled(volatile(1), shape, &[]), ErrorKind::InvalidJob, &message);
    }
}

#[test]
fn an_early_result_marks_the_end_of_the_stream_also_after_a_restore() {
    let disk = swiftrill::testing::SimDisk::new(0);
    let build = |events: Stream<Event>| {
        let events = events.event_time(|it| at(it.time), Watermarks::at_end());
        let windows = events.key_by(|it| it.key).window(Tumbling::of(ticks(SIZE)));
        let counts = windows.trigger(CountTrigger::of(1)).aggregate("counts", count()).results();
        counts
            .fill_gaps("filled", 9, |_| 0)
            .map(|it| (it.key, it.window.start.as_nanos()))
            .collect()
    };
    feed(durable(&disk, 1), events(0, [(0, 0, 0), (1, 10, 0)]), build).unwrap();
    let job = Job::new(durable(&disk, 3));
    let (_input, stream) = job.input("input");
    let bars = build(stream);
    job.simulate(0).unwrap().drain().unwrap();
    assert_eq!(sorted(bars.take()), [(0, 0), (0, 5), (0, 10), (1, 10)]);
}
