//! The commit protocol of the exactly-once sinks, against a model of Kafka's transactions.

use crate::support::{Outcome, assert_same, durable, seeds, sorted, volatile};
use fastrand::Rng;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use swiftrill::format::{Bytes, Text};
use swiftrill::testing::SimDisk;
use swiftrill::{Config, Error, Job, Start, Transactions, WriteAheadSink};

const RECORDS: u64 = 6_000;

/// A broker: each id has an epoch and at most one open transaction, and readers see only commits.
#[derive(Default)]
struct Broker {
    owners: HashMap<String, Owner>,
    visible: Vec<Vec<u8>>,
    markers: HashMap<String, u64>,
    steps: u64,
    /// The requests that fail. A crash is a range with no end.
    faults: Range<u64>,
}

#[derive(Default)]
struct Owner {
    epoch: u64,
    records: Vec<Vec<u8>>,
    marker: Option<u64>,
    /// The commit was decided, and its messages are not visible yet.
    is_committing: bool,
}

impl Broker {
    fn step(&mut self) -> Outcome {
        self.steps += 1;
        if self.faults.contains(&(self.steps - 1)) {
            Err("the connection broke".into())
        } else {
            Ok(())
        }
    }

    /// Completes the open transaction if it was decided, and aborts it if not.
    fn resolve(&mut self, run: &str) {
        let owner = self.owners.entry(run.into()).or_default();
        let ended = std::mem::replace(owner, Owner { epoch: owner.epoch, ..Owner::default() });
        if ended.is_committing {
            self.visible.extend(ended.records);
            self.markers.extend(ended.marker.map(|marker| (run.into(), marker)));
        }
    }

    fn request(&mut self, run: &str, epoch: u64) -> Outcome<&mut Owner> {
        self.step()?;
        Ok(self.owners.get_mut(run).filter(|owner| owner.epoch == epoch).ok_or("fenced")?)
    }
}

#[derive(Clone, Default)]
struct Client {
    broker: Arc<Mutex<Broker>>,
    epoch: u64,
}

impl Client {
    fn lock(&self) -> MutexGuard<'_, Broker> {
        self.broker.lock().unwrap()
    }

    /// Counts steps from 0 again.
    fn fail_at(&self, faults: Range<u64>) {
        let broker = &mut *self.lock();
        (broker.steps, broker.faults) = (0, faults);
    }

    /// Runs to the end of the input, with a checkpoint every few steps.
    fn run(&self, config: Config, seed: u64) -> Result<(), Error> {
        let job = Job::new(config);
        job.iter("numbers", 0..RECORDS)
            .rebalance()
            .sink("out", WriteAheadSink::new(Text, self.clone()));
        let mut simulation = job.simulate(seed)?;
        while simulation.report().is_none() {
            simulation.checkpoint()?;
            simulation.step()?;
        }
        simulation.wait().map(drop)
    }

    #[track_caller]
    fn assert_has_each_record_once(&self, context: &str) {
        let broker = self.lock();
        let numbers = broker.visible.iter().map(|it| str::from_utf8(it).unwrap().parse().unwrap());
        assert_same(&sorted(numbers.collect()), &(0..RECORDS).collect::<Vec<_>>(), context);
    }
}

impl Transactions for Client {
    fn fence(&mut self, run: &str) -> Outcome {
        let mut broker = self.broker.lock().unwrap();
        broker.step()?;
        broker.resolve(run);
        let owner = broker.owners.get_mut(run).unwrap();
        owner.epoch += 1;
        self.epoch = owner.epoch;
        broker.step()
    }

    fn marker(&mut self, run: &str) -> Outcome<Option<u64>> {
        self.lock().step()?;
        Ok(self.lock().markers.get(run).copied())
    }

    fn commit<'a>(
        &mut self,
        run: &str,
        marker: u64,
        records: impl Iterator<Item = &'a [u8]>,
    ) -> Outcome {
        let (mut broker, mut records) = (self.lock(), records.map(Vec::from));
        let begun = broker.request(run, self.epoch)?;
        assert!(begun.records.is_empty() && begun.marker.is_none(), "a transaction is open");
        begun.records.extend(records.next());
        broker.request(run, self.epoch)?.records.extend(records);
        broker.request(run, self.epoch)?.marker = Some(marker);
        broker.request(run, self.epoch)?.is_committing = true;
        broker.step()?;
        broker.resolve(run);
        broker.step()
    }
}

