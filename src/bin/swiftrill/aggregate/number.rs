//! Reads a number as people write it.
//!
//! Whether a mark is for decimals or thousands is never guessed: in a column that has `12,5`, the
//! point in `1.234` does not mean what it would elsewhere. With no `--decimal`, the first number of
//! a CSV column that can be read in only one way decides, and one that contradicts it is an error.

use super::decimal::{BadDecimal, Decimal};
use compact_str::CompactString;
use swiftrill::BoxError;
use swiftrill::files::Row;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// How the numbers of one column are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    /// By `--decimal`.
    Given(DecimalMark),
    /// By a number in the column.
    Shown(DecimalMark),
    /// A point is taken for a decimal mark, and a comma that may be one is an error.
    Usual,
    /// Semicolons are what a spreadsheet writes where the comma is the decimal mark, so `1.234` is
    /// in doubt too.
    Doubtful,
}

/// What a survey finds if it meets `1.234`, not between semicolons, before any clearer number.
const USUAL: u8 = 0;

impl Notation {
    #[inline]
    pub fn of(row: &Row<'_>, field: usize, given: Option<DecimalMark>) -> Result<Self, BoxError> {
        let (None, Some(delimiter)) = (given, row.delimiter()) else {
            return Ok(given.map_or(Notation::Usual, Notation::Given));
        };
        let has_semicolons = delimiter == b';';
        Ok(match row.survey(field, |cell| mark_shown_by(cell, has_semicolons))? {
            Some(b'.') => Notation::Shown(DecimalMark::Point),
            Some(b',') => Notation::Shown(DecimalMark::Comma),
            _ if has_semicolons => Notation::Doubtful,
            _ => Notation::Usual,
        })
    }

    /// Whether `1.5` and `1.234` both mean what they do in JSON.
    #[inline]
    pub fn is_plain(self) -> bool {
        use {DecimalMark::Point, Notation::*};
        matches!(self, Given(Point) | Shown(Point) | Usual)
    }

    /// Whether nothing tells which of two numbers `text` is.
    pub fn doubts(self, text: &str) -> bool {
        self == Notation::Doubtful && readings(text) == Some((true, true))
    }

    /// An error is what to say after the value.
    pub fn read(self, text: &str) -> Result<Decimal, &'static str> {
        match self {
            Notation::Given(mark) => read(text, Some(mark)),
            Notation::Shown(mark) => read(text, Some(mark)).map_err(|problem| {
                if matches!(readings(text), Some((true, false) | (false, true))) {
                    MIXED
                } else {
                    problem
                }
            }),
            _ if self.doubts(text) && text.contains('.') => Err(
                "has a point that may mark decimals or thousands, since the cells are separated by \
                 semicolons; pass --decimal point, or --decimal comma for thousands",
            ),
            Notation::Usual | Notation::Doubtful => read(text, None),
        }
    }
}

const MIXED: &str = "has another decimal mark than the first numbers of its column; write them all \
                     one way, or name the right one with --decimal";

/// Whether `text` is a number with a decimal point, and with a decimal comma, if it has either mark.
fn readings(text: &str) -> Option<(bool, bool)> {
    let is_number = |mark| read(text, Some(mark)).is_ok();
    text.contains(['.', ','])
        .then(|| (is_number(DecimalMark::Point), is_number(DecimalMark::Comma)))
}

fn mark_shown_by(text: &str, has_semicolons: bool) -> Option<u8> {
    match readings(text)? {
        (true, false) => Some(b'.'),
        (false, true) => Some(b','),
        // Or a file with three decimals throughout would be read twice.
        (true, true) if !has_semicolons && text.contains('.') => Some(USUAL),
        _ => None,
    }
}

#[inline]
fn read(text: &str, mark: Option<DecimalMark>) -> Result<Decimal, &'static str> {
    if mark != Some(DecimalMark::Comma)
        && let Ok(number) = Decimal::parse(text)
    {
        return Ok(number);
    }
    read_grouped(text.trim(), mark)
}

fn read_grouped(text: &str, mark: Option<DecimalMark>) -> Result<Decimal, &'static str> {
    let as_point = || with_marks(text, '.', ',');
    let as_comma = || with_marks(text, ',', '.');
    let (result, other_reading) = match mark {
        Some(DecimalMark::Point) => (as_point(), "is not a number under --decimal point"),
        Some(DecimalMark::Comma) => (as_comma(), "is not a number under --decimal comma"),
        // Only a lone comma can be a decimal mark.
        None if text.contains('.') || text.matches(',').count() != 1 => (as_point(), DECIMAL_COMMA),
        None if as_point().is_ok() => {
            return Err(
                "has a comma that may mark thousands or decimals; pass --decimal point for \
                        thousands, or --decimal comma",
            );
        }
        None => (Err(BadDecimal::Malformed), DECIMAL_COMMA),
    };
    result.map_err(|bad| match bad {
        BadDecimal::OutOfRange => "has over 400 digits, or an exponent beyond 400",
        BadDecimal::Malformed if as_point().is_ok() || as_comma().is_ok() => other_reading,
        BadDecimal::Malformed => "is not a number; a cell with no value must be empty",
    })
}

const DECIMAL_COMMA: &str = "is written for a decimal comma; pass --decimal comma";

fn with_marks(text: &str, decimal: char, thousands: char) -> Result<Decimal, BadDecimal> {
    let (whole, fraction) = text.split_once(decimal).map_or((text, None), |(w, f)| (w, Some(f)));
    let mut groups = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'']);
    // Some locales write the minus sign of typesetting.
    let first = groups.next().unwrap_or("").chars().map(|c| if c == '\u{2212}' { '-' } else { c });
    let mut plain: CompactString = first.collect();
    let leading = plain.trim_start_matches(['-', '+']);
    let may_be_grouped = (1..=3).contains(&leading.len()) && !leading.starts_with('0');
    for group in groups {
        if !may_be_grouped || group.len() != 3 || !group.bytes().all(|b| b.is_ascii_digit()) {
            return Err(BadDecimal::Malformed);
        }
        plain.push_str(group);
    }
    if let Some(fraction) = fraction {
        plain.push('.');
        plain.push_str(fraction);
    }
    Decimal::parse(&plain)
}
