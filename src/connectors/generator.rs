//! A source that computes record `i` from `i`, on all workers.
//!
//! Partition `p` of `n` makes the records with `i % n == p`. There are as many as the first run
//! had workers, and they stay the same afterwards.

use super::{Emitter, ReadStatus, Reader, Source};
use crate::error::BoxError;
use crate::runtime::Host;

pub(crate) struct Generator<F> {
    make: F,
    next: u64,
    end: u64,
    partitions: u64,
}

impl<F> Generator<F> {
    pub fn new(count: u64, make: F) -> Self {
        Generator { make, next: 0, end: count, partitions: 1 }
    }
}

impl<T: Send + 'static, F: FnMut(u64) -> T + Clone + Send + 'static> Source for Generator<F> {
    type Reader = Self;

    fn partitions(&mut self, host: &Host, restored: &[String]) -> Result<Vec<String>, BoxError> {
        self.partitions = if restored.is_empty() { host.workers() } else { restored.len() } as u64;
        Ok((0..self.partitions).map(|partition| partition.to_string()).collect())
    }

    fn open(&mut self, partition: &str, next: Option<u64>, _: &Host) -> Result<Self, BoxError> {
        let next = next.unwrap_or(partition.parse()?);
        if next.checked_sub(self.partitions).is_some_and(|made| made >= self.end) {
            return Err(format!("the state counts more than its {} records", self.end).into());
        }
        Ok(Generator { make: self.make.clone(), next, ..*self })
    }
}

impl<T: Send + 'static, F: FnMut(u64) -> T + 'static> Reader for Generator<F> {
    type Record = T;
    type Position = u64;

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        let Generator { next: first, partitions: stride, .. } = *self;
        let left = self.end.saturating_sub(first).div_ceil(stride);
        let count = left.min(out.room() as u64);
        out.emit_all((0..count as usize).map(|step| (self.make)(first + step as u64 * stride)));
        self.next = first.saturating_add(count * stride);
        Ok(if count == left { ReadStatus::End } else { ReadStatus::More })
    }

    fn position(&self) -> u64 {
        self.next
    }
}
