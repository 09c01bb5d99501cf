//! Says why checkpoints fail, and where slow ones spend their time.

use super::recent::{Recent, most};
use super::wording::{bytes, label, percent, span};
use super::{Diagnosis, Fault};
use crate::metrics::{Checkpoint, Outcome, Snapshot};
use crate::time::secs;
use std::ops::RangeInclusive;
use std::time::Duration;

/// A checkpoint is slow if it takes longer than the interval, taken within these bounds.
const SLOW: RangeInclusive<Duration> = secs(1)..=secs(10);
/// One slow checkpoint may be chance, so the middle one of the last few counts.
const JUDGED: usize = 3;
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
    let (finding, remedy) = if longest == alignment {
        return Some(misaligned(&opening, checkpoint.slowest_worker, recent));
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

fn misaligned(opening: &str, worker: usize, recent: &Recent<'_>) -> Diagnosis {
    let culprit =
        most(recent.loads(), |it| it.busy + it.waiting).filter(|it| it.busy + it.waiting > 0.0);
    let behind = culprit.map_or(String::new(), |it| {
        format!(", behind the records that wait for {}", label(it.operator))
    });
    let problem = format!("{opening} for the barrier to get through worker {worker}{behind}.");
    let remedy = "A barrier cannot overtake records, so speed up what they wait for.";
    let diagnosis = Diagnosis::new(Fault::SlowCheckpoints, problem, remedy).on(worker);
    Diagnosis { operator: culprit.map(|it| it.operator.id), ..diagnosis }
}
