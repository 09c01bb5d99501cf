//! Window functions and evictors.

use crate::script::Step::Mark;
use crate::script::{Event, firing, firings, ids, record, run, span};
use crate::support::ticks;
use swiftrill::Timing::{Correction, OnTime};
use swiftrill::*;

#[test]
fn process_sees_the_firing_and_emits_any_number() {
    let results =
        run(&[record(1), record(2), Mark(12), record(11), record(25), record(26)], |it| {
            let outputs = it.window(Tumbling::of(ticks(10))).process("w", |events, cx| {
                let seen = (*cx.key(), span(cx.window()), cx.watermark().as_nanos());
                events.iter().filter(|it| it.time != 11).for_each(|it| cx.emit((seen, it.id)));
                Ok(())
            });
            outputs.results().map(|it| it.value)
        });
    let (first, last) = ((0, (0, 10), 12), (0, (20, 30), i64::MAX));
    assert_eq!(results, [(first, 1), (first, 2), (last, 25), (last, 26)]);
}

#[test]
fn a_firing_that_emits_nothing_leaves_the_replacing_to_the_next_result() {
    let results = run(&[record(0), Mark(30), record(2), record(4)], |it| {
        let windowed = it.window(Session::with_gap(ticks(4))).allowed_lateness(ticks(50));
        let outputs = windowed.aggregate_and_process("w", count(), |count, cx| {
            (0..count).filter(|_| count != 2).for_each(|n| cx.emit(n));
            Ok(())
        });
        outputs
            .results()
            .map(|it| (span(it.window), it.replaces.iter().copied().map(span).collect()))
    });
    assert_eq!(
        results,
        [((0, 4), vec![]), ((0, 8), vec![(0, 4)]), ((0, 8), vec![]), ((0, 8), vec![])]
    );
}

#[test]
fn the_sliced_path_tells_corrections_from_results_on_time() {
    let results = run(&[record(1), Mark(9), record(2)], |it| {
        let windowed = it.window(Tumbling::of(ticks(10))).allowed_lateness(ticks(5));
        windowed.aggregate("w", count()).results().map(|it| (it.value, it.timing))
    });
    assert_eq!(results, [(1, OnTime), (2, Correction)]);
}

/// Drops odd ids before the function, and ids below four after it.
struct Picky;

impl Evictor<Event> for Picky {
    fn before(&self, records: &mut WindowRecords<'_, Event>, _: Window) {
        records.retain(|_, event| event.id % 2 == 0);
    }

    fn after(&self, records: &mut WindowRecords<'_, Event>, _: Window) {
        records.retain(|time, _| time.as_nanos() >= 4);
    }
}

#[test]
fn an_evictor_removes_records_for_good_before_and_after_the_function() {
    let steps = [record(1), record(6), record(3), record(2), record(5), Mark(9), record(8)];
    let results = run(&steps, |it| {
        let windowed = it.window(Tumbling::of(ticks(10))).allowed_lateness(ticks(5));
        firings(windowed.evictor(Picky).apply("w", ids))
    });
    assert_eq!(results, [firing((0, 10), &[6, 2], OnTime), firing((0, 10), &[6, 8], Correction)]);
}

#[test]
fn an_aggregate_has_no_result_where_the_evictor_leaves_nothing() {
    let results = run(&[record(1), record(12)], |it| {
        let evicting = it.window(Tumbling::of(ticks(10))).evictor(Picky);
        evicting.aggregate("w", max(|it: &Event| it.id)).results().map(|it| it.value)
    });
    assert_eq!(results, [12]);
}
