//! A job with skew or with late events gets the sentence for it.

use crate::rig::{Outcome, assert_healthy, at, job, live, only, taking};
use swiftrill::metrics::{Fault, Metrics};
use swiftrill::{Config, Tumbling, Watermarks, count, millis, secs};

/// Four records in five have the key `hot`.
fn skewed(hot: String, seed: u64) -> Outcome<Metrics> {
    let (job, clock) = job(Config::new().workers(3));
    job.generate("numbers", 30_000, |n| n)
        .key_by(move |n| if n % 5 == 0 { n.to_string() } else { hot.clone() })
        .sum("sums", |_| 1u32)
        .map(taking(&clock, millis(1)))
        .for_each(drop);
    let metrics = job.metrics();
    job.simulate(seed)?.wait()?;
    Ok(metrics)
}

#[test]
fn an_overloaded_worker_is_named_with_its_hot_key() -> Outcome {
    let metrics = skewed("whale".into(), 1)?;
    let (diagnosis, snapshot) = (only(&metrics, Fault::Skew), metrics.snapshot());
    let sums = snapshot.operator("sums").unwrap();
    let worker = sums.instances.iter().max_by_key(|it| it.figures.records_in).unwrap().worker;
    assert_eq!((diagnosis.operator, diagnosis.worker), (Some(sums.id), Some(worker)));
    assert!(
        diagnosis.problem.starts_with(&format!("Worker {worker} is overloaded")),
        "{diagnosis}"
    );
    assert!(
        diagnosis
            .problem
            .contains("87% of the records of operator `sums`. Its hot key is \"whale\" ("),
        "{diagnosis}"
    );
    Ok(())
}

#[test]
fn a_hot_key_is_shortened_and_escaped() -> Outcome {
    let key = format!("\x1b[2J\n\u{202e}{}", "x".repeat(300));
    let problem = only(&skewed(key, 2)?, Fault::Skew).problem;
    assert!(problem.contains(r#"Its hot key is "\u{1b}[2J\n\u{202e}xxx"#), "{problem}");
    assert!(problem.is_ascii() && !problem.contains(char::is_control) && problem.len() < 400);
    Ok(())
}

#[test]
fn a_hot_key_is_found_among_64_workers() -> Outcome {
    let (job, clock) = job(Config::new().workers(64));
    job.generate("numbers", 2000, |n| n)
        .key_by(|n| if n % 2 == 0 { 0 } else { *n })
        .sum("sums", |_| 1u32)
        .map(move |(key, _)| clock.advance(millis(if key == 0 { 15 } else { 1 })))
        .for_each(drop);
    let metrics = job.metrics();
    job.simulate(0)?.wait()?;
    let problem = only(&metrics, Fault::Skew).problem;
    assert!(problem.contains("of operator `sums`. Its hot key is 0 ("), "{problem}");
    Ok(())
}

#[test]
fn a_window_over_all_records_has_no_key_to_name() -> Outcome {
    let (job, clock) = job(Config::new().workers(2));
    job.iter("seconds", 0..2000)
        .event_time(at, Watermarks::monotonic())
        .window_all(Tumbling::of(secs(100)))
        .reduce("largest", move |one, other| taking(&clock, millis(10))(one.max(other)))
        .results()
        .for_each(drop);
    let metrics = job.metrics();
    job.simulate(0)?.wait()?;
    let problem = only(&metrics, Fault::Skew).problem;
    assert!(
        problem.ends_with("of window `largest`. They have no key, as with `window_all`."),
        "{problem}"
    );
    Ok(())
}

/// Each second has nine events on time, and for the first minute one that is 20 s behind.
fn straggling(delay_secs: u64, seconds: i64) -> Outcome<Metrics> {
    let (job, clock) = job(Config::new().workers(2));
    let (input, events) = job.volatile_input::<i64>("events");
    let watermarks = Watermarks::out_of_order(secs(delay_secs));
    let timed = events.event_time(at, watermarks);
    drop(timed.window_all(Tumbling::of(secs(1))).aggregate("counts", count()));
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..seconds, |second| {
        let straggler = (second < 60).then_some(second - 20);
        Ok(input.push_all([second; 9].into_iter().chain(straggler).collect()).map(drop)?)
    })?;
    Ok(simulation.metrics())
}

#[test]
fn late_events_are_told_of_with_a_delay_that_keeps_them() -> Outcome {
    assert_eq!(
        only(&straggling(5, 60)?, Fault::LateEvents).problem,
        "Many events are late: 10% of those that have lately reached window `counts` (30 of 300). \
         Another 16 s of delay would have kept 99% of them."
    );
    let mended = straggling(5 + 16, 60)?;
    assert_eq!(mended.snapshot().operator("counts").unwrap().total.late_records, 0);
    assert_healthy(&mended);
    Ok(())
}

#[test]
fn a_fault_that_is_over_is_forgotten_though_nobody_has_asked() -> Outcome {
    assert_healthy(&straggling(5, 100)?);
    let metrics = straggling(5, 70)?;
    let first = only(&metrics, Fault::LateEvents);
    (0..100).for_each(|_| assert_eq!(only(&metrics, Fault::LateEvents), first));
    Ok(())
}

#[test]
fn one_event_far_ahead_is_no_reason_for_a_longer_delay() -> Outcome {
    let (job, _) = job(Config::new());
    job.iter("seconds", [1_000_000_000].into_iter().chain(0..100))
        .event_time(at, Watermarks::out_of_order(secs(10)))
        .window_all(Tumbling::of(secs(1)))
        .aggregate("counts", count())
        .results()
        .for_each(drop);
    let metrics = job.metrics();
    job.simulate(0)?.wait()?;
    assert!(only(&metrics, Fault::LateEvents).remedy.starts_with("So check the timestamps"));
    Ok(())
}
