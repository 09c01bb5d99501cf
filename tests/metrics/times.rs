//! Busy, idle and backpressured time, ring fill and latency.

use crate::rig::{Drain, Outcome, figures, job, live, taking};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use swiftrill::{Config, millis, secs};

#[test]
fn time_goes_to_the_operator_that_took_it() -> Outcome {
    let (job, clock) = job(Config::new());
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    let mut slow = taking(&clock, millis(30));
    numbers.map(taking(&clock, millis(10))).for_each(move |n| _ = slow(n));
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..50, |n| Ok(input.push(n).map(drop)?))?;

    let metrics = simulation.metrics();
    assert_eq!(figures(&metrics, "map").busy, millis(500));
    assert_eq!(figures(&metrics, "for_each").busy, millis(1500));
    let snapshot = metrics.snapshot();
    let worker = &snapshot.workers[0];
    assert_eq!((worker.busy, worker.backpressured, worker.idle), (secs(2), secs(0), secs(50)));
    Ok(())
}

#[test]
fn latency_spans_an_exchange() -> Outcome {
    for workers in [1, 3] {
        let (job, clock) = job(Config::new().workers(workers));
        let (input, numbers) = job.volatile_input::<i64>("numbers");
        let sums = numbers.map(taking(&clock, millis(10))).key_by(|n| *n).sum("sums", |n| *n);
        sums.map(taking(&clock, millis(30))).for_each(drop);
        let mut simulation = job.simulate(0)?;
        live(&mut simulation, &clock, 0..100, |n| Ok(input.push(n).map(drop)?))?;

        let latency = simulation.metrics().snapshot().latency;
        assert!((5..100).contains(&latency.count), "{latency:?}");
        assert_eq!(latency.sum, millis(40) * latency.count as u32);
        assert_eq!(latency.quantile(0.5), Some(Duration::from_nanos(5 << 23)));
        assert_eq!(latency.since(&latency).quantile(0.5), None);
    }
    Ok(())
}

#[test]
fn a_sink_that_waits_fills_the_rings_and_holds_the_source_back() -> Outcome {
    let ((job, clock), drain) = (job(Config::new().workers(2)), Drain::default());
    drain.is_clogged.store(true, Relaxed);
    job.generate("numbers", 200_000, |n| n).rebalance().sink("out", drain.clone());
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..5, |_| Ok(()))?;

    let metrics = simulation.metrics();
    assert_eq!(figures(&metrics, "rebalance").ring_fill, 1.0);
    assert_eq!(figures(&metrics, "numbers").backpressured, secs(2 * 5));
    assert_eq!(figures(&metrics, "out").waiting, secs(2 * 5));

    drain.is_clogged.store(false, Relaxed);
    clock.advance(secs(1));
    simulation.wait()?;
    clock.advance(secs(60));
    let snapshot = metrics.snapshot();
    assert_eq!(figures(&metrics, "rebalance").ring_fill, 0.0);
    assert_eq!(snapshot.uptime, secs(6));
    assert!(snapshot.workers.iter().all(|it| it.backpressured == secs(6) && it.idle.is_zero()));
    Ok(())
}
