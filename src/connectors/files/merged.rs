//! Several files as one partition, in an order that depends on nothing but their contents.

use super::reader::{FileMark, FileReader};
use super::source::FileSource;
use crate::{BoxError, Emitter, Host, ReadStatus, Reader, Source, Timestamp};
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
/// restarts. Among [followed](FileSource::follow) files, one that has caught up holds no other back.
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

impl<T: Send + 'static> Source for MergedFiles<T> {
    type Reader = MergeReader<T>;

    fn partitions(&mut self, host: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
        if self.files.is_watching() {
            return Err("watched files each have a watermark, and cannot be merged".into());
        }
        self.names = self.files.partitions(host, &[])?;
        Ok(vec!["merged".into()])
    }

    fn open(
        &mut self,
        _: &str,
        marks: Option<Vec<FileMark>>,
        host: &Host,
    ) -> Result<MergeReader<T>, BoxError> {
        self.files.open_together(&self.names, marks, Some(self.time), host).map(MergeReader)
    }

    fn is_live(&self) -> bool {
        self.files.is_live()
    }

    fn is_replayable(&self) -> bool {
        self.files.is_replayable()
    }
}

/// Reads the one partition of [`MergedFiles`].
pub struct MergeReader<T>(FileReader<T>);

impl<T: Send + 'static> Reader for MergeReader<T> {
    type Record = Merged<T>;
    type Position = Vec<FileMark>;

    fn read(&mut self, out: &mut Emitter<'_, Merged<T>>) -> Result<ReadStatus, BoxError> {
        self.0.read_as(out, |record, progress| Merged { record, progress })
    }

    fn position(&self) -> Vec<FileMark> {
        self.0.position()
    }
}
