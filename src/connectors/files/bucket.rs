//! Names the directory that a record goes to. No name can lead out of the sink's own.

use crate::{BoxError, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

/// `=` is for names such as `shop=north`, which query engines read as a column.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'=').remove(b'.');
/// No other name is written this way, since `%` is escaped.
const EMPTY_NAME: &str = "%";
/// The longest name that the usual file systems take.
const MOST_NAME_BYTES: usize = 255;
const NANOS_PER_DAY: i64 = 86_400_000_000_000;

/// One level of directories.
pub(super) enum Level<T> {
    Time(Duration, Arc<dyn Fn(&T) -> Timestamp + Send + Sync>),
    Name(Arc<WriteName<T>>),
}

type WriteName<T> = dyn Fn(&T, &mut String) -> std::fmt::Result + Send + Sync;

impl<T> Clone for Level<T> {
    fn clone(&self) -> Self {
        match self {
            Level::Time(size, time) => Level::Time(*size, Arc::clone(time)),
            Level::Name(name) => Level::Name(Arc::clone(name)),
        }
    }
}

pub(super) struct Buckets<T> {
    levels: Vec<Level<T>>,
    /// For each level, the last name before its escaping, and the time that it is for.
    last: Vec<(Option<i64>, String)>,
    path: String,
}

impl<T> Buckets<T> {
    pub fn new(levels: Vec<Level<T>>) -> Self {
        Buckets { last: vec![(None, String::new()); levels.len()], levels, path: String::new() }
    }

    /// The relative path of the record's directory, with a slash after each name.
    #[inline]
    pub fn of(&mut self, record: &T) -> Result<&str, BoxError> {
        self.path.clear();
        for (level, (start, name)) in self.levels.iter().zip(&mut self.last) {
            match level {
                Level::Time(size, time) => {
                    let size = i64::try_from(size.as_nanos()).unwrap_or(i64::MAX);
                    let time = time(record).as_nanos();
                    let now = time.saturating_sub(time.rem_euclid(size));
                    if start.replace(now) != Some(now) {
                        *name = name_of_time(now, size);
                    }
                    self.path += name;
                }
                Level::Name(write) => {
                    name.clear();
                    write(record, name)?;
                    push_escaped(name, &mut self.path)?;
                }
            }
            self.path.push('/');
        }
        Ok(&self.path)
    }
}

fn name_of_time(start: i64, size: i64) -> String {
    let text = Timestamp::from_nanos(start).to_string();
    match text.split_once('T') {
        Some((date, _)) if size % NANOS_PER_DAY == 0 => date.to_owned(),
        _ => text.replace(':', ""),
    }
}

fn push_escaped(name: &str, path: &mut String) -> Result<(), BoxError> {
    let start = path.len();
    // A leading dot would hide the directory, or lead out of this one.
    let (first, rest) = match name.strip_prefix('.') {
        Some(rest) => ("%2E", rest),
        None => (if name.is_empty() { EMPTY_NAME } else { "" }, name),
    };
    write!(path, "{first}{}", utf8_percent_encode(rest, ESCAPED))?;
    if path.len() - start > MOST_NAME_BYTES {
        let shown = &path[start..start + 40];
        return Err(format!("the bucket `{shown}…` has a name of over 255 bytes").into());
    }
    Ok(())
}
