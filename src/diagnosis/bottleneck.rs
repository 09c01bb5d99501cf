//! Finds the operator that sets the job's pace.
//!
//! Some operator is always the busiest, and a job on bounded input is meant to run flat out. So
//! only one whose records cost far more than the engine's own work is a fault.

use super::recent::{Load, Recent, most};
use super::wording::{label, percent, span};
use super::{Diagnosis, Fault};
use crate::metrics::OperatorKind;
use std::time::Duration;

const SATURATED: f64 = 0.9;
const DOMINANT: f64 = 0.5;
const COSTLY_IF_LIVE: Duration = Duration::from_nanos(500);
const COSTLY_IF_BOUNDED: Duration = Duration::from_micros(10);

pub(super) fn find(recent: &Recent<'_>) -> Option<Diagnosis> {
    waiting(recent).or_else(|| working(recent))
}

/// A backlog that fits in the queues is no fault, so it must have reached a source.
fn waiting(recent: &Recent<'_>) -> Option<Diagnosis> {
    let is_held =
        |it: Load| it.operator.kind == OperatorKind::Source && it.backpressured >= DOMINANT;
    let Load { operator, worker, waiting, .. } = most(recent.loads(), |it| it.waiting)
        .filter(|it| it.waiting >= DOMINANT && recent.loads().any(is_held))?;
    let (awaited, remedy) = match (operator.kind, operator.name.as_str()) {
        (OperatorKind::Sink, "output") => {
            ("the host to read it", "Read the output faster, or give it more capacity for bursts.")
        }
        (OperatorKind::Sink, _) => (
            "its destination",
            "See why the destination is slow, or write to it in larger batches.",
        ),
        _ => (
            "its requests to be answered or its broadcast to load",
            "Raise `AsyncIo::capacity` if the service can take more, or see why the other side is slow.",
        ),
    };
    let problem = format!(
        "The bottleneck is {}: it has waited for {awaited} for {} of {}, and that holds the input back.",
        label(operator),
        percent(waiting),
        recent.period(),
    );
    Some(Diagnosis::new(Fault::Bottleneck, problem, remedy).of(operator.id).on(worker))
}

fn working(recent: &Recent<'_>) -> Option<Diagnosis> {
    let cost = |it: &Load| {
        let records = it.records_in.max(it.records_out);
        (records > 0).then(|| recent.span().mul_f64(it.busy / records as f64))
    };
    let is_faulty = |it: &Load| {
        let costly = if it.operator.is_live { COSTLY_IF_LIVE } else { COSTLY_IF_BOUNDED };
        it.busy >= DOMINANT
            && recent.busy_share(it.worker) >= SATURATED
            && cost(it).is_none_or(|cost| cost >= costly)
    };
    let load = most(recent.loads().filter(is_faulty), |it| it.busy)?;
    let Load { operator, worker, busy, .. } = load;
    let problem = format!(
        "The bottleneck is {}: it has taken {} of worker {worker}'s time in {}, {}.",
        label(operator),
        percent(busy),
        recent.period(),
        cost(&load)
            .map_or("with no new record".into(), |it| format!("about {} a record", span(it))),
    );
    let has_time = (0..recent.now.workers.len()).any(|other| recent.busy_share(other) < DOMINANT);
    let spread = match (has_time, operator.kind) {
        (false, _) => "add workers with `Config::workers`",
        (true, OperatorKind::Source) => {
            "give the source more partitions, since other workers have time"
        }
        (true, OperatorKind::Stateful) => "give it more keys, since other workers have time",
        (true, _) => "put `rebalance` before it, since other workers have time",
    };
    let remedy = format!(
        "Make it cheaper, or {spread}. If it waits for I/O, move that to `map_async` or a sink."
    );
    Some(Diagnosis::new(Fault::Bottleneck, problem, remedy).of(operator.id).on(worker))
}
