//! CSV and JSON Lines files in, JSON Lines files out.
//!
//! ```text
//! file ─▶ text (blocks of whole records) ─▶ parse (rows, on a pool) ─▶ cursor (in file order)
//! ```
//!
//! Workers never touch a file. Everything here is written on the public [`Source`](crate::Source)
//! and [`Sink`](crate::Sink) traits.

mod cells;
mod cursor;
mod error;
mod header;
mod json;
mod layout;
mod merged;
mod parse;
mod pool;
mod row;
mod sink;
mod source;
mod spool;
mod text;

pub use merged::{Merged, MergedFiles};
pub use row::{Cell, KeptRow, Row};
pub use sink::FileSink;
pub use source::FileSource;

use layout::{Fields, Format};
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};

/// Files with a header row, whose cells are separated by commas, semicolons, tabs or bars.
#[derive(Debug)]
pub enum Csv {}

impl Csv {
    /// Reads each row as a `T`, whose fields are found in the header by name.
    ///
    /// ```
    /// use swiftrill::files::Csv;
    /// use swiftrill::{Config, Job};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Order {
    ///     cents: u64,
    /// }
    ///
    /// let dir = tempfile::tempdir()?;
    /// let path = dir.path().join("orders.csv");
    /// std::fs::write(&path, "Item;Cents\ntea;350\ncake;420\n")?;
    ///
    /// let job = Job::new(Config::new());
    /// let cents = job.source("orders", Csv::from_files([path])).map(|o: Order| o.cents).collect();
    /// job.run()?;
    /// assert_eq!(cents.take(), [350, 420]);
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn from_files<T: DeserializeOwned>(
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> FileSource<T> {
        FileSource::new(paths, Some(Format::Csv), Fields::of::<T>(), |row| row.deserialize())
    }
}

/// Files with one JSON value on each line.
#[derive(Debug)]
pub enum JsonLines {}

impl JsonLines {
    /// Reads each line as a `T`.
    pub fn from_files<T: DeserializeOwned>(
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> FileSource<T> {
        FileSource::new(paths, Some(Format::JsonLines), Fields::default(), |row| row.deserialize())
    }

    /// Writes records to `*.jsonl` files in `dir`, which is created if need be.
    ///
    /// ```
    /// use swiftrill::files::JsonLines;
    /// use swiftrill::{Config, Job};
    ///
    /// let dir = tempfile::tempdir()?;
    /// let (path, out) = (dir.path().join("in.jsonl"), dir.path().join("out"));
    /// std::fs::write(&path, "[1,2]\n[3,4]\n")?;
    ///
    /// let job = Job::new(Config::new());
    /// job.source("pairs", JsonLines::from_files([path]))
    ///     .map(|(a, b): (u32, u32)| a + b)
    ///     .sink("sums", JsonLines::to_dir(&out));
    /// job.run()?;
    ///
    /// let part = std::fs::read_dir(out)?.next().unwrap()?.path();
    /// assert_eq!(std::fs::read_to_string(part)?, "3\n7\n");
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn to_dir(dir: impl Into<PathBuf>) -> FileSink {
        FileSink::new(dir.into())
    }
}

/// CSV or JSON Lines files whose fields are known only at run time.
#[derive(Debug)]
pub enum Rows {}

impl Rows {
    /// Reads each row through `decode`, which finds `fields[i]` as [`Row::get(i)`](Row::get).
    ///
    /// A file is JSON Lines if its name ends in `.jsonl`, `.ndjson` or `.json`, or if it begins
    /// with `{`. Any other is CSV. The job does not start if a CSV header lacks one of the fields,
    /// or if no JSON row has it.
    ///
    /// ```
    /// use swiftrill::files::Rows;
    /// use swiftrill::{Config, Job};
    ///
    /// let dir = tempfile::tempdir()?;
    /// let path = dir.path().join("orders.jsonl");
    /// std::fs::write(&path, r#"{"cents": 350, "item": "tea"}"#)?;
    ///
    /// let items = Rows::from_files([path], ["item"], |row| Ok(row.get(0).text()?.into_owned()));
    /// let job = Job::new(Config::new());
    /// let items = job.source("orders", items).collect();
    /// job.run()?;
    /// assert_eq!(items.take(), ["tea"]);
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn from_files<T>(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        fields: impl IntoIterator<Item: Into<String>>,
        decode: impl Fn(&Row<'_>) -> Result<T, crate::BoxError> + Send + Sync + 'static,
    ) -> FileSource<T> {
        let names = fields.into_iter().map(Into::into).collect();
        FileSource::new(paths, None, Fields { names, required: true }, decode)
    }
}
