//! Finds the header of a CSV file, and with it the delimiter.
//!
//! The header is the row that names the most of the wanted fields, under whichever delimiter makes
//! it do so. Nothing is guessed from the look of the data.

use super::cells::{Cells, Splitter};
use super::error::{NOT_TEXT, at_line, list};
use super::layout::Fields;
use super::text::{BYTE_ORDER_MARK, Block, line_len};
use crate::BoxError;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may be, in rows that are not blank.
const MOST_ROWS_ABOVE: usize = 50;

pub(super) struct Header {
    pub delimiter: u8,
    /// The row as the file has it.
    cells: Vec<String>,
    folded: HashSet<String>,
    /// The column names, with a made-up one for a blank or a repeat.
    pub names: Vec<String>,
    /// The same, with the wanted fields spelled as they were asked for.
    pub serde_names: csv::StringRecord,
    /// The column of each wanted field.
    pub columns: Vec<Option<usize>>,
    /// How many columns there are without the nameless ones that trailing delimiters make.
    pub named_width: usize,
    /// The offset of the first row below the header.
    pub end: usize,
}

struct Candidate {
    delimiter: u8,
    start: usize,
    end: usize,
    cells: Vec<String>,
}

impl Candidate {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

impl Header {
    /// Finds the header in `head`, the first block of a file.
    pub fn find(path: &Path, head: &Block, fields: &Fields) -> Result<Self, BoxError> {
        let rows_above = if fields.names.is_empty() { 0 } else { MOST_ROWS_ABOVE };
        let wanted: Vec<String> = fields.names.iter().map(|name| fold(name)).collect();
        let rows: Vec<Candidate> = DELIMITERS
            .iter()
            .flat_map(|&delimiter| candidates(&head.text, delimiter).take(rows_above + 1))
            .collect();
        let best = rows.iter().min_by_key(|row| {
            let names: Vec<String> = row.cells.iter().map(|cell| fold(cell)).collect();
            let found = wanted.iter().filter(|name| names.contains(name)).count();
            (Reverse(found), row.filled() < 2, row.start, Reverse(row.cells.len()))
        });
        let Some(best) = best else {
            return Err(at_line(path, 1, "there is no header row, or a quote in it is not closed"));
        };
        let fail = |row: &Candidate, cause| at_line(path, head.line_at(row.start), cause);
        let header = Header::new(best, fields);
        // A title that is no text does no harm, but one may have been taken for the header.
        let checked = if header.is_ok() { best.start..best.end } else { 0..best.end };
        if let Some(&at) = head.malformed.iter().find(|at| checked.contains(at)) {
            return Err(at_line(path, head.line_at(at), NOT_TEXT));
        }
        let header = header.map_err(|cause| fail(best, cause))?;

        // A title may be skipped, but data may not, and sorting a file moves its header down.
        let looks_like_data = |row: &&Candidate| {
            let is_filled = match &row.cells[..] {
                // Every title has one cell too, but a time or a number starts with a digit.
                [only] => only.starts_with(|c: char| c.is_ascii_digit()),
                cells => row.filled() * 2 > cells.len(),
            };
            (row.delimiter, row.cells.len()) == (best.delimiter, best.cells.len())
                && row.start < best.start
                && is_filled
        };
        // Exports that were joined have a header each, and the one with a new column would win.
        let is_earlier_header = |row: &&Candidate| {
            let shared = row
                .cells
                .iter()
                .filter(|cell| !cell.is_empty() && header.folded.contains(&fold(cell)));
            row.start < best.start && shared.count() > 1
        };
        if let Some(row) = rows.iter().find(is_earlier_header) {
            let line = head.line_at(best.start);
            let cause = format!(
                "this row is a header, and so is line {line}; give each table its own file"
            );
            return Err(fail(row, cause));
        }
        if let Some(row) = rows.iter().find(looks_like_data) {
            let line = head.line_at(best.start);
            let cause = format!("this row looks like data, but is above the header on line {line}");
            return Err(fail(row, cause));
        }
        Ok(header)
    }

