//! Figures and names as they stand in a sentence.

use crate::metrics::{Operator, tame};
use std::time::Duration;

const LONGEST_LABEL: usize = 200;
const UNITS: [(u128, &str); 7] = [
    (86_400_000_000_000, "days"),
    (3_600_000_000_000, "h"),
    (60_000_000_000, "min"),
    (1_000_000_000, "s"),
    (1_000_000, "ms"),
    (1_000, "µs"),
    (1, "ns"),
];

/// In the largest unit of which it has two, with a decimal below ten.
fn in_units(duration: Duration, round: fn(f64) -> f64) -> String {
    let nanos = duration.as_nanos();
    let (unit, name) = UNITS.into_iter().find(|(unit, _)| nanos >= 2 * unit).unwrap_or(UNITS[6]);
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
        ..1_000_000_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ => format!("{:.1} GB", count as f64 / 1e9),
    }
}

pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", tame(name, LONGEST_LABEL))
}

pub(super) fn label(operator: &Operator) -> String {
    tame(&operator.label, LONGEST_LABEL)
}
