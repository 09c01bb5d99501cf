//! What a job finds in its state directory: watermarks, an end, a lock, or another job's state.

use crate::ledger::Ledger;
use crate::partitions::Partitions;
use crate::support::*;
use swiftrill::testing::SimDisk;
use swiftrill::{
    Config, Context, Error, ErrorKind, Job, KeyedProcess, Stream, Timestamp, Tumbling, ValueState,
    count,
};

#[track_caller]
fn assert_incompatible<T>(outcome: Result<T, Error>, problem: &str) {
    let message = format!(
        "cannot go on from the state in state: {problem}; run the job that wrote it, or give this \
         one a new state directory"
    );
    assert_fails(outcome, ErrorKind::IncompatibleState, &message);
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, problem: &str, way_out: &str) {
    let message = format!(
        "cannot go on from the state in state: {problem}; {way_out}, or start it empty under a \
         new name and name the old one in `Job::keep_dormant` or `Job::drop_state`"
    );
    assert_fails(outcome, ErrorKind::IncompatibleState, &message);
}

fn sums(config: Config, name: &str, numbers: &[i64]) -> Result<Vec<i64>, Error> {
    let build = |it: Stream<i64>| it.key_by(|_| 'k').sum(name, |n| *n).map(|it| it.1).collect();
    Ok(feed(config, numbers.to_vec(), build)?.take())
}

#[test]
fn a_restart_does_not_change_what_is_late() -> Outcome {
    let disk = SimDisk::new(0);
    let (fired, _) = feed(durable(&disk, 1), [5, 25], |times| count_by_tens(in_order(times)))?;
    assert_eq!(fired.take(), [(0, 1)]);

    let (fired, late) = feed(durable(&disk, 3), [7, 15, 21, 30], |it| count_by_tens(in_order(it)))?;
    assert_eq!((fired.take(), late.take()), (vec![(20, 2)], vec![7, 15]));
    Ok(())
}

#[test]
fn each_partition_keeps_its_own_watermark_through_rescaling() -> Outcome {
    let (disk, source) = (SimDisk::new(0), Partitions::new(3));
    let run = |workers| -> Outcome<_> {
        let job = Job::new(durable(&disk, workers));
        let (fired, _) = count_by_tens(in_order(job.source("times", source.clone())));
        let mut simulation = job.simulate(0)?;
        simulation.settle()?;
        simulation.stop()?;
        Ok(fired.take())
    };
    source.append(0, [5, 15, 25, 95]);
    source.append(1, [12]);
    source.append(2, [35]);
    assert_eq!(run(1)?, [(0, 1)]);
    // The silent partitions are remembered to be ahead, so the slowest alone decides.
    source.append(1, [55]);
    assert_eq!(run(4)?, [(10, 2), (20, 1)]);
    source.end(2);
    assert_eq!(run(2)?, [(30, 1)]);
    source.append(1, [60]);
    assert_eq!(run(3)?, [(50, 1)]);
    Ok(())
}

#[test]
fn a_finished_job_that_is_run_again_changes_nothing() -> Outcome {
    let (disk, ledger) = (SimDisk::new(0), Ledger::default());
    let run = |workers| {
        let job = Job::new(durable(&disk, workers));
        job.iter("numbers", 1..=2).map(|n| n.to_string()).sink("ledger", ledger.clone());
        job.simulate(0)?.wait()
    };
    let (first, written) = (run(1)?, disk.bytes_written());
    let again = run(2)?;
    assert_eq!((first.finished, first.checkpoints, first.restored), (true, 1, None));
    assert_eq!((again.finished, again.checkpoints, again.restored), (true, 0, Some(1)));
    assert_eq!((again.records_read, disk.bytes_written()), (2, written));
    assert_eq!(ledger.committed(), ["1", "2"]);
    Ok(())
}

