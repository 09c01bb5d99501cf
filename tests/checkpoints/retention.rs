use crate::support::{Outcome, durable};
use crate::till::{Till, contents, ids, run, total};
use crate::watched::Watched;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{Retention, Start, mins};

#[test]
fn by_default_a_job_can_go_back_an_hour() -> Outcome {
    let clock = SimClock::default();
    let config = durable(&SimDisk::new(0), 1).clock(clock.clone()).checkpoint_every(Duration::MAX);
    for _ in 0..20 {
        clock.advance(mins(7));
        run(&config, [1])?;
    }
    assert_eq!(ids(&config), Vec::from_iter(11..=20));
    assert_eq!(total(&config.start_from(Start::checkpoint(11)))?, 11);
    Ok(())
}

#[test]
fn each_limit_applies_and_none_leaves_fewer_than_two() -> Outcome {
    let all = Retention::default();
    for (retention, kept) in [
        (all.age(Duration::MAX).bytes(u64::MAX), 9),
        (all.count(5), 5),
        (all.bytes(3 * 4096), 4),
        (all.count(0), 2),
        (all.bytes(0), 2),
        (all.age(Duration::ZERO), 2),
    ] {
        let config = durable(&SimDisk::new(0), 1).retain(retention);
        run(&config, [1; 9])?;
        assert_eq!(ids(&config), Vec::from_iter(10 - kept..10), "{retention:?}");
    }
    Ok(())
}

#[test]
fn disk_use_levels_off_at_the_cap() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 1).retain(Retention::default().bytes(100_000));
    // Each restart adds a segment, so compactions come without a long log.
    let sizes = (0..400).map(|_| run(&config, [1]).map(|_| disk.bytes_stored()));
    let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
    let peak = |sizes: &[u64]| *sizes.iter().max().unwrap();
    assert!(peak(&sizes[200..]) <= peak(&sizes[..200]) * 11 / 10 && peak(&sizes) < 100_000);
    for id in ids(&config) {
        assert_eq!(total(&config.clone().start_from(Start::checkpoint(id)))?, id);
    }
    Ok(())
}

#[test]
fn a_long_history_makes_neither_the_open_nor_a_checkpoint_dear() -> Outcome {
    let (disk, calls) = (SimDisk::new(0), Arc::new(Mutex::new(Vec::new())));
    let noted = Arc::clone(&calls);
    let note = move |call: &str, _: &Path| noted.lock().unwrap().push(call.to_owned());
    let config = durable(&disk, 1).disk(Watched(disk.clone(), note));
    let config = config.retain(Retention::default().count(600));
    let take = || std::mem::take(&mut *calls.lock().unwrap());
    run(&config, [1; 600])?;
    take();

    let mut till = Till::open(&config)?;
    assert!(take().len() < 20);
    for _ in 0..6 {
        till.commit(1)?;
        assert!(take().len() < 150);
    }
    till.commit(1)?;
    assert_eq!(take(), ["write", "rename", "sync_dir", "rename", "remove"]);
    assert_eq!(ids(&config), Vec::from_iter(8..=607));
    Ok(())
}

#[test]
fn the_listing_has_the_size_of_what_a_start_reads() -> Outcome {
    let disk = SimDisk::new(0);
    let config = durable(&disk, 1);
    run(&config, [1])?;
    let files = contents(&disk, "state").into_iter().filter(|(name, _)| name != "swiftrill.job");
    assert_eq!(config.checkpoints()?[0].bytes, files.map(|(_, it)| it.len() as u64).sum::<u64>());
    Ok(())
}
