//! The partition that holds the watermark back is named.

use crate::rig::{Outcome, Topic, assert_healthy, job, live, only};
use swiftrill::metrics::{Fault, Metrics};
use swiftrill::{Config, Timestamp, Tumbling, Watermarks, count, secs};

/// The second of the last partition's event in each second, if it has one. The others keep time.
type Laggard = fn(i64) -> Option<i64>;

fn check(workers: usize, watermarks: Watermarks<i64>, laggard: Laggard) -> Outcome<Metrics> {
    let ((job, clock), topic) =
        (job(Config::new().workers(workers)), Topic::new(&["eu", "us", "as\nia"]));
    let timed =
        job.source("orders", topic.clone()).event_time(|it| Timestamp::from_secs(*it), watermarks);
    drop(timed.window_all(Tumbling::of(secs(10))).aggregate("counts", count()));
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..60, |second| {
        (0..2).try_for_each(|partition| topic.send(partition, second))?;
        laggard(second).map_or(Ok(()), |it| topic.send(2, it))
    })?;
    Ok(simulation.metrics())
}

fn finding(workers: usize, laggard: Laggard) -> Outcome<String> {
    let problem =
        only(&check(workers, Watermarks::monotonic(), laggard)?, Fault::HeldWatermark).problem;
    let opening = "Partition `as\\nia` holds back the watermark of the event_time after `orders`, \
                   so windows and timers wait for it: ";
    Ok(problem.strip_prefix(opening).ok_or(problem.clone())?.into())
}

#[test]
fn a_silent_or_slow_partition_is_named() -> Outcome {
    for workers in 1..=4 {
        assert_eq!(finding(workers, |_| None)?, "it has had no event yet, while others have.");
        assert_eq!(
            finding(workers, |second| (second < 10).then_some(second))?,
            "it has stood at 1970-01-01T00:00:08.999999999Z for the last 30 s, and is 50 s behind the fastest."
        );
        assert_eq!(
            finding(workers, |second| Some(second - 300))?,
            "it is 5 min behind the fastest, and has not gained in the last 30 s."
        );
    }
    Ok(())
}

#[test]
fn a_partition_that_keeps_up_catches_up_or_is_idle_is_no_fault() -> Outcome {
    assert_healthy(&check(2, Watermarks::monotonic(), |second| Some(second - 5))?);
    assert_healthy(&check(2, Watermarks::monotonic(), |second| Some(2 * second - 300))?);
    assert_healthy(&check(2, Watermarks::monotonic().with_idleness(secs(5)), |_| None)?);
    Ok(())
}

#[test]
fn a_silent_input_is_named_only_where_it_meets_another() -> Outcome {
    for do_meet in [false, true] {
        let (job, clock) = job(Config::new());
        let [(busy, one), (_silent, other)] = ["busy", "silent"].map(|name| {
            let (input, stream) = job.volatile_input::<i64>(name);
            (input, stream.event_time(|it| Timestamp::from_secs(*it), Watermarks::monotonic()))
        });
        let streams = if do_meet { vec![one.union(other)] } else { vec![one, other] };
        for (stream, name) in streams.into_iter().zip(["first", "second"]) {
            drop(stream.window_all(Tumbling::of(secs(10))).aggregate(name, count()));
        }
        let mut simulation = job.simulate(0)?;
        live(&mut simulation, &clock, 0..15, |second| Ok(busy.push(second).map(drop)?))?;
        match do_meet {
            true => {
                let problem = only(&simulation.metrics(), Fault::HeldWatermark).problem;
                assert!(problem.contains("of the event_time after `silent`"), "{problem}");
            }
            false => assert_healthy(&simulation.metrics()),
        }
    }
    Ok(())
}
