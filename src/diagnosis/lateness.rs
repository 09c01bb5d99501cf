//! Finds operators for which many events come too late, and the delay that would have kept them.

use super::recent::Recent;
use super::wording::{label, percent, span_rounded_up};
use super::{Diagnosis, Fault};
use crate::metrics::{Operator, OperatorKind};
use crate::time::hours;
use std::time::Duration;

const LEAST_LATE: u64 = 10;
const LEAST_SHARE: f64 = 0.01;
const KEPT: f64 = 0.99;
/// No job would wait so long, so such events have wrong timestamps, or follow one that has.
const ABSURD: Duration = hours(7 * 24);

pub(super) fn find<'a>(recent: &'a Recent<'a>) -> impl Iterator<Item = Diagnosis> {
    recent.now.operators.iter().filter_map(|operator| at(operator, recent))
}

fn at(operator: &Operator, recent: &Recent<'_>) -> Option<Diagnosis> {
    let late = recent.gain(operator, |it| it.late_records);
    // An exchange may combine records, so they are counted in front of it.
    let mut feeders = operator.inputs.iter().map(|id| &recent.now.operators[*id]);
    let counter = feeders.find(|it| it.kind == OperatorKind::Exchange).unwrap_or(operator);
    let all = recent.gain(counter, |it| it.records_in).max(late);
    let share =
        Some(late as f64 / all as f64).filter(|it| late >= LEAST_LATE && *it >= LEAST_SHARE)?;
    let delay =
        operator.lateness.since(&recent.before.operators[operator.id].lateness).quantile(KEPT)?;
    let problem = format!(
        "Many events are late: {} of those that have lately reached {} ({late} of {all}). Another \
         {} of delay would have kept {} of them.",
        percent(share),
        label(operator),
        span_rounded_up(delay),
        percent(KEPT),
    );
    let remedy = match delay < ABSURD {
        true => {
            "Add that to `Watermarks::out_of_order`, which delays results as much, or for a window \
             to `allowed_lateness`, which corrects them afterwards."
        }
        false => {
            "So check the timestamps: these may be missing or in another unit, one event dated far \
             ahead may have moved the watermark, or the input may not be in order of time."
        }
    };
    Some(Diagnosis::new(Fault::LateEvents, problem, remedy).of(operator.id))
}
