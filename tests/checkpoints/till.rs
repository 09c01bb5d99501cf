//! A job that adds up numbers, and ways to look at its disk.

use crate::support::Outcome;
use std::collections::BTreeMap;
use std::path::Path;
use swiftrill::testing::{SimDisk, Simulation};
use swiftrill::{Collected, Config, Disk, Error, Input, Job};

pub struct Till {
    pub job: Simulation,
    input: Input<u64>,
    sums: Collected<((), u64)>,
}

pub fn build(config: &Config) -> (Job, Input<u64>, Collected<((), u64)>) {
    let job = Job::new(config.clone());
    let (input, numbers) = job.volatile_input("numbers");
    let sums = numbers.key_by(|_| ()).sum("sum", |n| *n).collect();
    (job, input, sums)
}

impl Till {
    pub fn open(config: &Config) -> Result<Till, Error> {
        let (job, input, sums) = build(config);
        Ok(Till { job: job.simulate(1)?, input, sums })
    }

    /// Returns the new total.
    pub fn add(&mut self, number: u64) -> Result<u64, Error> {
        self.input.try_push(number).unwrap();
        self.job.settle()?;
        Ok(self.sums.take().pop().unwrap().1)
    }

    /// Returns the id of the checkpoint.
    pub fn commit(&mut self, number: u64) -> Result<u64, Error> {
        self.add(number)?;
        self.job.checkpoint()
    }
}

/// Commits each number, then crashes. Returns the last checkpoint's id.
pub fn run(config: &Config, numbers: impl IntoIterator<Item = u64>) -> Result<u64, Error> {
    let mut till = Till::open(config)?;
    numbers.into_iter().try_fold(0, |_, number| till.commit(number))
}

/// The total that a run starts with. It commits nothing.
pub fn total(config: &Config) -> Result<u64, Error> {
    Till::open(config)?.add(0)
}

pub fn ids(config: &Config) -> Vec<u64> {
    config.checkpoints().unwrap().iter().map(|it| it.id).collect()
}

pub fn read(disk: &SimDisk, path: &Path) -> Vec<u8> {
    let map = disk.map(path, u64::MAX).unwrap();
    map.read(0..map.size()).unwrap().to_vec()
}

pub fn contents(disk: &SimDisk, dir: &str) -> BTreeMap<String, Vec<u8>> {
    let names = disk.list(Path::new(dir)).unwrap().into_iter().map(|it| it.into_string().unwrap());
    names.map(|name| (name.clone(), read(disk, &Path::new(dir).join(name)))).collect()
}

pub fn plant(disk: &SimDisk, dir: &str, files: &BTreeMap<String, Vec<u8>>) -> Outcome {
    disk.create_dir(Path::new(dir))?;
    files.iter().try_for_each(|(name, bytes)| disk.write(&Path::new(dir).join(name), bytes))?;
    Ok(())
}

#[track_caller]
pub fn assert_says<T>(outcome: Result<T, Error>, expected: &str) {
    let message = outcome.err().expect("it should have failed").to_string();
    assert!(message.contains(expected), "{message:?} should contain {expected:?}");
}
