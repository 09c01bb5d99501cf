//! Mistakes in a job, and records that fail it.

use crate::script::{Event, Events, keyed, record};
use crate::support::{Outcome, durable, feed, finish, ticks, volatile};
use std::time::Duration;
use swiftrill::testing::SimDisk;
use swiftrill::*;

#[track_caller]
fn check<V>(time: i64, build: impl FnOnce(Events) -> WindowOutputs<u8, V, Event>, message: &str) {
    let outcome = finish(volatile(1), |job| drop(build(keyed(job.iter("steps", [record(time)])))));
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[track_caller]
fn check_shape(time: i64, windows: impl Into<Windows<Event>>, message: &str) {
    check(time, |it| it.window(windows).aggregate("w", count()), message);
}

#[test]
fn a_calendar_needs_a_known_zone_and_a_short_offset() {
    for zone in ["Mars/Olympus", "Etc/Unknown", ""] {
        check_shape(
            0,
            Calendar::days(zone),
            &format!("window `w`: the time zone `{zone}` is unknown"),
        );
    }
    check_shape(0, Calendar::days("UTC").offset(hours(24)), "must be below 1 day(s)");
}

#[test]
fn lengths_counts_and_intervals_are_above_zero() {
    check_shape(0, Session::with_gap(secs(1)).max_length(secs(0)), "its maximum length is 0ns");
    let global = |it: Events| it.window(Global);
    let never = PurgingTrigger::of(CountTrigger::of(0));
    check(0, |it| global(it).trigger(never).aggregate("w", count()), "its trigger's count is zero");
    let always = ContinuousEventTimeTrigger::of(secs(0));
    check(0, |it| global(it).trigger(always).aggregate("w", count()), "interval is 0ns");
}

#[test]
fn a_window_past_the_range_of_time_fails_the_job() {
    let message = "reach outside the years 1677 to 2262";
    check_shape(i64::MAX - 5, Session::with_gap(ticks(10)), message);
    check_shape(-5, Session::with_dynamic_gap(|_| Duration::MAX), message);
    check_shape(i64::MAX - 5, Calendar::days("Europe/Paris"), message);
    check_shape(i64::MIN + 5, Calendar::months("Europe/Paris"), message);
    check_shape(i64::MAX - 5, Windows::custom(Lasting(secs(1))), message);
}

struct Lasting(Duration);

impl WindowAssigner<Event> for Lasting {
    fn assign(&self, _: &Event, start: Timestamp, windows: &mut Vec<Window>) -> Outcome {
        windows.push(Window { start, end: start + self.0 });
        Ok(())
    }
}

#[test]
fn an_empty_window_or_an_error_in_process_fails_the_job() {
    check_shape(0, Windows::custom(Lasting(secs(0))), "has the empty window");
    check::<()>(0, |it| it.window(Global).process("w", |_, _| Err("no good".into())), "no good");
}

#[test]
fn state_from_another_trigger_is_refused() -> Outcome {
    let disk = SimDisk::new(0);
    let global = |steps| keyed(steps).window(Global);
    feed(durable(&disk, 1), [record(1)], |it| {
        drop(global(it).trigger(CountTrigger::of(2)).aggregate("w", count()));
    })?;
    let changed = feed(durable(&disk, 1), [], |it| drop(global(it).aggregate("w", count())));
    assert!(changed.unwrap_err().to_string().contains("(the global window, a count trigger)"));
    Ok(())
}
