//! The operator that sets the pace is named, with a remedy that fits it.

use crate::rig::{Drain, Outcome, Topic, assert_healthy, at, job, live, only, run_until, taking};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use swiftrill::metrics::{Diagnosis, Fault};
use swiftrill::{AsyncIo, BoxError, Config, Stream, Watermarks, Workers, hours, millis, secs};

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
    numbers.sink("output", drain.clone());
    let mut simulation = job.simulate(0)?;
    let (metrics, push) = (simulation.metrics(), |n| Ok(input.push(n).map(drop)?));
    live(&mut simulation, &clock, 0..600, push)?;
    assert_healthy(&metrics);

    drain.is_clogged.store(true, Relaxed);
    live(&mut simulation, &clock, 0..40, push)?;
    assert_eq!(
        only(&metrics, Fault::Bottleneck).problem,
        "The bottleneck is sink `output`: it has waited for its destination for 100% of the last \
         30 s, and that holds the input back."
    );

    drain.is_clogged.store(false, Relaxed);
    live(&mut simulation, &clock, 0..40, push)?;
    assert_healthy(&metrics);
    Ok(())
}

/// What is said of a job on endless numbers after 20 s. It is given a function that takes 1 ms.
fn check(
    workers: usize,
    build: impl FnOnce(Stream<u64>, &dyn Fn(Stream<u64>) -> Stream<u64>),
) -> Outcome<Diagnosis> {
    let (job, clock) = job(Config::new().workers(workers));
    build(job.iter("numbers", 0..), &|stream| stream.map(taking(&clock, millis(1))));
    let mut simulation = job.simulate(0)?;
    run_until(&mut simulation, secs(20))?;
    Ok(only(&simulation.metrics(), Fault::Bottleneck))
}

#[test]
fn of_several_slow_functions_one_is_named() -> Outcome {
    let found = check(1, |numbers, slow| slow(slow(slow(numbers))).for_each(drop))?;
    assert!(found.problem.ends_with("about 1 ms a record."), "{found}");
    Ok(())
}

#[test]
fn the_remedy_says_how_to_use_the_workers_that_have_time() -> Outcome {
    let found = check(2, |numbers, slow| slow(numbers).for_each(drop))?;
    assert!(found.remedy.contains("put `rebalance` before it"), "{found}");
    let found = check(2, |numbers, slow| {
        slow(numbers.rebalance().confine(Workers::count(1))).for_each(drop)
    })?;
    assert!(found.remedy.contains("`confine` its chain to more workers"), "{found}");
    Ok(())
}

#[test]
fn an_unread_output_and_unanswered_requests_are_waited_for() -> Outcome {
    for is_async in [false, true] {
        let (job, clock) = job(Config::new());
        let numbers = job.iter("numbers", 0..100_000u64);
        let never = AsyncIo::new(std::mem::forget, hours(1));
        let (_unread, expected) = match is_async {
            false => (numbers.output(4), "the output after `numbers`: it has waited for the host"),
            true => (
                numbers
                    .map_async("lookup", never, |n| async move { Ok::<_, BoxError>(n) })
                    .try_map(|it| it)
                    .output(4),
                "operator `lookup`: it has waited for its requests to be answered",
            ),
        };
        let mut simulation = job.simulate(0)?;
        live(&mut simulation, &clock, 0..20, |_| Ok(()))?;
        let problem = only(&simulation.metrics(), Fault::Bottleneck).problem;
        assert!(problem.contains(expected), "{problem}");
    }
    Ok(())
}

/// Keeps a live job busy with records of that cost, while its event time moves at `speed` percent
/// of the clock's.
fn diagnose_at(speed: i64, cost: Duration) -> Outcome<Vec<Diagnosis>> {
    let ((job, clock), topic) = (job(Config::new()), Topic::new(&["only"]));
    let timed = job.source("seconds", topic.clone()).event_time(at, Watermarks::monotonic());
    let records = (secs(1).as_nanos() / cost.as_nanos()) as usize;
    timed
        .flat_map(move |it| std::iter::repeat_n(it, records))
        .map(taking(&clock, cost))
        .for_each(drop);
    let mut simulation = job.simulate(0)?;
    for second in 0..12 {
        topic.send(0, second * speed / 100)?;
        simulation.settle()?;
    }
    Ok(simulation.metrics().diagnose())
}

#[test]
fn a_live_job_that_is_flat_out_is_healthy_while_it_gains_on_the_clock() -> Outcome {
    let cost = Duration::from_micros(9);
    assert_eq!(diagnose_at(6000, cost)?, []);
    assert_eq!(diagnose_at(50, cost)?[0].fault, Fault::Bottleneck);
    assert_eq!(diagnose_at(6000, millis(1))?[0].fault, Fault::Bottleneck);
    Ok(())
}
