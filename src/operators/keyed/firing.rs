//! Fires a keyed operator's timers in the order of their times, those of spilled keys among them.

use super::queues::{BY_CLOCK, BY_WATERMARK, schedule, timer};
use super::{Call, KeyedLogic, KeyedStage, TIMERS_AT_A_TIME};
use crate::error::{BoxError, Result};
use crate::runtime::Outputs;
use crate::time::Timestamp;
use swiftrill_state::{Cell, EntryId, Key, Save, Saver};

/// How many timers ahead an entry is prefetched, and then what it has on the heap.
const ENTRIES_AHEAD: usize = 24;
const HEAPS_AHEAD: usize = 8;

impl<K: Key, T, L: KeyedLogic<K, T>> KeyedStage<K, T, L> {
    /// Handles one item of a timer queue.
    #[inline]
    fn ring<const QUEUE: usize>(
        &mut self,
        time: Timestamp,
        id: EntryId,
        out: &mut L::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        let Some((_, cell)) = self.table.get_unlogged(id) else { return Ok(()) };
        let Some((alarm, earliest)) = timer(&self.logic, QUEUE, cell, time.plus(-1)) else {
            return Ok(());
        };
        let (true, Some(earliest)) = (alarm.answer(time), earliest) else { return Ok(()) };
        if earliest > time {
            self.queues[QUEUE].postpone(id, alarm, time, earliest);
            return Ok(());
        }
        let (key, cell) = self.table.touch(id, saver).expect("it was just found");
        let call = Call::new(key, time, self.watermark.current, &*self.clock);
        self.timers_fired += 1;
        let passed = if QUEUE == BY_CLOCK {
            self.logic.on_processing_timer(Call { stamp: self.present, ..call }, cell, out)?;
            self.watermark.current
        } else {
            self.logic.on_timer(call, cell, out)?;
            time
        };
        cell.settle(0, self.is_durable);
        schedule(&self.logic, &mut self.queues, id, cell, passed);
        if cell.is_vacant() {
            self.table.release_later(id);
        }
        Ok(())
    }

    pub(super) fn ring_some<const QUEUE: usize>(
        &mut self,
        until: Timestamp,
        out: &mut L::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        self.logic.begin_batch(&self.watermark, &*self.clock);
        let until = self.wake_some(QUEUE, until)?;
        // These only guide the prefetching: a timer may set an earlier one.
        let (mut due, mut count) = ([EntryId::MAX; TIMERS_AT_A_TIME], 0);
        self.queues[QUEUE].peek_due(until, due.len(), |id| (due[count], count) = (id, count + 1));
        let due = &due[..count];
        due.iter().take(ENTRIES_AHEAD).for_each(|id| self.table.entries().prefetch_id(*id));
        self.rung = 0;
        for place in 0..TIMERS_AT_A_TIME {
            due.get(place + ENTRIES_AHEAD).inspect(|id| self.table.entries().prefetch_id(**id));
            due.get(place + HEAPS_AHEAD).inspect(|id| self.table.prefetch_heap(**id));
            let Some((time, id)) = self.queues[QUEUE].pop_due(until) else { break };
            self.rung += 1;
            self.ring::<QUEUE>(time, id, out, saver)?;
            if out.is_flooded() {
                break;
            }
        }
        self.logic.check_ending(self.table.most_keys())?;
        self.table.report();
        self.sweep_queues(TIMERS_AT_A_TIME);
        Ok(())
    }

    /// Brings back spilled keys whose timers are next. Returns how far the queue can then be
    /// worked through without passing a timer of one that is still spilled.
    fn wake_some(&mut self, queue: usize, until: Timestamp) -> Result<Timestamp> {
        let Some(cold) = self.next_cold(queue).filter(|time| *time <= until) else {
            return Ok(until);
        };
        if !self.queues[queue].has_due(cold) {
            self.with_spill(|table, alarms| table.wake_some(queue, until.as_nanos(), alarms))?;
        }
        Ok(self.next_cold(queue).map_or(until, |time| time.min(until)))
    }

    #[inline]
    pub(super) fn next_cold(&self, queue: usize) -> Option<Timestamp> {
        self.table.next_cold_alarm(queue).map(Timestamp::from_nanos)
    }

    #[inline]
    pub(super) fn is_due(&self, queue: usize, until: Timestamp) -> bool {
        self.queues[queue].has_due(until) || self.next_cold(queue).is_some_and(|time| time <= until)
    }

    /// The end of input makes timers of both kinds due.
    #[inline]
    pub(super) fn has_due(&self, watermark: Timestamp) -> bool {
        self.is_due(BY_WATERMARK, watermark)
            || watermark == Timestamp::MAX && self.is_due(BY_CLOCK, watermark)
    }
}
