//! Turns one block of text into records. Blocks do not depend on each other, so any thread may.

use super::cells::{Cells, Splitter};
use super::error::{NOT_TEXT, at_line, too_long};
use super::header::Header;
use super::layout::Format;
use super::picker::Picker;
use super::row::{Content, Page, Row};
use super::text::{BYTE_ORDER_MARK, FilePosition, SAMPLE_BYTES, count_lines, line_len};
use crate::{BoxError, Undecodable};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

pub(super) type Decode<T> = dyn Fn(&Row<'_>) -> Result<T, BoxError> + Send + Sync;
pub(super) type Outcome<T> = Result<T, Box<Undecodable>>;

/// The records of a block that have not been taken yet.
pub(super) struct Parsed<T> {
    page: Arc<Page>,
    pub records: VecDeque<Outcome<T>>,
    /// Where each record starts in the block, taken or not.
    starts: Vec<usize>,
    /// No record is longer.
    pub record_bytes: usize,
}

impl<T> Parsed<T> {
    /// Parses a block into `records`, which is empty.
    pub fn new(page: Page, decode: &Decode<T>, records: Vec<Outcome<T>>) -> Result<Self, BoxError> {
        let page = Arc::new(page);
        let mut parser = Parser {
            page: &page,
            decode,
            starts: Gathered::new(Vec::with_capacity(records.capacity())),
            records: Gathered::new(records),
            counted: (0, page.block.first_line),
        };
        match &page.layout.header {
            _ if page.block.is_oversized => {
                parser.reject(0..page.block.text.len(), too_long(parser.limit()).into());
            }
            Some(header) => parser.csv_rows(header)?,
            None => parser.lines(),
        }
        let Parser { records, starts, .. } = parser;
        let starts = starts.finish();
        let last = starts.last().map_or(0, |start| page.block.text.len() - start);
        let record_bytes = starts.windows(2).map(|it| it[1] - it[0]).fold(last, usize::max);
        Ok(Parsed { page, records: records.finish().into(), starts, record_bytes })
    }

    pub fn bytes(&self) -> usize {
        self.page.block.text.len()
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

/// Fills a buffer that another core had last. Written to item by item, it would make each row wait
/// for a cache line, where a copy of many fetches theirs together.
struct Gathered<T> {
    all: Vec<T>,
    latest: Vec<T>,
}

impl<T> Gathered<T> {
    const AT_ONCE: usize = 128;

    fn new(all: Vec<T>) -> Self {
        Gathered { all, latest: Vec::with_capacity(Self::AT_ONCE) }
    }

    #[inline(always)]
    fn push(&mut self, item: T) {
        self.latest.push(item);
        if self.latest.len() == Self::AT_ONCE {
            self.all.append(&mut self.latest);
        }
    }

    fn finish(mut self) -> Vec<T> {
        self.all.append(&mut self.latest);
        self.all
    }
}

struct Parser<'a, T> {
    page: &'a Arc<Page>,
    decode: &'a Decode<T>,
    records: Gathered<Outcome<T>>,
    starts: Gathered<usize>,
    /// An offset and its line, so that many bad rows do not each count from the top.
    counted: (usize, u64),
}

impl<T> Parser<'_, T> {
    fn csv_rows(&mut self, header: &Header) -> Result<(), BoxError> {
        let page = self.page;
        let text = page.block.text.as_str();
        let mut splitter = Splitter::new(header.delimiter);
        let (mut cells, record, mut end) = (Cells::default(), RefCell::default(), 0);
        while end < text.len() {
            let start = end;
            match splitter.split(&text[start..], &mut cells) {
                Ok(len) => end += len,
                Err(bad_quote) => {
                    // Its end is unknown, so it must not take the rows after it along.
                    end += line_len(&text.as_bytes()[start..]);
                    self.reject(start..end, bad_quote.into());
                    continue;
                }
            }
            if cells.is_blank() && !is_record_of_empty_cells(&text[start..end], &cells, header) {
                continue;
            }
            let content = Content::Csv { header, cells: &cells, record: &record };
            let taken = self
                .check(start..end)
                .and_then(|()| header.check_width(&cells))
                .and_then(|()| self.take(&Row { page, span: start..end, content }));
            match taken {
                Ok(()) => {}
                Err(_) if header.is_repeated_by(&cells) => {}
                // As a dead letter, it would leave the rows below it under the wrong names.
                Err(_) if header.is_replaced_by(&cells) => {
                    let cause = "this row is another header; give each table its own file";
                    return Err(at_line(&page.layout.path, page.block.line_at(start), cause));
                }
                Err(cause) => self.reject(start..end, cause),
            }
        }
        Ok(())
    }

    fn lines(&mut self) {
        let page = self.page;
        let (text, fields) = (page.block.text.as_str(), &page.layout.request.fields);
        let (mut picker, mut end) = (Picker::new(fields), 0);
        while end < text.len() {
            if text[end..].starts_with(BYTE_ORDER_MARK) && page.layout.format != Format::Lines {
                end += BYTE_ORDER_MARK.len();
                continue;
            }
            let start = end;
            end += line_len(&text.as_bytes()[start..]);
            let line = text[start..end].trim_ascii_end();
            if line.is_empty() && page.layout.format != Format::Lines {
                continue;
            }
            let taken = self.check(start..end).and_then(|()| {
                let cells =
                    if fields.required { picker.pick(&text[start..], line.len())? } else { &[] };
                self.take(&Row { page, span: start..end, content: Content::Json(cells) })
            });
            taken.unwrap_or_else(|cause| self.reject(start..end, cause));
        }
    }

    #[inline]
    fn limit(&self) -> usize {
        self.page.layout.request.text.max_record_bytes
    }

    #[inline]
    fn check(&self, span: Range<usize>) -> Result<(), BoxError> {
        let malformed = &self.page.block.malformed;
        match malformed.get(malformed.partition_point(|&at| at < span.start)) {
            _ if span.len() > self.limit() => Err(too_long(self.limit()).into()),
            Some(&at) if at < span.end => Err(NOT_TEXT.into()),
            _ => Ok(()),
        }
    }

    #[inline]
    fn take(&mut self, row: &Row<'_>) -> Result<(), BoxError> {
        self.records.push(Ok((self.decode)(row)?));
        self.starts.push(row.span.start);
        Ok(())
    }

    #[cold]
    fn reject(&mut self, span: Range<usize>, cause: BoxError) {
        let Page { layout, block } = &**self.page;
        let (from, line) = self.counted;
        let line = line + count_lines(&block.text.as_bytes()[from..span.start]);
        self.counted = (span.start, line);
        self.starts.push(span.start);
        let is_too_long = block.is_oversized || span.len() > self.limit();
        let mut text = block.text[span].trim_end_matches(['\n', '\r']);
        if is_too_long {
            text = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        }
        let place = format_args!("{}, line {line}", layout.path.display());
        self.records.push(Err(Box::new(Undecodable::new(place, cause, text))));
    }
}

/// `"",,` is how a writer tells such a record from a blank row.
fn is_record_of_empty_cells(row: &str, cells: &Cells<'_>, header: &Header) -> bool {
    cells.len() == header.named_width
        && row.strip_prefix("\"\"").is_some_and(|it| !it.contains('"'))
}
