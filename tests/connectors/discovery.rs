//! Partitions that come and go, and the notice of a commit.

use crate::support::{
    Outcome, assert_fails, count_by_tens, durable, in_order, sorted, volatile, wait_until,
};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use swiftrill::testing::SimDisk;
use swiftrill::{
    Collected, Config, Discovery, Emitter, ErrorKind, Host, Job, ReadStatus, Reader, Running,
    Source, Threaded, millis,
};

/// Named lists of times. A partition ends at a negative one.
#[derive(Clone, Default)]
struct Shelf(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    lists: BTreeMap<String, Vec<i64>>,
    committed: BTreeMap<String, usize>,
    is_broken: bool,
}

struct Cursor(Shelf, String, usize);

impl Shelf {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    fn add(&self, name: &str, times: &[i64]) {
        self.lock().lists.entry(name.into()).or_default().extend(times);
    }

    fn list(&self) -> Outcome<Vec<String>> {
        let contents = self.lock();
        if contents.is_broken {
            Err("no shelf".into())
        } else {
            Ok(contents.lists.keys().cloned().collect())
        }
    }

    /// Takes checkpoints until one has the partition at `position`.
    fn commit(&self, running: &Running, name: &str, position: usize) {
        wait_until(|| {
            running.checkpoint().unwrap();
            self.lock().committed.get(name) == Some(&position)
        });
    }

    fn start(&self, config: Config) -> (Running, Collected<(i64, u64)>, Collected<i64>) {
        let job = Job::new(config);
        let (counts, late) = count_by_tens(in_order(job.source("shelf", self.clone())));
        (job.start().unwrap(), counts, late)
    }
}

impl Source for Shelf {
    type Reader = Threaded<Cursor>;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        self.list()
    }

    fn open(&mut self, name: &str, at: Option<usize>, host: &Host) -> Outcome<Self::Reader> {
        Threaded::spawn(Cursor(self.clone(), name.into(), at.unwrap_or(0)), host)
    }

    fn discovery(&mut self) -> Option<Discovery> {
        let shelf = self.clone();
        Some(Discovery::every(millis(1), move || shelf.list()))
    }

    fn committed(&mut self, positions: Vec<(String, usize)>) -> Outcome {
        self.lock().committed.extend(positions);
        Ok(())
    }
}

impl Reader for Cursor {
    type Record = i64;
    type Position = usize;

    fn read(&mut self, out: &mut Emitter<'_, i64>) -> Outcome<ReadStatus> {
        let contents = self.0.lock();
        for &time in contents.lists.get(&self.1).into_iter().flatten().skip(self.2) {
            if time < 0 {
                return Ok(ReadStatus::End);
            }
            out.emit(time);
            self.2 += 1;
        }
        Ok(ReadStatus::Pending)
    }

    fn position(&self) -> usize {
        self.2
    }
}

#[test]
fn a_source_that_can_grow_keeps_its_windows_open_between_partitions() {
    for workers in 1..=3 {
        let shelf = Shelf::default();
        let (running, counts, late) = shelf.start(durable(&SimDisk::new(0), workers));
        shelf.add("a", &[1, 2, 11, -1]);
        shelf.commit(&running, "a", 3);
        assert_eq!(counts.take(), [(0, 2)]);
        shelf.add("b", &[12, 3, 21, -1]);
        shelf.commit(&running, "b", 3);
        assert_eq!((counts.take(), late.take()), (vec![(10, 2)], vec![3]));
        assert!(running.drain().unwrap().finished);
        assert_eq!(counts.take(), [(20, 1)]);
    }
}

#[test]
fn a_new_partition_holds_the_watermark_back() {
    for workers in 1..=3 {
        let shelf = Shelf::default();
        shelf.add("a", &[1]);
        let (running, counts, late) = shelf.start(durable(&SimDisk::new(0), workers));
        shelf.add("b", &[]);
        shelf.commit(&running, "b", 0);
        shelf.add("a", &[35]);
        shelf.commit(&running, "a", 2);
        assert_eq!(counts.take(), []);
        shelf.add("b", &[2, 15]);
        shelf.commit(&running, "b", 2);
        assert_eq!((counts.take(), late.take()), (vec![(0, 2)], vec![]));
    }
}

#[test]
fn a_restore_goes_on_with_found_partitions_and_takes_more_after_all_have_ended() {
    let (shelf, disk) = (Shelf::default(), SimDisk::new(0));
    let mut all = Vec::new();
    for (run, workers) in [2, 1, 3].into_iter().enumerate() {
        let (running, counts, late) = shelf.start(durable(&disk, workers));
        let (name, time) = (run.to_string(), 10 * run as i64);
        shelf.add(&name, &[time, time + 1, -1]);
        shelf.commit(&running, &name, 2);
        if run < 2 { running.stop() } else { running.drain() }.unwrap();
        shelf.lock().lists.remove("0");
        all.extend(counts.take());
        assert_eq!(late.take(), [0; 0]);
    }
    assert_eq!(sorted(all), [(0, 2), (10, 2), (20, 2)]);
}

#[test]
fn a_partition_that_has_ended_and_gone_leaves_the_checkpoint() {
    let shelf = Shelf::default();
    shelf.add("a", &[1, -1]);
    shelf.add("b", &[2]);
    let (running, counts, _) = shelf.start(durable(&SimDisk::new(0), 1));
    shelf.commit(&running, "a", 1);
    shelf.lock().lists.remove("a");
    wait_until(|| {
        shelf.lock().committed.clear();
        running.checkpoint().unwrap();
        shelf.lock().committed.keys().eq(["b"])
    });
    shelf.add("b", &[12]);
    shelf.commit(&running, "b", 2);
    assert_eq!(counts.take(), [(0, 2)]);
}

#[test]
fn a_listing_that_fails_ends_the_job_and_its_thread() {
    let shelf = Shelf::default();
    let (running, ..) = shelf.start(volatile(2));
    shelf.lock().is_broken = true;
    assert_fails(running.wait(), ErrorKind::Operator, "source `shelf` failed: no shelf");
    wait_until(|| Arc::strong_count(&shelf.0) == 1);
}