#[test]
fn a_crash_at_any_step_and_another_in_the_recovery_leave_each_record_once() {
    let mut random = Rng::with_seed(0);
    for crash in 0.. {
        let (client, disk) = (Client::default(), SimDisk::new(crash));
        client.fail_at(crash..u64::MAX);
        if client.run(durable(&disk, 2), 0).is_ok() {
            return assert!(crash > 50, "there were only {crash} steps");
        }
        disk.power_cut();
        client.fail_at(random.u64(..24)..u64::MAX);
        client.run(durable(&disk, 1), crash).ok();
        disk.power_cut();
        client.fail_at(0..0);
        client.run(durable(&disk, 3), crash).unwrap();
        client.assert_has_each_record_once(&format!("a crash at step {crash}"));
    }
}

#[test]
fn a_crash_at_any_call_of_the_disk_leaves_each_record_once() {
    for crash in 0.. {
        let (client, disk) = (Client::default(), SimDisk::new(crash));
        disk.fail_after(crash);
        if client.run(durable(&disk, 2), 0).is_ok() {
            return assert!(crash > 20, "there were only {crash} calls");
        }
        disk.power_cut();
        client.run(durable(&disk, 1), crash).unwrap();
        client.assert_has_each_record_once(&format!("a crash at call {crash}"));
    }
}

#[test]
fn a_commit_whose_outcome_is_unknown_is_settled_without_a_restart() {
    // The steps before are those of the start.
    for fault in seeds(24).map(|seed| 8 + seed % 48) {
        let client = Client::default();
        client.fail_at(fault..fault + 1 + fault % 2);
        client.run(durable(&SimDisk::new(0), 2), fault).unwrap();
        client.assert_has_each_record_once(&format!("a fault at step {fault}"));
    }
}

#[test]
fn a_destination_without_the_marker_is_refused_until_the_output_is_passed_over() -> Outcome {
    let (client, other, disk) = (Client::default(), Client::default(), SimDisk::new(0));
    client.fail_at(10..u64::MAX);
    client.run(durable(&disk, 1), 0).unwrap_err();
    let error = other.run(durable(&disk, 1), 0).unwrap_err();
    assert!(error.to_string().contains("has no progress marker"), "{error}");
    assert!(other.lock().visible.is_empty());

    other.run(durable(&disk, 1).start_from(Start::checkpoint(1)), 0)?;
    assert!((1..RECORDS).contains(&(other.lock().visible.len() as u64)));
    Ok(())
}

/// Two destinations can share their transactional ids, so a fence would hit the first one's job.
#[test]
fn a_job_that_starts_from_another_with_a_new_destination_does_not_fence_it() -> Outcome {
    let (client, other, disk) = (Client::default(), Client::default(), SimDisk::new(0));
    client.fail_at(10..u64::MAX);
    client.run(durable(&disk, 1), 0).unwrap_err();
    other.run(durable(&disk, 1).state_dir("copy").start_from(Start::dir("state")), 0)?;
    assert!(client.lock().owners.keys().all(|run| !other.lock().owners.contains_key(run)));
    Ok(())
}

#[test]
fn a_job_with_no_state_directory_is_refused() {
    let error = Client::default().run(volatile(1), 0).unwrap_err();
    assert!(error.to_string().ends_with("the job has no state directory"), "{error}");
}

#[test]
fn a_writer_that_is_full_has_a_checkpoint_taken_early() -> Outcome {
    let client = Client::default();
    let job = Job::new(durable(&SimDisk::new(0), 1));
    job.generate("blobs", 10_000, |_| [0u8; 4096])
        .sink("out", WriteAheadSink::new(Bytes, client.clone()));
    assert!(job.simulate(0)?.wait()?.checkpoints >= 2);
    assert_eq!(client.lock().visible.len(), 10_000);
    Ok(())
}
