//! Restores on threads, of logs that are large enough for the pool.

use crate::rig::{assert_refused, files, swap};
use crate::support::{Outcome, durable, sorted, without_hanging};
use std::path::Path;
use swiftrill::testing::SimDisk;
use swiftrill::{Config, Disk, Error, ErrorKind, Job, Workers};

const KEYS: u32 = 300;

/// Many more blocks than are made ready at a time.
fn value(key: u32, round: u32) -> (u32, u32, String) {
    (key, round, "x".repeat(40_000))
}

/// Overwrites every key, and checks that each had the value of the round before.
fn overwrite(config: Config, round: u32) -> Result<(), Error> {
    let job = Job::new(config);
    let (input, keys) = job.input::<u32>("input");
    let large = swap("large", keys.clone().map(move |key| (key, value(key, round))));
    let pairs = keys.map(move |key| (key, (key, round)));
    let small = pairs
        .key_by(|it| it.0)
        .reduce("small", |held, next| (held.0, (held.1.0, held.1.1 + next.1.1)));
    let small = small.confine(Workers::count(1)).collect();
    let running = job.start()?;
    (0..KEYS).for_each(|key| _ = input.push(key).unwrap());
    running.stop()?;
    let before = (0..KEYS).filter(|_| round > 0).map(|key| value(key, round - 1));
    assert!(sorted(large.take()).into_iter().eq(before));
    let sums = (0..KEYS).map(|key| (key, (key, (0..=round).sum())));
    assert!(sorted(small.take()).into_iter().eq(sums));
    Ok(())
}

#[test]
fn any_number_of_workers_restores_what_any_other_wrote() -> Outcome {
    without_hanging(|| {
        let disk = SimDisk::new(0);
        let mut rounds = (0..).zip([1, 3, 1, 7, 2, 2]);
        Ok(rounds.try_for_each(|(round, workers)| overwrite(durable(&disk, workers), round))?)
    })
}

#[test]
fn a_damaged_block_ends_the_start_of_every_worker() -> Outcome {
    let disk = SimDisk::new(0);
    overwrite(durable(&disk, 1), 0)?;
    let (name, mut bytes) = files(&disk).into_iter().max_by_key(|file| file.1.len()).unwrap();
    let path = Path::new("state").join(name);
    bytes[100_000] ^= 1;
    disk.remove(&path)?;
    disk.write(&path, &bytes)?;
    let error = without_hanging(move || overwrite(durable(&disk, 3), 1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Storage);
    assert!(error.to_string().contains("block checksum mismatch"), "{error}");
    Ok(())
}

#[test]
fn a_record_that_one_worker_cannot_load_ends_the_start_of_every_worker() -> Outcome {
    let disk = SimDisk::new(0);
    let job = Job::new(durable(&disk, 1));
    let (input, keys) = job.input::<u32>("input");
    swap("large", keys.map(|key| (key, value(key, if key == 0 { 256 } else { 0 }))));
    let running = job.start()?;
    (0..KEYS).try_for_each(|key| input.push(key).map(drop))?;
    running.stop()?;

    let job = Job::new(durable(&disk, 3));
    swap::<u32, (u32, u8, String)>("large", job.input("input").1);
    assert_refused(&disk, || without_hanging(|| job.start()), &["`large.state` at key 0"]);
    Ok(())
}
