//! Reads a time as people write it.
//!
//! Each value is read by itself, so that its meaning does not depend on where a run resumed. One
//! that has two meanings is an error that names the flag which settles it.

use super::decimal::Decimal;
use super::spelling;
use compact_str::format_compact;
use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use swiftrill::Timestamp;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const DAY_NUMBER: &str =
    "may be a spreadsheet's day number; pass --epoch spreadsheet, or give its unit with --epoch";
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
    /// Days since 30 December 1899, in the --zone
    Spreadsheet,
}

pub struct TimeReader {
    zone: TimeZone,
    /// Unless the zone changes its clocks.
    fixed_offset_nanos: Option<i64>,
    dst: Option<Dst>,
    date_order: Option<DateOrder>,
    epoch: Option<EpochUnit>,
    met_small_number: AtomicBool,
    met_seconds: AtomicBool,
}

/// An error is what to say after the value.
pub type Read<T> = Result<T, &'static str>;

impl TimeReader {
    pub fn new(
        zone: TimeZone,
        dst: Option<Dst>,
        date_order: Option<DateOrder>,
        epoch: Option<EpochUnit>,
    ) -> Self {
        let fixed = zone.to_fixed_offset().ok();
        TimeReader {
            fixed_offset_nanos: fixed.map(|it| i64::from(it.seconds()) * NANOS_PER_SECOND),
            zone,
            dst,
            date_order,
            epoch,
            met_small_number: false.into(),
            met_seconds: false.into(),
        }
    }

    /// Stops a file whose first time is a date with no separators, or a day number. Later rows are
    /// not judged, since milliseconds that count up from zero pass through such numbers.
    pub fn check_first(&self, text: &str) -> Read<()> {
        const DAYS_OF_1980_TO_2099: Range<u32> = 29_221..73_051;
        if self.epoch.is_none() && text.parse().is_ok_and(|it| DAYS_OF_1980_TO_2099.contains(&it)) {
            return Err(DAY_NUMBER);
        }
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

    #[inline(always)]
    pub fn read(&self, text: &str) -> Read<Timestamp> {
        let (local, offset_nanos) = match text.as_bytes() {
            [in_utc @ .., b'Z'] => (in_utc, Some(0)),
            local => (local, self.fixed_offset_nanos),
        };
        match offset_nanos.and_then(|offset| spelling::read_usual(local)?.checked_sub(offset)) {
            Some(nanos) => in_range(Some(nanos)),
            None => self.read_any(text),
        }
    }

    fn read_any(&self, text: &str) -> Read<Timestamp> {
        let text = text.trim_ascii();
        if text.as_bytes().get(4) != Some(&b'-')
            && let Some(number) = Decimal::parse(text).ok().or_else(|| with_decimal_comma(text))
        {
            // Fourteen digits are too many for milliseconds, and in 1970 in any finer unit.
            let may_be_date = text.len() == 14 || self.is_year_first();
            return match may_be_date.then(|| self.read_run_together(text)).flatten() {
                Some(civil) => self.instant(civil, None),
                None => self.read_epoch(&number),
            };
        }
        let (civil, offset) = spelling::read(text, self.date_order)?;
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
        self.met_small_number.load(SeqCst).then_some(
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
            Some(EpochUnit::Spreadsheet) => return self.read_day_number(number),
            None => return self.read_by_size(number),
        };
        in_range(number.scaled(places))
    }

    /// A day number is a rounded fraction, so it is taken to the nearest millisecond.
    fn read_day_number(&self, number: &Decimal) -> Read<Timestamp> {
        const MILLIS_PER_DAY: i128 = 86_400_000;
        const TRILLION: i128 = 1_000_000_000_000;
        let trillionths = i128::from(number.scaled(12).ok_or(OUT_OF_RANGE)?);
        let millis = (trillionths * MILLIS_PER_DAY + TRILLION / 2).div_euclid(TRILLION);
        let since = SignedDuration::from_millis(millis as i64);
        let civil = date(1899, 12, 30).at(0, 0, 0, 0).checked_add(since);
        self.instant(civil.map_err(|_| OUT_OF_RANGE)?, None)
    }

    /// From 1980 to 2261, no number is a time in two units.
    fn read_by_size(&self, number: &Decimal) -> Read<Timestamp> {
        const SECONDS: Range<u64> = 300_000_000..10_000_000_000;
        const IN_DOUBT: &str = "could be an epoch time in more than one unit; pass --epoch s, ms, \
                                us or ns";
        let size = number.scaled(0).ok_or(OUT_OF_RANGE)?.unsigned_abs();
        let is_in = |per_second: u64| SECONDS.contains(&(size / per_second));
        let (places, met) = match size {
            _ if is_in(1_000) => return in_range(number.scaled(6)),
            _ if is_in(1_000_000) => return in_range(number.scaled(3)),
            _ if is_in(1_000_000_000) => return in_range(number.scaled(0)),
            _ if is_in(1) => (9, &self.met_seconds),
            ..100_000_000 if number.scaled(6).is_some_and(|it| it % 1_000_000 != 0) => {
                return Err(DAY_NUMBER);
            }
            // Samples often count from zero, so this gets a warning and not an error. So does
            // 201903141405, which falls in 1976 but may be a date and a time run together.
            ..100_000_000 | 10_000_000_000..300_000_000_000 => (6, &self.met_small_number),
            _ => return Err(IN_DOUBT),
        };
        if !met.load(SeqCst) {
            met.store(true, SeqCst);
        }
        // Milliseconds that count up from zero come to look like seconds.
        if self.met_seconds.load(SeqCst) && self.met_small_number.load(SeqCst) {
            return Err(IN_DOUBT);
        }
        in_range(number.scaled(places))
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
}

/// After more than three digits, a comma cannot mark thousands.
fn with_decimal_comma(text: &str) -> Option<Decimal> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let fraction = text[digits..].strip_prefix(',').filter(|_| digits > 3)?;
    Decimal::parse(&format_compact!("{}.{fraction}", &text[..digits])).ok()
}

#[inline]
fn in_range(nanos: Option<i64>) -> Read<Timestamp> {
    const YEARS_1678_TO_2261: Range<i64> =
        -9_214_560_000 * NANOS_PER_SECOND..9_214_646_400 * NANOS_PER_SECOND;
    nanos.filter(|n| YEARS_1678_TO_2261.contains(n)).map(Timestamp::from_nanos).ok_or(OUT_OF_RANGE)
}
