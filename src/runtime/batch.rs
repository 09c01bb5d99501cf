//! What travels between operators: records, the watermarks between them, and at most one signal
//! after them.

use crate::checkpoint::Barrier;
use crate::time::Timestamp;
use std::sync::Arc;

/// About how many records an operator handles at a time.
pub(crate) const BATCH_RECORDS: usize = 512;

/// A record and its event time, which is `Timestamp::MIN` until it is given one.
#[derive(Clone)]
pub(crate) struct Stamped<T> {
    pub time: Timestamp,
    pub value: T,
}

/// A watermark that takes effect after the first `after` records of its batch.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub after: usize,
    pub watermark: Timestamp,
}

#[derive(Clone)]
pub(crate) enum Signal {
    /// Comes once, before any record and after the watermark that a run starts with. It names the
    /// source partitions that this worker reads, or is `None` past a point where inputs meet.
    Start(Option<Arc<[String]>>),
    /// What follows comes from that partition. The first is being read at the start.
    Reading(usize),
    /// The partition being read has ended.
    PartitionEnded,
    Barrier(Barrier),
}

impl Signal {
    /// What is left of the signal past a point where inputs meet, and partitions mix.
    pub(super) fn without_partitions(self) -> Option<Signal> {
        match self {
            Signal::Start(_) => Some(Signal::Start(None)),
            Signal::Barrier(_) => Some(self),
            Signal::Reading(_) | Signal::PartitionEnded => None,
        }
    }
}

pub(crate) struct Batch<T> {
    pub records: Vec<Stamped<T>>,
    pub marks: Vec<Mark>,
    pub signal: Option<Signal>,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Batch { records: Vec::new(), marks: Vec::new(), signal: None }
    }
}

impl<T> Batch<T> {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.marks.is_empty() && self.signal.is_none()
    }

    /// Appends a watermark, in place of the last one if no record lies between them.
    #[inline]
    pub fn mark(&mut self, watermark: Timestamp) {
        let after = self.records.len();
        match self.marks.last_mut() {
            Some(last) if last.after == after => last.watermark = watermark,
            _ => self.marks.push(Mark { after, watermark }),
        }
    }

    /// Empties the batch for reuse, and gives back the memory of one that grew unusually large.
    pub fn reset(&mut self) {
        self.records.clear();
        self.records.shrink_to(8 * BATCH_RECORDS);
        self.marks.clear();
        self.signal = None;
    }
}
