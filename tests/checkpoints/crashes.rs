//! A failure at every call of the disk, and then a power cut or the death of the process.

use crate::support::{Outcome, durable, seeds};
use crate::till::{Till, contents, ids, run, total};
use swiftrill::testing::SimDisk;
use swiftrill::{Error, ErrorKind, Retention, Start};

/// Runs `life` on what `prepare` left, failing after each number of calls until it gets through.
/// `check` is told the last step that the life noted as done.
fn at_every_call(
    prepare: impl Fn(&SimDisk) -> Outcome,
    life: impl Fn(&SimDisk, &mut u64) -> Result<(), Error>,
    check: impl Fn(&SimDisk, u64) -> Outcome,
) -> Outcome {
    for seed in seeds(6) {
        for calls in 0.. {
            println!("seed {seed}, failing after {calls} calls");
            let (disk, mut done) = (SimDisk::new(seed << 32 | calls), 0);
            prepare(&disk)?;
            disk.fail_after(calls);
            let outcome = life(&disk, &mut done);
            if seed % 3 == 0 {
                disk.fail_after(u64::MAX)
            } else {
                disk.power_cut()
            }
            check(&disk, done)?;
            let Err(error) = outcome else { break };
            assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
        }
    }
    Ok(())
}

#[test]
fn a_savepoint_is_whole_or_refused_and_whole_once_acknowledged() -> Outcome {
    at_every_call(
        |disk| Ok(run(&durable(disk, 1), [1]).map(drop)?),
        |disk, done| {
            let mut till = Till::open(&durable(disk, 2))?;
            till.add(10)?;
            till.job.savepoint("far/away/first")?;
            *done = 1;
            till.add(100)?;
            till.job.stop_with_savepoint("second")?;
            *done = 2;
            Ok(())
        },
        |disk, done| {
            for (step, dir, sum) in [(1, "far/away/first", 11), (2, "second", 111)] {
                match total(&durable(disk, 1).state_dir("new").start_from(Start::dir(dir))) {
                    Ok(total) => assert_eq!(total, sum),
                    Err(error) => {
                        assert!(done < step && error.to_string().contains("no checkpoint in"));
                    }
                }
            }
            assert!(total(&durable(disk, 1))? >= [1, 11, 111][done as usize]);
            Ok(())
        },
    )
}

#[test]
fn a_start_is_made_exactly_once_and_every_retained_checkpoint_is_whole() -> Outcome {
    for start in [Start::checkpoint(1), Start::dir("saved")] {
        let plain = |disk: &SimDisk| durable(disk, 2).retain(Retention::default().count(3));
        let config = |disk: &SimDisk| plain(disk).start_from(start.clone());
        at_every_call(
            |disk| {
                let mut till = Till::open(&plain(disk))?;
                till.add(100)?;
                till.job.savepoint("saved")?;
                drop(till);
                Ok(run(&plain(disk), [100, 100]).map(drop)?)
            },
            |disk, done| {
                let mut till = Till::open(&config(disk))?;
                for step in 1..=5 {
                    till.commit(1)?;
                    *done = step;
                    drop(till.job.hold()?);
                }
                Ok(())
            },
            |disk, done| {
                let resumed = total(&config(disk))?;
                assert!([100 + done, 101 + done].contains(&resumed), "{resumed} after {done}");
                assert_eq!(total(&plain(disk))?, if resumed == 100 { 300 } else { resumed });
                for id in ids(&plain(disk)) {
                    let sum = total(&plain(disk).start_from(Start::checkpoint(id).attempt(2)))?;
                    assert_eq!(sum, if id <= 3 { id * 100 } else { 100 + (id - 2) / 2 });
                }
                assert_eq!(contents(disk, "saved").len(), 2);
                Ok(())
            },
        )?;
    }
    Ok(())
}