    fn new(row: &Candidate, fields: &Fields) -> Result<Self, String> {
        let cells = &row.cells;
        let columns: Vec<Option<usize>> =
            fields.names.iter().map(|name| column_of(name, cells)).collect::<Result<_, _>>()?;
        let absent = fields.names.iter().zip(&columns).filter(|(_, column)| column.is_none());
        let absent: Vec<&String> = absent.map(|(name, _)| name).collect();
        if !absent.is_empty() && (fields.required || absent.len() == columns.len()) {
            if cells.iter().any(|cell| cell.contains('\0')) {
                return Err("this is binary data, or UTF-16 with no byte-order mark; save the \
                            file as UTF-8 CSV, or name its encoding, such as utf-16le"
                    .into());
            }
            return Err(format!("the header has no {}; it has {}", list(absent), list(cells)));
        }

        let mut taken = HashSet::new();
        let mut names = Vec::new();
        for (number, cell) in (1..).zip(cells) {
            let mut name = cell.trim().to_owned();
            while name.is_empty() || !taken.insert(name.clone()) {
                name = format!("{}_{number}", if name.is_empty() { "column" } else { &name });
            }
            names.push(name);
        }
        let serde_name = |(column, name)| match columns.iter().position(|&c| c == Some(column)) {
            Some(field) => &fields.names[field],
            None => name,
        };
        Ok(Header {
            delimiter: row.delimiter,
            cells: cells.clone(),
            folded: cells.iter().map(|cell| fold(cell)).collect(),
            serde_names: names.iter().enumerate().map(serde_name).collect(),
            names,
            columns,
            named_width: cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |at| at + 1),
            end: row.end,
        })
    }

    /// A row of another width has its cells under the wrong names, or has lost some. So has one
    /// that reaches into the columns that only trailing delimiters make.
    #[inline]
    pub fn check_width(&self, cells: &Cells<'_>) -> Result<(), BoxError> {
        let (named, len) = (self.named_width, cells.len());
        let is_padding = |column| cells.get(column).is_none_or(str::is_empty);
        if (named..=self.names.len()).contains(&len) && (named..len).all(is_padding) {
            return Ok(());
        }
        let mut cause = format!("the header has {named} cells, this row has {len}");
        if len > named {
            let delimiter = char::from(self.delimiter);
            cause += &format!("; a cell with {delimiter:?} in it must be in quotes");
        }
        Err(cause.into())
    }

    /// Whether a row is this header again, as in files that were joined.
    pub fn is_repeated_by(&self, cells: &Cells<'_>) -> bool {
        let own = self.cells.iter().take(self.named_width);
        let is_same = |(cell, own): (&str, &String)| cell == own || fold(cell) == fold(own);
        cells.iter().skip(self.named_width).all(str::is_empty)
            && cells.len() >= self.named_width
            && cells.iter().zip(own).all(is_same)
    }

    /// Whether a row that is no record has this header's names, and so starts another table.
    pub fn is_replaced_by(&self, cells: &Cells<'_>) -> bool {
        let is_named = |cell: &&str| !cell.is_empty() && self.folded.contains(&fold(cell));
        let shared: HashSet<_> = cells.iter().filter(is_named).collect();
        shared.len() > 1
    }
}

/// The rows of `text` that are not blank. A title need not be well-formed CSV.
fn candidates(text: &str, delimiter: u8) -> impl Iterator<Item = Candidate> {
    let mut splitter = Splitter::new(delimiter);
    let mut end = 0;
    std::iter::from_fn(move || {
        while end < text.len() {
            let (start, mut cells) = (end, Cells::default());
            let Ok(len) = splitter.split(&text[start..], &mut cells) else {
                end += line_len(&text.as_bytes()[start..]);
                continue;
            };
            end += len;
            if !cells.is_blank() {
                let cells = cells.iter().map(str::to_owned).collect();
                return Some(Candidate { delimiter, start, end, cells });
            }
        }
        None
    })
}

/// The column spelled exactly as `name`, or else the one that differs only in case and spacing.
fn column_of(name: &str, cells: &[String]) -> Result<Option<usize>, String> {
    let mut found: Vec<usize> = (0..cells.len()).filter(|&at| cells[at] == name).collect();
    if found.is_empty() {
        let folded = fold(name);
        found.extend((0..cells.len()).filter(|&at| fold(&cells[at]) == folded));
    }
    match found[..] {
        [first, second, ..] => {
            Err(format!("columns {} and {} are both named `{name}`", first + 1, second + 1))
        }
        _ => Ok(found.pop()),
    }
}

fn fold(name: &str) -> String {
    let name = name.trim_start_matches(BYTE_ORDER_MARK);
    let words = name.split(|c: char| c.is_whitespace() || c == '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
