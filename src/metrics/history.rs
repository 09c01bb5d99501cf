//! What a job's figures were a while ago. The job keeps it by its own clock, so a diagnosis does not
//! depend on who has asked before.

use super::{Operator, Snapshot};
use crate::time::secs;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// How far back "recent" goes.
const RECENT: Duration = secs(30);
/// How far back the growth of state is followed.
const TREND: Duration = secs(600);
/// The entries that are kept over either span.
const STEPS: u32 = 6;

/// Entries that reach back at least `span`, once the job is that old.
#[derive(Clone)]
struct Trail<T>(VecDeque<(Duration, T)>);

impl<T> Default for Trail<T> {
    fn default() -> Self {
        Trail(VecDeque::new())
    }
}

impl<T> Trail<T> {
    fn is_due(&self, span: Duration, uptime: Duration) -> bool {
        self.0.back().is_none_or(|(at, _)| uptime >= *at + span / STEPS)
    }

    fn trim(&mut self, span: Duration, uptime: Duration) {
        while self.0.get(1).is_some_and(|(at, _)| uptime >= *at + span) {
            self.0.pop_front();
        }
    }
}

/// The size of an operator's state.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub keys: u64,
    pub memory_bytes: u64,
}

impl Size {
    pub fn of(Operator { total, .. }: &Operator) -> Size {
        Size { keys: total.keys + total.spilled_keys, memory_bytes: total.memory_bytes }
    }
}

#[derive(Clone, Default)]
pub(crate) struct History {
    snapshots: Trail<Arc<Snapshot>>,
    sizes: Trail<Vec<Size>>,
}

impl History {
    pub(super) fn is_due(&self, uptime: Duration) -> bool {
        self.snapshots.is_due(RECENT, uptime)
    }

    pub(super) fn add(&mut self, mut snapshot: Snapshot) {
        let uptime = snapshot.uptime;
        if self.sizes.is_due(TREND, uptime) {
            self.sizes.0.push_back((uptime, snapshot.operators.iter().map(Size::of).collect()));
        }
        snapshot.checkpoints.recent = Vec::new();
        self.snapshots.0.push_back((uptime, Arc::new(snapshot)));
        self.trim(uptime);
    }

    pub(super) fn trim(&mut self, uptime: Duration) {
        self.snapshots.trim(RECENT, uptime);
        self.sizes.trim(TREND, uptime);
    }

    /// Those of recent history, oldest first.
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.snapshots.0.iter().map(|(_, snapshot)| &**snapshot)
    }

    /// The operators' sizes at each of some uptimes, oldest first.
    pub fn sizes(&self) -> impl Iterator<Item = &(Duration, Vec<Size>)> {
        self.sizes.0.iter()
    }
}
