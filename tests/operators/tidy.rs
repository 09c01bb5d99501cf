//! Deduplication and sorting.

use crate::events::*;
use crate::support::*;
use std::time::Duration;
use swiftrill::*;

fn deduplicate(events: Stream<Event>, horizon: Duration) -> Outputs<Event, Event> {
    collect(events.key_by(|event| event.key).deduplicate("unique", horizon))
}

#[test]
fn a_record_passes_unless_a_remembered_one_is_within_the_horizon() {
    for_random_events(60, |input, random, context| {
        let horizon = [1, 2, 9, 40, 300][random.usize(..5)];
        let mut actual = run_somehow(input, random, |events| deduplicate(events, ticks(horizon)));
        let (mut passed, mut late) = (Vec::<Event>::new(), Vec::new());
        for event in input {
            let is_remembered = |it: &Event| it.time + horizon > event.watermark;
            let is_near =
                |it: &Event| it.key == event.key && (it.time - event.time).abs() < horizon;
            if !is_remembered(event) {
                late.push(*event);
            } else if !passed.iter().any(|it| is_near(it) && is_remembered(it)) {
                passed.push(*event);
            }
        }
        assert_same(by_key(&mut actual.results, |it| it.key), &sorted(passed), context);
        actual.assert_late(late, context);
    });
}

#[test]
fn a_redelivered_record_is_dropped_or_late_and_never_passes_again() {
    let input = events(0, [(0, 0, 0), (1, 10, 0), (0, 0, 0), (1, 11, 0), (0, 0, 0)]);
    let actual = run(&input, 1, |events| deduplicate(events, ticks(10)));
    assert_eq!(actual.results, input[..2]);
    actual.assert_late(vec![input[4]], "a copy from beyond the horizon");
    assert_eq!(run(&input, 1, |events| deduplicate(events, Duration::MAX)).results, input[..2]);
}

#[test]
fn a_zero_horizon_is_a_mistake() {
    let outcome =
        finish(volatile(1), |job| deduplicate(timed(job.iter("none", [])), Duration::ZERO));
    let message = "invalid job: the horizon of `unique` must be above zero";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}

#[test]
fn sorting_is_stable_for_each_key_and_for_a_whole_stream() {
    for_random_events(60, |input, random, context| {
        let is_keyed = random.bool();
        let lane = move |event: &Event| is_keyed.then_some(event.key);
        let mut actual = run_somehow(input, random, |events| match is_keyed {
            true => collect(events.key_by(|event| event.key).sort_by_time("sorted")),
            false => collect(events.sort_by_time("sorted")),
        });
        let (late, mut expected): (Vec<Event>, Vec<Event>) =
            input.iter().partition(|event| event.time <= event.watermark);
        let expected = by_key(&mut expected, |event| (lane(event), event.time));
        assert_same(by_key(&mut actual.results, lane), expected, context);
        actual.assert_late(late, context);
    });
}

#[test]
fn sorted_records_keep_their_times_and_stay_ahead_of_the_watermark() {
    let input =
        events(1_000, (0..5_000).map(|nth| (0, nth / 1_000 * 1_000 + 999 - nth % 1_000, 0)));
    let actual = run(&input, 2, |events| {
        let again = events.sort_by_time("once").results().sort_by_time("twice");
        (
            again.results().with_time().map(|(time, _)| time.as_nanos()).collect(),
            again.late().collect(),
        )
    });
    assert_same(&actual.results, &(0..5_000).collect::<Vec<_>>(), "reversed runs");
}