#[test]
fn finished_state_takes_no_more_input() -> Outcome {
    let problem = "the input of source `input` has ended there and its windows have closed, so \
                   new input would all be late";
    let disk = SimDisk::new(0);
    let read = |count| finish(durable(&disk, 1), |job| job.iter("input", 0..count).collect());
    read(3)?;
    assert_incompatible(read(4), problem);
    assert_incompatible(feed(durable(&disk, 1), [0], Stream::collect), problem);
    let shorter = "source `input` failed: it has fewer than the 3 items that the state counts";
    assert_fails(read(2), ErrorKind::Operator, shorter);
    Ok(())
}

#[test]
fn one_job_at_a_time_has_a_real_directory() -> Outcome {
    let dir = tempfile::tempdir()?;
    let config = volatile(2).state_dir(dir.path());
    let job = Job::new(config.clone());
    let (input, numbers) = job.input::<i64>("input");
    numbers.key_by(|_| 'k').sum("sum", |n| *n).for_each(drop);
    let running = job.start()?;
    input.push(2)?;

    let message = format!(
        "state directory {} is locked by another job; stop that job, or give this one a \
         directory of its own",
        dir.path().display()
    );
    assert_fails(sums(config.clone(), "sum", &[1]), ErrorKind::Storage, &message);
    running.stop()?;
    assert_eq!(sums(config, "sum", &[3])?, [5]);
    Ok(())
}

#[test]
fn another_jobs_state_is_refused_and_left_as_it_was() -> Outcome {
    let disk = SimDisk::new(0);
    let config = || durable(&disk, 2).fingerprint("sums");
    sums(config(), "sum", &[2])?;

    assert_incompatible(
        sums(config().fingerprint("means"), "sum", &[1]),
        "it belongs to the job `sums`, and this is `means`",
    );
    assert_refused(
        feed(config(), [1], |it| it.key_by(|_| 'k').count_window(2).aggregate("sum", count())),
        "state `sum` was stored as value, but this job declares it as value (2 records every 2)",
        "declare it as it was",
    );
    let words = |it: Stream<String>| it.key_by(|_| 'k').reduce("sum", |held, _| held);
    assert_refused(
        feed(config(), [], words),
        "state `sum` has another type: `value` was i128 and is now string",
        "convert it with `Job::migrate`",
    );
    assert_eq!(sums(config(), "sum", &[3])?, [5]);
    Ok(())
}

#[test]
fn a_window_of_another_size_is_refused() -> Outcome {
    let disk = SimDisk::new(0);
    let run = |size| {
        feed(durable(&disk, 1), [1], |times| {
            in_order(times).window_all(Tumbling::of(ticks(size))).aggregate("counts", count())
        })
    };
    drop(run(10)?);
    assert_refused(
        run(20),
        "state `counts` was stored as window slices (10ns every 10ns from 0ns), but this job \
         declares it as window slices (20ns every 20ns from 0ns)",
        "declare it as it was",
    );
    Ok(())
}

#[test]
fn a_partition_that_has_gone_is_refused() -> Outcome {
    let disk = SimDisk::new(0);
    let run = |partitions| {
        let job = Job::new(durable(&disk, 2));
        job.source("times", Partitions::new(partitions)).for_each(drop);
        job.simulate(0)?.stop()
    };
    run(2)?;
    assert_incompatible(run(1), "it counts records of `1`, which source `times` no longer has");
    Ok(())
}

#[test]
fn state_is_found_by_name_when_an_operator_is_added_before_it() -> Outcome {
    let disk = SimDisk::new(0);
    sums(durable(&disk, 1), "sum", &[2])?;
    let sums = feed(durable(&disk, 2), [3i64], |numbers| {
        let fresh =
            numbers.key_by(|_| 'k').process_fn("new", |n, seen: &mut ValueState<i64>, cx| {
                cx.emit(n + *seen.get_or_default());
                Ok(())
            });
        fresh.key_by(|_| 'k').sum("sum", |n| *n).collect()
    })?;
    assert_eq!(sums.take(), [('k', 5)]);
    Ok(())
}

