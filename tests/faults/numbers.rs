//! A replayable source of the numbers from 0, a few at a time, so that barriers fall in many places.

use crate::support::Outcome;
use swiftrill::{Emitter, Host, ReadStatus, Reader, Source};

#[derive(Clone, Copy)]
pub struct Numbers {
    pub count: u64,
    pub partitions: u64,
    pub per_read: u64,
    /// Whether it ends after `count` numbers, or waits for ever.
    pub ends: bool,
}

impl Numbers {
    /// One partition that ends.
    pub fn up_to(count: u64, per_read: u64) -> Self {
        Numbers { count, partitions: 1, per_read, ends: true }
    }
}

impl Source for Numbers {
    type Reader = Cursor;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        Ok((0..self.partitions).map(|first| first.to_string()).collect())
    }

    fn open(&mut self, first: &str, next: Option<u64>, _: &Host) -> Outcome<Cursor> {
        Ok(Cursor { numbers: *self, next: next.unwrap_or(first.parse()?) })
    }
}

pub struct Cursor {
    numbers: Numbers,
    next: u64,
}

impl Reader for Cursor {
    type Record = u64;
    type Position = u64;

    fn read(&mut self, out: &mut Emitter<'_, u64>) -> Outcome<ReadStatus> {
        let Numbers { count, partitions, per_read, ends } = self.numbers;
        for _ in 0..per_read {
            if self.next >= count {
                return Ok(if ends { ReadStatus::End } else { ReadStatus::Pending });
            }
            out.emit(self.next);
            self.next += partitions;
        }
        Ok(ReadStatus::More)
    }

    fn position(&self) -> u64 {
        self.next
    }
}
