//! The sink that publishes files together with checkpoints.
//!
//! A file that stays open over a checkpoint is synced, and its length recorded. A restart cuts it
//! back to that length and publishes it, so no worker ever takes over another's file.

use super::bucket::{Buckets, Level};
use super::claim::{Claim, PartReceipt, sync_dir};
use super::error::{cannot, in_file};
use super::spool::{Parts, Spool};
use crate::format::Encode;
use crate::{BoxError, Host, Sink, Timestamp};
use std::fmt::{Display, Write};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// Appends a record without its line break, and is told whether it is the first of its file.
pub(super) type Encoder<T> = Box<dyn FnMut(&T, bool, &mut Vec<u8>) -> Result<(), BoxError>>;

/// When a file is closed.
#[derive(Clone, Copy)]
pub(super) struct Rolling {
    pub bytes: u64,
    pub age: Duration,
}

/// Writes records to a directory, each exactly once. Made by `to_dir` of [`Csv`](super::Csv),
/// [`JsonLines`](super::JsonLines) or [`Lines`](super::Lines), or by [`new`](Self::new).
///
/// A file is hidden until it is closed and a checkpoint has committed it. Afterwards it never
/// changes. Jobs may share a directory, but two sinks of one job may not.
///
/// ```
/// use swiftrill::files::Csv;
/// use swiftrill::{Config, Job, Timestamp, hours, mins};
///
/// #[derive(Clone, serde::Serialize)]
/// struct Sale {
///     second: i64,
///     shop: &'static str,
/// }
///
/// let dir = tempfile::tempdir()?;
/// let files = Csv::to_dir(dir.path())
///     .bucket_by_time(hours(24), |sale: &Sale| Timestamp::from_secs(sale.second))
///     .bucket_by(|sale| sale.shop)
///     .roll_after(mins(10));
/// let job = Job::new(Config::new());
/// job.iter("sales", [Sale { second: 90_000, shop: "north" }]).sink("files", files);
/// job.run()?;
///
/// let part = dir.path().join("1970-01-02/north").read_dir()?.next().unwrap()?.path();
/// assert_eq!(std::fs::read_to_string(part)?, "second,shop\n90000,north\n");
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct FileSink<T> {
    dir: PathBuf,
    extension: String,
    make_encoder: Box<dyn Fn() -> Encoder<T> + Send>,
    levels: Vec<Level<T>>,
    rolling: Rolling,
    claim: Option<Arc<Claim>>,
}

impl<T: 'static> FileSink<T> {
    /// Writes each record as `format` does, and then a line break, to files named `*.extension`.
    pub fn new(dir: impl Into<PathBuf>, extension: &str, format: impl Encode<T>) -> Self {
        let format = Arc::new(format);
        Self::with_encoder(dir.into(), extension, move || {
            let format = Arc::clone(&format);
            Box::new(move |record, _, out| format.encode(record, out))
        })
    }

    pub(super) fn with_encoder(
        dir: PathBuf,
        extension: &str,
        make_encoder: impl Fn() -> Encoder<T> + Send + 'static,
    ) -> Self {
        FileSink {
            dir,
            extension: extension.to_owned(),
            make_encoder: Box::new(make_encoder),
            levels: Vec::new(),
            rolling: Rolling { bytes: 128 << 20, age: Duration::ZERO },
            claim: None,
        }
    }

    /// Begins each file with this line.
    pub fn header(self, line: impl Into<Vec<u8>>) -> Self {
        let (make_encoder, line) = (self.make_encoder, [line.into(), b"\n".into()].concat());
        let with_header = move || -> Encoder<T> {
            let (mut encode, line) = (make_encoder(), line.clone());
            Box::new(move |record, is_first, out| {
                out.extend_from_slice(if is_first { &line } else { &[] });
                encode(record, is_first, out)
            })
        };
        FileSink { make_encoder: Box::new(with_header), ..self }
    }

    /// Closes a file with the record that brings it to this size. The default is 128 MiB.
    pub fn roll_at_bytes(mut self, bytes: u64) -> Self {
        self.rolling.bytes = bytes;
        self
    }

    /// Closes a file at the first checkpoint that finds it this old, in processing time. By default
    /// every checkpoint does. The end of a run closes all files.
    pub fn roll_after(mut self, age: Duration) -> Self {
        self.rolling.age = age;
        self
    }

    /// Adds a level of directories, one for each span of `size` since 1970 in UTC. They have names
    /// such as `2024-03-01T140000Z`, or `2024-03-01` if the size is whole days.
    pub fn bucket_by_time(
        mut self,
        size: Duration,
        time: impl Fn(&T) -> Timestamp + Send + Sync + 'static,
    ) -> Self {
        self.levels.push(Level::Time(size, Arc::new(time)));
        self
    }

    /// Adds a level of directories, named by the record. All but ASCII letters, digits and `-_=.`
    /// is percent-encoded, as is a leading dot. An empty name is `%`.
    pub fn bucket_by<N: Display>(mut self, name: impl Fn(&T) -> N + Send + Sync + 'static) -> Self {
        self.levels.push(Level::Name(Arc::new(move |it, out| write!(out, "{}", name(it)))));
        self
    }

    fn claim(&self) -> Result<&Arc<Claim>, BoxError> {
        self.claim.as_ref().ok_or_else(|| in_file(&self.dir, "the sink has not been recovered"))
    }
}

impl<T: 'static> Sink<T> for FileSink<T> {
    type Writer = Spool<T>;
    type Receipt = Vec<PartReceipt>;

    fn recover(&mut self, pending: Vec<Self::Receipt>, host: &Host) -> Result<(), BoxError> {
        if self.levels.iter().any(|level| matches!(level, Level::Time(Duration::ZERO, _))) {
            return Err(in_file(&self.dir, "its buckets of time have a size of zero"));
        }
        if self.extension.contains(std::path::is_separator) {
            return Err(in_file(&self.dir, "the extension of its files has a slash"));
        }
        // A job that restarts still has the lock of its last run.
        self.claim = None;
        let pending = pending.into_iter().flatten().collect();
        self.claim = Some(Arc::new(Claim::recover(&self.dir, &self.extension, pending, host)?));
        Ok(())
    }

    fn open(&mut self, host: &Host) -> Result<Spool<T>, BoxError> {
        let (claim, buckets) = (Arc::clone(self.claim()?), Buckets::new(self.levels.clone()));
        Ok(Spool::new(claim, (self.make_encoder)(), buckets, self.rolling, host))
    }

    fn prepare(&mut self, parts: Parts) -> Result<Self::Receipt, BoxError> {
        parts.wait()?;
        let mut grown = parts.files.iter().filter(|(_, has_grown)| *has_grown).peekable();
        if grown.peek().is_some() {
            for path in grown.map(|(receipt, _)| self.dir.join(&receipt.hidden)) {
                let file = File::options().append(true).open(&path);
                file.and_then(|file| file.sync_data()).map_err(cannot("sync", &path))?;
            }
            sync_dir(&self.dir)?;
        }
        Ok(parts.files.into_iter().map(|(receipt, _)| receipt).collect())
    }

    fn commit(&mut self, receipt: Self::Receipt) -> Result<(), BoxError> {
        self.claim()?.commit(&receipt)
    }
}
