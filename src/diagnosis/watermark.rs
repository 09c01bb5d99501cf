//! Finds the partition of a live source that holds the watermark back while others go on.

use super::recent::Recent;
use super::wording::{label, span};
use super::{Diagnosis, Fault};
use crate::metrics::{Instance, Operator, OperatorKind, Partition, Snapshot};
use crate::time::{Timestamp, secs};
use std::collections::BTreeSet;
use std::time::Duration;

/// How far behind a partition must be that stands still while others move, and any other.
const BEHIND_IF_STILL: Duration = secs(10);
const FAR_BEHIND: Duration = secs(60);
/// With no room or no time for this share of the period, it is the job that holds a partition up.
const UNREAD: f64 = 0.9;

pub(super) fn find(recent: &Recent<'_>) -> Vec<Diagnosis> {
    let operators = &recent.now.operators;
    let (mut makers, mut found) = (Vec::<BTreeSet<usize>>::new(), Vec::<Diagnosis>::new());
    for operator in operators {
        makers.push(match (operator.kind, operator.name.as_str()) {
            (OperatorKind::EventTime, _) => [operator.id].into(),
            // A broadcast has no part in its listeners' watermark.
            (OperatorKind::Exchange, "broadcast") => BTreeSet::new(),
            _ => operator.inputs.iter().flat_map(|input| makers[*input].clone()).collect(),
        });
    }
    // A rolling sum has no use for the watermark.
    let waits = |it: &&Operator| {
        it.is_live
            && it.state.as_ref().is_some_and(|state| state.expires || it.total.timers_pending > 0)
    };
    // The last comes first, since it meets the most partitions.
    for operator in operators.iter().rev().filter(waits) {
        let makers = &makers[operator.id];
        let held = makers.iter().find_map(|it| absent(&operators[*it], recent));
        let held = held.or_else(|| among(makers, recent));
        found.extend(held.filter(|new| found.iter().all(|it| it.operator != new.operator)));
    }
    found
}

/// The event time that the fastest of an instance's partitions has reached. Two streams may have
/// different delays, and neither is then behind.
fn front_of(instance: &Instance) -> Option<Timestamp> {
    match &instance.fastest_partition {
        Some(partition) => Some(partition.watermark? + partition.delay),
        None => instance.figures.watermark.filter(|it| *it < Timestamp::MAX),
    }
}

/// An operator that has had events for all of recent history, and has made nothing of them.
fn absent(maker: &Operator, recent: &Recent<'_>) -> Option<Diagnosis> {
    let is_absent = recent.before.operators[maker.id].total.records_in > 0
        && maker.instances.iter().all(|it| front_of(it).is_none())
        && maker.instances.iter().any(|it| it.slowest_partition.is_some())
        && recent.now.status == "ready";
    let problem = format!(
        "No window or timer fires, since {} has made no watermark from its {} events.",
        label(maker),
        maker.total.records_in,
    );
    let remedy = "Check the unit of their timestamps: an event dated over a minute ahead of the clock \
                  does not move the watermark. If they are right, see why its `Watermarks` give none.";
    is_absent.then(|| Diagnosis::new(Fault::HeldWatermark, problem, remedy).of(maker.id))
}

/// The slowest of some operators' partitions, and how far the fastest has got.
struct Field<'a> {
    maker: &'a Operator,
    worker: usize,
    slowest: &'a Partition,
    front: Timestamp,
}

impl<'a> Field<'a> {
    /// There is none before the first watermark.
    fn of(makers: &BTreeSet<usize>, snapshot: &'a Snapshot) -> Option<Self> {
        let operators = makers.iter().map(|id| &snapshot.operators[*id]);
        let all = operators.flat_map(|maker| maker.instances.iter().map(move |it| (maker, it)));
        let front = all.clone().filter_map(|(_, it)| front_of(it)).max()?;
        let each = all.filter_map(|(maker, it)| {
            Some(Field { maker, worker: it.worker, slowest: it.slowest_partition.as_ref()?, front })
        });
        each.min_by_key(|it| it.slowest.watermark)
    }

    fn rear(&self) -> Timestamp {
        self.slowest.watermark.map_or(Timestamp::MIN, |it| it + self.slowest.delay)
    }

    fn gap(&self) -> Duration {
        self.front.since(self.rear())
    }
}

fn among(makers: &BTreeSet<usize>, recent: &Recent<'_>) -> Option<Diagnosis> {
    let (now, settled) = (Field::of(makers, recent.now)?, Field::of(makers, recent.settled()?)?);
    let (finding, remedy) = match Field::of(makers, recent.before) {
        // A burst reaches one partition before another.
        _ if now.gap().min(settled.gap()) < BEHIND_IF_STILL => return None,
        _ if now.slowest.watermark.is_none() && now.slowest.name == settled.slowest.name => {
            ("it has had no event yet, while others have".into(), silence(&now, recent)?)
        }
        Some(before) => still(&now, &before, recent).or_else(|| behind(&now, &before, recent))?,
        None => return None,
    };
    let problem = format!(
        "Partition `{}` holds back the watermark of {}, so windows and timers wait for it: {finding}.",
        now.slowest.name,
        label(now.maker)
    );
    Some(Diagnosis::new(Fault::HeldWatermark, problem, remedy).of(now.maker.id).on(now.worker))
}

/// The remedy for a silent partition. There is none if the job has one in hand, or is not reading it.
fn silence(now: &Field<'_>, recent: &Recent<'_>) -> Option<&'static str> {
    let load = recent.load(now.maker, now.worker)?;
    let is_unread =
        recent.now.workers[now.worker].long_step.is_some() || load.backpressured >= UNREAD;
    match now.slowest.quiet_at {
        _ if is_unread => None,
        None => Some(
            "If it can be silent, add `Watermarks::with_idleness`, or `follow_clock`. If not, see \
             why nothing is written to it or read from it.",
        ),
        Some(due) => (recent.now.time.since(due) >= BEHIND_IF_STILL).then_some(
            "It would count as quiet by now, but its source has not found it connected and caught \
             up. See why it cannot be read.",
        ),
    }
}

type Finding = (String, &'static str);

fn still(now: &Field<'_>, before: &Field<'_>, recent: &Recent<'_>) -> Option<Finding> {
    let at = now.slowest.watermark.filter(|_| now.rear() <= before.rear())?;
    let remedy =
        silence(now, recent).filter(|_| now.front > before.front || now.gap() >= FAR_BEHIND)?;
    let (period, gap) = (recent.period(), span(now.gap()));
    Some((format!("it has stood at {at} for {period}, and is {gap} behind the fastest"), remedy))
}

fn behind(now: &Field<'_>, before: &Field<'_>, recent: &Recent<'_>) -> Option<Finding> {
    // Partitions are read in turn, so the gap jitters.
    let jitter = recent.span() / 10;
    let moved = now.rear().since(before.rear());
    // Of a backlog, each partition is read at its own pace.
    let has_backlog = moved > recent.span() + jitter
        || recent.busy_share(now.worker) + recent.backpressured_share(now.worker) >= UNREAD;
    let is_behind = !moved.is_zero()
        && !has_backlog
        && (FAR_BEHIND..=now.gap().saturating_add(jitter)).contains(&before.gap());
    let (period, gap) = (recent.period(), span(now.gap()));
    let remedy = "See why its producer or its clock is behind. `Watermarks::with_alignment` keeps \
                  the others from filling the state meanwhile.";
    is_behind.then(|| {
        (format!("it is {gap} behind the fastest, and has not gained in {period}"), remedy)
    })
}
