//! What a source must do for the engine to read it, checkpoint it and resume it.

use crate::error::BoxError;
use crate::runtime::{BATCH_RECORDS, Host, Stamped};
use crate::time::Timestamp;
use swiftrill_state::Stored;

/// Input that is made of partitions, each read in order from a position that checkpoints keep.
///
/// Partitions are dealt out to the workers in turn, and move between them when the number of
/// workers changes. Each has a watermark of its own.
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

    /// Names the partitions. It is called once as the job starts, and may block.
    ///
    /// `restored` names the partitions in the checkpoint being restored. Leaving one of them out
    /// stops the start, since the state already counts its records.
    fn partitions(&mut self, host: &Host, restored: &[String]) -> Result<Vec<String>, BoxError>;

    /// Opens a partition at `position`, or at its beginning. It is called as the job starts, and
    /// may block. A partition that has ended is opened too, so that it can notice a change.
    fn open(
        &mut self,
        partition: &str,
        position: Option<<Self::Reader as Reader>::Position>,
        host: &Host,
    ) -> Result<Self::Reader, BoxError>;

    /// Whether records arrive as they happen, and cannot be read again. A job with a live source
    /// refuses to start on finished state, rather than fail on the first record. A live partition
    /// that has ended is wound down as soon as it is opened.
    fn is_live(&self) -> bool {
        false
    }
}

/// One open partition of a [`Source`]. It runs on a worker, so it must never block.
pub trait Reader: 'static {
    /// What the partition holds.
    type Record: Send + 'static;
    /// A place between two records.
    type Position: Stored;

    /// Emits the records that are ready, up to about [`Emitter::room`].
    fn read(&mut self, out: &mut Emitter<'_, Self::Record>) -> Result<ReadStatus, BoxError>;

    /// The place just after the last record emitted.
    fn position(&self) -> Self::Position;

    /// How many records it has accepted and not yet emitted, if it could not read them again.
    /// A checkpoint or a stop waits for those that were there when it began. `usize::MAX` makes it
    /// wait for the partition's end.
    fn backlog(&self) -> usize {
        0
    }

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
}

impl<'a, T> Emitter<'a, T> {
    pub(crate) fn new(records: &'a mut Vec<Stamped<T>>) -> Self {
        Emitter { records }
    }

    /// How many more records fit in this batch. Records beyond that are still taken.
    #[inline]
    pub fn room(&self) -> usize {
        BATCH_RECORDS.saturating_sub(self.records.len())
    }

    /// Emits one record.
    #[inline]
    pub fn emit(&mut self, value: T) {
        self.records.push(Stamped { time: Timestamp::MIN, value });
    }

    /// Emits several records, faster than one by one.
    #[inline]
    pub fn emit_all(&mut self, values: impl IntoIterator<Item = T>) {
        let untimed = |value| Stamped { time: Timestamp::MIN, value };
        self.records.extend(values.into_iter().map(untimed));
    }
}
