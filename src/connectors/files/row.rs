//! One row of a file, as the closure that decodes it sees it.
//!
//! A row borrows the text of its block, so looking at it allocates nothing.

use super::cells::{Cells, Splitter};
use super::error::in_field;
use super::header::Header;
use super::layout::Layout;
use super::text::{Block, line_len};
use crate::BoxError;
use crate::format::{Decode, Json};
use serde::de::DeserializeOwned;
use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

/// A block, with the file that it is from.
pub(super) struct Page {
    pub layout: Arc<Layout>,
    pub block: Block,
}

/// The value of one field of a [`Row`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    /// A JSON field that is null or absent.
    Missing,
    /// A CSV cell, which may be empty.
    Text(&'a str),
    /// Any other JSON value, as it is written: a string still has its quotes and escapes.
    Json(&'a str),
}

impl<'a> Cell<'a> {
    /// The content of a JSON string, nothing for a missing value, and any other as it is written.
    ///
    /// # Errors
    ///
    /// If a JSON string has an escape that stands for no character.
    #[inline(always)]
    pub fn text(self) -> Result<Cow<'a, str>, BoxError> {
        match self {
            Cell::Missing => Ok(Cow::Borrowed("")),
            Cell::Json(json) if let [b'"', content @ .., b'"'] = json.as_bytes() => {
                // With no early exit, this is vectorised.
                let has_escapes = content.iter().fold(false, |any, &it| any | (it == b'\\'));
                if has_escapes {
                    unescape(json)
                } else {
                    Ok(Cow::Borrowed(&json[1..=content.len()]))
                }
            }
            Cell::Text(text) | Cell::Json(text) => Ok(Cow::Borrowed(text)),
        }
    }
}

fn unescape(json: &str) -> Result<Cow<'_, str>, BoxError> {
    Ok(Cow::Owned(serde_json::from_str(json)?))
}

/// A row of a CSV file or a line of a JSON Lines file. See [`Rows`](super::Rows).
pub struct Row<'a> {
    pub(super) page: &'a Arc<Page>,
    pub(super) span: Range<usize>,
    pub(super) content: Content<'a>,
}

pub(super) enum Content<'a> {
    /// Every cell, and a buffer to deserialize them from.
    Csv { header: &'a Header, cells: &'a Cells<'a>, record: &'a RefCell<csv::StringRecord> },
    /// The wanted fields.
    Json(&'a [Cell<'a>]),
}

