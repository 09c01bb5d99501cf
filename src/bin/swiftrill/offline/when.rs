//! Reads the ways in which people name a checkpoint.

use super::{Console, Outcome};
use crate::aggregate::time::{EpochUnit, TimeReader};
use jiff::tz::TimeZone;
use std::str::FromStr;
use swiftrill::offline::{At, StateDir};
use swiftrill::{Timestamp, hours};

/// A number from here on is a time. No job takes this many checkpoints.
const LEAST_EPOCH_TIME: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub enum When {
    At(At),
    /// A time with no date, as it would be on the first day of 1970.
    OfDay(Timestamp),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let unit = match (text.parse::<u64>(), text.split('.').next().map_or(0, str::len)) {
            _ if text.eq_ignore_ascii_case("latest") => return Ok(When::At(At::Latest)),
            (Ok(id @ ..LEAST_EPOCH_TIME), _) => return Ok(When::At(At::Id(id))),
            (_, 10) => Some(EpochUnit::S),
            (_, 16) => Some(EpochUnit::Us),
            (_, 19) => Some(EpochUnit::Ns),
            (Err(_), ..10) if text.parse::<f64>().is_ok() => return Err(expected()),
            _ => None,
        };
        let times = TimeReader::new(TimeZone::UTC, None, None, unit);
        times.read(text).map(|time| When::At(time.into())).or_else(|problem| {
            let of_day =
                times.read(&format!("1970-01-01 {text}")).ok().filter(|_| text.contains(':'));
            // The parser's own advice is about flags that these commands lack.
            let problem = problem.split(';').next().unwrap_or_default();
            of_day.map(When::OfDay).ok_or_else(|| format!("it {problem}; {}", expected()))
        })
    }
}

fn expected() -> String {
    "expected an id, `latest`, or a time such as 2024-03-01T14:05:00Z or 14:05".into()
}

impl When {
    /// Says which checkpoint a time stands for.
    pub fn find(self, dir: &StateDir, console: &Console) -> Outcome<At> {
        let time = match self {
            When::At(At::Time(time)) => time,
            When::At(at) => return Ok(at),
            When::OfDay(time) => nearest(time, dir.overview(At::Latest)?.time()),
        };
        let found = dir.overview(time)?;
        console.note(format!(
            "the newest checkpoint by {time} is {}, of {}",
            found.id(),
            found.time()
        ));
        Ok(At::Id(found.id()))
    }
}

/// The last time by an hour after `newest` that has the same time of day as `time`.
fn nearest(time: Timestamp, newest: Timestamp) -> Timestamp {
    const DAY: i128 = 86_400_000_000_000;
    let limit = newest + hours(1);
    let back = (i128::from(limit.as_nanos()) - i128::from(time.as_nanos())).rem_euclid(DAY);
    limit - std::time::Duration::from_nanos(back as u64)
}
