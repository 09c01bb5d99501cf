//! Writes CSV that reads back as it was written, and that no spreadsheet runs.
//!
//! The `csv` crate turns a record into cells, but cannot be told how to quote each. So it separates
//! them with bytes that UTF-8 never has, and the quoting is done here.

use super::formula::{GUARD, needs_guard};
use crate::BoxError;
use csv::{QuoteStyle, Terminator, WriterBuilder};
use serde::Serialize;
use std::cell::RefCell;
use std::io::{self, Write};

const END_OF_CELL: u8 = 0xff;
const END_OF_ROW: u8 = 0xfe;
/// The crate quotes a lone empty cell, whatever it is told.
const QUOTE: u8 = 0xfd;

pub(super) fn write_row(cells: impl IntoIterator<Item: AsRef<str>>, out: &mut Vec<u8>) {
    let (start, mut is_blank) = (out.len(), true);
    for (column, cell) in cells.into_iter().enumerate() {
        if column > 0 {
            out.push(b',');
        }
        is_blank &= cell.as_ref().is_empty();
        write_cell(cell.as_ref(), out);
    }
    if is_blank {
        out.splice(start..start, *b"\"\"");
    }
}

fn write_cell(text: &str, out: &mut Vec<u8>) {
    // Readers split on any of these delimiters, and drop a bare cell's outer spaces.
    let is_special = |byte| matches!(byte, b',' | b';' | b'|' | b'"' | ..b' ');
    let is_guarded = needs_guard(text);
    if !is_guarded && text.trim_ascii().len() == text.len() && !text.bytes().any(is_special) {
        return out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
    out.extend(is_guarded.then_some(GUARD as u8));
    for piece in text.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        out.extend(piece.ends_with('"').then_some(b'"'));
    }
    out.push(b'"');
}

/// A `csv::Writer` lends out what it writes to, but never mutably.
#[derive(Default)]
struct Scratch(RefCell<Vec<u8>>);

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct CsvWriter(csv::Writer<Scratch>);

impl CsvWriter {
    /// `has_header` puts a struct's field names above the first record.
    pub fn new(has_header: bool) -> Self {
        let mut builder = WriterBuilder::new();
        builder.delimiter(END_OF_CELL).terminator(Terminator::Any(END_OF_ROW)).quote(QUOTE);
        builder.quote_style(QuoteStyle::Never).has_headers(has_header);
        CsvWriter(builder.from_writer(Scratch::default()))
    }

    /// Appends a record, without a line break after it.
    pub fn write(&mut self, record: &impl Serialize, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.0.serialize(record)?;
        self.0.flush()?;
        let mut scratch = self.0.get_ref().0.borrow_mut();
        scratch.pop();
        for (number, row) in scratch.split(|&byte| byte == END_OF_ROW).enumerate() {
            if number > 0 {
                out.push(b'\n');
            }
            let (row, mut failure) = (if row == [QUOTE; 2] { &[] } else { row }, Ok(()));
            let cells = row.split(|&byte| byte == END_OF_CELL).map(str::from_utf8);
            write_row(cells.map_while(|cell| cell.map_err(|e| failure = Err(e)).ok()), out);
            failure?;
        }
        scratch.clear();
        Ok(())
    }
}
