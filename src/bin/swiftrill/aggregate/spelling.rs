//! Reads a date and a time of day that are written out, with their offset if they name one.

use super::time::{DateOrder, Read};
use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;

const NOT_A_TIME: &str = "is not a time; expected one like 2023-10-27T14:05:23Z or \
                          2023-10-27 14:05:23, or an epoch time";

pub fn read(text: &str, order: Option<DateOrder>) -> Read<(DateTime, Option<Offset>)> {
    match Pieces::parse(text) {
        Ok(pieces) if pieces.time_zone_annotation().is_none() || pieces.offset().is_some() => {
            let time = pieces.time().unwrap_or(Time::midnight());
            Ok((pieces.date().to_datetime(time), pieces.to_numeric_offset()))
        }
        _ => read_other_spelling(text, order),
    }
}

/// Reads a date in three parts and then perhaps a time of day, or else the form of e-mail.
fn read_other_spelling(text: &str, order: Option<DateOrder>) -> Read<(DateTime, Option<Offset>)> {
    let is_mark = |c: char| !c.is_ascii_alphanumeric();
    let mut rest = text;
    let parts = [(); 3].map(|()| {
        rest = rest.trim_start_matches(is_mark);
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let len = rest.find(|c: char| is_mark(c) || c.is_ascii_digit() != is_number);
        let part;
        (part, rest) = rest.split_at(len.unwrap_or(rest.len()));
        part
    });
    let has_dots = text[..text.len() - rest.len()].contains('.');
    let clock = rest.trim_start_matches([' ', ',', ':', 'T']);
    let read = read_clock(clock).ok_or(NOT_A_TIME).and_then(|(time, offset)| {
        Ok((read_date(parts, has_dots, order)?.to_datetime(time), offset))
    });
    read.or_else(|problem| {
        let zoned = rfc2822::parse(text).ok().filter(|_| ends_in_offset(text)).ok_or(problem)?;
        Ok((zoned.datetime(), Some(zoned.offset())))
    })
}

fn read_date([a, b, c]: [&str; 3], has_dots: bool, order: Option<DateOrder>) -> Read<Date> {
    let date = |year: &str, month: &str, day: &str| {
        let month = month.parse().ok().or_else(|| month_named(month))?;
        Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()
    };
    let is_year = |part: &str| part.len() == 4 && part.bytes().all(|b| b.is_ascii_digit());
    let is_named = month_named(a).or_else(|| month_named(b)).is_some();
    let (day_first, month_first) = (date(c, b, a), date(c, a, b));
    let found = match order {
        _ if is_year(a) => date(a, b, c),
        _ if day_first.or(month_first).is_none() => None,
        _ if !is_year(c) => return Err("needs a year of four digits"),
        _ if is_named => day_first.or(month_first),
        Some(DateOrder::Dmy) => return day_first.ok_or("is no date under --date-order dmy"),
        Some(DateOrder::Mdy) => return month_first.ok_or("is no date under --date-order mdy"),
        Some(DateOrder::Ymd) => return Err("is no date under --date-order ymd"),
        // Those who write dates with dots put the day first.
        None if has_dots => day_first,
        None if day_first.zip(month_first).is_some_and(|(one, other)| one != other) => {
            return Err("may have the day or the month first; pass --date-order dmy or \
                            --date-order mdy");
        }
        None => day_first.or(month_first),
    };
    found.ok_or(NOT_A_TIME)
}

/// Reads `2023-10-27 14:05:23` and `2023-10-27T14:05:23.5`, with no offset, as nanoseconds since
/// 1970 on the same clock. The general parser gives the same, but is the largest cost of a row.
#[inline(always)]
pub fn read_usual(text: &[u8]) -> Option<i64> {
    let (bytes, fraction) = text.split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', _, _, b':', _, _, b':', ..] = bytes
    else {
        return None;
    };
    let digit = |byte: u8| Some(byte.wrapping_sub(b'0')).filter(|it| *it < 10).map(i64::from);
    let pair = |at: usize, limit| {
        Some(digit(bytes[at])? * 10 + digit(bytes[at + 1])?).filter(|it| *it < limit)
    };
    let year = pair(0, 100)? * 100 + pair(2, 100)?;
    let day = Date::new(year as i16, pair(5, 13)? as i8, pair(8, 32)? as i8).ok()?;
    let midnight = day.duration_since(const { date(1970, 1, 1) }).as_secs();
    let seconds = midnight + pair(11, 24)? * 3600 + pair(14, 60)? * 60 + pair(17, 60)?;
    let nanos = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=9).contains(&digits.len()) => {
            let units =
                digits.iter().try_fold(0, |units, &byte| Some(units * 10 + digit(byte)?))?;
            units * 10i64.pow(9 - digits.len() as u32)
        }
        _ => return None,
    };
    seconds.checked_mul(1_000_000_000)?.checked_add(nanos)
}

/// Whether a zone at the end of `text` is a plain one. Names such as CST mean several.
fn ends_in_offset(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit()) || text.ends_with("GMT")
}

fn month_named(name: &str) -> Option<i8> {
    let format = match name.len() {
        _ if !name.starts_with(|c: char| c.is_ascii_alphabetic()) => return None,
        3 => "%b",
        _ => "%B",
    };
    strtime::parse(format, name).ok()?.month()
}

/// Reads `9:05`, `14:05:23.5` or `2:05:23 PM`, perhaps with an offset. Nothing is midnight.
fn read_clock(text: &str) -> Option<(Time, Option<Offset>)> {
    if text.is_empty() {
        return Some((Time::midnight(), None));
    }
    let named_utc = ["Z", "UTC", "GMT"].iter().find_map(|name| text.strip_suffix(name));
    let text = named_utc.unwrap_or(text);
    let (text, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let offset = match offset.trim_end() {
        "" => named_utc.map(|_| Offset::UTC),
        offset if offset.contains(':') => strtime::parse("%:z", offset).ok()?.offset(),
        offset if offset.len() == 3 => strtime::parse("%:::z", offset).ok()?.offset(),
        offset => strtime::parse("%z", offset).ok()?.offset(),
    };
    let text = text.trim_end();
    let format = match (text.matches(':').count(), text.ends_with(['M', 'm'])) {
        (1, false) => "%H:%M",
        (1, true) => "%I:%M %p",
        (_, false) => "%H:%M:%S%.f",
        (_, true) => "%I:%M:%S%.f %p",
    };
    Some((Time::strptime(format, text).ok()?, offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spelling_is_read_as_the_general_parser_reads_it() {
        for usual in ["2024-02-29 23:59:59", "1969-10-30T20:00:00.012345"] {
            assert!(read_usual(usual.as_bytes()).is_some());
            for at in 0..usual.len() {
                for other in (0..128).map(char::from) {
                    let text = format!("{}{other}{}", &usual[..at], &usual[at + 1..]);
                    if let Some(nanos) = read_usual(text.as_bytes()) {
                        let time = jiff::Timestamp::from_nanosecond(nanos.into()).unwrap();
                        assert_eq!(read(&text, None), Ok((Offset::UTC.to_datetime(time), None)));
                    }
                }
            }
        }
    }
}
