use crate::support::{Outcome, durable, without_hanging};
use crate::till::{Till, assert_says, build, contents, plant, run, total};
use crate::watched::{Watched, gate};
use std::path::Path;
use swiftrill::testing::SimDisk;
use swiftrill::{Disk, Retention, Start};

#[test]
fn a_savepoint_works_alone_elsewhere_and_is_never_changed() -> Outcome {
    let (home, away) = (SimDisk::new(0), SimDisk::new(1));
    let mut till = Till::open(&durable(&home, 2))?;
    till.add(1)?;
    till.job.savepoint("saved/running")?;
    till.add(10)?;
    till.job.stop_with_savepoint("saved/stopped")?;
    home.power_cut();

    for (name, sum) in [("running", 1), ("stopped", 11)] {
        let files = contents(&home, &format!("saved/{name}"));
        plant(&away, name, &files)?;
        let config = durable(&away, 3).retain(Retention::default().count(2));
        assert_says(total(&config.clone().state_dir(name)), "Start::dir");
        let config = config.state_dir(format!("{name}-state")).start_from(Start::dir(name));
        run(&config, [100; 4])?;
        assert_eq!(contents(&away, name), files);

        // Neither moving it nor deleting it makes the job start over.
        let moved = format!("{name}-moved");
        plant(&away, &moved, &files)?;
        files.keys().try_for_each(|file| away.remove(&Path::new(name).join(file)))?;
        assert_eq!(total(&config)?, sum + 400);
        assert_eq!(total(&config.start_from(Start::dir(moved)))?, sum + 400);
    }
    Ok(())
}

#[test]
fn a_job_goes_back_to_a_savepoint_when_its_own_segments_are_lost() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 1);
    let mut till = Till::open(&config)?;
    till.add(1)?;
    till.job.savepoint("saved")?;
    till.commit(10)?;
    drop(till);
    for name in contents(&disk, "state").keys().filter(|name| name.ends_with(".log")) {
        disk.remove(&Path::new("state").join(name))?;
    }
    assert_says(total(&config), "the file is missing");
    run(&config.clone().start_from(Start::dir("saved")), [100])?;
    assert_eq!(total(&config)?, 101);
    Ok(())
}

#[test]
fn a_savepoint_never_takes_an_existing_directory_and_the_job_goes_on() -> Outcome {
    let disk = SimDisk::new(0);
    let mut till = Till::open(&durable(&disk, 1))?;
    till.job.savepoint("saved")?;
    let files = contents(&disk, "saved");
    till.add(1)?;
    for taken in ["saved", "state"] {
        assert_says(till.job.savepoint(taken), "never overwrites");
    }
    assert_eq!((till.add(1)?, contents(&disk, "saved")), (2, files));
    assert_eq!(total(&durable(&disk, 1).state_dir("new").start_from(Start::dir("saved")))?, 0);
    Ok(())
}

#[test]
fn a_savepoint_with_any_byte_flipped_is_refused() -> Outcome {
    let disk = SimDisk::new(0);
    let mut till = Till::open(&durable(&disk, 1))?;
    till.add(1)?;
    till.job.savepoint("saved")?;
    let files = contents(&disk, "saved");
    for (name, at) in files.iter().flat_map(|(name, it)| (0..it.len()).map(move |at| (name, at))) {
        let (disk, mut files) = (SimDisk::new(0), files.clone());
        files.get_mut(name).unwrap()[at] ^= 1 << (at % 8);
        plant(&disk, "saved", &files)?;
        let config = durable(&disk, 1).start_from(Start::dir("saved"));
        assert_says(total(&config), &format!("saved/{name} is damaged"));
    }
    Ok(())
}

#[test]
fn checkpoints_go_on_while_a_savepoint_is_being_written() {
    without_hanging(|| {
        let ((pass, arrived, shut), disk) = (gate(), SimDisk::new(0));
        let stick = move |_: &str, path: &Path| {
            if path.starts_with("saved") {
                pass();
            }
        };
        let config = durable(&disk, 2).disk(Watched(disk.clone(), stick));
        let (job, input, _) = build(&config.retain(Retention::default().count(2)));
        let running = job.start().unwrap();
        input.push(1).unwrap();
        std::thread::scope(|scope| {
            let saving = scope.spawn(|| running.savepoint("saved").unwrap());
            arrived.recv().unwrap();
            for _ in 0..5 {
                input.push(10).unwrap();
                running.checkpoint().unwrap();
            }
            drop(shut);
            assert_eq!(saving.join().unwrap(), 1);
        });
        let config = durable(&disk, 1).state_dir("new").start_from(Start::dir("saved"));
        assert_eq!(total(&config).unwrap(), 1);
    });
}
