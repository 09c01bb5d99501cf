//! Holds a started job's meters, and merges them when somebody reads.

use super::cells::{Count, LATEST, Nanos};
use super::histogram::Recorder;
use super::history::History;
use super::ledger::{Ledger, Stage};
use super::{Checkpoints, Figures, Instance, Operator, OperatorKind, Outcome, State, WorkerMeter};
use crate::time::{Clock, Timestamp, ticks};
use crate::wait::lock;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// What the plan says of an operator.
#[derive(Clone)]
pub(crate) struct Outline {
    pub name: String,
    pub label: String,
    pub kind: OperatorKind,
    pub chain: usize,
    pub is_live: bool,
    pub state: Option<State>,
}

/// Counts the job's seconds. Workers poll it, so it has a line to itself.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Beat(pub Count);

pub(crate) struct Registry {
    pub beat: Beat,
    pub workers: Vec<Arc<WorkerMeter>>,
    pub checkpoint_interval: Duration,
    /// Whether its one worker is the host's thread.
    pub is_inline: bool,
    clock: Arc<dyn Clock>,
    started: Timestamp,
    ended: OnceLock<Nanos>,
    outlines: Vec<Outline>,
    /// For each operator, those that feed it. Workers find that out as they are built.
    inputs: Mutex<Vec<Vec<usize>>>,
    ledger: Mutex<Ledger>,
    pub(super) history: Mutex<History>,
}

impl Registry {
    /// `cores` has an entry for each worker.
    pub fn new(
        outlines: &[Outline],
        cores: impl Iterator<Item = Option<usize>>,
        clock: &Arc<dyn Clock>,
        checkpoint_interval: Duration,
        is_inline: bool,
    ) -> Self {
        Registry {
            beat: Beat::default(),
            workers: cores.map(|core| Arc::new(WorkerMeter::new(core, outlines.len()))).collect(),
            checkpoint_interval,
            is_inline,
            clock: Arc::clone(clock),
            started: clock.now(),
            ended: OnceLock::new(),
            outlines: outlines.into(),
            inputs: Mutex::new(vec![Vec::new(); outlines.len()]),
            ledger: Mutex::default(),
            history: Mutex::default(),
        }
    }

    pub fn now(&self) -> Nanos {
        (ticks(self.clock.now().since(self.started)) as Nanos).min(LATEST)
    }

    /// The uptime and the time, which stand still once the job has ended.
    pub(super) fn present(&self) -> (Nanos, Timestamp) {
        let now = self.ended.get().copied().unwrap_or_else(|| self.now());
        (now, self.started.plus(now as i64))
    }

    pub(super) fn end(&self) {
        self.ended.get_or_init(|| self.now());
    }

    pub fn connect(&self, from: usize, to: usize) {
        let inputs = &mut lock(&self.inputs)[to];
        if !inputs.contains(&from) {
            inputs.push(from);
            inputs.sort_unstable();
        }
    }

    /// Comes before the barrier goes out.
    pub fn begin_checkpoint(&self, id: u64) {
        self.workers.iter().for_each(|worker| worker.aligned_at.set(Nanos::MAX));
        let (now, time) = self.present();
        lock(&self.ledger).begin(id, time, now);
    }

    pub fn advance_checkpoint(&self, stage: Stage) {
        lock(&self.ledger).advance(Some(stage), self.now(), &self.workers);
    }

    pub fn complete_checkpoint(&self, written_bytes: u64, stored_bytes: u64) {
        let mut ledger = lock(&self.ledger);
        let Some(last) = ledger.advance(None, self.now(), &self.workers) else { return };
        (last.written_bytes, last.stored_bytes) = (written_bytes, stored_bytes);
        last.outcome = Outcome::Completed;
        let all = &mut ledger.checkpoints;
        all.completed += 1;
        all.written_bytes += written_bytes;
        all.stored_bytes = stored_bytes;
    }

    /// Ends the checkpoint in flight, if there is one. With no cause it is forgotten.
    pub(super) fn abandon_checkpoint(&self, cause: Option<String>) {
        let mut ledger = lock(&self.ledger);
        let Some(last) = ledger.advance(None, self.now(), &self.workers) else { return };
        match cause {
            Some(cause) => {
                last.outcome = Outcome::Failed(cause);
                ledger.checkpoints.failed += 1;
            }
            None => drop(ledger.checkpoints.recent.pop()),
        }
    }

    pub(super) fn checkpoints(&self, now: Nanos) -> Checkpoints {
        let mut ledger = lock(&self.ledger).clone();
        ledger.advance(None, now, &self.workers);
        ledger.checkpoints
    }

    pub(super) fn operators(&self, now: Nanos, time: Timestamp) -> Vec<Operator> {
        let inputs = lock(&self.inputs).clone();
        let operator = |(id, (outline, inputs)): (usize, (&Outline, _))| {
            let Outline { name, label, kind, chain, is_live, mut state } = outline.clone();
            let meters = || {
                let workers = self.workers.iter().enumerate();
                workers.filter_map(|(index, it)| Some((index, it.operators[id].get()?)))
            };
            let instances: Vec<_> = meters().map(|(index, it)| it.read(index, now, time)).collect();
            let late: Vec<_> = meters().filter_map(|(_, it)| Some(&**it.lateness.get()?)).collect();
            // What can find a record late is cleaned up by the watermark.
            state.iter_mut().for_each(|state| state.expires |= !late.is_empty());
            let (total, lateness) = (total(kind, &instances), Recorder::merged(&late));
            Operator {
                id,
                name,
                label,
                kind,
                inputs,
                chain,
                is_live,
                total,
                instances,
                state,
                lateness,
            }
        };
        self.outlines.iter().zip(inputs).enumerate().map(operator).collect()
    }
}

fn total(kind: OperatorKind, instances: &[Instance]) -> Figures {
    let mut total = Figures::default();
    for Instance { figures, .. } in instances {
        total.records_in += figures.records_in;
        total.records_out += figures.records_out;
        total.late_records += figures.late_records;
        total.dead_letters += figures.dead_letters;
        total.expired += figures.expired;
        total.timers_fired += figures.timers_fired;
        total.timers_pending += figures.timers_pending;
        total.busy += figures.busy;
        total.waiting += figures.waiting;
        total.backpressured += figures.backpressured;
        total.ring_fill = total.ring_fill.max(figures.ring_fill);
        total.keys += figures.keys;
        total.spilled_keys += figures.spilled_keys;
        total.memory_bytes += figures.memory_bytes;
    }
    // A worker that only sends into an exchange has no watermark of it.
    let mut all = instances
        .iter()
        .filter(|it| kind != OperatorKind::Exchange || it.figures.watermark.is_some());
    let open = all.clone().filter(|it| it.figures.watermark != Some(Timestamp::MAX));
    let (idle, active) = (open.clone().filter(|it| it.is_idle), open.filter(|it| !it.is_idle));
    let watermark = |it: &&Instance| it.figures.watermark;
    // As in a gate, idle ones count only if there is no other.
    let counted = active.min_by_key(watermark).or(idle.max_by_key(watermark)).or(all.next());
    if let Some(&Figures { watermark, watermark_lag, .. }) = counted.map(|it| &it.figures) {
        (total.watermark, total.watermark_lag) = (watermark, watermark_lag);
    }
    total
}
