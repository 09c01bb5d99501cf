//! Calendar windows, against a model that reads the zone's clocks minute by minute.

use crate::script::{Event, Step, firings, ids, record, run, run_interrupted};
use crate::support::{Outcome, assert_same, sorted};
use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use std::collections::BTreeMap;
use swiftrill::{Calendar, count, hours};

const MINUTE: i64 = 60_000_000_000;
const DAY: i64 = 24 * 60 * MINUTE;

fn nanos(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64
}

fn window_of(calendar: Calendar, time: &str) -> String {
    run(&[record(nanos(time))], |it| {
        it.window(calendar).aggregate("w", count()).results().map(|it| it.window.to_string())
    })
    .concat()
}

#[test]
fn a_day_whose_midnight_is_skipped_starts_at_one() {
    let day = window_of(Calendar::days("America/Sao_Paulo"), "2018-11-04T12:00-02");
    assert_eq!(day, "[2018-11-04T03:00:00Z, 2018-11-05T02:00:00Z)");
}

#[test]
fn a_day_with_two_midnights_starts_at_the_first() {
    let day = window_of(Calendar::days("America/Havana"), "2023-11-05T00:30-05");
    assert_eq!(day, "[2023-11-05T04:00:00Z, 2023-11-06T05:00:00Z)");
}

#[test]
fn weeks_can_start_on_sunday_and_a_zone_can_be_an_offset() {
    let week = window_of(Calendar::weeks("+05:30").offset(hours(6 * 24)), "2024-02-29T00:00Z");
    assert_eq!(week, "[2024-02-24T18:30:00Z, 2024-03-02T18:30:00Z)");
}

/// A window starts whenever the clocks show a later period than they ever have.
fn boundaries(zone: &TimeZone, around: i64, offset: i64, period: fn(Date) -> Date) -> Vec<i64> {
    let (mut latest, mut starts) = (Date::MIN, Vec::new());
    // No zone here changes its clocks to or from anything but a quarter of an hour, or a minute past.
    let quarters = (around - 36 * DAY..around + 36 * DAY).step_by(15 * MINUTE as usize);
    for time in quarters.flat_map(|time| [time, time + MINUTE]) {
        let shown = zone.to_datetime(jiff::Timestamp::from_nanosecond(time.into()).unwrap());
        let shown = period((shown - jiff::SignedDuration::from_hours(offset)).date());
        if shown > latest {
            latest = shown;
            starts.push(time);
        }
    }
    starts
}

#[test]
fn calendar_windows_match_the_clocks_around_odd_changes() -> Outcome {
    let changes = [
        ("Europe/Paris", "2024-03-31T01:00Z"),
        ("Europe/Paris", "2024-10-27T01:00Z"),
        ("America/Sao_Paulo", "2018-11-04T03:00Z"),
        ("America/Sao_Paulo", "2019-02-17T02:00Z"),
        ("America/Havana", "2020-11-01T05:00Z"),
        ("America/St_Johns", "2009-11-01T02:30Z"),
        ("America/Toronto", "1919-03-31T04:30Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),
        ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ];
    type Unit = (fn(&str) -> Calendar, fn(Date) -> Date);
    let units: [Unit; 3] = [
        (Calendar::days, |date| date),
        (Calendar::weeks, |date| date - date.weekday().to_monday_zero_offset().days()),
        (Calendar::months, Date::first_of_month),
    ];
    let random = &mut Rng::with_seed(1);
    for ((zone, change), (calendar, period)) in
        changes.iter().flat_map(|it| units.map(|unit| (it, unit)))
    {
        for offset in [0, 2] {
            let starts = boundaries(&TimeZone::get(zone)?, nanos(change), offset, period);
            let mut expected = BTreeMap::<_, Vec<usize>>::new();
            let step = |id| {
                let quarters =
                    if random.bool() { random.i64(-8..8) } else { random.i64(-300..300) };
                let time = nanos(change) + quarters * 15 * MINUTE - random.i64(0..2);
                let next = starts.partition_point(|start| *start <= time);
                expected.entry((starts[next - 1], starts[next])).or_default().push(id);
                Step::Record(Event { key: 0, time, id })
            };
            let steps: Vec<Step> = (0..60).map(step).collect();
            let actual = run_interrupted(&steps, random, |it| {
                let windowed = it.window(calendar(zone).offset(hours(offset as u64)));
                firings(windowed.apply("w", ids)).map(|it| (it.window, it.ids))
            });
            assert_same(&sorted(actual), &Vec::from_iter(expected), &format!("{zone} at {change}"));
        }
    }
    Ok(())
}
