//! A keyed operator's table in restores, in checkpoints and under the memory budget.

use super::queues::{BY_WATERMARK, UNSCHEDULED, schedule};
use super::{KeyedLogic, KeyedStage, TIMERS_AT_A_TIME};
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::metrics::Census;
use crate::runtime::Stateful;
use swiftrill_state::{Cell, Change, CodecError, Key, Record, Relief, Saver, decode_key};

impl<K: Key, T, L: KeyedLogic<K, T>> Stateful for KeyedStage<K, T, L> {
    fn prepare_load(&mut self, records: &[Record<'_>]) -> Result<()> {
        if !self.table.has_cold() {
            return Ok(());
        }
        // A key that cannot be read is reported by `load`.
        let keys = records.iter().filter_map(|it| decode_key(Change::of(it, &self.states)?.0).ok());
        let keys: Vec<K> = keys.collect();
        self.with_spill(|table, alarms| table.warm(keys.iter(), alarms))
    }

    fn load_all(&mut self, records: &[Record<'_>]) -> Result<(), (usize, CodecError)> {
        let mut changes = Vec::with_capacity(records.len());
        for (place, record) in records.iter().enumerate() {
            if let Some((key, change)) = Change::of(record, &self.states) {
                changes.push((place, decode_key::<K>(key).map_err(|it| (place, it))?, change));
            }
        }
        let count = changes.len();
        self.lookahead.begin(changes.iter().map(|(_, key, _)| key));
        for (place, key, change) in changes {
            let probe = self.lookahead.advance(Some(&self.table));
            let id = self.table.find_or_insert(probe, key, L::Cell::fresh);
            let (_, cell) = self.table.get_unlogged(id).expect("it was just found");
            cell.load(change).map_err(|cause| (place, cause))?;
            self.table.release_if_vacant(id);
        }
        self.table.account(self.lookahead.last(count));
        Ok(())
    }

    fn loaded(&mut self) -> Result<(), BoxError> {
        self.while_loading = None;
        for id in 0..self.table.entries().id_bound() {
            if let Some((_, cell)) = self.table.get_unlogged(id) {
                schedule(&self.logic, &mut self.queues, id, cell, self.watermark.current);
            }
        }
        while self.table.next_cold_alarm(BY_WATERMARK) == Some(UNSCHEDULED) {
            self.with_spill(|table, alarms| table.wake_some(BY_WATERMARK, UNSCHEDULED, alarms))?;
            self.sweep_queues(TIMERS_AT_A_TIME);
            while self.memory.as_ref().is_some_and(|it| it.is_short())
                && self.with_spill(|table, alarms| table.relieve(None, false, alarms))?.entries > 0
            {
            }
        }
        self.logic.open()
    }

    fn relieve(&mut self, saver: &mut Saver, may_log_changes: bool) -> Result<Relief> {
        // A walk over the table would miss an entry that left it or moved.
        if self.visit.as_ref().is_some_and(|visit| !visit.hot.is_empty()) {
            return Ok(Relief::NONE);
        }
        self.warmed = 0;
        let relief =
            self.with_spill(|table, alarms| table.relieve(Some(saver), may_log_changes, alarms))?;
        self.sweep_queues(4 * relief.entries);
        Ok(relief)
    }

    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.counted.late_records += self.logic.take_late_count();
        self.table.begin_snapshot();
        self.watermark.keep(snapshot)
    }

    fn census(&mut self) -> Census<'_> {
        let mut size = self.table.size();
        size.bytes += self.queues.iter().map(|queue| queue.bytes()).sum::<usize>();
        Census {
            size,
            timers_pending: self.queues.iter().map(|queue| queue.items().min(size.keys)).sum(),
            timers_fired: std::mem::take(&mut self.timers_fired),
            expired: self.logic.take_expired_count(),
            partitions: None,
        }
    }

    fn save_some(&mut self, limit: usize, saver: &mut Saver) -> bool {
        self.table.save_some(limit, saver)
    }
}
