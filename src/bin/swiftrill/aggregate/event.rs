//! What the job keeps of a row: its time, its key and the values that are aggregated.
//!
//! With a short key and up to two values, decoding a row allocates nothing.

use super::decimal::{Decimal, Short};
use super::number::{DecimalMark, Notation};
use super::query::{Query, TIME_FIELD};
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use swiftrill::files::{Cell, KeptRow, Row};
use swiftrill::{BoxError, Timestamp};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Separates the parts of a key. JSON text on one line never has it.
pub const KEY_SEPARATOR: char = '\n';

/// The order of first and last: by time, and then as in the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub time: Timestamp,
    file: usize,
    offset: u64,
}

#[derive(Clone)]
pub enum Value {
    Missing,
    Short(Short),
    /// Boxed, so that events stay small.
    Long(Box<Decimal>),
    Json(CompactString),
}

impl From<Decimal> for Value {
    fn from(number: Decimal) -> Self {
        number.to_short().map_or_else(|| Value::Long(Box::new(number)), Value::Short)
    }
}

#[derive(Clone)]
pub struct Event {
    pub place: Place,
    /// The JSON text of each key field.
    pub key: CompactString,
    /// One for each of the query's inputs.
    pub values: SmallVec<Value, 2>,
    /// The whole row, if it is wanted should it be late.
    pub row: Option<KeptRow>,
}

impl Event {
    #[inline]
    pub fn decode(query: &Query, row: &Row<'_>) -> Result<Self, BoxError> {
        let args = &query.args;
        let time = read_field(row, TIME_FIELD, |cell| {
            let text = cell.text()?;
            if text.is_empty() {
                return Err("the row has no time".into());
            }
            let checked = if row.is_first() { query.times.check_first(&text) } else { Ok(()) };
            checked
                .and_then(|()| query.times.read(&text))
                .map_err(|problem| bad_value(&text, problem))
        })?;
        let mut key = CompactString::default();
        for (index, &field) in query.key_fields.iter().enumerate() {
            if index > 0 {
                key.push(KEY_SEPARATOR);
            }
            read_field(row, field, |cell| push_key(&mut key, cell))?;
        }
        let mut values = SmallVec::new();
        for input in &query.inputs {
            if let Cell::Text(text) | Cell::Json(text) = row.get(input.field)
                && input.is_number
                && let Some(number) = Short::parse(text)
                && (number.is_whole() || Notation::of(row, input.field, args.decimal)?.is_plain())
            {
                values.push(Value::Short(number));
                continue;
            }
            values.push(read_field(row, input.field, |cell| match cell {
                Cell::Missing | Cell::Text("") => Ok(Value::Missing),
                _ if input.is_number => read_number(row, input.field, args.decimal),
                _ => read_any(row, input.field, args.decimal).map(Value::Json),
            })?);
        }
        let (file, offset) = row.place();
        let row = (args.late.is_some() && args.max_delay.is_some()).then(|| row.keep());
        Ok(Event { place: Place { time, file, offset }, key, values, row })
    }
}

