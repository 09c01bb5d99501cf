//! Reads a number as people write it.
//!
//! Whether a comma marks decimals or thousands is never guessed: in a file that has `12,5`, the
//! point in `1.234` does not mean what it would elsewhere.

use super::decimal::{BadDecimal, Decimal};
use compact_str::CompactString;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// An error is what to say after the value.
#[inline]
pub fn read(text: &str, mark: Option<DecimalMark>) -> Result<Decimal, &'static str> {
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
    let mut plain = CompactString::new(groups.next().unwrap_or(""));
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
