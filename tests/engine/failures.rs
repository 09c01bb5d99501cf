//! An error or a panic in user code fails the job, names the operator, and harms no checkpoint.

use crate::ledger::Ledger;
use crate::support::*;
use swiftrill::testing::SimDisk;
use swiftrill::{Context, ErrorKind, Job, Stream, Tumbling, ValueState};

const POISON: i64 = 13;

fn explode(number: i64) -> i64 {
    assert!(number != POISON, "unlucky");
    number
}

fn refuse(number: i64) -> Outcome<i64> {
    if number == POISON { Err("unlucky".into()) } else { Ok(number) }
}

/// Puts `fragile` beside a running sum, on threads, and poisons it after a checkpoint.
fn check(fragile: fn(Stream<i64>), message: &'static str) {
    let (disk, ledger) = (SimDisk::new(0), Ledger::default());
    let scenario = move || -> Outcome {
        let start = |workers| {
            let job = Job::new(durable(&disk, workers));
            let (input, numbers) = job.volatile_input::<i64>("input");
            fragile(numbers.clone());
            let sums = numbers.key_by(|_| ()).sum("sum", |n| *n);
            sums.map(|it| it.1.to_string()).sink("ledger", ledger.clone());
            job.start().map(|running| (input, running))
        };
        let (input, running) = start(2)?;
        input.push(1)?;
        running.checkpoint()?;
        input.push(POISON)?;
        assert_fails(running.drain(), ErrorKind::Operator, message);
        assert!(input.push(0).is_err());

        let (input, running) = start(3)?;
        input.push(2)?;
        running.stop()?;
        assert_eq!(ledger.committed(), ["1", "3"]);
        Ok(())
    };
    without_hanging(scenario).unwrap();
}

#[test]
fn a_panic_in_a_map_names_it() {
    check(|it| it.map(explode).for_each(drop), "the map after `input` panicked: unlucky");
}

#[test]
fn an_error_in_a_try_map_names_it() {
    check(|it| it.try_map(refuse).for_each(drop), "the try_map after `input` failed: unlucky");
}

#[test]
fn a_panic_in_a_key_function_names_it() {
    check(
        |it| it.key_by(|n| explode(*n)).sum("other", |n| *n).for_each(drop),
        "the key_by after `input` panicked: unlucky",
    );
}

#[test]
fn an_error_in_a_process_function_names_it() {
    let process = |it: Stream<i64>| {
        let remember = |n, held: &mut ValueState<i64>, _: &mut Context<'_, i64, ()>| {
            held.set(n);
            refuse(n).map(drop)
        };
        it.key_by(|n| *n).process_fn("remember", remember).for_each(drop);
    };
    check(process, "operator `remember` failed: unlucky");
}

#[test]
fn a_panic_in_a_window_function_names_it() {
    let window = |it| {
        let windowed = in_order(it).window_all(Tumbling::of(ticks(10)));
        drop(windowed.apply("first", |_, _, numbers| explode(numbers[0])));
    };
    check(window, "window `first` panicked: unlucky");
}

#[test]
fn a_panic_in_a_source_names_it() {
    let outcome = finish(volatile(2), |job| job.generate("made", 99, |n| explode(n.cast_signed())));
    assert_fails(outcome, ErrorKind::Operator, "source `made` panicked: unlucky");
}

#[test]
fn a_failed_commit_names_the_sink_and_is_made_good_by_the_next_run() -> Outcome {
    let (disk, ledger) = (SimDisk::new(0), Ledger::default());
    let run = |line: &str| {
        feed(durable(&disk, 2), [line.to_owned()], |it| it.sink("ledger", ledger.clone()))
    };
    ledger.fail_next_commit();
    assert_fails(run("first"), ErrorKind::Operator, "sink `ledger` failed: it is away");
    assert_eq!(ledger.committed(), [""; 0]);
    run("second")?;
    assert_eq!(ledger.committed(), ["first", "second"]);
    Ok(())
}

#[test]
fn the_cause_is_the_error_that_user_code_returned() {
    let outcome = feed(volatile(1), ["x"], |words| words.try_map(str::parse::<u8>).collect());
    let error = outcome.err().unwrap();
    assert!(error.cause().unwrap().is::<std::num::ParseIntError>());
}

#[test]
fn a_job_that_has_failed_takes_no_checkpoint_and_says_why_when_stopped() -> Outcome {
    let job = Job::new(durable(&SimDisk::new(0), 2));
    job.iter("input", [POISON]).try_for_each(|n| refuse(n).map(drop));
    let running = job.start()?;
    wait_until(|| running.has_ended());
    let ended = "the job ended before it could take the checkpoint";
    assert_fails(running.checkpoint(), ErrorKind::Ended, ended);
    let why = "the try_for_each after `input` failed: unlucky";
    assert_fails(running.stop(), ErrorKind::Operator, why);
    Ok(())
}
