//! Splits CSV text into records and cells.
//!
//! A bare cell is a slice of the text, without the spaces around it. A quoted cell is read by
//! `csv_core`, which accepts anything, and is then checked: a stray quote must be an error, or it
//! would swallow the rows after it.

use super::formula;
use super::scan::{self, Chunk, WIDTH};
use super::text::{after_line_break, line_len};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr, memrchr2};
use std::borrow::Cow;
use std::fmt;

#[derive(Debug)]
pub(super) enum BadQuote {
    Unclosed,
    TextAfterClosing,
}

impl fmt::Display for BadQuote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            BadQuote::Unclosed => "a quote opens a cell, and none closes it",
            BadQuote::TextAfterClosing => {
                "a quoted cell goes on after its closing quote; a quote inside a cell must be doubled"
            }
        })
    }
}

impl std::error::Error for BadQuote {}

/// The cells of one record.
#[derive(Default)]
pub(super) struct Cells<'a> {
    /// A record with no quotes, and where each of its cells ends. Only those asked for are cut out.
    line: &'a str,
    ends: Vec<usize>,
    /// The cells of any other record.
    unquoted: Vec<Cow<'a, str>>,
}

impl Cells<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len() + self.unquoted.len()
    }

    #[inline]
    pub fn get(&self, column: usize) -> Option<&str> {
        let Some(&end) = self.ends.get(column) else {
            return self.unquoted.get(column).map(|cell| &**cell);
        };
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        Some(self.line[start..end].trim_ascii())
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).filter_map(|column| self.get(column))
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        (0..self.len()).all(|column| self.get(column).is_none_or(str::is_empty))
    }
}

pub(super) struct Splitter {
    delimiter: u8,
    /// Built for the first quoted cell, since that takes longer than splitting many rows.
    quoted: Option<Box<Reader>>,
    unescaped: Vec<u8>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        Splitter { delimiter, quoted: None, unescaped: Vec::new() }
    }

    /// Splits the first record of `text` into `cells`. Returns its length, with its line break.
    #[inline]
    pub fn split<'a>(&mut self, text: &'a str, cells: &mut Cells<'a>) -> Result<usize, BadQuote> {
        let bytes = text.as_bytes();
        cells.ends.clear();
        cells.unquoted.clear();
        let end = find_delimiters(self.delimiter, bytes, &mut cells.ends);
        if bytes.get(end) == Some(&b'"') {
            cells.ends.clear();
            return self.split_quoted(text, &mut cells.unquoted);
        }
        cells.line = &text[..end];
        cells.ends.push(end);
        Ok(after_line_break(bytes, end).min(bytes.len()))
    }

    fn split_quoted<'a>(
        &mut self,
        text: &'a str,
        cells: &mut Vec<Cow<'a, str>>,
    ) -> Result<usize, BadQuote> {
        let bytes = text.as_bytes();
        let mut at = 0;
        loop {
            while bytes.get(at) == Some(&b' ') {
                at += 1;
            }
            if bytes.get(at) == Some(&b'"') {
                let (cell, len) = self.quoted_cell(&text[at..])?;
                cells.push(formula::unguard(cell));
                at += len;
            } else {
                let end =
                    scan::find(bytes, at, |it| it.line_breaks() | it.places_of(self.delimiter));
                cells.push(Cow::Borrowed(text[at..end].trim_ascii()));
                at = end;
            }
            match bytes.get(at) {
                None => return Ok(at),
                Some(&byte) if byte == self.delimiter => at += 1,
                Some(_) => return Ok(after_line_break(bytes, at)),
            }
        }
    }

    /// How much of `lines` is left without a last record whose quote is still open.
    pub fn whole_records(&mut self, lines: &str) -> usize {
        let (mut at, mut cells) = (0, Cells::default());
        while let Some(quote) = memchr(b'"', &lines.as_bytes()[at..]) {
            let before = &lines.as_bytes()[at..at + quote];
            at += memrchr2(b'\n', b'\r', before).map_or(0, |end| end + 1);
            match self.split(&lines[at..], &mut cells) {
                Ok(len) => at += len,
                Err(BadQuote::Unclosed) => return at,
                // Whoever parses the block reports this line, and goes on at the next.
                Err(BadQuote::TextAfterClosing) => at += line_len(&lines.as_bytes()[at..]),
            }
        }
        lines.len()
    }

    /// Reads the cell that `text` opens with a quote. Returns its length up to the separator.
    fn quoted_cell<'a>(&mut self, text: &'a str) -> Result<(Cow<'a, str>, usize), BadQuote> {
        let build = || Box::new(ReaderBuilder::new().delimiter(self.delimiter).build());
        let reader = self.quoted.get_or_insert_with(build);
        reader.reset();
        let (mut read, mut written) = (0, 0);
        let len = loop {
            if written == self.unescaped.len() {
                self.unescaped.resize((written * 2).max(256), 0);
            }
            let (result, input, output) =
                reader.read_field(&text.as_bytes()[read..], &mut self.unescaped[written..]);
            read += input;
            written += output;
            match result {
                ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { .. } if input > 0 => break read - 1,
                _ => break read,
            }
        };
        let raw = text[..len].trim_end_matches(' ');
        let quotes = raw.bytes().filter(|&byte| byte == b'"').count();
        let content_len = written - (len - raw.len());
        let inner = raw[1..].strip_suffix('"');
        match inner {
            Some(inner) if quotes == 2 => Ok((Cow::Borrowed(inner), len)),
            // Each quote within was doubled if the reader dropped half of them.
            Some(inner) if quotes % 2 == 0 && content_len + quotes / 2 - 1 == inner.len() => {
                let content = String::from_utf8_lossy(&self.unescaped[..content_len]);
                Ok((Cow::Owned(content.into_owned()), len))
            }
            _ if len == text.len() && quotes % 2 == 1 => Err(BadQuote::Unclosed),
            _ => Err(BadQuote::TextAfterClosing),
        }
    }
}

/// Appends the places of `delimiter` before the first quote or line break, and returns its place.
#[inline(always)]
fn find_delimiters(delimiter: u8, bytes: &[u8], places: &mut Vec<usize>) -> usize {
    let mut start = 0;
    loop {
        let chunk = Chunk::at(bytes, start);
        let stops = chunk.line_breaks() | chunk.places_of(b'"');
        let before_stop = stops.wrapping_sub(1) & !stops;
        let mut found = chunk.places_of(delimiter) & before_stop;
        while found != 0 {
            places.push(start + found.trailing_zeros() as usize);
            found &= found - 1;
        }
        if stops != 0 {
            return start + stops.trailing_zeros() as usize;
        }
        start += WIDTH;
    }
}
