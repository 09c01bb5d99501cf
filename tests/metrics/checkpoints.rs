//! The history of checkpoints, and why they are slow or fail.

use crate::rig::{Drain, Outcome, assert_healthy, job, only, taking};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use swiftrill::metrics::{Fault, Outcome as Went};
use swiftrill::testing::{Harness, SimDisk};
use swiftrill::{Config, Input, Job, hours, secs};

fn durable() -> Config {
    Config::new().state_dir("state").disk(SimDisk::new(0))
}

fn summing(harness: &mut Harness, drain: Drain) -> Outcome<Input<u64>> {
    let job = Job::new(harness.config());
    let (input, numbers) = job.volatile_input::<u64>("numbers");
    numbers.key_by(|n| *n).sum("sums", |n| *n).sink("out", drain);
    harness.start(job)?;
    Ok(input)
}

#[test]
fn the_history_has_the_last_checkpoints_with_their_sizes() -> Outcome {
    let mut harness = Harness::new();
    let input = summing(&mut harness, Drain::default())?;
    input.push_all((0..100).collect())?;
    harness.checkpoint()?;
    harness.push(&input, 100)?;
    harness.checkpoint()?;

    let all = harness.metrics()?.snapshot().checkpoints;
    let [first, second] = &all.recent[..] else { panic!("{all:?}") };
    assert_eq!((first.id, second.id, &second.outcome), (1, 2, &Went::Completed));
    assert!(first.written_bytes > 10 * second.written_bytes && second.written_bytes > 0, "{all:?}");
    assert_eq!(all.written_bytes, first.written_bytes + second.written_bytes);
    assert_eq!((all.stored_bytes, second.stored_bytes), (all.written_bytes, all.written_bytes));

    (0..100).try_for_each(|_| harness.checkpoint().map(drop))?;
    let all = harness.metrics()?.snapshot().checkpoints;
    assert_eq!((all.completed, all.failed, all.recent.len(), all.recent[0].id), (102, 0, 64, 39));
    Ok(())
}

#[test]
fn a_sink_that_commits_slowly_is_why_checkpoints_are_slow() -> Outcome {
    let (job, clock) = job(durable().checkpoint_every(hours(1)));
    let slow = |seconds| {
        let clock = clock.clone();
        Some(Arc::new(move || {
            clock.advance(secs(seconds));
            Ok(())
        }) as _)
    };
    let (_input, numbers) = job.volatile_input::<u64>("numbers");
    numbers.sink("out", Drain { on_prepare: slow(3), on_commit: slow(9), ..Drain::default() });
    let mut simulation = job.simulate(0)?;
    simulation.checkpoint()?;

    let metrics = simulation.metrics();
    let it = &metrics.snapshot().checkpoints.recent[0];
    assert_eq!((it.duration, it.preparing, it.committing), (secs(12), secs(3), secs(9)));
    assert_eq!(
        only(&metrics, Fault::SlowCheckpoints).problem,
        "Checkpoints are slow: they take about 12 s, 75% of it for a sink to commit its output."
    );
    Ok(())
}

#[test]
fn a_barrier_that_waits_behind_records_names_what_they_wait_for() -> Outcome {
    let (job, clock) = job(durable().checkpoint_every(secs(20)));
    let (input, numbers) = job.volatile_input::<u64>("numbers");
    numbers.map(taking(&clock, secs(1))).for_each(drop);
    let mut simulation = job.simulate(0)?;
    simulation.settle()?;
    clock.advance(secs(20));
    let metrics = simulation.metrics();
    while metrics.snapshot().checkpoints.recent.is_empty() {
        simulation.step()?;
    }
    input.push_all((0..12).collect())?;
    simulation.settle()?;
    let it = &metrics.snapshot().checkpoints.recent[0];
    assert_eq!((it.duration, it.alignment), (secs(12), secs(12)));
    assert_eq!(
        only(&metrics, Fault::SlowCheckpoints).problem,
        "Checkpoints are slow: they take about 12 s, 100% of it for the barrier to get through \
         worker 0, behind the records that wait for the map after `numbers`."
    );
    Ok(())
}

#[test]
fn a_checkpoint_that_is_stuck_is_told_of_while_in_flight() -> Outcome {
    let ((job, clock), drain) = (job(durable()), Drain::default());
    let (_input, numbers) = job.volatile_input::<u64>("numbers");
    numbers.sink("out", drain.clone());
    let mut simulation = job.simulate(0)?;
    simulation.settle()?;
    drain.is_clogged.store(true, Relaxed);
    for seconds in [1, 20] {
        clock.advance(secs(seconds));
        simulation.settle()?;
    }
    let metrics = simulation.metrics();
    assert_eq!(
        only(&metrics, Fault::SlowCheckpoints).problem,
        "Checkpoint 1 is slow: it has taken 20 s so far, 100% of it for the barrier to get through \
         worker 0, behind the records that wait for sink `out`."
    );

    drain.is_clogged.store(false, Relaxed);
    simulation.settle()?;
    assert_eq!(metrics.snapshot().checkpoints.completed, 2);
    assert_healthy(&metrics);
    Ok(())
}

#[test]
fn a_full_disk_is_why_checkpoints_fail() -> Outcome {
    let mut harness = Harness::new();
    let input = summing(&mut harness, Drain::default())?;
    let metrics = harness.metrics()?;
    harness.disk().set_capacity(harness.disk().bytes_stored());
    harness.push(&input, 1)?;
    let error = harness.checkpoint().unwrap_err();
    assert_eq!(metrics.snapshot().checkpoints.recent[0].outcome, Went::Failed(error.to_string()));
    let problem = only(&metrics, Fault::FailingCheckpoints).problem;
    assert_eq!(problem, format!("Checkpoint 1 has failed, because: {error}."));

    harness.disk().set_capacity(u64::MAX);
    harness.restore()?;
    harness.checkpoint()?;
    assert!(
        only(&metrics, Fault::FailingCheckpoints).problem.contains("though a later one has not")
    );
    harness.advance(secs(60))?;
    assert_healthy(&metrics);
    assert_eq!(metrics.snapshot().checkpoints.failed, 1);
    Ok(())
}

#[test]
fn the_text_of_a_users_error_stays_out() -> Outcome {
    let mut harness = Harness::new();
    let on_prepare = Some(Arc::new(|| Err("postgres://me:hunter2@db refused".into())) as _);
    let _input = summing(&mut harness, Drain { on_prepare, ..Drain::default() })?;
    for _ in 0..2 {
        assert!(harness.checkpoint().unwrap_err().to_string().contains("hunter2"));
        harness.restore()?;
    }
    let metrics = harness.metrics()?;
    assert_eq!(
        only(&metrics, Fault::FailingCheckpoints).problem,
        "The last 2 checkpoints have failed, the latest because: sink `out` failed."
    );
    assert!(!format!("{:?}", metrics.snapshot()).contains("hunter2"));
    Ok(())
}
