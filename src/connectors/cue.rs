//! The records that an offline run has let through to an input or a substituted source.

use super::{Emitter, Item, ReadStatus, Reader, Source};
use crate::error::BoxError;
use crate::runtime::{Host, lock};
use crate::time::Timestamp;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

pub(crate) struct Cue<T>(Mutex<Queue<T>>);

struct Queue<T> {
    /// Each with the time at which it arrived.
    waiting: VecDeque<(Item<T>, Timestamp)>,
    is_closed: bool,
}

impl<T> Cue<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Cue(Mutex::new(Queue { waiting: VecDeque::new(), is_closed: false })))
    }

    #[inline]
    pub fn put(&self, item: Item<T>, arrived: Timestamp) {
        lock(&self.0).waiting.push_back((item, arrived));
    }

    pub fn close(&self) {
        lock(&self.0).is_closed = true;
    }

    /// Gives `each` what waits until it has had enough, which it says with `false`.
    #[inline]
    pub fn take(
        &self,
        mut each: impl FnMut(Item<T>, Timestamp) -> Result<bool, BoxError>,
    ) -> Result<ReadStatus, BoxError> {
        let mut queue = lock(&self.0);
        while let Some((item, arrived)) = queue.waiting.pop_front() {
            if !each(item, arrived)? {
                return Ok(ReadStatus::More);
            }
        }
        Ok(if queue.is_closed { ReadStatus::End } else { ReadStatus::Pending })
    }
}

/// A cue as a source of one partition.
pub(crate) struct Cued<T>(pub Arc<Cue<T>>);

impl<T: Send + 'static> Source for Cued<T> {
    type Reader = Self;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
        Ok(vec!["substitute".into()])
    }

    fn open(&mut self, _: &str, _: Option<()>, _: &Host) -> Result<Self, BoxError> {
        Ok(Cued(Arc::clone(&self.0)))
    }
}

impl<T: Send + 'static> Reader for Cued<T> {
    type Record = T;
    type Position = ();

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        self.0.take(|item, _| {
            if let Item::Record(record) = item {
                out.emit(record);
            }
            Ok(out.room() > 0)
        })
    }

    fn position(&self) {}

    fn wind_down(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        self.read(out)
    }
}
