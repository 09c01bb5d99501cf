//! A job with a fault gets the sentence for it.

use crate::rig::{Drain, Outcome, assert_healthy, job, live, only, run_until, taking};
use std::sync::atomic::Ordering::Relaxed;
use swiftrill::metrics::{Fault, Metrics};
use swiftrill::{Config, StateTtl, Timestamp, Tumbling, Watermarks, count, millis, secs};

#[test]
fn a_slow_function_is_the_bottleneck() -> Outcome {
    let (job, clock) = job(Config::new());
    let numbers = job.generate("numbers", u64::MAX, |n| n).map(taking(&clock, millis(1)));
    numbers.name("parsed").map(taking(&clock, millis(9))).for_each(drop);
    let mut simulation = job.simulate(0)?;
    run_until(&mut simulation, secs(60))?;

    assert_eq!(
        only(&simulation.metrics(), Fault::Bottleneck).to_string(),
        "The bottleneck is the map after `parsed`: it has taken 90% of worker 0's time in the last \
         31 s, about 9 ms a record. Make it cheaper, or add workers with `Config::workers`. If it \
         waits for I/O, move that to `map_async` or a sink."
    );
    Ok(())
}

#[test]
fn a_sink_that_waits_is_the_bottleneck_until_it_has_stopped_for_a_while() -> Outcome {
    let ((job, clock), drain) = (job(Config::new()), Drain::default());
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    numbers.sink("database", drain.clone());
    let mut simulation = job.simulate(0)?;
    let (metrics, push) = (simulation.metrics(), |n| Ok(input.push(n).map(drop)?));
    live(&mut simulation, &clock, 0..600, push)?;
    assert_healthy(&metrics);

    drain.is_clogged.store(true, Relaxed);
    live(&mut simulation, &clock, 0..40, push)?;
    assert_eq!(
        only(&metrics, Fault::Bottleneck).problem,
        "The bottleneck is sink `database`: it has waited for its destination for 100% of the last \
         30 s, and that holds the input back."
    );

    drain.is_clogged.store(false, Relaxed);
    live(&mut simulation, &clock, 0..40, push)?;
    assert_healthy(&metrics);
    Ok(())
}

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

/// Runs a sum for twenty minutes, with 10 records a second and these keys.
fn summing(ttl: Option<StateTtl>, key: fn(&i64) -> i64) -> Outcome<Metrics> {
    let (job, clock) = job(Config::new());
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    drop(
        ttl.into_iter().fold(numbers.key_by(key), |it, ttl| it.state_ttl(ttl)).sum("sums", |n| *n),
    );
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..1200, |second| {
        Ok(input.push_all((10 * second..10 * second + 10).collect()).map(drop)?)
    })?;
    Ok(simulation.metrics())
}

#[test]
fn state_that_grows_with_no_ttl_is_named() -> Outcome {
    let diagnosis = only(&summing(None, |n| *n)?, Fault::GrowingState);
    let expected =
        "State `sums` has no TTL and keeps growing: by 6000 keys in the last 10 min, to 12000 keys";
    assert!(diagnosis.problem.starts_with(expected), "{diagnosis}");
    assert!(diagnosis.remedy.contains("`state_ttl`"));
    Ok(())
}

#[test]
fn state_that_has_a_ttl_or_has_levelled_off_is_no_fault() -> Outcome {
    assert_healthy(&summing(Some(StateTtl::processing_time(secs(86_400))), |n| *n)?);
    assert_healthy(&summing(None, |n| n % 10_000)?);
    Ok(())
}

/// Each second has nine events on time, and for the first minute one that is 20 s behind.
fn straggling(delay_secs: u64, seconds: i64) -> Outcome<Metrics> {
    let (job, clock) = job(Config::new().workers(2));
    let (input, events) = job.volatile_input::<i64>("events");
    let watermarks = Watermarks::out_of_order(secs(delay_secs));
    let timed = events.event_time(|second| Timestamp::from_secs(*second), watermarks);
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
