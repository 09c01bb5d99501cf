//! Days, weeks and months in a time zone.

use super::{Assigner, Window, Windows, out_of_range};
use crate::error::BoxError;
use crate::time::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, ToSpan};
use std::time::Duration;

/// Days, weeks or months on the clocks of a time zone, back to back.
///
/// A window starts at the first instant at which those clocks show its first midnight or later.
/// So a day can have 23 or 25 hours, starts at 01:00 where midnight is skipped, and at the earlier
/// midnight where there are two.
///
/// The zone is an IANA name, such as `Europe/Paris`, or an offset, such as `+05:30`. An unknown
/// one is a mistake in the job.
///
/// ```
/// use swiftrill::*;
///
/// let job = Job::new(Config::new());
/// let days = job
///     .iter("logins", [1_711_886_400])
///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(secs(0)))
///     .window_all(Calendar::days("Europe/Paris"))
///     .aggregate("logins-per-day", count())
///     .results()
///     .map(|it| it.window.to_string())
///     .collect();
/// job.run()?;
/// assert_eq!(days.take(), ["[2024-03-30T23:00:00Z, 2024-03-31T22:00:00Z)"]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Calendar {
    unit: Unit,
    zone: String,
    offset: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Unit {
    Day,
    Week,
    Month,
}

impl Calendar {
    /// Days in `zone`.
    pub fn days(zone: &str) -> Self {
        Calendar::of(Unit::Day, zone)
    }

    /// Weeks in `zone`, from Monday.
    pub fn weeks(zone: &str) -> Self {
        Calendar::of(Unit::Week, zone)
    }

    /// Months in `zone`.
    pub fn months(zone: &str) -> Self {
        Calendar::of(Unit::Month, zone)
    }

    /// Starts the windows this much later on the zone's clocks: 17 hours for days from 17:00, or
    /// six days for weeks from Sunday. It must be shorter than the shortest window.
    pub fn offset(self, offset: Duration) -> Self {
        Calendar { offset, ..self }
    }

    fn of(unit: Unit, zone: &str) -> Self {
        Calendar { unit, zone: zone.into(), offset: Duration::ZERO }
    }

    fn periods(self) -> Result<Periods, String> {
        let Calendar { unit, zone, offset } = &self;
        let days = unit.fewest_days();
        if *offset >= crate::time::hours(24 * days) {
            return Err(format!("its offset is {offset:?}, and must be below {days} day(s)"));
        }
        let rules = DateTimeParser::new().parse_time_zone(zone).ok().filter(|it| !it.is_unknown());
        let rules = rules.ok_or_else(|| {
            format!(
                "the time zone `{zone}` is unknown: give a name such as Europe/Paris, or an offset \
                 such as +05:30"
            )
        })?;
        Ok(Periods { calendar: self, rules, recent: [Window::EMPTY; 2] })
    }
}

impl<T> From<Calendar> for Windows<T> {
    fn from(calendar: Calendar) -> Self {
        Windows(calendar.periods().map(Assigner::Calendar))
    }
}

impl Unit {
    fn fewest_days(self) -> u64 {
        match self {
            Unit::Day => 1,
            Unit::Week => 7,
            Unit::Month => 28,
        }
    }

    /// The first day of the period that holds `date`, and the step to the next.
    fn period_of(self, date: Date) -> (Date, Span) {
        match self {
            Unit::Day => (date, 1.day()),
            Unit::Week => {
                (date.saturating_sub(date.weekday().to_monday_zero_offset().days()), 1.week())
            }
            Unit::Month => (date.first_of_month(), 1.month()),
        }
    }
}

/// A calendar with its zone's rules.
#[derive(Clone)]
pub(crate) struct Periods {
    calendar: Calendar,
    rules: TimeZone,
    /// Two, since records out of order go back and forth across a boundary.
    recent: [Window; 2],
}

impl Periods {
    pub fn describe(&self) -> String {
        let Calendar { unit, zone, offset } = &self.calendar;
        format!("each {unit:?} in {} from {offset:?}", self.rules.iana_name().unwrap_or(zone))
    }

    #[inline]
    pub fn window_of(&mut self, time: Timestamp) -> Result<Window, BoxError> {
        if let Some(window) = self.recent.iter().find(|window| window.holds(time)) {
            return Ok(*window);
        }
        let window = self.work_out(time).ok_or_else(|| out_of_range(time))?;
        self.recent = [window, self.recent[0]];
        Ok(window)
    }

    #[inline(never)]
    fn work_out(&self, time: Timestamp) -> Option<Window> {
        let instant = jiff::Timestamp::from_nanosecond(time.as_nanos().into()).ok()?;
        let shifted = self.rules.to_datetime(instant).checked_sub(self.calendar.offset).ok()?;
        let (mut first_day, step) = self.calendar.unit.period_of(shifted.date());
        let mut start = self.start_of(first_day)?;
        // Clocks that go back across a boundary show the old period again after its end.
        loop {
            first_day = first_day.checked_add(step).ok()?;
            let end = self.start_of(first_day)?;
            if time < end {
                return Some(Window { start, end });
            }
            start = end;
        }
    }

    fn start_of(&self, first_day: Date) -> Option<Timestamp> {
        let shown =
            first_day.to_datetime(Time::midnight()).checked_add(self.calendar.offset).ok()?;
        let candidates = self.rules.to_ambiguous_timestamp(shown);
        let is_skipped = matches!(candidates.offset(), AmbiguousOffset::Gap { .. });
        let mut start = candidates.earlier().ok()?;
        if is_skipped {
            start = self.rules.following(start).next()?.timestamp();
        }
        start.as_nanosecond().try_into().ok().map(Timestamp::from_nanos)
    }
}
