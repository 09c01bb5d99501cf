//! Finds the operator that sets the job's pace.
//!
//! Some operator is always the busiest, and a job on bounded input or on history is meant to run
//! flat out. So there only one whose records cost far more than the engine's own work is a fault.

use super::recent::{Load, Recent, most};
use super::wording::{label, percent, span};
use super::{Diagnosis, Fault};
use crate::metrics::{Figures, LongStep, Operator, OperatorKind, Snapshot};
use crate::time::{Timestamp, secs};
use std::time::Duration;

const MUCH: f64 = 0.5;
/// A step of this length is a fault, and one of the next is more than a batch of slow records.
const LONG_STEP: Duration = secs(10);
const STUCK_STEP: Duration = secs(25);
const COSTLY_IF_LIVE: Duration = Duration::from_nanos(500);
const COSTLY_IF_FLAT_OUT: Duration = Duration::from_micros(10);
/// The speeds of event time, against the clock's, at which a job catches up and falls behind.
const GAINING: f64 = 1.5;
const LOSING: f64 = 0.75;
const MORE_MEMORY: &str = "Its state does not fit in memory, so keys go to and from the disk. Raise \
                           `Config::memory_budget`, or keep less state.";

pub(super) fn find(recent: &Recent<'_>) -> Option<Diagnosis> {
    stuck(recent.now, STUCK_STEP)
        .or_else(|| waiting(recent))
        .or_else(|| working(recent))
        .or_else(|| stuck(recent.now, LONG_STEP))
}

/// With its worker.
pub(super) fn longest_step(now: &Snapshot) -> Option<(usize, LongStep)> {
    let steps = now.workers.iter().filter_map(|it| Some((it.index, it.long_step?)));
    steps.max_by_key(|(_, it)| it.duration)
}

fn stuck(now: &Snapshot, least: Duration) -> Option<Diagnosis> {
    let (worker, step) = longest_step(now).filter(|(_, it)| it.duration >= least)?;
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
    let is_held = |it: Load| it.operator.kind == OperatorKind::Source && it.backpressured >= MUCH;
    let Load { operator, worker, waiting, .. } = most(recent.loads(), |it| it.waiting)
        .filter(|it| it.waiting >= MUCH && recent.loads().any(is_held))?;
    let (awaited, remedy) = match operator.kind {
        OperatorKind::Sink if operator.label.starts_with("sink ") => (
            "its destination",
            "See why the destination is slow, or write to it in larger batches.",
        ),
        OperatorKind::Sink => {
            ("the host to read it", "Read the output faster, or give it more capacity for bursts.")
        }
        _ if operator.state.is_none() => (
            "its requests to be answered",
            "Raise `AsyncIo::capacity` if the service can take more, or see why it is slow.",
        ),
        _ if operator.total.spilled_keys > 0 => ("room in memory", MORE_MEMORY),
        _ => (
            "its broadcast to load",
            "With `load_first` it takes no record until the broadcast's source has caught up, so see why that has not.",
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
    let costly_if_live = match event_time_speed(recent) {
        _ if recent.now.status == "replaying" => COSTLY_IF_FLAT_OUT,
        Some(GAINING..) => COSTLY_IF_FLAT_OUT,
        Some(..LOSING) => Duration::ZERO,
        _ => COSTLY_IF_LIVE,
    };
    let is_costly = |it: &Load| {
        let costly = if it.operator.is_live { costly_if_live } else { COSTLY_IF_FLAT_OUT };
        cost(it).is_none_or(|cost| cost >= costly)
    };
    let saturated = (0..recent.now.workers.len()).filter(|it| recent.is_saturated(*it));
    let suspects = saturated.filter_map(|worker| busiest(worker, recent)).filter(is_costly);
    let load = most(suspects, |it| it.busy)?;
    let Load { operator, worker, busy, .. } = load;
    let problem = format!(
        "The bottleneck is {}: it has taken {} of worker {worker}'s time in {}, {}.",
        label(operator),
        percent(busy),
        recent.period(),
        cost(&load)
            .map_or("with no new record".into(), |it| format!("about {} a record", span(it))),
    );
    let remedy = match operator.total.spilled_keys {
        0 => format!(
            "Make it cheaper, or {}. If it waits for I/O, move that to `map_async` or a sink.",
            spread(operator, recent)
        ),
        _ => MORE_MEMORY.into(),
    };
    Some(Diagnosis::new(Fault::Bottleneck, problem, remedy).of(operator.id).on(worker))
}

/// There is none if more of the worker's time is no operator's, unless spilling explains that.
fn busiest<'a>(worker: usize, recent: &Recent<'a>) -> Option<Load<'a>> {
    let rest = recent.busy_share(worker) - recent.loads_on(worker).map(|it| it.busy).sum::<f64>();
    most(recent.loads_on(worker), |it| it.busy)
        .filter(|it| it.busy >= rest || it.operator.total.spilled_keys > 0)
}

/// How many times as fast as the clock the quickest live watermark has moved, if any has.
fn event_time_speed(recent: &Recent<'_>) -> Option<f64> {
    let speed = |operator: &Operator| {
        let now = operator.total.watermark.filter(|it| *it < Timestamp::MAX)?;
        let known = |it: &&Snapshot| Some((it.operators[operator.id].total.watermark?, it.uptime));
        let (before, uptime) = recent.past.iter().find_map(known).filter(|it| it.0 < now)?;
        Some(now.since(before).div_duration_f64(recent.now.uptime.saturating_sub(uptime)))
    };
    recent.now.operators.iter().filter(|it| it.is_live).filter_map(speed).reduce(f64::max)
}

/// How to give an operator more workers' time.
fn spread(operator: &Operator, recent: &Recent<'_>) -> &'static str {
    let workers = recent.now.workers.len();
    let has_time = |worker| recent.busy_share(worker) < MUCH;
    match operator.kind {
        _ if recent.is_inline => "`start` the job on workers of its own",
        _ if !(0..workers).any(has_time) => "add workers with `Config::workers`",
        _ if !operator.instances.iter().any(|it| has_time(it.worker)) => {
            "`confine` its chain to more workers, since others have time"
        }
        OperatorKind::Source | OperatorKind::EventTime => {
            "give the source more partitions, since other workers have time"
        }
        _ if operator.total.keys > 0 => "give it more keys, since other workers have time",
        _ => "put `rebalance` before it, since other workers have time",
    }
}
