//! Runs logic that has one cell of state for each key: finds the cell, fires its timers, and
//! checkpoints it.

use super::lookahead::Lookahead;
use super::watermark::KeptWatermark;
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{Input, Outputs, Setup, Stage, Stamped, Stateful};
use crate::time::{Alarm, TimerQueue, Timestamp};
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::sync::Arc;
use swiftrill_state::{
    Cell, Change, CodecError, EntryId, Key, Record, Save, Saver, StateId, Table, decode_key,
};

/// Few enough that their entries, prefetched together, stay in the first-level cache.
const TIMERS_AT_A_TIME: usize = 128;

/// The key that logic is called for, and the time of the record or timer.
pub(crate) struct Call<'a, K> {
    pub key: &'a K,
    pub time: Timestamp,
    pub watermark: Timestamp,
}

pub(crate) trait KeyedLogic<K, T>: 'static {
    type Cell: Cell;
    type Out: Outputs;

    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        cell: &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError>;

    /// For logic with timers: the cell's alarm and its earliest timer, given that the watermark
    /// has passed `passed`.
    #[inline]
    fn timer<'c>(
        &self,
        _cell: &'c mut Self::Cell,
        _passed: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        None
    }

    fn on_timer(
        &mut self,
        _call: Call<'_, K>,
        _cell: &mut Self::Cell,
        _out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Fails if the timers, after the end of input, look as if they will never run out.
    fn check_ending(&self, _keys: usize) -> Result<(), BoxError> {
        Ok(())
    }

    /// How many records it has found late since the last call.
    fn take_late_count(&mut self) -> u64 {
        0
    }
}

pub(crate) struct KeyedStage<K, T, L: KeyedLogic<K, T>> {
    logic: L,
    table: Table<K, L::Cell>,
    timers: TimerQueue,
    watermark: KeptWatermark,
    is_firing: bool,
    is_durable: bool,
    lookahead: Lookahead,
    states: Arc<[StateId]>,
    input: PhantomData<fn(T)>,
}

impl<K: Key, T, L: KeyedLogic<K, T>> KeyedStage<K, T, L> {
    pub fn new(logic: L, out: &mut L::Out, setup: &Setup<'_>) -> Result<Self> {
        Ok(KeyedStage {
            logic,
            table: Table::new(Arc::clone(&setup.states)),
            timers: TimerQueue::default(),
            watermark: KeptWatermark::restore(setup, out)?,
            is_firing: false,
            is_durable: setup.host.is_durable(),
            lookahead: Lookahead::default(),
            states: Arc::clone(&setup.states),
            input: PhantomData,
        })
    }

    /// Handles one item of the timer queue.
    fn ring(
        &mut self,
        time: Timestamp,
        id: EntryId,
        out: &mut L::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        let Some((_, cell)) = self.table.get_unlogged(id) else { return Ok(()) };
        let Some((alarm, earliest)) = self.logic.timer(cell, time.plus(-1)) else { return Ok(()) };
        let (true, Some(earliest)) = (alarm.answer(time), earliest) else { return Ok(()) };
        if earliest > time {
            self.timers.schedule(id, alarm, earliest);
            return Ok(());
        }
        let (key, cell) = self.table.touch(id, saver).expect("it was just found");
        self.logic.on_timer(Call { key, time, watermark: self.watermark.current }, cell, out)?;
        cell.settle(0, self.is_durable);
        if let Some((alarm, Some(earliest))) = self.logic.timer(cell, time) {
            self.timers.schedule(id, alarm, earliest);
        }
        Ok(())
    }
}