impl<'a> Row<'a> {
    /// The value of the `field`th of the fields that were asked for.
    ///
    /// # Panics
    ///
    /// If there were not that many.
    #[inline(always)]
    pub fn get(&self, field: usize) -> Cell<'a> {
        match self.content {
            Content::Csv { header, cells, .. } => header.columns[field]
                .and_then(|column| cells.get(column))
                .map_or(Cell::Missing, Cell::Text),
            Content::Json(values) => values[field],
        }
    }

    /// What separates the cells, if the file is CSV.
    #[inline]
    pub fn delimiter(&self) -> Option<u8> {
        self.page.layout.header.as_ref().map(|header| header.delimiter)
    }

    /// Settles how a CSV cell such as `1,234` is meant: returns what `tell` makes of the first cell
    /// in the `field`th field's column that it makes anything of. JSON has no columns.
    ///
    /// It looks through the whole file, or for a pipe or a followed file, through the first 64 KiB
    /// down to this row. So the answer does not depend on workers, timing or restarts. It is worked
    /// out once, so a file's field must always be given the same `tell`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read again.
    ///
    /// # Panics
    ///
    /// If not that many fields were asked for.
    #[inline]
    pub fn survey(
        &self,
        field: usize,
        tell: impl Fn(&str) -> Option<u8>,
    ) -> Result<Option<u8>, BoxError> {
        let Page { layout, block } = &**self.page;
        let end = block.start.offset + self.span.end as u64;
        layout.surveys[field].answer(layout, field, end, &tell)
    }

    /// An error about the `field`th field. The source adds the file and the line.
    ///
    /// # Panics
    ///
    /// If not that many fields were asked for.
    pub fn error(&self, field: usize, cause: impl Display) -> BoxError {
        in_field(&self.page.layout.request.fields.names[field], cause)
    }

    /// The index of the row's file and the row's offset in it, which sort as the input does.
    #[inline]
    pub fn place(&self) -> (usize, u64) {
        (self.page.layout.index, self.page.block.start.offset + self.span.start as u64)
    }

    /// Whether it is the first row of its file.
    #[inline]
    pub fn is_first(&self) -> bool {
        let body = self.page.layout.header.as_ref().map_or(0, |header| header.end as u64);
        let is_filler = |c: char| !c.is_alphanumeric();
        self.page.block.start.offset <= body
            && self.page.block.text[..self.span.start].chars().rev().all(is_filler)
    }

    /// Keeps the whole row without copying it. The text around it stays in memory meanwhile.
    pub fn keep(&self) -> KeptRow {
        KeptRow { page: Arc::clone(self.page), start: self.span.start }
    }

    /// The row as it is written, without its line break.
    pub(super) fn line(&self) -> &'a str {
        self.page.block.text[self.span.clone()].trim_end_matches(['\n', '\r'])
    }

    pub(super) fn deserialize<T: DeserializeOwned>(&self) -> Result<T, BoxError> {
        let Content::Csv { header, cells, record } = self.content else {
            return Json.decode(self.line().as_bytes());
        };
        let mut record = record.borrow_mut();
        record.clear();
        record.extend(cells.iter());
        record.deserialize(Some(&header.serde_names)).map_err(|error| {
            let csv::ErrorKind::Deserialize { err, .. } = error.kind() else {
                return error.into();
            };
            let column = err.field().map(|at| at as usize);
            let column = column.or_else(|| failing_column::<T>(header, &record, err));
            match column.and_then(|at| header.names.get(at).zip(cells.get(at))) {
                Some((name, cell)) => {
                    in_field(name, format_args!("cannot read {cell:?}: {}", err.kind()))
                }
                None => err.kind().to_string().into(),
            }
        })
    }
}

/// An error from a field's own `Deserialize` has no column. It is the last of the fewest columns
/// that fail in the same way.
fn failing_column<T: DeserializeOwned>(
    header: &Header,
    record: &csv::StringRecord,
    error: &csv::DeserializeError,
) -> Option<usize> {
    if error.kind().to_string().starts_with("missing field") {
        return None;
    }
    let columns: Vec<usize> = (0..record.len()).collect();
    let column = columns.partition_point(|last| {
        let names: csv::StringRecord = header.serde_names.iter().take(last + 1).collect();
        let failure = record.deserialize::<T>(Some(&names)).err().map(csv::Error::into_kind);
        !matches!(failure, Some(csv::ErrorKind::Deserialize { err, .. }) if err == *error)
    });
    (column < record.len()).then_some(column)
}

/// A whole [`Row`], which serializes as a JSON object with the row's own field names.
///
/// A JSON line comes out as it went in. CSV cells come out as strings.
#[derive(Clone)]
pub struct KeptRow {
    page: Arc<Page>,
    start: usize,
}

impl Serialize for KeptRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = &self.page.block.text[self.start..];
        let Some(header) = &self.page.layout.header else {
            let line = &text[..line_len(text.as_bytes())];
            let json: &RawValue = serde_json::from_str(line).map_err(S::Error::custom)?;
            return json.serialize(serializer);
        };
        let mut cells = Cells::default();
        Splitter::new(header.delimiter).split(text, &mut cells).map_err(S::Error::custom)?;
        let columns = header.names.iter().zip(cells.iter());
        serializer.collect_map(columns.take(header.named_width))
    }
}
