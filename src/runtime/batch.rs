//! What travels between operators: records, the watermarks between them, and at most one signal
//! after them.

use crate::checkpoint::Barrier;
use crate::metrics::Nanos;
use crate::time::Timestamp;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// About how many records an operator handles at a time.
pub(crate) const BATCH_RECORDS: usize = 512;

/// A batch of large records takes no more once it may have this much.
pub(crate) const BATCH_BYTES: usize = 1 << 20;
/// Smaller records are bounded by their number alone.
pub(crate) const LARGE_RECORD_BYTES: usize = 1 << 10;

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

/// What a source shares about a partition with the operators of its chain.
pub(crate) struct PartitionLink {
    pub name: String,
    /// How many of them want it left unread for now.
    pub holds: AtomicUsize,
    /// Whether it only stands for the partitions that are yet to appear. It then comes last.
    pub is_placeholder: bool,
}

impl PartitionLink {
    pub fn new(name: String) -> Self {
        PartitionLink { name, holds: 0.into(), is_placeholder: false }
    }
}

#[derive(Clone)]
pub(crate) enum Signal {
    /// Comes once, before any record and after the watermark that a run starts with. It names the
    /// source partitions that this worker reads, or is `None` past a point where inputs meet.
    Start(Option<Arc<[PartitionLink]>>),
    /// The partitions from here on: some are new, or some that had ended are gone. The first is
    /// being read.
    Partitions(Arc<[PartitionLink]>),
    /// What follows comes from that partition. The first is being read at the start.
    Reading(usize),
    /// The partition being read has ended.
    PartitionEnded,
    /// That partition was connected, and had nothing more to read, at that processing time.
    PartitionQuiet(usize, Timestamp),
    /// The same for everything that feeds this stream.
    Quiet(Timestamp),
    /// Whether, from here on, the stream's watermark should not hold back those that it meets.
    Idle(bool),
    /// The records that follow arrived in the second that holds this processing time, or earlier.
    Arrival(Timestamp),
    /// The host has pushed this watermark. The next `event_time` takes it for the partition being
    /// read, or for the stream past a point where partitions mix.
    Watermark(Timestamp),
    /// The journalled pushes of earlier epochs are all ahead of it, and those of this one follow.
    /// Where streams meet, the one in a later epoch waits. A stream with no more of them says
    /// `u64::MAX`, and neither waits nor is waited for. Most runs have no fences at all.
    Fence(u64),
    /// Goes round a loop behind the records. Rounds count from 1, and `u64::MAX` ends the loop.
    Probe(u64),
    /// Follows a sampled batch from its source, which it left at that uptime, to the end of a branch.
    /// No stage sees it, and an exchange sends it to one receiver.
    Latency(Nanos),
    Barrier(Barrier),
}

/// Whether a stream whose last fence is `fence` must wait for one whose last is `other`.
#[inline]
pub(crate) fn is_ahead(fence: u64, other: u64) -> bool {
    fence > other && fence != u64::MAX
}

impl Signal {
    /// Whether it is the barrier that ends the run.
    pub fn is_last(&self) -> bool {
        matches!(self, Signal::Barrier(Barrier { is_last: true, .. }))
    }

    /// What is left of the signal past a point where inputs meet, and partitions mix.
    pub fn without_partitions(self) -> Option<Signal> {
        match self {
            Signal::Start(_) => Some(Signal::Start(None)),
            Signal::Partitions(_)
            | Signal::Reading(_)
            | Signal::PartitionEnded
            | Signal::PartitionQuiet(..) => None,
            _ => Some(self),
        }
    }
}

/// It is boxed since it changes hands many times, and often has one record.
pub(crate) type Batch<T> = Box<Contents<T>>;

pub(crate) struct Contents<T> {
    pub records: Vec<Stamped<T>>,
    pub marks: Vec<Mark>,
    pub signal: Option<Signal>,
    /// The largest record that a source has read to make these, or 0 if all were small.
    pub record_bytes: usize,
}

impl<T> Default for Contents<T> {
    fn default() -> Self {
        Contents { records: Vec::new(), marks: Vec::new(), signal: None, record_bytes: 0 }
    }
}

impl<T> Contents<T> {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.marks.is_empty() && self.signal.is_none()
    }

    /// What its records may take, if any is large.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.records.len().saturating_mul(self.record_bytes)
    }

    /// Notes that the records so far may be this large.
    pub fn weigh(&mut self, record_bytes: usize) {
        if !self.records.is_empty() {
            self.record_bytes = self.record_bytes.max(record_bytes);
        }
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
    #[inline]
    pub fn reset(&mut self) {
        self.records.clear();
        self.records.shrink_to(8 * BATCH_RECORDS);
        self.marks.clear();
        (self.signal, self.record_bytes) = (None, 0);
    }
}
