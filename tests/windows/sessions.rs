//! Sessions with a maximum length, and what a session's result replaces.

use crate::script::Step::Mark;
use crate::script::{Event, Firing, Span, Step, firing, firings, ids, record, run};
use crate::support::{Outcome, ticks};
use swiftrill::Timing::{Correction, Early, OnTime};
use swiftrill::{CountTrigger, Session, Window, WindowResult, count};

fn capped(times: &[i64]) -> Vec<(Span, Vec<usize>)> {
    let steps: Vec<Step> = times.iter().copied().map(record).collect();
    let sessions = Session::with_gap(ticks(4)).max_length(ticks(10));
    run(&steps, |it| firings(it.window(sessions).apply("w", ids)).map(|it| (it.window, it.ids)))
}

#[test]
fn a_record_at_the_end_of_a_full_session_begins_the_next() {
    assert_eq!(capped(&[0, 4, 8, 10, 12]), [((0, 10), vec![0, 4, 8]), ((10, 16), vec![10, 12])]);
}

#[test]
fn a_session_stops_at_a_later_one_that_it_cannot_take_in() {
    assert_eq!(capped(&[10, 14, 7, 10]), [((7, 10), vec![7]), ((10, 18), vec![10, 14, 10])]);
    assert_eq!(capped(&[10, 14, 8]), [((8, 18), vec![10, 14, 8])]);
}

#[test]
fn a_late_record_that_joins_two_fired_sessions_replaces_both() {
    let results = run(&[record(0), record(8), Mark(20), record(4), record(5)], |it| {
        firings(it.window(Session::with_gap(ticks(4))).allowed_lateness(ticks(50)).apply("w", ids))
    });
    let joined = firing((0, 12), &[0, 8, 4], Correction);
    let expected = [
        firing((0, 4), &[0], OnTime),
        firing((8, 12), &[8], OnTime),
        Firing { replaces: vec![(0, 4), (8, 12)], ..joined },
        firing((0, 12), &[0, 8, 4, 5], Correction),
    ];
    assert_eq!(results, expected);
}

#[test]
fn a_session_that_grows_and_never_fires_again_keeps_its_last_result() {
    let results = run(&[record(0), record(1), record(4)], |it| {
        let sessions = it.window(Session::with_gap(ticks(4)));
        firings(sessions.trigger(CountTrigger::of(2)).apply("w", ids))
    });
    assert_eq!(results, [firing((0, 5), &[0, 1], Early)]);
}

#[test]
fn a_result_is_small_and_has_a_plain_serde_form() -> Outcome {
    assert_eq!(size_of::<WindowResult<u64, u64>>(), size_of::<(u64, Window, u64)>() + 16);
    let results = run(&[record(0), Mark(3), record(4)], |it| {
        let windowed = it.window(Session::<Event>::with_gap(ticks(4))).allowed_lateness(ticks(50));
        windowed.aggregate("w", count()).results()
    });
    let text = r#"{"key":0,"window":{"start":0,"end":8},"value":2,"timing":"on_time","replaces":[{"start":0,"end":4}]}"#;
    assert_eq!(serde_json::to_string(&results[1])?, text);
    assert_eq!(serde_json::from_str::<WindowResult<u8, u64>>(text)?, results[1]);
    Ok(())
}
