//! The partition that holds the watermark back is named.

use crate::rig::{Outcome, Topic, assert_healthy, at, figures, job, live, only};
use swiftrill::metrics::{Fault, Metrics};
use swiftrill::{Config, Tumbling, Watermarks, count, secs};

/// The second of the last partition's event in each second, if it has one. The others keep time.
type Laggard = fn(i64) -> Option<i64>;

fn check(workers: usize, watermarks: Watermarks<i64>, laggard: Laggard) -> Outcome<Metrics> {
    let ((job, clock), topic) =
        (job(Config::new().workers(workers)), Topic::new(&["eu", "us", "as\nia"]));
    let timed = job.source("orders", topic.clone()).event_time(at, watermarks);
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
            (input, stream.event_time(at, Watermarks::monotonic()))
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

#[test]
fn idleness_that_has_yet_to_apply_is_no_fault() -> Outcome {
    let patient = || Watermarks::monotonic().with_idleness(secs(300));
    assert_healthy(&check(2, patient(), |_| None)?);
    assert_healthy(&check(2, patient(), |second| (second < 10).then_some(second))?);
    Ok(())
}

/// Sends each of two partitions what `events` has for it in each second. Gives the seconds at whose
/// start there was a diagnosis.
fn faulty_seconds(events: fn(i64) -> [Option<i64>; 2]) -> Outcome<Vec<i64>> {
    let ((job, clock), topic) = (job(Config::new().workers(2)), Topic::new(&["eu", "us"]));
    let timed = job.source("orders", topic.clone()).event_time(at, Watermarks::monotonic());
    drop(timed.window_all(Tumbling::of(secs(10))).aggregate("counts", count()));
    let mut simulation = job.simulate(0)?;
    let (metrics, mut faulty) = (simulation.metrics(), Vec::new());
    live(&mut simulation, &clock, 0..200, |second| {
        faulty.extend(metrics.diagnose().first().map(|_| second));
        (0..)
            .zip(events(second))
            .try_for_each(|(to, it)| it.map_or(Ok(()), |it| topic.send(to, it)))
    })?;
    Ok(faulty)
}

#[test]
fn a_burst_that_reaches_one_partition_first_is_no_fault() -> Outcome {
    let bursts = |second| [50, 52].map(|phase| (second % 60 == phase).then_some(second));
    assert_eq!(faulty_seconds(bursts)?, [0; 0]);
    Ok(())
}

#[test]
fn history_whose_partitions_are_read_at_different_speeds_is_no_fault() -> Outcome {
    assert_eq!(faulty_seconds(|second| [Some(100 * second), Some(60 * second)])?, [0; 0]);
    Ok(())
}

#[test]
fn a_partition_with_no_event_is_named_for_as_long_as_that_lasts() -> Outcome {
    let few = |second| [(second < 3).then_some(20 * second), (second == 150).then_some(40)];
    assert_eq!(faulty_seconds(few)?, Vec::from_iter(15..=150));
    Ok(())
}

#[test]
fn a_stream_with_a_longer_delay_is_not_behind() -> Outcome {
    let (job, clock) = job(Config::new());
    let (input, seconds) = job.volatile_input::<i64>("seconds");
    let [prompt, patient] = [("prompt", 0), ("patient", 600)].map(|(name, delay)| {
        seconds
            .clone()
            .map(|it| it)
            .name(name)
            .event_time(at, Watermarks::out_of_order(secs(delay)))
    });
    drop(prompt.union(patient).window_all(Tumbling::of(secs(10))).aggregate("counts", count()));
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..60, |second| Ok(input.push(second).map(drop)?))?;
    assert_healthy(&simulation.metrics());
    Ok(())
}

#[test]
fn a_silent_partition_is_no_fault_where_nothing_waits_for_the_watermark() -> Outcome {
    let ((job, clock), topic) = (job(Config::new()), Topic::new(&["eu", "us"]));
    let timed = job.source("orders", topic.clone()).event_time(at, Watermarks::monotonic());
    drop(timed.key_by(|_| 0).sum("sums", |it| *it));
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..60, |second| topic.send(0, second))?;
    assert_healthy(&simulation.metrics());
    Ok(())
}

#[test]
fn timestamps_in_the_wrong_unit_make_no_watermark() -> Outcome {
    let (job, clock) = job(Config::new().workers(2));
    let (input, millis) = job.volatile_input::<i64>("millis");
    let timed = millis.event_time(at, Watermarks::monotonic());
    drop(timed.window_all(Tumbling::of(secs(10))).aggregate("counts", count()));
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 1_000_000..1_000_040, |second| {
        Ok(input.push(1000 * second).map(drop)?)
    })?;
    assert_eq!(
        only(&simulation.metrics(), Fault::HeldWatermark).problem,
        "No window or timer fires, since the event_time after `millis` has made no watermark from its 40 events."
    );
    Ok(())
}

#[test]
fn an_idle_worker_does_not_lower_the_total_watermark() -> Outcome {
    let metrics = check(4, Watermarks::monotonic().with_idleness(secs(5)), |second| {
        (second < 3).then_some(second)
    })?;
    let [made, heeded] = ["event_time", "counts"].map(|name| figures(&metrics, name).watermark);
    assert!(made == heeded && made > Some(at(&58)), "{made:?} {heeded:?}");
    Ok(())
}
