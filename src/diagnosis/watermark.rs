//! Finds the partition of a live source that holds the watermark back while others go on.

use super::recent::Recent;
use super::wording::{label, span};
use super::{Diagnosis, Fault};
use crate::metrics::{Instance, Operator, OperatorKind, Partition, Snapshot};
use crate::time::{Timestamp, secs};
use std::collections::BTreeSet;
use std::time::Duration;

/// How far behind a partition must be that stands still, and one that moves but does not gain.
const BEHIND_IF_STILL: Duration = secs(10);
const BEHIND_IF_MOVING: Duration = secs(60);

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
    // The last comes first, since it meets the most partitions.
    for operator in operators.iter().rev().filter(|it| it.is_live && it.state.is_some()) {
        let held = among(&makers[operator.id], recent);
        found.extend(held.filter(|new| found.iter().all(|it| it.operator != new.operator)));
    }
    found
}

/// The slowest of some operators' partitions, and the watermark of the fastest.
struct Field<'a> {
    slowest: (&'a Operator, &'a Instance, &'a Partition),
    front: Timestamp,
}

impl<'a> Field<'a> {
    fn of(makers: &BTreeSet<usize>, snapshot: &'a Snapshot) -> Option<Self> {
        let operators = makers.iter().map(|id| &snapshot.operators[*id]);
        let all = operators.flat_map(|maker| maker.instances.iter().map(move |it| (maker, it)));
        let slowest =
            all.clone().filter_map(|(maker, it)| Some((maker, it, it.slowest_partition.as_ref()?)));
        let fastest = |it: &Instance| match &it.fastest_partition {
            Some(partition) => partition.watermark,
            None => it.figures.watermark.filter(|it| *it < Timestamp::MAX),
        };
        Some(Field {
            slowest: slowest.min_by_key(|(.., partition)| partition.watermark)?,
            front: all.filter_map(|(_, it)| fastest(it)).max().unwrap_or(Timestamp::MIN),
        })
    }

    fn rear(&self) -> Timestamp {
        self.slowest.2.watermark.unwrap_or(Timestamp::MIN)
    }

    fn gap(&self) -> Duration {
        self.front.since(self.rear())
    }
}

fn among(makers: &BTreeSet<usize>, recent: &Recent<'_>) -> Option<Diagnosis> {
    let (now, before) = (Field::of(makers, recent.now)?, Field::of(makers, recent.before));
    let before = before.filter(|it| it.front > Timestamp::MIN);
    let (maker, Instance { worker, .. }, Partition { name, watermark }) = now.slowest;
    let (period, gap) = (recent.period(), span(now.gap()));
    let silent = "If it can be silent, add `Watermarks::with_idleness`, or `follow_clock`. If not, \
                  see why nothing is written to it or read from it.";
    let is_behind = |before: &Field| {
        // Partitions are read in turn, so the gap jitters.
        let steady = BEHIND_IF_MOVING..=now.gap() + recent.span() / 10;
        *name == before.slowest.2.name && steady.contains(&before.gap())
    };
    let (finding, remedy) = match (watermark, &before) {
        _ if now.front <= before.as_ref().map_or(Timestamp::MIN, |it| it.front) => return None,
        (None, _) => ("it has had no event yet, while others have".into(), silent),
        (Some(at), Some(before)) if now.rear() <= before.rear() && now.gap() >= BEHIND_IF_STILL => {
            (format!("it has stood at {at} for {period}, and is {gap} behind the fastest"), silent)
        }
        (_, Some(before)) if is_behind(before) => (
            format!("it is {gap} behind the fastest, and has not gained in {period}"),
            "See why its producer or its clock is behind. `Watermarks::with_alignment` keeps the \
             others from filling the state meanwhile.",
        ),
        _ => return None,
    };
    let problem = format!(
        "Partition `{name}` holds back the watermark of {}, so windows and timers wait for it: {finding}.",
        label(maker)
    );
    Some(Diagnosis::new(Fault::HeldWatermark, problem, remedy).of(maker.id).on(*worker))
}
