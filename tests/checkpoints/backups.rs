use crate::support::{Outcome, durable, volatile};
use crate::till::{Till, assert_says, build, ids, read, run, total};
use std::fs;
use std::path::Path;
use swiftrill::testing::SimDisk;
use swiftrill::{Hold, Retention, Start};

/// Copies the files that `to` lacks, and counts them.
fn back_up(hold: Hold, to: &Path) -> Outcome<usize> {
    fs::create_dir_all(to)?;
    let mut copied = 0;
    for file in hold.files() {
        let copy = to.join(file.file_name().unwrap());
        if copy.exists() {
            assert_eq!(fs::read(file)?, fs::read(copy)?);
        } else {
            fs::copy(file, copy)?;
            copied += 1;
        }
    }
    Ok(copied)
}

#[test]
fn a_second_backup_copies_only_new_files_and_the_copy_alone_restores() -> Outcome {
    let dir = tempfile::tempdir()?;
    let [state, backup, new] = ["state", "backup", "new"].map(|name| dir.path().join(name));
    let config = volatile(2).checkpoint_every(std::time::Duration::MAX);
    let (job, input, _) = build(&config.clone().state_dir(&state));
    let running = job.start()?;
    for (number, files) in [(1, 2), (10, 3), (100, 4)] {
        input.push(number)?;
        let hold = running.hold()?;
        assert_eq!((hold.files().len(), back_up(hold, &backup)?), (files, 2));
    }
    input.push(1_000)?;
    running.stop()?;
    fs::remove_dir_all(state)?;

    let config = config.state_dir(new);
    assert_eq!(total(&config.clone().start_from(Start::checkpoint_in(&backup, 2)))?, 11);
    assert_eq!(total(&config.start_from(Start::dir(&backup)))?, 111);
    Ok(())
}

#[test]
fn a_hold_outlasts_retention_and_compaction_and_then_frees_its_files() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 1).retain(Retention::default().count(2));
    let mut till = Till::open(&config)?;
    let first = till.commit(1)?;
    till.commit(1)?;
    let hold = till.job.hold_checkpoint(first)?;
    let files = hold.files().to_vec();
    let bytes = || files.iter().map(|file| read(&disk, file)).collect::<Vec<_>>();
    let before = bytes();
    // Each hold closes a segment, and many segments call for a compaction.
    for _ in 0..80 {
        till.add(1)?;
        drop(till.job.hold()?);
    }
    assert_eq!((ids(&config), bytes()), (vec![1, 81, 82], before));
    assert_says(till.job.hold_checkpoint(2), "does not hold checkpoint 2");

    drop(hold);
    till.commit(1)?;
    assert!(files.iter().all(|file| swiftrill::Disk::map(&disk, file, 0).is_err()));
    Ok(())
}

#[test]
fn a_hold_in_the_middle_of_a_checkpoint_loses_none_of_it() -> Outcome {
    for steps in 0..40 {
        let (disk, clock) = (SimDisk::new(steps), swiftrill::testing::SimClock::default());
        let config = durable(&disk, 3).clock(clock.clone());
        let mut till = Till::open(&config)?;
        let first = till.commit(1)?;
        till.add(10)?;
        clock.advance(swiftrill::secs(1));
        (0..steps).try_for_each(|_| till.job.step().map(drop))?;
        let segment = till.job.hold_checkpoint(first)?.files()[0].clone();
        let before = read(&disk, &segment);
        till.commit(0)?;
        disk.power_cut();
        assert_eq!(read(&disk, &segment), before);
        assert_eq!(total(&config.start_from(Start::checkpoint(2)))?, 11);
    }
    Ok(())
}

#[test]
fn a_hold_keeps_the_next_run_from_deleting_it() -> Outcome {
    let config = durable(&SimDisk::new(0), 1);
    let hold = Till::open(&config)?.job.hold()?;
    assert_says(run(&config, [1]), "is locked");
    drop(hold);
    run(&config, [1])?;
    Ok(())
}
