//! A mistake in a job is an error before anything runs.

use crate::support::*;
use std::time::Duration;
use swiftrill::{
    Config, Context, ErrorKind, Job, Session, Sliding, Stream, Timers, Tumbling, ValueState, count,
};

#[track_caller]
fn check_with<R>(config: Config, build: impl FnOnce(Stream<i64>) -> R, mistake: &str) {
    let job = Job::new(config);
    build(job.iter("times", [1]));
    assert_fails(job.start(), ErrorKind::InvalidJob, &format!("invalid job: {mistake}"));
}

#[track_caller]
fn check<R>(build: impl FnOnce(Stream<i64>) -> R, mistake: &str) {
    check_with(volatile(1), build, mistake);
}

#[test]
fn names_are_unique_and_have_no_dots() {
    let named = |name| move |times: Stream<i64>| times.key_by(|_| ()).sum(name, |n| *n);
    check(named("times"), "two operators are named `times`, and state is found by name");
    check(named("a.b"), "the name `a.b` is empty or has a dot in it");
    check(named(""), "the name `` is empty or has a dot in it");
}

#[test]
fn windows_and_timers_need_event_time() {
    check(
        |times| times.window_all(Tumbling::of(ticks(1))).aggregate("w", count()),
        "window `w` needs timestamps, but no `event_time` comes before it",
    );
    check(
        |times| count_by_tens(in_order(times.clone()).connect(times).map(|n| n, |n| n)),
        "window `tens` needs timestamps, but no `event_time` comes before it",
    );
    check(
        |times| times.key_by(|_| ()).process("p", Remind(ticks(1))),
        "`p` has timers, but no `event_time` comes before it",
    );
}

#[test]
fn a_window_has_a_length() {
    let check_shape = |windows: swiftrill::Windows<i64>, what| {
        let mistake =
            format!("window `w`: its {what}, and must be above zero and at most 50 years");
        check(|times| in_order(times).window_all(windows).aggregate("w", count()), &mistake);
    };
    check_shape(Tumbling::of(ticks(0)).into(), "size is 0ns");
    check_shape(Tumbling::of(Duration::from_secs(1 << 40)).into(), "size is 1099511627776s");
    check_shape(Sliding::of(ticks(1), ticks(0)).into(), "slide is 0ns");
    check_shape(Session::with_gap(ticks(0)).into(), "gap is 0ns");
    check(
        |times| times.key_by(|_| ()).count_window(0).aggregate("w", count()),
        "the size or slide of the count window `w` is zero",
    );
}

#[test]
fn a_closure_cannot_have_timers_or_unnamed_parts() {
    fn ignore<S>(_: i64, _: &mut S, _: &mut Context<'_, (), ()>) -> Outcome {
        Ok(())
    }
    check(
        |times| in_order(times).key_by(|_| ()).process_fn("p", ignore::<Timers>),
        "a closure cannot name several states or handle timers: implement `KeyedProcess` for `p`",
    );
    check(
        |times| times.key_by(|_| ()).process_fn("p", ignore::<(ValueState<u8>, ValueState<u8>)>),
        "a closure cannot name several states or handle timers: implement `KeyedProcess` for `p`",
    );
}

#[test]
fn two_branches_cannot_keep_their_watermarks_under_one_name() -> Outcome {
    check(
        |times| (in_order(times.clone()), in_order(times)),
        "`event_time` comes twice after `times`, and watermarks are found by name: call `name` \
         before one of them",
    );
    let (first, second) = feed(volatile(1), [4], |times| {
        (in_order(times.clone()).collect(), in_order(times.name("other")).collect())
    })?;
    assert_eq!((first.take(), second.take()), (vec![4], vec![4]));
    Ok(())
}

#[test]
fn an_output_is_taken_once() {
    check(
        |times| {
            let counts = in_order(times).window_all(Tumbling::of(ticks(1))).aggregate("w", count());
            (counts.results().collect(), counts.results().collect())
        },
        "an output of `w` is taken twice: take it once, and clone it",
    );
}

#[test]
fn streams_of_two_jobs_do_not_connect() {
    let other = Job::new(volatile(1));
    check(
        |times| times.connect(other.iter("others", [1])),
        "`times` and `others` belong to different jobs",
    );
}

#[test]
fn settings_are_checked_and_all_mistakes_are_listed() {
    check_with(volatile(1025), drop, "it asks for 1025 workers, and can have 1 to 1024");
    check_with(
        volatile(0).checkpoint_every(Duration::ZERO),
        drop,
        "it asks for 0 workers, and can have 1 to 1024; its checkpoint interval is zero",
    );
}

#[test]
fn a_job_has_a_source() {
    assert_fails(
        Job::new(volatile(1)).run(),
        ErrorKind::InvalidJob,
        "invalid job: it has no source",
    );
}

#[test]
fn a_checkpoint_needs_a_state_directory() -> Outcome {
    let job = Job::new(volatile(1));
    let _open = job.input::<i64>("input");
    let message = "a checkpoint needs a state directory: set `Config::state_dir`";
    assert_fails(job.start()?.checkpoint(), ErrorKind::InvalidJob, message);
    Ok(())
}

#[test]
fn an_operator_added_after_the_start_fails_the_job() -> Outcome {
    let job = Job::new(volatile(1));
    let (_input, stream) = job.input::<i64>("input");
    let running = job.start()?;
    stream.for_each(drop);
    let message = "invalid job: the for_each after `input` was added after the start";
    assert_fails(running.stop(), ErrorKind::InvalidJob, message);
    Ok(())
}
