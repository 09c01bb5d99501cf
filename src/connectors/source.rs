//! What a source must do for the engine to read it, checkpoint it and resume it.

use super::Undecodable;
use crate::error::BoxError;
use crate::runtime::{BATCH_BYTES, BATCH_RECORDS, Host, LARGE_RECORD_BYTES, Stamped};
use crate::time::Timestamp;
use std::time::Duration;
use swiftrill_state::Stored;

/// Input that is made of partitions, each read in order from a position that checkpoints keep.
///
/// Partitions are dealt out to the workers in turn, and move between them when the number of
/// workers changes. Each has a watermark of its own. A reader that blocks goes in a
/// [`Threaded`](crate::Threaded).
///
/// A job that restarts asks the same value for its partitions again, once all readers are dropped.
///
/// ```
/// use swiftrill::{BoxError, Config, Emitter, Host, Job, ReadStatus, Reader, Source};
///
/// struct Countdown(u32);
///
/// impl Source for Countdown {
///     type Reader = Countdown;
///
///     fn partitions(&mut self, _: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
///         Ok(vec!["only".into()])
///     }
///
///     fn open(&mut self, _: &str, at: Option<u32>, _: &Host) -> Result<Countdown, BoxError> {
///         Ok(Countdown(at.unwrap_or(self.0)))
///     }
/// }
///
/// impl Reader for Countdown {
///     type Record = u32;
///     type Position = u32;
///
///     fn read(&mut self, out: &mut Emitter<'_, u32>) -> Result<ReadStatus, BoxError> {
///         while self.0 > 0 && out.room() > 0 {
///             out.emit(self.0);
///             self.0 -= 1;
///         }
///         Ok(if self.0 == 0 { ReadStatus::End } else { ReadStatus::More })
///     }
///
///     fn position(&self) -> u32 {
///         self.0
///     }
/// }
///
/// let job = Job::new(Config::new());
/// let numbers = job.source("countdown", Countdown(3)).collect();
/// job.run()?;
/// assert_eq!(numbers.take(), [3, 2, 1]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
pub trait Source: Send + 'static {
    /// Reads one partition.
    type Reader: Reader;

    /// Names the partitions. It is called as the job starts, and may block.
    ///
    /// `restored` names the partitions in the checkpoint being restored. Leaving one of them out
    /// stops the start, since the state already counts its records. With a
    /// [`discovery`](Self::discovery), one that has ended can be left out.
    fn partitions(&mut self, host: &Host, restored: &[String]) -> Result<Vec<String>, BoxError>;

    /// Opens a partition at `position`, or at its beginning. A partition that has ended is opened
    /// too, so that it can notice a change.
    ///
    /// It may block as the job starts. For a partition that appears later it holds up a worker.
    fn open(
        &mut self,
        partition: &str,
        position: Option<<Self::Reader as Reader>::Position>,
        host: &Host,
    ) -> Result<Self::Reader, BoxError>;

    /// How to find the partitions that appear while the job runs. It is called after `partitions`.
    /// A source that has one does not end until the job is drained.
    fn discovery(&mut self) -> Option<Discovery> {
        None
    }

    /// Tells that a checkpoint and its output are committed, with the positions of one worker's
    /// partitions. It may block. A crash can lose the notice, and a later one then covers it.
    fn committed(
        &mut self,
        _positions: Vec<(String, <Self::Reader as Reader>::Position)>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether records arrive as they happen, whether or not they can be read again. A job with a
    /// live source refuses to start on finished state, rather than fail on the first record. A
    /// live partition that has ended is wound down as soon as it is opened.
    fn is_live(&self) -> bool {
        false
    }

    /// Whether a partition that is opened at an earlier position yields the same records again,
    /// and takes none from a running job. Only then does a [re-execution](crate::offline::Rerun)
    /// open it. By default that holds unless the source is live.
    fn is_replayable(&self) -> bool {
        !self.is_live()
    }

    /// Where a partition that has got to `later` was first opened, if a job can start past its
    /// beginning. A re-execution whose first checkpoint lacks the partition opens it there.
    fn origin(
        &self,
        _later: <Self::Reader as Reader>::Position,
    ) -> Option<<Self::Reader as Reader>::Position> {
        None
    }
}

/// Finds the partitions that a [`Source`] gains while the job runs.
pub struct Discovery {
    pub(crate) period: Duration,
    pub(crate) list: Box<dyn FnMut() -> Result<Vec<String>, BoxError> + Send>,
}

impl Discovery {
    /// Calls `list` on a thread of its own, with a pause of `period` before each call. It names all
    /// the partitions that there are now, and may block for up to a second. An error fails the job.
    ///
    /// A new partition is opened with no position. One that has ended and is no longer listed is
    /// forgotten, and would be new if it came back. While no partition is open, the watermark is
    /// the highest of those that have ended.
    pub fn every(
        period: Duration,
        list: impl FnMut() -> Result<Vec<String>, BoxError> + Send + 'static,
    ) -> Self {
        Discovery { period, list: Box::new(list) }
    }
}

