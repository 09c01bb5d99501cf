//! The journal: reading it, and what its damage spoils.

use crate::rig::Rig;
use crate::*;
use std::path::Path;
use swiftrill::*;

/// Each of four runs pushes two events into a file of its own, and stops. So checkpoint `n` covers
/// `2 * n` of them, and the first file is pruned.
fn written() -> SimDisk {
    let disk = SimDisk::new(0);
    for run in 0..4_u64 {
        let (mut rig, input) = Rig::new(durable(&disk, 1), |job| {
            let (input, numbers) = job.input::<u64>("numbers");
            numbers.key_by(|_| ()).sum("sum", |it| *it).for_each(drop);
            input
        });
        rig.push(&input, [20 * run, 20 * run + 10]);
        rig.simulation.stop().unwrap();
    }
    disk
}

fn events(dir: &StateDir, from: Option<u64>, to: Option<u64>) -> Result<Vec<String>, Error> {
    let mut events = Vec::new();
    let read = dir.events(from.map(At::Id), to.map(At::Id), |event| {
        let mark = if event.is_set_aside { "!" } else { "" };
        events.push(format!("{} {} {}{mark}", event.number, event.input, event.value.unwrap()));
        Ok(())
    });
    read.map(|()| events)
}

#[test]
fn the_events_between_two_checkpoints_are_those_that_one_covers() -> Outcome {
    let disk = written();
    durable(&disk, 1).set_aside(3)?;
    let dir = open(&disk);
    assert_eq!(events(&dir, Some(1), Some(2))?, ["2 numbers 20", "3 numbers 30!"]);
    assert_eq!(events(&dir, None, None)?.len(), 6);
    assert_eq!(events(&dir, Some(4), None)?.len(), 0);

    dir.at(2)?.save("saved")?;
    let saved = StateDir::on(disk, "saved")?;
    assert!(saved.verify()?.damage.is_empty());
    let none = r#""saved" has no journal of the events before 4"#;
    assert_fails(events(&saved, None, Some(2)), ErrorKind::NotFound, none);
    Ok(())
}

#[test]
fn damage_to_the_journal_spoils_the_checkpoints_that_would_replay_it() -> Outcome {
    for (file, whole) in [(0, &[2, 3, 4][..]), (1, &[3, 4]), (2, &[])] {
        for is_removed in [false, true] {
            let (disk, journal) = (written(), Path::new("state/journal"));
            let path = journal.join(&sorted(disk.list(journal)?)[file]);
            let mut bytes = disk.map(&path, u64::MAX)?.bytes().to_vec();
            *bytes.last_mut().unwrap() ^= 1;
            disk.remove(&path)?;
            if !is_removed {
                disk.write(&path, &bytes)?;
            }
            let verdict = open(&disk).verify()?;
            assert_eq!(verdict.whole, whole, "{verdict:?}");
            assert!(verdict.damage.iter().all(|it| it.file.starts_with(journal)));
        }
    }
    Ok(())
}

#[test]
fn idempotency_keys_are_read_only_by_name_and_survive_a_savepoint() -> Outcome {
    let (disk, clock) = (SimDisk::new(0), testing::SimClock::default());
    let run = |config: Config, ids: &[u64]| {
        let (mut rig, (input, seen)) = Rig::on(&clock, config, |job| {
            let (input, ids) =
                job.input(InputOptions::new("ids").idempotent(|id: &u64| *id, secs(16)));
            (input, ids.collect())
        });
        for id in ids {
            rig.push(&input, [*id]);
            rig.wait(secs(2));
        }
        rig.simulation.stop().map(|_| seen.take())
    };
    run(durable(&disk, 1), &[1, 2, 3, 4, 5, 6, 7])?;
    let checkpoint = open(&disk).at(At::Latest)?;
    assert_eq!(dump(&checkpoint, &Select::all()).len(), 0);
    assert_eq!(dump(&checkpoint, &Select::all().state("ids.keys").key(&3)).len(), 1);

    checkpoint.save("saved")?;
    let elsewhere = durable(&disk, 1).state_dir("new").start_from(Start::dir("saved"));
    assert_eq!(run(elsewhere, &[1, 8, 1, 7])?, [8, 1]);
    Ok(())
}

#[test]
fn a_lost_job_file_is_damage_and_hides_no_loss_of_the_journal() -> Outcome {
    let (disk, job, journal) =
        (written(), Path::new("state/swiftrill.job"), Path::new("state/journal"));
    let found = || {
        let verdict = open(&disk).verify().unwrap();
        (Vec::from_iter(verdict.damage.into_iter().map(|it| it.file)), verdict.whole)
    };
    disk.remove(job)?;
    assert_eq!(found(), (vec![job.into()], vec![1, 2, 3, 4]));
    disk.list(journal)?.iter().try_for_each(|name| disk.remove(&journal.join(name)))?;
    assert_eq!(found(), (vec![job.into(), journal.into()], vec![]));
    Ok(())
}

#[test]
fn a_directory_with_events_and_no_checkpoint_says_so() -> Outcome {
    let disk = SimDisk::new(0);
    let (mut rig, input) = Rig::new(durable(&disk, 1), |job| {
        let (input, numbers) = job.input::<u64>("numbers");
        numbers.for_each(drop);
        input
    });
    rig.push(&input, [7]);
    let dir = open(&disk);
    assert_eq!(events(&dir, None, None)?, ["0 numbers 7"]);
    let message = r#""state" has no checkpoint, only events, which `swiftrill journal` shows"#;
    assert_fails(dir.at(At::Latest), ErrorKind::NotFound, message);
    assert_fails(dir.verify(), ErrorKind::NotFound, message);
    Ok(())
}
