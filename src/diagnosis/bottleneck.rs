//! Finds the operator that sets the job's pace.
//!
//! Some operator is always the busiest, and a job on bounded input is meant to run flat out. So
//! only one whose records cost far more than the engine's own work is a fault.

use super::recent::{Load, Recent, most};
use super::wording::{label, percent, span};
use super::{Diagnosis, Fault};
use crate::metrics::{Figures, OperatorKind, Snapshot};
use std::time::Duration;

const SATURATED: f64 = 0.9;
const DOMINANT: f64 = 0.5;
const STUCK: Duration = Duration::from_secs(10);
const COSTLY_IF_LIVE: Duration = Duration::from_nanos(500);
const COSTLY_IF_BOUNDED: Duration = Duration::from_micros(10);

pub(super) fn find(recent: &Recent<'_>) -> Option<Diagnosis> {
    waiting(recent).or_else(|| working(recent)).or_else(|| stuck(recent.now))
}

fn stuck(now: &Snapshot) -> Option<Diagnosis> {
    let steps = now.workers.iter().filter_map(|it| Some((it.index, it.long_step?)));
    let (worker, step) =
        steps.max_by_key(|(_, it)| it.duration).filter(|(_, it)| it.duration >= STUCK)?;
    let problem = format!(
        "The bottleneck is {}: worker {worker} is in it, and has not ended a step for {}.",
        label(&now.operators[step.operator]),
        span(step.duration),
    );
    let remedy = "A function that blocks or loops holds up its whole worker. Move I/O to \
                  `map_async` or a sink, with a timeout.";
    Some(Diagnosis::new(Fault::Bottleneck, problem, remedy).of(step.operator).on(worker))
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
        // Over all workers, since one may prepare the records that another emits.
        let gain = |counter: fn(&Figures) -> u64| recent.gain(it.operator, counter);
        let records = gain(|it| it.records_in).max(gain(|it| it.records_out));
        gain(|it| it.busy.as_nanos() as u64).checked_div(records).map(Duration::from_nanos)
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
