//! A healthy job gets no diagnosis at any time.

use crate::rig::{Outcome, assert_healthy, figures, job, live, taking};
use std::time::Duration;
use swiftrill::testing::SimDisk;
use swiftrill::{Config, Timestamp, Tumbling, Watermarks, count, millis, secs};

#[test]
fn a_job_that_has_some_input_and_then_none() -> Outcome {
    let (job, clock) = job(Config::new().workers(2).state_dir("state").disk(SimDisk::new(0)));
    let (input, events) = job.input::<i64>("events");
    let timed =
        events.event_time(|it| Timestamp::from_secs(*it), Watermarks::out_of_order(secs(2)));
    drop(timed.clone().key_by(|it| it % 10).sum("sums", |it| *it));
    let timed = timed.map(taking(&clock, millis(50)));
    drop(timed.window_all(Tumbling::of(secs(5))).aggregate("counts", count()));
    let mut simulation = job.simulate(0)?;
    let metrics = simulation.metrics();
    live(&mut simulation, &clock, 0..400, |second| {
        assert_healthy(&metrics);
        Ok((second < 100)
            .then(|| input.push_all(vec![second, second - 1]))
            .transpose()
            .map(drop)?)
    })?;
    assert!(metrics.snapshot().checkpoints.completed >= 399);
    Ok(())
}

#[test]
fn a_job_that_runs_flat_out() -> Outcome {
    let (job, clock) = job(Config::new());
    job.generate("numbers", u64::MAX, |n| n)
        .map(taking(&clock, Duration::from_micros(9)))
        .for_each(drop);
    let mut simulation = job.simulate(0)?;
    let metrics = simulation.metrics();
    while metrics.snapshot().uptime < secs(11) {
        (0..100).try_for_each(|_| simulation.step().map(drop))?;
        assert_healthy(&metrics);
    }
    assert!(figures(&metrics, "map").busy >= secs(11));
    Ok(())
}

#[test]
fn a_job_that_works_off_a_burst_now_and_then() -> Outcome {
    let (job, clock) = job(Config::new());
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    numbers.map(taking(&clock, millis(10))).for_each(drop);
    let mut simulation = job.simulate(0)?;
    let metrics = simulation.metrics();
    live(&mut simulation, &clock, 0..200, |second| {
        assert_healthy(&metrics);
        Ok((second % 20 == 5).then(|| input.push_all(vec![0; 1000])).transpose().map(drop)?)
    })?;
    assert_eq!(figures(&metrics, "map").busy, secs(100));
    Ok(())
}

#[test]
fn a_backlog_that_fits_in_an_output_and_its_queue() -> Outcome {
    let (job, clock) = job(Config::new());
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    let _unread = numbers.output(4);
    let mut simulation = job.simulate(0)?;
    input.push_all((0..100).collect())?;
    live(&mut simulation, &clock, 0..60, |_| Ok(()))?;
    assert_eq!(figures(&simulation.metrics(), "output").waiting, secs(60));
    assert_healthy(&simulation.metrics());
    Ok(())
}
