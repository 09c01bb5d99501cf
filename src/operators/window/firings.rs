//! What the operators after a window know of its results before any comes.

use super::calendar::Periods;
use super::{Assigner, Grid, Window};
use crate::error::BoxError;
use crate::time::Timestamp;

/// How a window operator fires.
#[derive(Clone)]
pub(crate) struct Firings {
    /// How its windows follow each other, or what they are called if they do not.
    pub series: Result<Series, &'static str>,
    /// Whether a key's window can fire more than once before the watermark has passed it.
    pub has_trigger: bool,
    /// Whether a result can replace other windows.
    pub can_replace: bool,
}

impl Firings {
    pub fn new<T>(assigner: &Assigner<T>, has_trigger: bool, has_lateness: bool) -> Self {
        let series = match assigner {
            Assigner::Aligned(grid) => Ok(Series::Aligned(*grid)),
            Assigner::Calendar(periods) => Ok(Series::Calendar(periods.clone())),
            Assigner::Session(_) => Err("sessions"),
            Assigner::Global => Err("the global window"),
            Assigner::Custom(_) => Err("custom windows"),
        };
        let can_replace = assigner.is_merging() && (has_trigger || has_lateness);
        Firings { series, has_trigger, can_replace }
    }
}

/// Windows of which each has a next one.
#[derive(Clone)]
pub(crate) enum Series {
    Aligned(Grid),
    Calendar(Periods),
    /// The results were stored and read back, or the like, and are taken to be of tumbling windows.
    Unknown,
}

fn ticks_between(earlier: Timestamp, later: Timestamp) -> i128 {
    i128::from(later.as_nanos()) - i128::from(earlier.as_nanos())
}

fn length(window: Window) -> i128 {
    ticks_between(window.start, window.end)
}

impl Series {
    /// Fails unless `window` is of this series, as `other` is.
    pub fn check(&mut self, window: Window, other: Window) -> Result<(), BoxError> {
        let expected = match self {
            Series::Aligned(grid) if grid.has(window) => return Ok(()),
            Series::Aligned(grid) => format!("windows of {}", grid.describe()),
            Series::Calendar(periods) => match periods.window_of(window.start) {
                Ok(own) if own == window => return Ok(()),
                _ => format!("windows for {}", periods.describe()),
            },
            Series::Unknown => {
                let (size, apart) = (length(window), ticks_between(other.end, window.end));
                if size > 0 && size == length(other) && apart % size == 0 {
                    return Ok(());
                }
                format!("tumbling windows of one size, such as {other}")
            }
        };
        Err(format!("it got a result for {window}, and fills gaps only between {expected}").into())
    }

    /// The first window after `window` that `passed` has not completed, and its place after it,
    /// counted from 1. There is none past `most_places`, or where time ends.
    pub fn next_open(
        &mut self,
        mut window: Window,
        passed: Timestamp,
        most_places: u64,
    ) -> Option<(Window, u64)> {
        let slide = match self {
            _ if passed == Timestamp::MAX => return None,
            Series::Aligned(grid) => grid.slide().into(),
            Series::Unknown => length(window),
            Series::Calendar(periods) => {
                for place in 1..=most_places {
                    window = periods.window_of(window.end).ok()?;
                    if window.max_time() > passed {
                        return Some((window, place));
                    }
                }
                return None;
            }
        };
        let places = ticks_between(window.max_time(), passed) / slide + 1;
        let shifted = |time: Timestamp| {
            let nanos = i128::from(time.as_nanos()) + places * slide;
            i64::try_from(nanos).ok().map(Timestamp::from_nanos)
        };
        let next = Window { start: shifted(window.start)?, end: shifted(window.end)? };
        Some((next, u64::try_from(places).ok().filter(|it| *it <= most_places)?))
    }
}