impl<K: Key, T: 'static, L: KeyedLogic<K, T>> Stage for KeyedStage<K, T, L> {
    type In = (K, T);
    type Out = L::Out;

    fn records(
        &mut self,
        input: &mut Input<(K, T)>,
        count: usize,
        out: &mut L::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        let KeyedStage { logic, table, timers, lookahead, .. } = self;
        lookahead.cover(input.upcoming());
        let (watermark, is_durable) = (self.watermark.current, self.is_durable);
        for Stamped { time, value: (key, record) } in input.records().take(count) {
            let probe = lookahead.advance(Some(table.entries()));
            let vacated = table.update(probe, key, L::Cell::fresh, saver, |id, key, cell| {
                logic.on_record(Call { key, time, watermark }, record, cell, out)?;
                cell.settle(0, is_durable);
                if let Some((alarm, Some(earliest))) = logic.timer(cell, watermark) {
                    timers.schedule(id, alarm, earliest);
                }
                Ok::<_, BoxError>(cell.is_vacant().then_some(id))
            })?;
            vacated.into_iter().for_each(|id| table.release_if_vacant(id));
            // One record may emit any number, so a batch of them can be far too many.
            if out.is_flooded() {
                break;
            }
        }
        timers.sweep_some(table.entries().len(), 4 * count, |id| {
            let timer = table.get_unlogged(id).and_then(|(_, cell)| logic.timer(cell, watermark));
            timer.map_or_else(Alarm::default, |(alarm, _)| *alarm)
        });
        Ok(())
    }

    #[inline]
    fn watermark(&mut self, watermark: Timestamp, out: &mut L::Out) {
        if self.watermark.advance(watermark) {
            self.is_firing = self.timers.has_due(watermark);
            if !self.is_firing {
                out.mark(watermark);
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.is_firing
    }

    fn resume(&mut self, out: &mut L::Out, saver: &mut Saver) -> Result<(), BoxError> {
        let watermark = self.watermark.current;
        for id in self.timers.due(watermark).take(TIMERS_AT_A_TIME) {
            self.table.entries().prefetch_id(id);
        }
        let mut rung = SmallVec::<[EntryId; TIMERS_AT_A_TIME]>::new();
        while rung.len() < TIMERS_AT_A_TIME
            && !out.is_flooded()
            && let Some((time, id)) = self.timers.pop_due(watermark)
        {
            self.ring(time, id, out, saver)?;
            rung.push(id);
        }
        self.logic.check_ending(self.table.entries().id_bound() as usize)?;
        self.table.release_vacant(rung.iter().copied());
        self.is_firing = self.timers.has_due(watermark);
        if !self.is_firing {
            out.mark(watermark);
        }
        Ok(())
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<K: Key, T, L: KeyedLogic<K, T>> Stateful for KeyedStage<K, T, L> {
    fn load(&mut self, record: &Record<'_>) -> Result<(), CodecError> {
        let (address, value) = match *record {
            Record::Put { address, value, .. } => (address, Some(value)),
            Record::Delete { address } => (address, None),
            Record::DropNamespace { .. } => return Ok(()),
        };
        let part = self.states.iter().position(|state| *state == address.state);
        let part = part.expect("a record goes to the operator that has its state");
        let key: K = decode_key(address.key)?;
        let id = self.table.find_or_insert(self.lookahead.prober.probe(&key), key, L::Cell::fresh);
        let (_, cell) = self.table.get_unlogged(id).expect("it was just found");
        cell.load(Change { part, namespace: address.namespace, element: address.element, value })?;
        self.table.release_if_vacant(id);
        Ok(())
    }

    fn loaded(&mut self) {
        for id in 0..self.table.entries().id_bound() {
            if let Some((_, cell)) = self.table.get_unlogged(id)
                && let Some((alarm, Some(earliest))) =
                    self.logic.timer(cell, self.watermark.current)
            {
                self.timers.schedule(id, alarm, earliest);
            }
        }
    }

    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.counted.late_records += self.logic.take_late_count();
        self.table.begin_snapshot();
        self.watermark.keep(snapshot)
    }

    fn save_some(&mut self, limit: usize, saver: &mut Saver) -> bool {
        self.table.save_some(limit, saver)
    }
}
