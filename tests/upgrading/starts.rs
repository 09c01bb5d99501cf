//! A changed job that starts from a savepoint or an older checkpoint.

use crate::rig::{assert_refused, files, swap};
use crate::support::{Outcome, durable, feed};
use std::sync::{Arc, Mutex};
use swiftrill::testing::SimDisk;
use swiftrill::{Config, Error, Host, Job, Sink, Start, Writer};

/// Its receipt is the last number that was written. It notes those that it recovers.
#[derive(Clone, Default)]
struct Receipts(Arc<Mutex<Vec<u64>>>);

struct Last(Option<u64>);

impl Sink<u64> for Receipts {
    type Writer = Last;
    type Receipt = u64;

    fn recover(&mut self, pending: Vec<u64>, _: &Host) -> Outcome {
        self.0.lock().unwrap().extend(pending);
        Ok(())
    }

    fn open(&mut self, _: &Host) -> Outcome<Last> {
        Ok(Last(None))
    }

    fn prepare(&mut self, last: u64) -> Outcome<u64> {
        Ok(last)
    }

    fn commit(&mut self, _: u64) -> Outcome {
        Ok(())
    }
}

impl Writer<u64> for Last {
    type Output = u64;

    fn write(&mut self, number: u64) -> Outcome {
        self.0 = Some(number);
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Outcome<Option<u64>> {
        Ok(self.0.take())
    }
}

/// Writes `number` to the sink `name` and stops. Returns the receipts that it recovered.
fn write(config: &Config, name: &str, number: u64, declare: fn(&Job)) -> Result<Vec<u64>, Error> {
    let (job, sink) = (Job::new(config.clone()), Receipts::default());
    let (input, numbers) = job.input("input");
    numbers.sink(name, sink.clone());
    declare(&job);
    let simulation = job.simulate(0)?;
    input.try_push(number).unwrap();
    simulation.stop()?;
    Ok(sink.0.lock().unwrap().clone())
}

fn in_hundredths(job: &Job) {
    job.migrate("out", 1, |receipt: u64| receipt * 100);
}

#[test]
fn a_rewind_past_a_migration_does_not_misread_the_newest_receipts() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 1);
    write(&config, "out", 1, |_| {})?;
    assert_eq!(write(&config, "out", 200, in_hundredths)?, [100]);
    let rewind = config.clone().start_from(Start::checkpoint(1));
    assert_refused(&disk, || write(&rewind, "out", 3, |_| {}), &["`out` is at version 1"]);
    let elsewhere = config.state_dir("other").start_from(Start::checkpoint_in("state", 1));
    assert!(write(&elsewhere, "out", 3, |_| {})?.is_empty());
    assert_eq!(write(&rewind, "out", 300, in_hundredths)?, [200]);
    Ok(())
}

#[test]
fn pending_receipts_of_two_versions_are_not_mixed() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 1);
    write(&config.clone().state_dir("other"), "out", 1, |_| {})?;
    write(&config, "out", 200, in_hundredths)?;
    let error =
        write(&config.start_from(Start::dir("other")), "out", 3, in_hundredths).unwrap_err();
    assert!(error.to_string().contains("receipts of sink `out`"), "{error}");
    Ok(())
}

#[test]
fn a_sink_that_is_younger_than_the_rewind_point_gets_its_receipts() -> Outcome {
    let config = durable(&SimDisk::new(0), 1);
    let rewind = |attempt| config.clone().start_from(Start::checkpoint(1).attempt(attempt));
    write(&config, "old", 1, |_| {})?;
    write(&config, "new", 2, |job| job.drop_state("old"))?;
    assert_eq!(write(&rewind(1), "new", 3, |job| job.drop_state("old"))?, [2]);

    write(&rewind(2), "old", 4, |job| job.keep_dormant("new"))?;
    assert_eq!(write(&config, "new", 5, |job| job.drop_state("old"))?, [3]);

    // The job that wrote the checkpoint can always go back to it.
    assert!(write(&rewind(3), "old", 6, |_| {})?.is_empty());
    assert_eq!(write(&config, "old", 7, |_| {})?, [6]);
    Ok(())
}

#[test]
fn a_refused_start_from_elsewhere_leaves_no_copy() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 2);
    feed(config.clone().state_dir("other"), [(1, 1)], |pairs| swap("a", pairs))?;
    feed(config.clone(), [(1, 1)], |pairs| swap("b", pairs))?;
    let config = config.start_from(Start::dir("other"));
    let unclaimed = || feed(config.clone(), [(1, 1)], |pairs| swap("b", pairs));
    assert_refused(&disk, unclaimed, &["`a.state`"]);
    Ok(())
}

#[test]
fn a_savepoint_keeps_versions_and_dormant_state_but_not_what_was_dropped() -> Outcome {
    let disk = SimDisk::new(0);
    let run = |config: Config, names: &[&str], declare: fn(&Job)| -> Outcome<_> {
        let job = Job::new(config);
        let (input, pairs) = job.input::<(u32, u32)>("input");
        let replaced: Vec<_> = names.iter().map(|name| swap(name, pairs.clone())).collect();
        declare(&job);
        Ok((job.simulate(0)?, input, replaced))
    };
    let (job, input, _) = run(durable(&disk, 2), &["a", "b", "c"], |_| {})?;
    input.push((0, 1))?;
    job.stop()?;
    let (job, ..) = run(durable(&disk, 1), &["a"], |job| {
        job.migrate("a.state", 1, |n: u32| n * 10);
        job.keep_dormant("b");
        job.drop_state("c");
    })?;
    job.stop_with_savepoint("saved")?;

    let before = files(&disk);
    let moved = durable(&disk, 3).state_dir("moved").start_from(Start::dir("saved"));
    let (job, input, replaced) = run(moved.compact_eagerly(), &["a", "b", "c"], |job| {
        job.migrate("a.state", 1, |n: u32| n * 10);
        job.migrate("b.state", 1, |n: u32| n * 7);
    })?;
    input.push((0, 2))?;
    job.stop()?;
    assert_eq!(Vec::from_iter(replaced.iter().map(|it| it.take())), [vec![10], vec![7], vec![]]);
    assert!(files(&disk) == before);
    Ok(())
}

#[test]
fn a_copy_keeps_the_receipts_of_a_dormant_sink_which_nothing_has_committed() -> Outcome {
    let config = durable(&SimDisk::new(0), 1);
    write(&config, "out", 1, |_| {})?;
    let job = Job::new(config.clone());
    let (_input, numbers) = job.input::<u64>("input");
    numbers.for_each(drop);
    job.keep_dormant("out");
    job.simulate(0)?.stop_with_savepoint("saved")?;
    assert_eq!(write(&config, "out", 2, |_| {})?, [1]);

    for (dir, start) in [("a", Start::dir("saved")), ("b", Start::checkpoint_in("state", 2))] {
        assert_eq!(write(&config.clone().state_dir(dir).start_from(start), "out", 3, |_| {})?, [1]);
    }
    assert_eq!(write(&config.start_from(Start::checkpoint(2)), "out", 3, |_| {})?, [2]);
    Ok(())
}
