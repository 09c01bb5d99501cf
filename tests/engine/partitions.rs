//! A replayable source of several partitions that a test appends to.

use crate::support::Outcome;
use std::sync::{Arc, Mutex};
use swiftrill::{Emitter, Host, ReadStatus, Reader, Source};

/// Few, so that barriers fall in many places.
const RECORDS_PER_READ: usize = 16;

/// `None` ends the partition.
type Log = Arc<Mutex<Vec<Option<i64>>>>;

/// It wakes no worker, so it suits only a simulation.
#[derive(Clone)]
pub struct Partitions(Vec<Log>);

impl Partitions {
    pub fn new(count: usize) -> Self {
        Partitions((0..count).map(|_| Log::default()).collect())
    }

    pub fn append(&self, partition: usize, records: impl IntoIterator<Item = i64>) {
        self.0[partition].lock().unwrap().extend(records.into_iter().map(Some));
    }

    pub fn end(&self, partition: usize) {
        self.0[partition].lock().unwrap().push(None);
    }
}

impl Source for Partitions {
    type Reader = Cursor;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        Ok((0..self.0.len()).map(|number| number.to_string()).collect())
    }

    fn open(&mut self, partition: &str, next: Option<usize>, _: &Host) -> Outcome<Cursor> {
        Ok(Cursor {
            log: Arc::clone(&self.0[partition.parse::<usize>()?]),
            next: next.unwrap_or(0),
        })
    }
}

pub struct Cursor {
    log: Log,
    next: usize,
}

impl Reader for Cursor {
    type Record = i64;
    type Position = usize;

    fn read(&mut self, out: &mut Emitter<'_, i64>) -> Outcome<ReadStatus> {
        let log = self.log.lock().unwrap();
        for _ in 0..RECORDS_PER_READ {
            match log.get(self.next) {
                Some(Some(record)) => out.emit(*record),
                Some(None) => return Ok(ReadStatus::End),
                None => return Ok(ReadStatus::Pending),
            }
            self.next += 1;
        }
        Ok(ReadStatus::More)
    }

    fn position(&self) -> usize {
        self.next
    }
}