#[test]
fn another_allowed_lateness_is_refused() -> Outcome {
    let windows = |times, lateness| {
        in_order(times).window_all(Tumbling::of(ticks(10))).allowed_lateness(ticks(lateness))
    };
    let disk = SimDisk::new(0);
    let sliced = |lateness, times: &[i64]| {
        feed(durable(&disk, 1), times.to_vec(), |it| windows(it, lateness).aggregate("w", count()))
    };
    drop(sliced(0, &[1, 2, 3, 25])?);
    assert_refused(
        sliced(100, &[4]),
        "state `w` was stored as window slices (10ns every 10ns from 0ns), but this job declares \
         it as window slices (10ns every 10ns from 0ns, 100ns late)",
        "declare it as it was",
    );

    let disk = SimDisk::new(0);
    let general = |lateness, times: &[i64]| {
        feed(durable(&disk, 1), times.to_vec(), |it| windows(it, lateness).apply("w", |_, _, _| ()))
    };
    drop(general(100, &[1, 11, 35])?);
    assert_refused(
        general(0, &[36]),
        "state `w` was stored as window lists (10ns every 10ns from 0ns, 100ns late), but this \
         job declares it as window lists (10ns every 10ns from 0ns)",
        "declare it as it was",
    );
    Ok(())
}

/// Emits the watermark at each record.
#[derive(Clone)]
struct TwoParts<const SWAPPED: bool>;

impl<T, const SWAPPED: bool> KeyedProcess<(), T> for TwoParts<SWAPPED> {
    type State = (ValueState<u8>, ValueState<u8>);
    type Output = Timestamp;
    const STATE_NAMES: &[&str] = if SWAPPED { &["b", "a"] } else { &["a", "b"] };

    fn on_record(
        &mut self,
        _: T,
        _: &mut Self::State,
        cx: &mut Context<'_, (), Timestamp>,
    ) -> Outcome {
        cx.emit(cx.watermark());
        Ok(())
    }
}

#[test]
fn a_process_function_keeps_its_watermark_when_its_parts_are_reordered() -> Outcome {
    let disk = SimDisk::new(0);
    drop(feed(durable(&disk, 1), [100], |times| {
        in_order(times).key_by(|_| ()).process("parts", TwoParts::<false>)
    })?);

    // The new input has no watermark, so only the function's own can be seen.
    let job = Job::new(durable(&disk, 1));
    let ((input, times), (_new, more)) = (job.input("input"), job.input("new"));
    let both = in_order(times).connect(in_order(more)).key_by(|_| (), |_| ());
    let watermarks = both.process("parts", TwoParts::<true>).collect();
    input.push(101)?;
    job.simulate(0)?.stop()?;
    assert_eq!(watermarks.take(), [at(99)]);
    Ok(())
}

#[test]
fn a_new_partition_holds_the_watermark_on_a_worker_that_had_none() -> Outcome {
    let disk = SimDisk::new(0);
    let run = |partitions: &Partitions, later: &[i64]| -> Outcome<_> {
        let job = Job::new(durable(&disk, 2));
        let both = job.source("times", partitions.clone()).connect(job.iter("none", [0; 0]));
        let (_, late) = count_by_tens(in_order(both.map(|time| time, |time| time)));
        let mut simulation = job.simulate(0)?;
        simulation.settle()?;
        later.iter().for_each(|time| partitions.append(1, [*time]));
        simulation.settle()?;
        simulation.stop()?;
        Ok(late.take())
    };
    let (one, two) = (Partitions::new(1), Partitions::new(2));
    one.append(0, [1]);
    two.append(0, [1, 100]);
    run(&one, &[])?;
    assert_eq!(run(&two, &[5])?, [0; 0]);
    Ok(())
}