#[inline]
fn read_field<T>(
    row: &Row<'_>,
    field: usize,
    read: impl FnOnce(Cell<'_>) -> Result<T, BoxError>,
) -> Result<T, BoxError> {
    read(row.get(field)).map_err(|cause| row.error(field, cause))
}

#[cold]
fn bad_value(text: &str, problem: &str) -> BoxError {
    const MOST_CHARS: usize = 80;
    match text.char_indices().nth(MOST_CHARS) {
        Some((end, _)) => format!("{:?}... {problem}", &text[..end]).into(),
        None => format!("{text:?} {problem}").into(),
    }
}

#[inline]
fn read_number(row: &Row<'_>, field: usize, mark: Option<DecimalMark>) -> Result<Value, BoxError> {
    let cell = row.get(field);
    // A JSON number has a point, whatever the strings around it have.
    let mark = mark.filter(|_| !matches!(cell, Cell::Json(json) if !json.starts_with('"')));
    let text = cell.text()?;
    if text.is_empty() {
        return Ok(Value::Missing);
    }
    let notation = notation_of(&text, row, field, mark)?;
    notation.read(&text).map(Value::from).map_err(|problem| bad_value(&text, problem))
}

/// Only a number with a mark is worth a look down its column.
fn notation_of(
    text: &str,
    row: &Row<'_>,
    field: usize,
    mark: Option<DecimalMark>,
) -> Result<Notation, BoxError> {
    let is_moot = mark.is_none() && !text.contains(['.', ',']);
    if is_moot { Ok(Notation::Usual) } else { Notation::of(row, field, mark) }
}

/// A value for first or last. A CSV cell is a number if that loses nothing: `007` stays text.
fn read_any(
    row: &Row<'_>,
    field: usize,
    mark: Option<DecimalMark>,
) -> Result<CompactString, BoxError> {
    let cell = row.get(field);
    if let Cell::Text(text) = cell {
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let is_padded = matches!(digits, [b'0', b'0'..=b'9', ..]);
        if digits.first().is_some_and(u8::is_ascii_digit) && !is_padded {
            let notation = notation_of(text, row, field, mark)?;
            if notation.doubts(text) {
                notation.read(text).map_err(|problem| bad_value(text, problem))?;
            }
            let has_comma = matches!(
                notation,
                Notation::Given(DecimalMark::Comma) | Notation::Shown(DecimalMark::Comma)
            );
            if !has_comma && is_json_number(text) {
                return Ok(text.into());
            }
            // Elsewhere, `1,2` is as likely to be a list. `192.168.100.200` may be an address anywhere.
            let is_dotted = !text.contains(',') && text.matches('.').count() > 1;
            if (mark.is_some() || has_comma && row.delimiter() == Some(b';') && !is_dotted)
                && let Ok(number) = notation.read(text)
            {
                // `2,50` keeps its last digit, as `2.50` does.
                let with_point = text.replace(',', ".");
                let is_ungrouped = has_comma && !text.contains('.') && is_json_number(&with_point);
                return Ok(if is_ungrouped { with_point.into() } else { number.to_json() });
            }
        }
    }
    let mut json = CompactString::default();
    push_json(&mut json, cell)?;
    Ok(json)
}

fn is_json_number(text: &str) -> bool {
    Decimal::parse(text).is_ok() && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

#[inline]
fn push_key(out: &mut CompactString, cell: Cell<'_>) -> Result<(), BoxError> {
    let is_plain = |text: &str| text.bytes().all(|it| it.is_ascii() && !needs_escape(it));
    let is_plain_json = |json: &str| json.bytes().all(|it| it.is_ascii() && it != b'\\');
    match cell {
        Cell::Text(text) if is_plain(text) => push_quoted(out, text),
        Cell::Json(json) if is_plain_json(json) => out.push_str(json),
        _ => return push_composed(out, cell),
    }
    Ok(())
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    matches!(byte, ..b' ' | b'"' | b'\\')
}

#[inline]
fn push_quoted(out: &mut CompactString, text: &str) {
    // Each push costs more than the copying does.
    let mut quoted = [b'"'; 32];
    if let Some(whole) = quoted.get_mut(..text.len() + 2) {
        whole[1..=text.len()].copy_from_slice(text.as_bytes());
        if let Ok(whole) = str::from_utf8(whole) {
            return out.push_str(whole);
        }
    }
    out.extend(["\"", text, "\""]);
}

/// An accent may be stored with its letter or after it, and the two are the same text.
fn push_composed(out: &mut CompactString, cell: Cell<'_>) -> Result<(), BoxError> {
    let start = out.len();
    push_json(out, cell)?;
    if is_nfc_quick(out[start..].chars()) != IsNormalized::Yes {
        let is_text = !matches!(cell, Cell::Json(json) if !json.starts_with('"'));
        let composed: CompactString = cell.text()?.nfc().collect();
        out.truncate(start);
        push_json(out, if is_text { Cell::Text(&composed) } else { cell })?;
    }
    Ok(())
}

/// Appends a cell as JSON, with one spelling for each string, so that equal keys are equal text.
#[inline]
fn push_json(out: &mut CompactString, cell: Cell<'_>) -> Result<(), BoxError> {
    match cell {
        Cell::Missing => out.push_str("null"),
        Cell::Text(text) if !text.bytes().any(needs_escape) => push_quoted(out, text),
        Cell::Json(json) if !json.starts_with('"') || !json.contains('\\') => out.push_str(json),
        _ => out.push_str(&serde_json::to_string(&cell.text()?)?),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_quoted_as_serde_json_quotes_it() {
        for text in ('\0'..='\u{2030}').map(|c| format!("a{c}")) {
            let expected = serde_json::to_string(&text).unwrap();
            for cell in [Cell::Text(&text), Cell::Json(&expected)] {
                let mut json = CompactString::default();
                push_json(&mut json, cell).unwrap();
                assert_eq!(json, expected);
            }
        }
    }
}
