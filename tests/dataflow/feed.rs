//! A source whose partitions a test fills, and cuts off, while the job runs.

use crate::support::Outcome;
use std::sync::{Arc, Mutex};
use swiftrill::{Emitter, Host, ReadStatus, Reader, Source};

#[derive(Default)]
struct Partition {
    records: Vec<i64>,
    read: usize,
    is_cut_off: bool,
}

#[derive(Clone)]
pub struct Feed(Arc<Mutex<Vec<Partition>>>);

impl Feed {
    pub fn new(partitions: usize) -> Self {
        Feed(Arc::new(Mutex::new((0..partitions).map(|_| Partition::default()).collect())))
    }

    pub fn add(&self, partition: usize, records: impl IntoIterator<Item = i64>) {
        self.0.lock().unwrap()[partition].records.extend(records);
    }

    pub fn cut_off(&self, partition: usize, is_cut_off: bool) {
        self.0.lock().unwrap()[partition].is_cut_off = is_cut_off;
    }

    pub fn read(&self, partition: usize) -> usize {
        self.0.lock().unwrap()[partition].read
    }
}

impl Source for Feed {
    type Reader = FeedReader;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        Ok((0..self.0.lock().unwrap().len()).map(|index| index.to_string()).collect())
    }

    fn open(&mut self, name: &str, position: Option<usize>, _: &Host) -> Outcome<FeedReader> {
        let index: usize = name.parse()?;
        self.0.lock().unwrap()[index].read = position.unwrap_or(0);
        Ok(FeedReader(self.clone(), index))
    }
}

pub struct FeedReader(Feed, usize);

impl Reader for FeedReader {
    type Record = i64;
    type Position = usize;

    fn read(&mut self, out: &mut Emitter<'_, i64>) -> Outcome<ReadStatus> {
        let partition = &mut self.0.0.lock().unwrap()[self.1];
        if partition.is_cut_off {
            return Ok(ReadStatus::Unavailable);
        }
        let count = out.room().min(partition.records.len() - partition.read);
        out.emit_all(partition.records[partition.read..][..count].iter().copied());
        partition.read += count;
        Ok(if count > 0 { ReadStatus::More } else { ReadStatus::Pending })
    }

    fn position(&self) -> usize {
        self.0.read(self.1)
    }
}
