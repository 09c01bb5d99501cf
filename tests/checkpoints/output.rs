//! What sinks write after a start from an earlier state.

use crate::ledger::Ledger;
use crate::support::{Outcome, durable, sorted, volatile};
use std::fs;
use std::path::{Path, PathBuf};
use swiftrill::files::JsonLines;
use swiftrill::testing::{SimClock, SimDisk, Simulation};
use swiftrill::{Config, Job, Sink, Start};

/// Writes the running total after each number, with a checkpoint for each.
fn write(config: &Config, sink: impl Sink<String>, numbers: &[u64]) -> Outcome<Simulation> {
    let job = Job::new(config.clone());
    let (input, stream) = job.volatile_input::<u64>("numbers");
    stream.key_by(|_| ()).sum("sum", |n| *n).map(|(_, sum)| sum.to_string()).sink("out", sink);
    let mut job = job.simulate(0)?;
    for &number in numbers {
        input.push(number)?;
        job.checkpoint()?;
    }
    Ok(job)
}

fn published(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect()
}

fn totals(dir: &Path) -> Vec<u64> {
    let parse = |path| fs::read_to_string(path).unwrap().trim().trim_matches('"').parse().unwrap();
    sorted(published(dir).into_iter().map(parse).collect())
}

#[test]
fn the_file_sink_writes_all_new_output_and_no_old_output_again() -> Outcome {
    let dir = tempfile::tempdir()?;
    let path = |name| dir.path().join(name);
    let config = |state| volatile(2).clock(SimClock::default()).state_dir(path(state));
    let to = |out| JsonLines::to_dir(path(out));
    write(&config("state"), to("out"), &[1])?.stop_with_savepoint(path("saved"))?;
    write(&config("state"), to("out"), &[1, 1])?;

    write(&config("state").start_from(Start::checkpoint(1)), to("out"), &[10, 10])?;
    write(&config("state").start_from(Start::checkpoint(1)), to("out"), &[10])?;
    write(&config("moved").start_from(Start::dir(path("saved"))), to("out"), &[100, 100])?;
    assert_eq!(totals(&path("out")), [1, 2, 3, 11, 21, 31, 101, 201]);

    // The receipts in these checkpoints are for a directory that the runs do not write to.
    write(&config("fork").start_from(Start::dir(path("state"))), to("forked"), &[1])?;
    write(&config("state").start_from(Start::checkpoint(3)), to("replayed"), &[5])?;
    assert_eq!((totals(&path("forked")), totals(&path("replayed"))), (vec![32], vec![7]));
    Ok(())
}

#[test]
fn output_that_awaited_its_commit_survives_any_start() -> Outcome {
    for (state, start) in [("state", Start::checkpoint(1)), ("moved", Start::dir("state"))] {
        let (config, ledger) = (durable(&SimDisk::new(0), 1), Ledger::default());
        write(&config, ledger.clone(), &[1])?;
        ledger.fail_next_commit();
        assert!(write(&config, ledger.clone(), &[1]).is_err());

        // The run dies before its first checkpoint, and the start is called off.
        write(&config.clone().state_dir(state).start_from(start), ledger.clone(), &[])?;
        assert_eq!(ledger.committed(), ["1", "2"]);
        write(&config, ledger.clone(), &[1])?;
        assert_eq!(ledger.committed(), ["1", "2", "3"]);
    }
    Ok(())
}

#[test]
fn receipts_that_were_committed_long_ago_do_not_come_back() -> Outcome {
    let config = durable(&SimDisk::new(0), 1);
    write(&config, Ledger::default(), &[1, 1])?.savepoint("saved")?;
    let starts = [Start::checkpoint(1), Start::dir("saved"), Start::checkpoint_in("state", 1)];
    for start in starts {
        // This sink fails on a receipt that it never gave.
        write(&config.clone().start_from(start), Ledger::default(), &[])?;
    }
    Ok(())
}