/// One open partition of a [`Source`]. It runs on a worker, so it must never block, unless it is
/// inside a [`Threaded`](crate::Threaded).
pub trait Reader: 'static {
    /// What the partition holds.
    type Record: Send + 'static;
    /// A place between two records.
    type Position: Stored;

    /// Emits the records that are ready, up to about [`Emitter::room`].
    fn read(&mut self, out: &mut Emitter<'_, Self::Record>) -> Result<ReadStatus, BoxError>;

    /// The place just after the last record emitted or rejected.
    fn position(&self) -> Self::Position;

    /// Takes the place of `read` once the job is stopping, until it returns [`ReadStatus::End`].
    ///
    /// A reader that has accepted records which it cannot read again emits them here.
    fn wind_down(&mut self, _out: &mut Emitter<'_, Self::Record>) -> Result<ReadStatus, BoxError> {
        Ok(ReadStatus::End)
    }
}

/// What a [`Reader`] has left after a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadStatus {
    /// More may be ready now.
    More,
    /// The reader is connected and has caught up: the partition has nothing more for now. It calls
    /// [`Host::waker`] when that changes.
    Pending,
    /// Like `Pending`, but the partition may have records that the reader cannot get at yet, as
    /// while it connects or fetches. It then neither goes idle nor follows the clock.
    Unavailable,
    /// The partition has no more records.
    End,
}

/// Where a [`Reader`] puts its records.
pub struct Emitter<'a, T> {
    records: &'a mut Vec<Stamped<T>>,
    /// There is none if an undecodable record fails the job.
    rejects: Option<&'a mut Vec<Undecodable>>,
    size: usize,
    /// The sum and the greatest of the sizes that are known.
    pub(super) bytes: usize,
    pub(super) largest: usize,
}

impl<'a, T> Emitter<'a, T> {
    pub(crate) fn new(
        records: &'a mut Vec<Stamped<T>>,
        rejects: Option<&'a mut Vec<Undecodable>>,
    ) -> Self {
        Emitter { records, rejects, size: BATCH_RECORDS, bytes: 0, largest: 0 }
    }

    /// The size of the largest record, if queues must go by it.
    pub(crate) fn large_record_bytes(&self) -> Option<usize> {
        // Past this every queue is full anyway, and sums of sizes cannot overflow.
        Some(self.largest.min(16 * BATCH_BYTES)).filter(|&bytes| bytes >= LARGE_RECORD_BYTES)
    }

    pub(super) fn of_size(self, size: usize) -> Self {
        Emitter { size, ..self }
    }

    pub(super) fn append(&mut self, records: &mut Vec<Stamped<T>>) {
        self.records.append(records);
    }

    /// How many more records fit in this batch: none, once it is known to have a MiB. Records beyond
    /// that are still taken.
    #[inline]
    pub fn room(&self) -> usize {
        let rejected = self.rejects.as_ref().map_or(0, |rejects| rejects.len());
        let room = self.size.saturating_sub(self.records.len() + rejected);
        if self.bytes < BATCH_BYTES { room } else { 0 }
    }

    /// Emits one record.
    #[inline]
    pub fn emit(&mut self, value: T) {
        self.records.push(Stamped { time: Timestamp::MIN, value });
    }

    /// Emits a record of about this many bytes. A reader that tells the sizes is held back by them,
    /// and not only by the number of its records.
    #[inline]
    pub fn emit_sized(&mut self, value: T, bytes: usize) {
        self.weigh(1, bytes);
        self.emit(value);
    }

    /// Tells the size of several records at once: `records` of those emitted have up to `bytes` each.
    #[inline]
    pub fn weigh(&mut self, records: usize, bytes: usize) {
        self.bytes = self.bytes.saturating_add(records.saturating_mul(bytes));
        self.largest = self.largest.max(bytes);
    }

    /// Emits several records, faster than one by one.
    #[inline]
    pub fn emit_all(&mut self, values: impl IntoIterator<Item = T>) {
        let untimed = |value| Stamped { time: Timestamp::MIN, value };
        self.records.extend(values.into_iter().map(untimed));
    }

    /// Sends a record that cannot be decoded to the dead letters. The reader goes on after it.
    ///
    /// # Errors
    ///
    /// The record itself, if the job has not asked for dead letters. Return it from `read`.
    pub fn reject(&mut self, record: Undecodable) -> Result<(), BoxError> {
        self.weigh(1, record.record.len());
        let Some(rejects) = &mut self.rejects else { return Err(record.into()) };
        rejects.push(record);
        Ok(())
    }
}
