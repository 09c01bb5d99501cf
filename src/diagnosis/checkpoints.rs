//! Says why checkpoints fail, and where slow ones spend their time.

use super::bottleneck::longest_step;
use super::recent::{Recent, most};
use super::wording::{bytes, label, percent, span};
use super::{Diagnosis, Fault};
use crate::metrics::{Checkpoint, Operator, Outcome, Snapshot};
use crate::time::secs;
use std::ops::RangeInclusive;
use std::time::Duration;

/// A checkpoint is slow if it takes longer than the interval, taken within these bounds.
const SLOW: RangeInclusive<Duration> = secs(1)..=secs(10);
/// One slow checkpoint may be chance, so the middle one of the last few counts.
const JUDGED: usize = 3;
/// An operator is blamed for a delay if it has taken this share of as much time.
const EXPLAINED: f64 = 0.2;
/// A failure is told of for this long after a checkpoint has been completed again.
const FAILURE_LINGERS: Duration = secs(60);

fn ended(snapshot: &Snapshot) -> impl Iterator<Item = &Checkpoint> {
    snapshot.checkpoints.recent.iter().rev().filter(|it| it.outcome != Outcome::InFlight)
}

pub(super) fn failing(now: &Snapshot) -> Option<Diagnosis> {
    let is_recent = |(place, it): &(usize, &Checkpoint)| {
        *place == 0 || now.time.since(it.began + it.duration) < FAILURE_LINGERS
    };
    let (place, last, cause) =
        ended(now).enumerate().take_while(is_recent).find_map(|(place, it)| match &it.outcome {
            Outcome::Failed(cause) => Some((place, it, cause)),
            _ => None,
        })?;
    let in_a_row = ended(now).take_while(|it| it.outcome != Outcome::Completed).count();
    let problem = match (place, in_a_row) {
        (0, 2..) => {
            format!("The last {in_a_row} checkpoints have failed, the latest because: {cause}.")
        }
        (0, _) => format!("Checkpoint {} has failed, because: {cause}.", last.id),
        _ => format!(
            "Checkpoint {} has failed, though a later one has not, because: {cause}.",
            last.id
        ),
    };
    let remedy = "Mend that cause; the job's status has the whole error. Until a checkpoint \
                  completes, sinks commit nothing, and each restart goes back to the last good one.";
    Some(Diagnosis::new(Fault::FailingCheckpoints, problem, remedy))
}

pub(super) fn slow(recent: &Recent<'_>, interval: Duration) -> Option<Diagnosis> {
    let last = recent.now.checkpoints.recent.last()?;
    let (checkpoint, opening) = if last.outcome == Outcome::InFlight && last.duration > *SLOW.end()
    {
        (
            last,
            format!("Checkpoint {} is slow: it has taken {} so far", last.id, span(last.duration)),
        )
    } else {
        let completed = ended(recent.now).filter(|it| it.outcome == Outcome::Completed);
        let mut judged: Vec<_> = completed.take(JUDGED).collect();
        judged.sort_by_key(|it| it.duration);
        let middle = *judged.get(judged.len().saturating_sub(1) / 2)?;
        let usual =
            if judged.len() > 1 { interval.clamp(*SLOW.start(), *SLOW.end()) } else { *SLOW.end() };
        if middle.duration <= usual {
            return None;
        }
        (middle, format!("Checkpoints are slow: they take about {}", span(middle.duration)))
    };
    let Checkpoint { alignment, saving, preparing, syncing, committing, .. } = *checkpoint;
    let longest = alignment.max(saving).max(preparing).max(syncing).max(committing);
    let opening =
        format!("{opening}, {} of it", percent(longest.div_duration_f64(checkpoint.duration)));
    let log = match checkpoint.outcome {
        Outcome::Completed => format!(", which is {}", bytes(checkpoint.written_bytes)),
        _ => String::new(),
    };
    let is_neglected = recent.is_inline
        && longest == alignment.max(saving)
        && recent.busy_share(0) < EXPLAINED
        && culprit(longest, recent).is_none();
    let (finding, remedy) = if is_neglected {
        (
            "for the host to let the job run".into(),
            "An inline job works only during its calls. Call `Inline::poll` again within the time that it returns.",
        )
    } else if longest == alignment {
        return Some(misaligned(&opening, checkpoint, recent));
    } else if longest == saving {
        (
            format!("for the workers to encode what has changed{log}"),
            "Keep large values in `MapState` or `ListState`, which store single elements, or add workers.",
        )
    } else if longest == syncing {
        (
            format!("for the disk of the state directory to take what has changed{log}"),
            "Put the state directory on a faster disk, or on one that nothing else keeps busy.",
        )
    } else {
        let step =
            if longest == preparing { "make its output durable" } else { "commit its output" };
        (
            format!("for a sink to {step}"),
            "See why the sink's destination is slow, or checkpoint less often.",
        )
    };
    Some(Diagnosis::new(Fault::SlowCheckpoints, format!("{opening} {finding}."), remedy))
}

/// The operator and the worker that have worked or waited enough to explain a delay.
fn culprit<'a>(delay: Duration, recent: &Recent<'a>) -> Option<(&'a Operator, usize)> {
    let least = EXPLAINED * delay.div_duration_f64(recent.span()).min(1.0);
    let slowest =
        most(recent.loads(), |it| it.busy + it.waiting).filter(|it| it.busy + it.waiting >= least);
    let stuck =
        longest_step(recent.now).map(|(worker, it)| (&recent.now.operators[it.operator], worker));
    slowest.map(|it| (it.operator, it.worker)).or(stuck)
}

fn misaligned(opening: &str, checkpoint: &Checkpoint, recent: &Recent<'_>) -> Diagnosis {
    let culprit = culprit(checkpoint.alignment, recent);
    // Behind an exchange every worker waits for the barrier, so the last need not be the cause.
    let worker = culprit.map_or(checkpoint.slowest_worker, |(_, worker)| worker);
    let behind = culprit.map_or(String::new(), |(operator, _)| {
        format!(", behind the records that wait for {}", label(operator))
    });
    let problem = format!("{opening} for the barrier to get through worker {worker}{behind}.");
    let remedy = "A barrier cannot overtake records, so speed up what they wait for.";
    let diagnosis = Diagnosis::new(Fault::SlowCheckpoints, problem, remedy).on(worker);
    Diagnosis { operator: culprit.map(|(operator, _)| operator.id), ..diagnosis }
}
