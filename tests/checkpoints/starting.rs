use crate::support::{Outcome, durable};
use crate::till::{Till, assert_says, contents, ids, run, total};
use crate::watched::Watched;
use std::path::Path;
use swiftrill::testing::SimDisk;
use swiftrill::{Disk, ErrorKind, Retention, Start, StorageError};

#[test]
fn a_service_that_requires_state_creates_nothing_on_an_unmounted_volume() -> Outcome {
    let disk = SimDisk::new(0);
    run(&durable(&disk, 1).state_dir("other"), [1])?;
    let config = durable(&disk, 1).require_state();
    let error = total(&config).unwrap_err();
    assert!(matches!(error.cause().unwrap().downcast_ref(), Some(StorageError::NoState { .. })));
    disk.create_dir(Path::new("state"))?;
    assert_says(total(&config), "there is no checkpoint in state");
    assert_says(total(&config.clone().start_from(Start::dir("other"))), "no checkpoint in state");
    assert!(contents(&disk, "state").is_empty());

    run(&durable(&disk, 1), [7])?;
    assert_eq!(total(&config)?, 7);
    Ok(())
}

#[test]
fn a_rewind_happens_once_and_keeps_the_checkpoints_after_it() -> Outcome {
    let config = durable(&SimDisk::new(0), 2);
    let from = |start| config.clone().start_from(start);
    run(&config, [1, 10, 100])?;
    assert_eq!(run(&from(Start::checkpoint(1)).workers(3), [1_000])?, 4);
    assert_eq!((total(&from(Start::checkpoint(1)))?, total(&config)?), (1_001, 1_001));
    assert_eq!(total(&from(Start::checkpoint(1).attempt(2)))?, 1);

    // Back to the history that was left, even with no input. The old setting stays spent.
    let report = Till::open(&from(Start::checkpoint(3)))?.job.stop()?;
    assert_eq!((report.restored, report.last_checkpoint), (Some(3), Some(5)));
    assert_eq!(total(&from(Start::checkpoint(1)))?, 111);
    let incarnations = config.checkpoints()?.into_iter().map(|it| it.incarnation);
    assert_eq!(incarnations.collect::<Vec<_>>(), [0, 0, 0, 1, 2]);
    Ok(())
}

#[test]
fn the_rewind_point_stays_as_long_as_the_first_checkpoint_after_it() -> Outcome {
    let config = durable(&SimDisk::new(0), 1).retain(Retention::default().count(3));
    run(&config, [1, 10, 100])?;
    let rewound = config.start_from(Start::checkpoint(1));
    for kept in [&[1, 2, 3, 4][..], &[1, 3, 4, 5], &[1, 4, 5, 6], &[5, 6, 7]] {
        run(&rewound, [1])?;
        assert_eq!(ids(&rewound), kept);
    }
    assert_eq!(total(&rewound)?, 5);
    Ok(())
}

#[test]
fn a_finished_job_can_be_rewound_to_before_its_end() -> Outcome {
    let config = durable(&SimDisk::new(0), 1);
    let mut till = Till::open(&config)?;
    let open = till.commit(1)?;
    assert!(till.job.drain()?.finished);
    run(&config.clone().start_from(Start::checkpoint(open)), [2])?;
    assert_eq!(total(&config)?, 3);
    Ok(())
}

#[test]
fn a_start_that_is_refused_leaves_the_directory_as_it_was() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 1);
    run(&config, [1, 10])?;
    let (before, from) = (contents(&disk, "state"), |start| config.clone().start_from(start));
    assert_says(total(&from(Start::checkpoint(9))), "state does not hold checkpoint 9");
    assert_says(total(&from(Start::dir("nowhere"))), "there is no checkpoint in nowhere");
    let refused = total(&from(Start::checkpoint(1)).fingerprint("another job"));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::IncompatibleState);
    assert_eq!((contents(&disk, "state"), total(&config)?), (before, 11));
    Ok(())
}

#[test]
fn the_directory_of_a_running_job_is_only_read_and_only_once() -> Outcome {
    let disk = SimDisk::new(0);
    let mut original = Till::open(&durable(&disk, 1))?;
    original.commit(1)?;
    original.commit(10)?;
    let only_read = |call: &str, path: &Path| {
        assert!(!path.starts_with("state") || ["list", "map"].contains(&call), "{call}");
    };
    let config = durable(&disk, 2).disk(Watched(disk.clone(), only_read));
    let fork = config.clone().state_dir("fork").start_from(Start::dir("state"));
    run(&fork, [100])?;
    original.commit(5)?;
    assert_eq!(total(&fork)?, 111);

    let older = config.state_dir("older").start_from(Start::checkpoint_in("state", 1));
    assert_eq!((run(&older, [100])?, total(&older)?), (4, 101));
    Ok(())
}

#[test]
fn a_lost_or_damaged_newest_manifest_is_an_error_whose_way_out_works() -> Outcome {
    for is_damaged in [false, true] {
        let (disk, newest) = (SimDisk::new(0), Path::new("state/checkpoint-0000000004.manifest"));
        run(&durable(&disk, 1), [1, 10])?;
        let config = durable(&disk, 1).start_from(Start::checkpoint(1));
        run(&config, [100, 1_000])?;
        disk.remove(newest)?;
        if is_damaged {
            disk.write(newest, b"rubbish")?;
        }
        // The start in the configuration is spent, so it must not paper over the loss.
        assert_says(total(&config), "checkpoint-0000000004.manifest is damaged");
        assert_says(total(&durable(&disk, 1)), "`Config::start_from`");
        assert_eq!(run(&config.clone().start_from(Start::checkpoint(3)), [1])?, 5);
        assert_eq!(total(&config)?, 102);
    }
    Ok(())
}
