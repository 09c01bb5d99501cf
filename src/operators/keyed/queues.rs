//! The two timer queues of a keyed operator, and the alarms in its cells that they answer to.

use super::KeyedLogic;
use crate::time::{Alarm, TimerQueue, Timestamp};
use std::marker::PhantomData;
use swiftrill_state::{Alarmed, Alarms, EntryId};

/// Which of the two queues, as a constant so that the one that logic lacks costs nothing.
pub(super) const BY_WATERMARK: usize = 0;
pub(super) const BY_CLOCK: usize = 1;

/// The alarm of a cell that was spilled in a restore, before all of its state was known.
pub(super) const UNSCHEDULED: i64 = i64::MIN;

pub(super) type Queues = [TimerQueue; 2];

#[inline(always)]
pub(super) fn timer<'c, K, T, L: KeyedLogic<K, T>>(
    logic: &L,
    queue: usize,
    cell: &'c mut L::Cell,
    passed: Timestamp,
) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
    if queue == BY_CLOCK { logic.processing_timer(cell) } else { logic.timer(cell, passed) }
}

/// Makes sure that a cell comes up for its earliest timer of each kind.
#[inline(always)]
pub(super) fn schedule<K, T, L: KeyedLogic<K, T>>(
    logic: &L,
    queues: &mut Queues,
    id: EntryId,
    cell: &mut L::Cell,
    passed: Timestamp,
) {
    if let Some((alarm, Some(earliest))) = logic.timer(cell, passed) {
        queues[BY_WATERMARK].schedule(id, alarm, earliest);
    }
    if let Some((alarm, Some(earliest))) = logic.processing_timer(cell) {
        queues[BY_CLOCK].schedule(id, alarm, earliest);
    }
}

/// Carries alarms along as cells go to the spill and come back.
pub(super) struct Carrier<'a, K, T, L> {
    pub logic: &'a L,
    pub queues: &'a mut Queues,
    pub watermark: Timestamp,
    /// During a restore: the alarms that a spilled cell gets in place of its own.
    pub while_loading: Option<Alarms>,
    pub types: PhantomData<fn(K, T)>,
}

impl<K, T, L: KeyedLogic<K, T>> Alarmed<L::Cell> for Carrier<'_, K, T, L> {
    #[inline]
    fn take(&mut self, cell: &mut L::Cell) -> Alarms {
        self.while_loading.unwrap_or_else(|| {
            [BY_WATERMARK, BY_CLOCK].map(|queue| {
                let (alarm, _) = timer(self.logic, queue, cell, self.watermark)?;
                std::mem::take(alarm).time().map(Timestamp::as_nanos)
            })
        })
    }

    #[inline]
    fn restore(&mut self, id: EntryId, cell: &mut L::Cell, alarms: Alarms) {
        if self.while_loading.is_some() {
            return;
        }
        if alarms[BY_WATERMARK] == Some(UNSCHEDULED) {
            return schedule(self.logic, self.queues, id, cell, self.watermark);
        }
        for (queue, time) in alarms.into_iter().enumerate() {
            if let Some(time) = time
                && let Some((alarm, _)) = timer(self.logic, queue, cell, self.watermark)
            {
                self.queues[queue].schedule(id, alarm, Timestamp::from_nanos(time));
            }
        }
    }
}
