//! Lets a source tell, in line with its records, that a partition is caught up.
//!
//! Only a poll that finds nothing counts. So a source that the job holds back, or that cannot
//! reach its records, says nothing.

use super::loading::Loading;
use crate::checkpoint::{Barrier, Role};
use crate::connectors::ReadStatus;
use crate::error::BoxError;
use crate::runtime::{Agenda, Outputs, Setup, Signal};
use crate::time::{Clock, Timestamp};
use std::sync::Arc;
use std::time::Duration;

/// How long a stop waits for a source that must load first.
const LOADING_PATIENCE: Duration = Duration::from_secs(30);

/// What the operators downstream ask of a source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pulse {
    /// With `Duration::MAX` there is one beat, at the start.
    pub period: Option<Duration>,
    /// Whether someone listens past the point where partitions mix.
    pub is_for_stream: bool,
    /// Whether it feeds a broadcast that is loaded first, for which its barriers wait.
    pub loads_first: bool,
    /// Whether it is an input whose pushes have a place in the journal's order.
    pub is_journalled: bool,
    pub role: Role,
}

impl Pulse {
    pub fn beat_within(&mut self, period: Duration) {
        self.period = Some(self.period.map_or(period, |held| held.min(period)));
    }
}

pub(super) struct Heartbeat {
    pulse: Pulse,
    /// When the beat under way began, which is before any of its polls.
    began: Timestamp,
    next: Timestamp,
    /// For each partition: whether this beat has yet to find it quiet.
    is_awaited: Vec<bool>,
    awaited: usize,
    loading: Arc<Loading>,
    gives_up_at: Option<Timestamp>,
    clock: Arc<dyn Clock>,
}

impl Heartbeat {
    pub fn new(pulse: Pulse, partitions: usize, setup: &Setup<'_>) -> Result<Self, BoxError> {
        Ok(Heartbeat {
            pulse,
            began: Timestamp::MIN,
            next: Timestamp::MIN,
            is_awaited: vec![false; partitions],
            awaited: 0,
            loading: Loading::of_job(setup)?,
            gives_up_at: None,
            clock: Arc::clone(&setup.host.clock),
        })
    }

    /// Begins a beat for the `open` partitions, if one is due.
    #[inline]
    pub fn tick(&mut self, open: impl Iterator<Item = usize>, agenda: &mut Agenda) {
        let Some(period) = self.pulse.period else { return };
        let now = self.clock.now();
        if now >= self.next {
            (self.began, self.next) = (now, now + period);
            self.awaited = open.map(|partition| self.is_awaited[partition] = true).count();
        }
        agenda.wake_at(self.next);
    }

    /// Follows a poll's records, and says whether it had anything to tell.
    #[inline]
    pub fn polled(&mut self, partition: usize, status: ReadStatus, out: &mut impl Outputs) -> bool {
        let is_drained = matches!(status, ReadStatus::Pending | ReadStatus::End);
        if !is_drained || !std::mem::take(&mut self.is_awaited[partition]) {
            return false;
        }
        out.signal(Signal::PartitionQuiet(partition, self.began));
        self.awaited -= 1;
        if self.awaited == 0 && self.pulse.is_for_stream {
            out.signal(Signal::Quiet(self.began));
        }
        true
    }

    /// Gives up the beat under way for a new one, since the partitions have changed.
    pub fn relink(&mut self, partitions: usize) {
        (self.is_awaited, self.next) = (vec![false; partitions], Timestamp::MIN);
    }

    pub fn loads_first(&self) -> bool {
        self.pulse.loads_first
    }

    pub fn end(&mut self) {
        self.pulse.period = None;
    }

    /// Whether `barrier` must wait for a broadcast to be loaded.
    pub fn is_loading(&mut self, barrier: Barrier, agenda: &mut Agenda) -> Result<bool, BoxError> {
        let is_loading = self.pulse.loads_first && !self.loading.is_done();
        if is_loading && barrier.is_last {
            let now = self.clock.now();
            let deadline = *self.gives_up_at.get_or_insert(now + LOADING_PATIENCE);
            agenda.wake_at(deadline);
            if now >= deadline {
                return Err(format!(
                    "it must be loaded before any other record, and had not caught up \
                     {LOADING_PATIENCE:?} after the job was told to stop"
                )
                .into());
            }
        }
        Ok(is_loading)
    }
}
