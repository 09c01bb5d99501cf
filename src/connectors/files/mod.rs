//! Text, CSV and JSON Lines files, in and out.
//!
//! ```text
//! disk, pipe ─▶ decoded ─▶ text (whole records) ─▶ parse (on a pool) ─▶ cursor ─▶ reader
//! sink ─▶ spool (a worker's open files) ─▶ claim (publishes them)
//! ```
//!
//! Workers neither read nor write a file. Everything here is written on the public
//! [`Source`](crate::Source) and [`Sink`](crate::Sink) traits.

mod bucket;
mod cells;
mod census;
mod claim;
mod csv_writer;
mod cursor;
mod cutter;
mod decoded;
mod disk;
mod disk_reader;
mod error;
mod follow;
mod formula;
mod generations;
mod header;
mod inbox;
mod layout;
mod merged;
mod opener;
mod parse;
mod paths;
mod picker;
mod pipe;
mod pool;
mod progress;
mod reader;
mod rotation;
mod row;
mod scan;
mod shape;
mod sink;
mod source;
mod spool;
mod survey;
mod text;
mod watcher;

pub use merged::{Merged, MergedFiles};
pub use progress::Progress;
pub use row::{Cell, KeptRow, Row};
pub use sink::FileSink;
pub use source::FileSource;

use crate::BoxError;
use crate::format::{Decode, Encode, Json, Text};
use csv_writer::CsvWriter;
use layout::{Fields, Format};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;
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

    /// Writes records to `*.csv` files in `dir`, which is created if need be. If they are structs,
    /// each file begins with the names of the fields. Rows are written as by
    /// [`write_row`](Self::write_row).
    pub fn to_dir<T: Serialize + 'static>(dir: impl Into<PathBuf>) -> FileSink<T> {
        FileSink::with_encoder(dir.into(), "csv", || {
            let mut writer = CsvWriter::new(false);
            Box::new(move |record, is_first, out| {
                if is_first {
                    writer = CsvWriter::new(true);
                }
                writer.write(record, out)
            })
        })
    }

    /// Appends one row, with no line break after it.
    ///
    /// Text that a spreadsheet would run as a formula is put in quotes behind an apostrophe, which
    /// [`from_files`](Self::from_files) takes off again. Numbers are left as they are.
    ///
    /// ```
    /// let mut row = Vec::new();
    /// swiftrill::files::Csv::write_row(["tea", "-3.5", "=1+1"], &mut row);
    /// assert_eq!(row, br#"tea,-3.5,"'=1+1""#);
    /// ```
    pub fn write_row(cells: impl IntoIterator<Item: AsRef<str>>, out: &mut Vec<u8>) {
        csv_writer::write_row(cells, out);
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
    pub fn to_dir<T: Serialize + 'static>(dir: impl Into<PathBuf>) -> FileSink<T> {
        FileSink::new(dir, "jsonl", OneLine(Json))
    }
}

/// Text files, with a record on each line.
#[derive(Debug)]
pub enum Lines {}

impl Lines {
    /// Reads each line, blank or not, without its line break.
    pub fn from_files(paths: impl IntoIterator<Item: AsRef<Path>>) -> FileSource<String> {
        Self::from_files_as(paths, Text)
    }

    /// Reads each line in a `format` of your own, which is given it in UTF-8.
    pub fn from_files_as<T>(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        format: impl Decode<T>,
    ) -> FileSource<T> {
        let decode = move |row: &Row<'_>| format.decode(row.line().as_bytes());
        FileSource::new(paths, Some(Format::Lines), Fields::default(), decode)
    }

    /// Writes records to `*.txt` files in `dir`, which is created if need be. One with a line break
    /// in it fails the job, since it would be read back as two.
    pub fn to_dir<T: Display + 'static>(dir: impl Into<PathBuf>) -> FileSink<T> {
        FileSink::new(dir, "txt", OneLine(Text))
    }
}

struct OneLine<F>(F);

impl<T, F: Encode<T>> Encode<T> for OneLine<F> {
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        let start = out.len();
        self.0.encode(record, out)?;
        match memchr::memchr2(b'\n', b'\r', &out[start..]) {
            Some(_) => Err("it has a line break, and would be read back as two".into()),
            None => Ok(()),
        }
    }
}

/// CSV or JSON Lines files whose fields are known only at run time.
#[derive(Debug)]
pub enum Rows {}

impl Rows {
    /// Reads each row through `decode`, which finds `fields[i]` as [`Row::get(i)`](Row::get).
    ///
    /// A file is JSON Lines if its name ends in `.jsonl`, `.ndjson` or `.json`, perhaps with `.gz`
    /// after it, or if it begins with `{`. Any other is CSV. In JSON, `user.zip` is also `zip` in the
    /// object `user`. It is an error if a CSV header lacks one of the fields, or no JSON row has it.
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
        decode: impl Fn(&Row<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> FileSource<T> {
        FileSource::new(paths, None, Fields::required(fields), decode)
    }

    /// Like [`from_files`](Self::from_files), but takes every file for CSV.
    pub fn from_csv<T>(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        fields: impl IntoIterator<Item: Into<String>>,
        decode: impl Fn(&Row<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> FileSource<T> {
        FileSource::new(paths, Some(Format::Csv), Fields::required(fields), decode)
    }

    /// Like [`from_files`](Self::from_files), but takes every file for JSON Lines.
    pub fn from_json_lines<T>(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        fields: impl IntoIterator<Item: Into<String>>,
        decode: impl Fn(&Row<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> FileSource<T> {
        FileSource::new(paths, Some(Format::JsonLines), Fields::required(fields), decode)
    }
}
