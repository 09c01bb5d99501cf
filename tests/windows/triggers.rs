//! Triggers that users write, and the global window.

use crate::script::Step::Mark;
use crate::script::{Event, Step, firing, firings, ids, record, run, run_interrupted};
use crate::support::{at, seeds, ticks};
use fastrand::Rng;
use swiftrill::Timing::{Correction, Early, OnTime};
use swiftrill::*;

/// Fires three ticks after each record, but an odd one cancels that for the one before. Purges
/// at the time 13.
#[derive(Clone)]
struct Echo;

impl Trigger<Event> for Echo {
    type State = Option<Timestamp>;

    fn on_record(
        &self,
        event: &Event,
        last: &mut Self::State,
        cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        let before = last.replace(cx.time() + ticks(3));
        before.filter(|_| event.id % 2 == 1).inspect(|time| cx.delete_event_timer(*time));
        cx.register_event_timer(cx.time() + ticks(3));
        TriggerResult::Continue
    }

    fn on_event_time(&self, _: &mut Self::State, cx: &mut TriggerContext<'_>) -> TriggerResult {
        // This would never end, if it were not ignored.
        cx.register_event_timer(cx.time());
        if cx.time() == at(13) { TriggerResult::Purge } else { TriggerResult::Fire }
    }

    fn on_merge(&self, _: &mut Self::State, _: Self::State, _: &mut TriggerContext<'_>) {}
}

#[test]
fn a_windows_timers_and_state_survive_restores_and_go_with_it() {
    let steps = [record(2), record(4), record(5), record(10), Mark(14), record(16), Mark(21)];
    let steps = [&steps[..], &[record(0), Mark(22), record(18), Mark(40)]].concat();
    let expected = [
        firing((0, 20), &[2, 4, 5, 10], Early),
        firing((0, 20), &[2, 4, 5, 10], Early),
        firing((0, 20), &[16], OnTime),
        // The timer for 3, the one for 21, and the call before the window is discarded.
        firing((0, 20), &[16, 0], Correction),
        firing((0, 20), &[16, 0, 18], Correction),
        firing((0, 20), &[16, 0, 18], Correction),
    ];
    for seed in seeds(20) {
        let results = run_interrupted(&steps, &mut Rng::with_seed(seed), |it| {
            let windowed = it.window(Tumbling::of(ticks(20))).allowed_lateness(ticks(5));
            firings(windowed.trigger(Echo).apply("w", ids))
        });
        assert_eq!(results, expected);
    }
}

#[test]
fn a_session_that_grows_loses_its_timers() {
    let results = run(&[record(0), record(2)], |it| {
        firings(it.window(Session::with_gap(ticks(9))).trigger(Echo).apply("w", ids))
    });
    assert_eq!(results, [firing((0, 11), &[0, 2], Early), firing((0, 11), &[0, 2], OnTime)]);
}

#[test]
fn the_global_window_ends_with_the_input_however_it_is_triggered() {
    let all = (i64::MIN, i64::MAX);
    let steps = [record(1), Mark(20), record(2)];
    let plain = run(&steps, |it| firings(it.window(Global).apply("w", ids)));
    assert_eq!(plain, [firing(all, &[1, 2], OnTime)]);
    let continuous = run(&steps, |it| {
        let windowed = it.window(Global).allowed_lateness(std::time::Duration::MAX);
        firings(windowed.trigger(ContinuousEventTimeTrigger::of(ticks(15))).apply("w", ids))
    });
    assert_eq!(
        continuous,
        [firing(all, &[1], Early), firing(all, &[1, 2], Early), firing(all, &[1, 2], OnTime)]
    );
}

/// It would take minutes if each timer were found by a scan.
#[test]
fn one_key_can_have_very_many_windows_with_timers() {
    let steps: Vec<Step> = (0..40_000).rev().map(|n| record(n * 10)).collect();
    let results = run(&steps, |it| {
        let every = ContinuousEventTimeTrigger::of(ticks(5));
        it.window(Tumbling::of(ticks(10))).trigger(every).aggregate("w", count()).results()
    });
    assert_eq!(results.len(), 80_000);
    assert!(results.is_sorted_by_key(|it| (it.window, it.timing)));
}
