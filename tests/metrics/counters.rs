//! Counts are exact, and the graph is the job's.

use crate::rig::{Drain, Outcome, at, figures, job};
use swiftrill::metrics::OperatorKind::{EventTime, Exchange, Sink, Source, Stateful, Transform};
use swiftrill::testing::{Harness, SimDisk};
use swiftrill::{Config, Job, StateTtl, Timestamp, Tumbling, Watermarks, Workers, count, secs};

#[test]
fn the_graph_has_each_operator_with_its_inputs_and_its_chain() -> Outcome {
    for workers in [1, 3] {
        let (job, _) = job(Config::new().workers(workers));
        let metrics = job.metrics();
        let both = job.iter("left", 0..10).union(job.iter("right", 0..5).map(|n| n + 1));
        both.event_time(at, Watermarks::monotonic())
            .key_by(|n| *n)
            .sum("sums", |n| *n)
            .sink("out", Drain::default());
        assert_eq!((metrics.snapshot().status, metrics.diagnose()), ("not started", vec![]));
        job.simulate(1)?.wait()?;

        let snapshot = metrics.snapshot();
        let graph =
            snapshot.operators.iter().map(|it| (&*it.name, it.kind, &it.inputs[..], it.chain));
        assert_eq!(
            graph.collect::<Vec<_>>(),
            [
                ("left", Source, &[][..], 0),
                ("right", Source, &[], 0),
                ("map", Transform, &[1], 0),
                ("union", Transform, &[0, 2], 0),
                ("event_time", EventTime, &[3], 0),
                ("key_by", Exchange, &[4], 0),
                ("sums", Stateful, &[5], 1),
                ("out", Sink, &[6], 1),
            ]
        );
        assert!(snapshot.operators.iter().all(|it| it.instances.len() == workers));
        assert_eq!((snapshot.status, snapshot.workers.len()), ("stopped", workers));
        assert_eq!(serde_json::to_value(&snapshot)?["operators"][4]["kind"], "event_time");
    }
    Ok(())
}

#[test]
fn records_are_counted_once_with_any_number_of_workers() -> Outcome {
    for workers in 1..=3 {
        let (job, _) = job(Config::new().workers(workers));
        let numbers = job.generate("numbers", 9000, |n| n);
        numbers.clone().flat_map(|n| [n, n]).for_each(drop);
        let (kept, _) = numbers.with_dead_letters().try_filter(|n| match n % 3 {
            0 => Err("a multiple of three"),
            rest => Ok(rest == 1),
        });
        drop(kept.key_by(|n| n % 100).sum("sums", |n| *n));
        let metrics = job.metrics();
        job.simulate(workers as u64)?.wait()?;

        let flow = |name| {
            let it = figures(&metrics, name);
            (it.records_in, it.records_out, it.dead_letters)
        };
        assert_eq!(flow("numbers"), (0, 9000, 0));
        assert_eq!(flow("flat_map"), (9000, 18_000, 0));
        assert_eq!(flow("for_each"), (18_000, 0, 0));
        assert_eq!(flow("try_filter"), (9000, 3000, 3000));
        assert_eq!(flow("key_by"), (3000, 3000, 0));
        assert_eq!(flow("sums"), (3000, 3000, 0));
        assert_eq!(figures(&metrics, "sums").keys, 100);
    }
    Ok(())
}

#[test]
fn late_records_and_the_watermark_show_before_any_checkpoint() -> Outcome {
    let mut harness = Harness::seeded(0, at(&100));
    let job = Job::new(harness.config().workers(2));
    let (input, seconds) = job.input::<i64>("seconds");
    let timed = seconds.event_time(at, Watermarks::monotonic());
    drop(timed.key_by(|n| n % 2).window(Tumbling::of(secs(10))).aggregate("counts", count()));
    harness.start(job)?;
    let metrics = harness.metrics()?;
    assert_eq!(figures(&metrics, "counts").watermark, None);

    [1, 2, 40, 41, 3, 20].into_iter().try_for_each(|second| harness.push(&input, second))?;
    let counts = metrics.snapshot().operator("counts").cloned().unwrap();
    let watermark = Timestamp::from_nanos(at(&41).as_nanos() - 1);
    assert_eq!(counts.total.watermark, Some(watermark));
    assert_eq!(counts.total.watermark_lag, Some(at(&100).since(watermark)));
    assert_eq!((counts.total.records_out, counts.total.late_records), (2, 2));
    assert_eq!(counts.lateness.count, 2);
    assert_eq!(counts.lateness.sum, watermark.since(at(&3)) + watermark.since(at(&20)));
    harness.checkpoint()?;
    assert_eq!(figures(&metrics, "counts").keys, 2);
    assert_eq!(harness.drain()?.late_records, 2);
    Ok(())
}

