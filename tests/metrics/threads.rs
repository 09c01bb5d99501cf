//! The same on threads and inline, where only a sample of steps is timed.

use crate::rig::{Outcome, figures, job, taking};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use swiftrill::metrics::{Diagnosis, Fault, Metrics, Snapshot};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{Config, Job, Restart, millis, secs};

#[test]
fn figures_never_fall_while_workers_write_them() -> Outcome {
    let job = Job::new(Config::new().workers(2).unpinned());
    let seen = job.counter("seen");
    let sums = job.generate("numbers", 200_000, |n| n).key_by(|n| n % 1000).sum("sums", |n| *n);
    sums.for_each(move |_| seen.add(1));
    let running = job.start()?;
    let metrics = running.metrics();
    let totals = |it: Snapshot| {
        let workers = it.workers.iter().flat_map(|it| [it.busy, it.idle, it.backpressured]);
        let operators = it.operators.iter().flat_map(|it| [it.total.busy, it.total.backpressured]);
        workers.chain(operators).collect::<Vec<_>>()
    };
    let mut before = totals(metrics.snapshot());
    while !running.has_ended() {
        let now = totals(metrics.snapshot());
        assert!(now.iter().zip(&before).all(|(now, before)| now >= before), "{before:?} {now:?}");
        before = now;
    }
    running.wait()?;

    let (snapshot, sums) = (metrics.snapshot(), figures(&metrics, "sums"));
    assert_eq!((sums.records_in, sums.records_out, sums.keys), (200_000, 200_000, 1000));
    assert_eq!(snapshot.counters[0].value, 200_000);
    assert!(snapshot.latency.count > 0 && !sums.busy.is_zero());
    Ok(())
}

#[test]
fn a_sample_of_steps_stands_for_all() -> Outcome {
    let (job, clock) = job(Config::new());
    let (input, numbers) = job.volatile_input::<u64>("numbers");
    let cost = Duration::from_micros(10);
    numbers.map(taking(&clock, cost)).key_by(|n| *n).sum("sums", |n| *n).for_each(drop);
    let mut inline = job.inline()?;
    for number in 0..10_000 {
        inline.push(&input, number)?;
        clock.advance(3 * cost);
    }
    inline.poll()?;

    let metrics = inline.metrics();
    let (map, samples) = (figures(&metrics, "map"), metrics.snapshot().latency.count);
    assert_eq!((map.records_in, figures(&metrics, "sums").keys), (10_000, 10_000));
    assert!((cost * 9_500..=cost * 10_000).contains(&map.busy), "{map:?}");
    assert!((50..250).contains(&samples), "{samples}");
    Ok(())
}

#[test]
fn a_function_that_blocks_now_and_then_is_not_missed() -> Outcome {
    let (job, clock) = job(Config::new().unpinned());
    let steady = job.iter("numbers", 0..1_000_000).map(taking(&clock, Duration::from_nanos(50)));
    steady.for_each(move |n| clock.advance(secs(u64::from(n % 50_000 == 49_999))));
    let metrics = job.metrics();
    job.start()?.wait()?;

    let (map, for_each) = (figures(&metrics, "map").busy, figures(&metrics, "for_each").busy);
    assert!(map < millis(100) && for_each >= secs(19), "{map:?} {for_each:?}");
    Ok(())
}

#[test]
fn an_inline_job_that_is_left_alone_is_why_a_checkpoint_is_slow() -> Outcome {
    let (job, clock) = job(Config::new().state_dir("state").disk(SimDisk::new(0)));
    let (input, numbers) = job.volatile_input::<u64>("numbers");
    drop(numbers.key_by(|n| *n).sum("sums", |n| *n));
    let mut inline = job.inline()?;
    inline.push(&input, 1)?;
    let found = await_problem(&inline.metrics(), &clock, "for the host to let the job run");
    assert!(found.is_some_and(|it| it.remedy.contains("`Inline::poll`")));
    Ok(())
}

