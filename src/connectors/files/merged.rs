//! Several files as one partition, in an order that depends on nothing but their contents.
//!
//! The next record always comes from the file that has got least far in event time, the first such
//! file on a tie. So when a record is read, the progress of the whole is that of its own file.

use super::cursor::Cursor;
use super::error::changed;
use super::source::FileSource;
use super::text::FilePosition;
use crate::{BoxError, Emitter, Host, ReadStatus, Reader, Source, Timestamp};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::path::Path;
use std::time::Duration;

/// A record of [`MergedFiles`].
#[derive(Clone, Debug)]
pub struct Merged<T> {
    /// What the file holds.
    pub record: T,
    /// The time that every unfinished file has reached, once this record is read.
    pub progress: Timestamp,
}

impl<T> Merged<T> {
    /// The watermark after this record, if each file is out of order by at most `delay`.
    #[inline]
    pub fn watermark(&self, delay: Duration) -> Timestamp {
        self.progress - delay - Duration::from_nanos(1)
    }
}

/// Files that are read as one partition. Made by [`FileSource::merged_by`].
///
/// Where each file is a partition, what is late depends on how fast the others are read. Here a
/// record meets the watermark of its own file, whatever the number of workers, the timing and the
/// restarts.
///
/// ```
/// use swiftrill::files::JsonLines;
/// use swiftrill::{Config, Job, Timestamp, Watermarks, secs};
///
/// let dir = tempfile::tempdir()?;
/// let paths = [dir.path().join("a.jsonl"), dir.path().join("b.jsonl")];
/// std::fs::write(&paths[0], "10\n40\n50\n")?;
/// std::fs::write(&paths[1], "20\n30\n")?;
///
/// let files = JsonLines::from_files(paths).merged_by(|&t: &i64| Timestamp::from_secs(t));
/// let job = Job::new(Config::new());
/// let marks = Watermarks::punctuated(|m: &swiftrill::files::Merged<i64>| Some(m.watermark(secs(5))));
/// let times = job
///     .source("times", files)
///     .event_time(|m| Timestamp::from_secs(m.record), marks)
///     .map(|m| m.record)
///     .collect();
/// job.run()?;
/// assert_eq!(times.take(), [10, 20, 40, 30, 50]);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct MergedFiles<T> {
    files: FileSource<T>,
    time: fn(&T) -> Timestamp,
    names: Vec<String>,
}

impl<T> MergedFiles<T> {
    pub(super) fn new(files: FileSource<T>, time: fn(&T) -> Timestamp) -> Self {
        MergedFiles { files, time, names: Vec::new() }
    }
}

/// How far one file of a merge has been read.
#[derive(Serialize, Deserialize)]
pub struct MergePosition {
    file: String,
    position: FilePosition,
    reached: Timestamp,
}

impl<T: Send + 'static> Source for MergedFiles<T> {
    type Reader = MergeReader<T>;

    fn partitions(&mut self, host: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
        self.names = self.files.partitions(host, &[])?;
        Ok(vec!["merged".into()])
    }

    fn open(
        &mut self,
        _: &str,
        restored: Option<Vec<MergePosition>>,
        host: &Host,
    ) -> Result<MergeReader<T>, BoxError> {
        if restored.as_ref().is_some_and(|all| !all.iter().map(|at| &at.file).eq(&self.names)) {
            return Err("the checkpoint was taken on other files, or on another order of them; \
                        give the same ones, or start over with a new state directory"
                .into());
        }
        let mut restored = restored.into_iter().flatten();
        let mut files = Vec::new();
        for name in &self.names {
            let at = restored.next();
            let cursor = self.files.open(name, at.as_ref().map(|at| at.position), host)?;
            let reached = at.as_ref().map_or(Timestamp::MIN, |at| at.reached);
            let was_part_read = reached > Timestamp::MIN && at.is_some_and(|at| !at.position.ended);
            files.push(MergeInput { name: name.clone(), cursor, reached, was_part_read });
        }
        Ok(MergeReader { files, time: self.time, admitted: 0, unfinished: BinaryHeap::new() })
    }
}

struct MergeInput<T> {
    name: String,
    cursor: Cursor<T>,
    /// The latest time among the records taken.
    reached: Timestamp,
    /// Whether the restored checkpoint had taken some of its records, and knew of another.
    was_part_read: bool,
}

/// Reads the one partition of [`MergedFiles`].
pub struct MergeReader<T> {
    files: Vec<MergeInput<T>>,
    time: fn(&T) -> Timestamp,
    /// How many files are known to be in `unfinished` or to have ended.
    admitted: usize,
    /// `reached` and the index of each file that has another record.
    unfinished: BinaryHeap<Reverse<(Timestamp, usize)>>,
}

impl<T: Send + 'static> Reader for MergeReader<T> {
    type Record = Merged<T>;
    type Position = Vec<MergePosition>;

    fn read(&mut self, out: &mut Emitter<'_, Merged<T>>) -> Result<ReadStatus, BoxError> {
        while let Some(file) = self.files.get_mut(self.admitted) {
            if !file.cursor.has_ready(1)? {
                return Ok(ReadStatus::Unavailable);
            }
            if !file.cursor.has_ended() {
                self.unfinished.push(Reverse((file.reached, self.admitted)));
            } else if file.was_part_read {
                // Its last record would have released the watermark, and is already consumed.
                return Err(changed(Path::new(&file.name), "all its unread rows are gone"));
            }
            self.admitted += 1;
        }
        for _ in 0..out.room() {
            let Some(mut slowest) = self.unfinished.peek_mut() else {
                return Ok(ReadStatus::End);
            };
            let file = &mut self.files[slowest.0.1];
            // Two, since a file's last record must release the watermark that the file holds back.
            let record = if file.cursor.has_ready(2)? { file.cursor.pop() } else { None };
            let Some(record) = record else { return Ok(ReadStatus::Unavailable) };
            file.reached = file.reached.max((self.time)(&record));
            if file.cursor.has_ended() {
                PeekMut::pop(slowest);
            } else {
                slowest.0.0 = file.reached;
                drop(slowest);
            }
            let progress = self.unfinished.peek().map_or(file.reached, |next| next.0.0);
            out.emit(Merged { record, progress });
        }
        Ok(ReadStatus::More)
    }

    fn position(&self) -> Vec<MergePosition> {
        let position = |file: &MergeInput<T>| MergePosition {
            file: file.name.clone(),
            position: file.cursor.position(),
            reached: file.reached,
        };
        self.files.iter().map(position).collect()
    }
}