#[test]
fn expired_state_is_counted_with_the_timers_that_removed_it() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let (input, numbers) = job.input::<u64>("numbers");
    drop(numbers.key_by(|n| *n).state_ttl(StateTtl::processing_time(secs(60))).sum("sums", |n| *n));
    harness.start(job)?;
    let metrics = harness.metrics()?;

    (0..30).try_for_each(|key| harness.push(&input, key))?;
    let sums = figures(&metrics, "sums");
    assert_eq!((sums.keys, sums.timers_pending, sums.timers_fired, sums.expired), (30, 30, 0, 0));
    assert!(sums.memory_bytes >= 30 * 16);

    harness.advance(secs(120))?;
    harness.checkpoint()?;
    let sums = figures(&metrics, "sums");
    assert_eq!((sums.keys, sums.timers_pending, sums.timers_fired, sums.expired), (0, 0, 30, 30));
    Ok(())
}

#[test]
fn keys_past_the_budget_are_counted_on_disk() -> Outcome {
    let config = Config::new().state_dir("state").disk(SimDisk::new(0)).memory_budget(1 << 20);
    let (job, _) = job(config);
    drop(job.generate("numbers", 40_000, |n| n).key_by(|n| *n).sum("sums", |n| *n));
    let metrics = job.metrics();
    job.simulate(0)?.wait()?;

    let sums = figures(&metrics, "sums");
    assert_eq!(sums.keys + sums.spilled_keys, 40_000);
    assert!(sums.spilled_keys > 0 && sums.memory_bytes < 1 << 20, "{sums:?}");
    assert!(metrics.snapshot().workers[0].spilled_bytes > sums.spilled_keys);
    Ok(())
}

#[test]
fn counts_go_on_across_a_restart_and_include_the_replay() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config().workers(2));
    let (input, numbers) = job.input::<u64>("numbers");
    let (seen, last) = (job.counter("seen"), job.gauge("last"));
    job.counter("seen").add(100);
    numbers.key_by(|n| *n).sum("sums", |n| *n).for_each(move |(key, _)| {
        seen.add(1);
        last.set(key as f64);
    });
    harness.start(job)?;
    let metrics = harness.metrics()?;

    (0..5).try_for_each(|key| harness.push(&input, key))?;
    harness.checkpoint()?;
    (5..8).try_for_each(|key| harness.push(&input, key))?;
    harness.crash();
    assert_eq!((metrics.snapshot().status, metrics.snapshot().restarts), ("degraded", 0));
    harness.restore()?;
    harness.push(&input, 8)?;

    let (snapshot, sums) = (metrics.snapshot(), figures(&metrics, "sums"));
    assert_eq!((snapshot.status, snapshot.restarts), ("ready", 1));
    assert_eq!(snapshot.last_failure.as_deref(), Some("the job has crashed"));
    assert_eq!((sums.records_in, sums.keys), (5 + 3 + 3 + 1, 9));
    assert_eq!((&*snapshot.counters[0].name, snapshot.counters[0].value), ("seen", 112));
    assert_eq!((&*snapshot.gauges[0].name, snapshot.gauges[0].value), ("last", 8.0));
    Ok(())
}

#[test]
fn a_rescaled_job_counts_afresh_and_has_all_its_keys() -> Outcome {
    let mut harness = Harness::new();
    for (round, workers) in [(1, 3), (2, 1), (3, 64), (4, 2)] {
        let job = Job::new(harness.config().workers(workers));
        let (input, numbers) = job.input::<u64>("numbers");
        drop(numbers.key_by(|n| *n).sum("sums", |n| *n));
        harness.start(job)?;
        let metrics = harness.metrics()?;
        let sums = figures(&metrics, "sums");
        assert_eq!((sums.records_in, sums.keys), (0, 100 * (round - 1)));

        input.push_all((0..100 * round).collect())?;
        harness.stop()?;
        let sums = figures(&metrics, "sums");
        assert_eq!((sums.records_in, sums.keys), (100 * round, 100 * round));
    }
    Ok(())
}

#[test]
fn a_confined_operator_has_figures_only_where_it_runs() -> Outcome {
    let (job, _) = job(Config::new().workers(4));
    let seconds = job.iter("seconds", 0..1000).confine(Workers::count(3));
    let sums = seconds.event_time(at, Watermarks::monotonic()).key_by(|n| *n).sum("sums", |n| *n);
    drop(sums.confine(Workers::count(2)));
    let metrics = job.metrics();
    job.simulate(0)?.wait()?;

    let snapshot = metrics.snapshot();
    let workers = |name| {
        Vec::from_iter(snapshot.operator(name).unwrap().instances.iter().map(|it| it.worker))
    };
    assert_eq!(["seconds", "key_by", "sums"].map(workers), [&[0, 1, 2][..], &[0, 1, 2], &[0, 1]]);
    let exchange = figures(&metrics, "key_by");
    assert_eq!((exchange.records_in, exchange.records_out), (1000, 1000));
    assert_eq!((exchange.watermark, figures(&metrics, "sums").keys), (Some(Timestamp::MAX), 1000));
    Ok(())
}