/// Moves the clock until something is found.
fn await_by<T>(clock: &SimClock, find: impl Fn() -> Option<T>) -> Option<T> {
    (0..3000).find_map(|_| {
        clock.advance(secs(1));
        std::thread::sleep(millis(20));
        find()
    })
}

fn await_problem(metrics: &Metrics, clock: &SimClock, wanted: &str) -> Option<Diagnosis> {
    await_by(clock, || metrics.diagnose().into_iter().find(|it| it.problem.contains(wanted)))
}

#[test]
fn a_function_that_does_not_return_is_the_bottleneck() -> Outcome {
    // The first step is timed, and the other most likely is not.
    for stuck_at in [0, 500_000] {
        let (job, clock) = job(Config::new().unpinned());
        let gate = Arc::new(Barrier::new(2));
        let held = Arc::clone(&gate);
        job.iter("numbers", 0..=stuck_at).for_each(move |number| {
            (0..2).filter(|_| number == stuck_at).for_each(|_| _ = held.wait());
        });
        let running = job.start()?;
        gate.wait();
        let wanted = "The bottleneck is the for_each after `numbers`: ";
        let found = await_problem(&running.metrics(), &clock, wanted);
        gate.wait();
        assert_eq!(found.map(|it| (it.fault, it.worker)), Some((Fault::Bottleneck, Some(0))));
        let metrics = running.metrics();
        running.wait()?;
        assert_eq!(metrics.snapshot().workers[0].long_step, None);
    }
    Ok(())
}

#[test]
fn a_disk_that_stalls_is_why_a_checkpoint_is_slow() -> Outcome {
    let disk = SimDisk::new(0);
    let (job, clock) = job(Config::new().unpinned().state_dir("state").disk(disk.clone()));
    let (input, numbers) = job.volatile_input::<u64>("numbers");
    drop(numbers.key_by(|n| *n).sum("sums", |n| *n));
    let running = job.start()?;
    disk.set_stalled(true);
    input.push(1)?;
    let found = await_problem(&running.metrics(), &clock, "for the disk of the state directory");
    disk.set_stalled(false);
    assert_eq!(found.map(|it| it.fault), Some(Fault::SlowCheckpoints));
    Ok(running.stop().map(drop)?)
}

#[test]
fn a_worker_that_waits_for_the_disk_is_backpressured() -> Outcome {
    let disk = SimDisk::new(0);
    let config = Config::new().unpinned().state_dir("state").disk(disk.clone());
    let (job, clock) = job(config.memory_budget(32 << 20));
    let (input, numbers) = job.volatile_input::<u64>("numbers");
    let pages = numbers.map(|n| (n, "x".repeat(20_000)));
    drop(pages.key_by(|it| it.0).reduce("pages", |_, it| it));
    let running = job.start()?;
    let metrics = running.metrics();
    input.push_all((0..400).collect())?;
    disk.set_stalled(true);
    let is_held = || metrics.snapshot().workers[0].backpressured >= secs(3);
    let held = await_by(&clock, || is_held().then_some(()));
    disk.set_stalled(false);
    assert!(held.is_some());
    Ok(running.stop().map(drop)?)
}

#[test]
fn a_restart_on_threads_is_counted() -> Outcome {
    let config = Config::new().workers(1).state_dir("state").disk(SimDisk::new(0));
    let job = Job::new(config.restart(Restart::after(Duration::ZERO)));
    let has_failed = Arc::new(AtomicBool::new(false));
    job.iter("numbers", 0..10).try_for_each(move |_| match has_failed.swap(true, Relaxed) {
        true => Ok(()),
        false => Err("a secret"),
    });
    let metrics = job.metrics();
    assert_eq!(job.run()?.restarts, 1);

    let snapshot = metrics.snapshot();
    assert_eq!((snapshot.restarts, figures(&metrics, "numbers").records_out), (1, 20));
    assert_eq!(snapshot.last_failure.as_deref(), Some("the try_for_each after `numbers` failed"));
    Ok(())
}
