//! Turns one block of text into records. Blocks do not depend on each other, so any thread may.

use super::cells::{Cells, Splitter};
use super::error::{at_line, in_field};
use super::header::Header;
use super::json;
use super::row::{Cell, Content, Page, Row};
use super::text::{FilePosition, line_len};
use crate::BoxError;
use std::cell::RefCell;
use std::sync::Arc;
use std::vec;

pub(super) type Decode<T> = dyn Fn(&Row<'_>) -> Result<T, BoxError> + Send + Sync;

/// The records of a block that have not been taken yet.
pub(super) struct Parsed<T> {
    page: Arc<Page>,
    pub records: vec::IntoIter<T>,
    /// Where each record starts in the block, taken or not.
    starts: Vec<usize>,
}

impl<T> Parsed<T> {
    /// Parses a block into about `expected` records.
    pub fn new(page: Page, decode: &Decode<T>, expected: usize) -> Result<Self, BoxError> {
        let page = Arc::new(page);
        let (mut records, mut starts) =
            (Vec::with_capacity(expected), Vec::with_capacity(expected));
        let take = |row: &Row<'_>| {
            let options = &page.layout.request.text;
            if row.span.len() > options.max_record_bytes {
                return Err(options.too_long().into());
            }
            records.push(decode(row)?);
            starts.push(row.span.start);
            Ok(())
        };
        let mut at = 0;
        match &page.layout.header {
            Some(header) => csv_rows(&page, header, &mut at, take),
            None => json_rows(&page, &mut at, take),
        }
        .map_err(|cause| at_line(&page.layout.path, page.block.line_at(at), cause))?;
        Ok(Parsed { page, records: records.into_iter(), starts })
    }

    /// The place before the next record, or after the block.
    pub fn position(&self) -> FilePosition {
        let block = &self.page.block;
        match self.starts.get(self.starts.len() - self.records.len()) {
            Some(&start) => block.start.after(&block.text.as_bytes()[..start]),
            None => block.end,
        }
    }

    pub fn end(&self) -> FilePosition {
        self.page.block.end
    }
}

/// Passes on each row that is not blank. On an error, `at` is where its row starts.
fn csv_rows(
    page: &Arc<Page>,
    header: &Header,
    at: &mut usize,
    mut take: impl FnMut(&Row<'_>) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let text = page.block.text.as_str();
    let mut splitter = Splitter::new(header.delimiter);
    let (mut cells, record) = (Cells::default(), RefCell::default());
    while *at < text.len() {
        let end = *at + splitter.split(&text[*at..], &mut cells)?;
        if !cells.is_blank() {
            header.check_width(cells.len())?;
            let content = Content::Csv { header, cells: &cells, record: &record };
            take(&Row { page, span: *at..end, content })?;
        }
        *at = end;
    }
    Ok(())
}

/// As [`csv_rows`].
fn json_rows(
    page: &Arc<Page>,
    at: &mut usize,
    mut take: impl FnMut(&Row<'_>) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let text = page.block.text.as_str();
    let fields = &page.layout.request.fields;
    let mut values = vec![Cell::Missing; fields.names.len()];
    while *at < text.len() {
        let end = *at + line_len(&text.as_bytes()[*at..]);
        let line = text[*at..end].trim_ascii_end();
        if !line.is_empty() {
            if fields.required {
                values.fill(Cell::Missing);
                let mut lookalikes = Vec::new();
                json::for_each_field(line, |name, json| {
                    for (field, (wanted, value)) in fields.names.iter().zip(&mut values).enumerate()
                    {
                        if wanted == name {
                            *value = if json == "null" { Cell::Missing } else { Cell::Json(json) };
                        } else if wanted.eq_ignore_ascii_case(name) {
                            lookalikes.push(field);
                        }
                    }
                })?;
                // JSON names can differ in case alone, so this may or may not be the field.
                let is_missing = |field: &usize| values[*field] == Cell::Missing;
                let is_absent = |field: &usize| !json::has_field(line, &fields.names[*field]);
                if let Some(field) = lookalikes.into_iter().filter(is_missing).find(is_absent) {
                    let cause = "this row has it only in another letter case; spell it one way";
                    return Err(in_field(&fields.names[field], cause));
                }
            }
            take(&Row { page, span: *at..end, content: Content::Json(&values) })?;
        }
        *at = end;
    }
    Ok(())
}
