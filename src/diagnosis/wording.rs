//! Figures and names as they stand in a sentence.

use crate::metrics::{Operator, tame};
use std::time::Duration;

const LONGEST_LABEL: usize = 200;
/// The nanoseconds in each, and how many of it a duration must have: 90 s reads better than 1.5 min.
const UNITS: [(u128, u128, &str); 7] = [
    (86_400_000_000_000, 2, "days"),
    (3_600_000_000_000, 2, "h"),
    (60_000_000_000, 2, "min"),
    (1_000_000_000, 1, "s"),
    (1_000_000, 1, "ms"),
    (1_000, 1, "µs"),
    (1, 0, "ns"),
];

/// In the largest unit that fits, with a decimal below ten.
fn in_units(duration: Duration, round: fn(f64) -> f64) -> String {
    let nanos = duration.as_nanos();
    let fitting = UNITS.into_iter().find(|(unit, least, _)| nanos >= least * unit);
    let (unit, _, name) = fitting.expect("the last always fits");
    let steps = if nanos < 10 * unit { 10 } else { 1 };
    format!("{} {name}", round((nanos * steps) as f64 / unit as f64) / steps as f64)
}

pub(super) fn span(duration: Duration) -> String {
    in_units(duration, f64::round)
}

pub(super) fn span_rounded_up(duration: Duration) -> String {
    in_units(duration, f64::ceil)
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub(super) fn bytes(count: u64) -> String {
    match count {
        ..1_000_000 => format!("{} kB", count.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ => format!("{:.1} GB", count as f64 / 1e9),
    }
}

pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", tame(name, LONGEST_LABEL))
}

pub(super) fn label(operator: &Operator) -> String {
    tame(&operator.label, LONGEST_LABEL)
}
