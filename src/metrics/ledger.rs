//! Keeps the history of checkpoints, as the coordinator takes them through their stages.

use super::cells::Nanos;
use super::{Checkpoint, Checkpoints, Outcome, WorkerMeter};
use crate::time::Timestamp;
use std::sync::Arc;
use std::time::Duration;

const REMEMBERED: usize = 64;

/// What a checkpoint waits for.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Workers,
    Preparing,
    Syncing,
    Committing,
}

#[derive(Clone, Default)]
pub(super) struct Ledger {
    pub checkpoints: Checkpoints,
    /// The stage of the last one and when that began, while it is in flight.
    flight: Option<(Stage, Nanos)>,
}

impl Ledger {
    pub fn begin(&mut self, id: u64, began: Timestamp, now: Nanos) {
        let recent = &mut self.checkpoints.recent;
        recent.drain(..recent.len().saturating_sub(REMEMBERED - 1));
        recent.push(Checkpoint {
            id,
            began,
            duration: Duration::ZERO,
            alignment: Duration::ZERO,
            saving: Duration::ZERO,
            preparing: Duration::ZERO,
            syncing: Duration::ZERO,
            committing: Duration::ZERO,
            slowest_worker: 0,
            written_bytes: 0,
            stored_bytes: 0,
            outcome: Outcome::InFlight,
        });
        self.flight = Some((Stage::Workers, now));
    }

    /// Ends the stage of the checkpoint in flight, and returns that checkpoint.
    pub fn advance(
        &mut self,
        next: Option<Stage>,
        now: Nanos,
        workers: &[Arc<WorkerMeter>],
    ) -> Option<&mut Checkpoint> {
        let ((stage, since), last) = (self.flight?, self.checkpoints.recent.last_mut()?);
        self.flight = next.map(|next| (next, now));
        let spent = Duration::from_nanos(now.saturating_sub(since));
        last.duration += spent;
        match stage {
            Stage::Workers => {
                let aligned = workers.iter().map(|it| it.aligned_at.get()).zip(0..).max();
                let (aligned_at, worker) = aligned.unwrap_or_default();
                let aligning = spent.min(Duration::from_nanos(aligned_at.saturating_sub(since)));
                last.alignment += aligning;
                last.saving += spent - aligning;
                last.slowest_worker = worker;
            }
            Stage::Preparing => last.preparing += spent,
            Stage::Syncing => last.syncing += spent,
            Stage::Committing => last.committing += spent,
        }
        Some(last)
    }
}
