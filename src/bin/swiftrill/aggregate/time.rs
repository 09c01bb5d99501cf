//! Reads a time as people write it.
//!
//! Each value is read by itself, so that its meaning does not depend on where a run resumed. One
//! that has two meanings is an error that names the flag which settles it.

use super::decimal::Decimal;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use std::sync::Once;
use swiftrill::Timestamp;

const NOT_A_TIME: &str = "is not a time; expected one like 2023-10-27T14:05:23Z or \
                          2023-10-27 14:05:23, or epoch milliseconds";
const OUT_OF_RANGE: &str = "is outside the years 1678 to 2261";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Dst {
    Earlier,
    Later,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum EpochUnit {
    S,
    Ms,
    Us,
    Ns,
}

pub struct TimeReader {
    zone: TimeZone,
    dst: Option<Dst>,
    date_order: Option<DateOrder>,
    epoch: Option<EpochUnit>,
    met_small_number: Once,
}

/// An error is what to say after the value.
type Read<T> = Result<T, &'static str>;

impl TimeReader {
    pub fn new(
        zone: TimeZone,
        dst: Option<Dst>,
        date_order: Option<DateOrder>,
        epoch: Option<EpochUnit>,
    ) -> Self {
        TimeReader { zone, dst, date_order, epoch, met_small_number: Once::new() }
    }

    /// Stops a file whose first time is a date with no separators. Later rows are not judged, since
    /// milliseconds that count up from zero pass through such numbers.
    pub fn check_first(&self, text: &str) -> Read<()> {
        let is_doubtful = !self.is_year_first() && text.len() < 14;
        match self
            .read_run_together(text)
            .filter(|it| is_doubtful && (1900..2100).contains(&it.year()))
        {
            Some(_) => Err("may be a date, or epoch milliseconds in the 1970s; pass --date-order \
                            ymd or --epoch ms"),
            None => Ok(()),
        }
    }

    #[inline]
    pub fn read(&self, text: &str) -> Read<Timestamp> {
        let text = text.trim_ascii();
        if text.as_bytes().get(4) != Some(&b'-')
            && let Ok(number) = Decimal::parse(text)
        {
            // Fourteen digits are too many for milliseconds, and in 1970 in any finer unit.
            let may_be_date = text.len() == 14 || self.is_year_first();
            return match may_be_date.then(|| self.read_run_together(text)).flatten() {
                Some(civil) => self.instant(civil, None),
                None => self.read_epoch(&number),
            };
        }
        let (civil, offset) = match read_usual_spelling(text) {
            Some(read) => read,
            None => self.read_iso_or_other(text)?,
        };
        self.instant(civil, offset)
    }

    fn is_year_first(&self) -> bool {
        matches!(self.date_order, Some(DateOrder::Ymd))
    }

    /// Reads `20231027`, `202310271405` and `20231027140523`.
    fn read_run_together(&self, text: &str) -> Option<DateTime> {
        let may_be = self.epoch.is_none() && matches!(text.len(), 8 | 12 | 14);
        may_be.then(|| DateTime::strptime("%Y%m%d%H%M%S", format!("{text:0<14}")).ok())?
    }

    #[inline]
    fn instant(&self, civil: DateTime, offset: Option<Offset>) -> Read<Timestamp> {
        let offset = offset.map_or_else(|| self.local_offset(civil), Ok)?;
        let instant = offset.to_timestamp(civil).map_err(|_| OUT_OF_RANGE)?;
        in_range(instant.as_nanosecond().try_into().ok())
    }

    /// What the user should know about the times that were read.
    pub fn warning(&self) -> Option<&'static str> {
        self.met_small_number.is_completed().then_some(
            "some times are small numbers, and were read as milliseconds around the 1970s; \
             --epoch ms confirms that, or names another unit",
        )
    }

    fn read_epoch(&self, number: &Decimal) -> Read<Timestamp> {
        let places = match self.epoch {
            Some(EpochUnit::S) => 9,
            Some(EpochUnit::Ms) => 6,
            Some(EpochUnit::Us) => 3,
            Some(EpochUnit::Ns) => 0,
            None => return self.read_plausible_millis(number),
        };
        in_range(number.scaled(places))
    }

    fn read_plausible_millis(&self, number: &Decimal) -> Read<Timestamp> {
        const NANOS_PER_MILLI: i64 = 1_000_000;
        let too_large = "is too large for epoch milliseconds; pass --epoch us or --epoch ns if it \
                         is in one of those units";
        let nanos = number.scaled(6).ok_or(too_large)?;
        match (nanos / NANOS_PER_MILLI).abs() {
            // Samples often count from zero, so this gets a warning and not an error.
            ..100_000_000 if nanos % NANOS_PER_MILLI == 0 => self.met_small_number.call_once(|| ()),
            ..100_000_000 => {
                return Err(
                    "may be a spreadsheet's day number; save the column as dates, or give \
                            its unit with --epoch",
                );
            }
            100_000_000..10_000_000_000 => {
                return Err("is within months of 1970 as epoch milliseconds, and looks like \
                            seconds; pass --epoch s, or --epoch ms");
            }
            // 201903141405 falls in 1976, but is more likely a date and a time run together.
            10_000_000_000..300_000_000_000 => self.met_small_number.call_once(|| ()),
            _ => {}
        }
        in_range(Some(nanos))
    }

    #[inline]
    fn local_offset(&self, civil: DateTime) -> Read<Offset> {
        let (before, after, problem) = match self.zone.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } => return Ok(offset),
            AmbiguousOffset::Fold { before, after } => (
                before,
                after,
                "happens twice in the --zone, as the clocks go back; pass --dst earlier or \
                 --dst later",
            ),
            AmbiguousOffset::Gap { before, after } => (
                before,
                after,
                "never happens in the --zone, as the clocks go forward; check the zone, or pass \
                 --dst earlier or --dst later",
            ),
        };
        match self.dst.ok_or(problem)? {
            Dst::Earlier => Ok(before.max(after)),
            Dst::Later => Ok(before.min(after)),
        }
    }

    fn read_iso_or_other(&self, text: &str) -> Read<(DateTime, Option<Offset>)> {
        match Pieces::parse(text) {
            Ok(pieces) if pieces.time_zone_annotation().is_none() || pieces.offset().is_some() => {
                let time = pieces.time().unwrap_or(Time::midnight());
                Ok((pieces.date().to_datetime(time), pieces.to_numeric_offset()))
            }
            _ => self.read_other_spelling(text),
        }
    }

    /// Reads a date in three parts and then perhaps a time of day, or else the form of e-mail.
    fn read_other_spelling(&self, text: &str) -> Read<(DateTime, Option<Offset>)> {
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
            Ok((self.read_date(parts, has_dots)?.to_datetime(time), offset))
        });
        read.or_else(|problem| {
            let zoned =
                rfc2822::parse(text).ok().filter(|_| ends_in_offset(text)).ok_or(problem)?;
            Ok((zoned.datetime(), Some(zoned.offset())))
        })
    }

    fn read_date(&self, [a, b, c]: [&str; 3], has_dots: bool) -> Read<Date> {
        let date = |year: &str, month: &str, day: &str| {
            let month = month.parse().ok().or_else(|| month_named(month))?;
            Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()
        };
        let is_year = |part: &str| part.len() == 4 && part.bytes().all(|b| b.is_ascii_digit());
        let is_named = month_named(a).or_else(|| month_named(b)).is_some();
        let (day_first, month_first) = (date(c, b, a), date(c, a, b));
        let found = match self.date_order {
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
}

/// Reads `2023-10-27 14:05:23` and `2023-10-27T14:05:23Z` by position. The general parser gives
/// the same, but would be the largest cost of a row.
#[inline]
fn read_usual_spelling(text: &str) -> Option<(DateTime, Option<Offset>)> {
    let (bytes, offset) = match text.as_bytes().split_first_chunk::<19>()? {
        (bytes, []) => (bytes, None),
        (bytes, [b'Z']) => (bytes, Some(Offset::UTC)),
        _ => return None,
    };
    if !matches!(
        bytes,
        [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', _, _, b':', _, _, b':', ..]
    ) {
        return None;
    }
    let pair = |at: usize| {
        let (tens, ones) = (bytes[at].wrapping_sub(b'0'), bytes[at + 1].wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    let civil = DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, 0);
    Some((civil.ok()?, offset))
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

fn in_range(nanos: Option<i64>) -> Read<Timestamp> {
    const NANOS_PER_SECOND: i64 = 1_000_000_000;
    const YEARS_1678_TO_2261: std::ops::Range<i64> =
        -9_214_560_000 * NANOS_PER_SECOND..9_214_646_400 * NANOS_PER_SECOND;
    nanos.filter(|n| YEARS_1678_TO_2261.contains(n)).map(Timestamp::from_nanos).ok_or(OUT_OF_RANGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spelling_is_read_as_the_general_parser_reads_it() {
        let reader = TimeReader::new(TimeZone::UTC, None, None, None);
        for usual in ["2024-02-29 23:59:59", "1999-10-30T00:00:00Z"] {
            assert!(read_usual_spelling(usual).is_some());
            for at in 0..usual.len() {
                for other in (0..128).map(char::from) {
                    let text = format!("{}{other}{}", &usual[..at], &usual[at + 1..]);
                    if let Some(read) = read_usual_spelling(&text) {
                        assert_eq!(Ok(read), reader.read_iso_or_other(&text), "{text:?}");
                    }
                }
            }
        }
    }
}
