//! Runs logic that has one cell of state for each key: finds the cell, fires its timers, and
//! checkpoints it.

pub(crate) use super::keyed_logic::{Call, KeyedLogic};
use super::lookahead::Lookahead;
use super::watermark::KeptWatermark;
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{
    Input, Outputs, Setup, Signal, Stage, Stamped, Stateful, StepContext, Verdict,
};
use crate::time::{Alarm, Clock, TimerQueue, Timestamp};
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::sync::Arc;
use swiftrill_state::{
    Cell, Change, CodecError, EntryId, Key, Record, Save, Saver, StateId, Table, decode_key,
};

/// Few enough that their entries, prefetched together, stay in the first-level cache.
const TIMERS_AT_A_TIME: usize = 128;

/// Which of the two timer queues, as a constant so that the one that logic lacks costs nothing.
const BY_WATERMARK: usize = 0;
const BY_CLOCK: usize = 1;

pub(crate) struct KeyedStage<K, T, L: KeyedLogic<K, T>> {
    pub logic: L,
    table: Table<K, L::Cell>,
    queues: [TimerQueue; 2],
    watermark: KeptWatermark,
    /// Whether the watermark waits for timers before it goes on.
    is_firing: bool,
    /// The processing time up to which timers are being fired.
    clock_reached: Option<Timestamp>,
    /// An event time that is not late downstream, for output that has none of its own.
    present: Timestamp,
    clock: Arc<dyn Clock>,
    is_durable: bool,
    lookahead: Lookahead,
    states: Arc<[StateId]>,
    input: PhantomData<fn(T)>,
}

#[inline(always)]
fn timer<'c, K, T, L: KeyedLogic<K, T>>(
    logic: &L,
    queue: usize,
    cell: &'c mut L::Cell,
    passed: Timestamp,
) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
    if queue == BY_CLOCK { logic.processing_timer(cell) } else { logic.timer(cell, passed) }
}

/// Makes sure that a cell comes up for its earliest timer of each kind.
#[inline(always)]
fn schedule<K, T, L: KeyedLogic<K, T>>(
    logic: &L,
    queues: &mut [TimerQueue; 2],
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

impl<K: Key, T, L: KeyedLogic<K, T>> KeyedStage<K, T, L> {
    pub fn new(logic: L, out: &mut L::Out, setup: &Setup<'_>) -> Result<Self> {
        let watermark = KeptWatermark::restore(setup, out)?;
        Ok(KeyedStage {
            logic,
            table: Table::new(Arc::clone(&setup.states)),
            queues: Default::default(),
            present: watermark.current.plus((watermark.current > Timestamp::MIN).into()),
            watermark,
            is_firing: false,
            clock_reached: None,
            clock: Arc::clone(&setup.host.clock),
            is_durable: setup.host.is_durable(),
            lookahead: Lookahead::default(),
            states: Arc::clone(&setup.states),
            input: PhantomData,
        })
    }

    /// A call that is for no key, record or timer.
    pub fn with_call<R>(&mut self, act: impl FnOnce(&mut L, Call<'_, ()>) -> R) -> R {
        act(&mut self.logic, Call::new(&(), self.present, self.watermark.current, &*self.clock))
    }

    /// Lets `act` at the cells of some more keys, from `next` on, and says whether that was all.
    pub fn visit_some(
        &mut self,
        next: &mut EntryId,
        out: &mut L::Out,
        saver: &mut Saver,
        mut act: impl FnMut(&mut L, Call<'_, K>, &mut L::Cell, &mut L::Out) -> Result<(), BoxError>,
    ) -> Result<bool, BoxError> {
        self.logic.begin_batch(&self.watermark, &*self.clock);
        let (watermark, bound) = (self.watermark.current, self.table.entries().id_bound());
        for id in (*next..bound).take(TIMERS_AT_A_TIME) {
            *next = id + 1;
            if let Some((key, cell)) = self.table.touch(id, saver) {
                let call = Call::new(key, self.present, watermark, &*self.clock);
                act(&mut self.logic, call, cell, out)?;
                cell.settle(0, self.is_durable);
                schedule(&self.logic, &mut self.queues, id, cell, watermark);
                self.table.release_if_vacant(id);
            }
            if out.is_flooded() {
                break;
            }
        }
        Ok(*next >= bound)
    }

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
            self.queues[QUEUE].schedule(id, alarm, earliest);
            return Ok(());
        }
        let (key, cell) = self.table.touch(id, saver).expect("it was just found");
        let call = Call::new(key, time, self.watermark.current, &*self.clock);
        let passed = if QUEUE == BY_CLOCK {
            self.logic.on_processing_timer(Call { stamp: self.present, ..call }, cell, out)?;
            self.watermark.current
        } else {
            self.logic.on_timer(call, cell, out)?;
            time
        };
        cell.settle(0, self.is_durable);
        schedule(&self.logic, &mut self.queues, id, cell, passed);
        Ok(())
    }

    fn ring_some<const QUEUE: usize>(
        &mut self,
        until: Timestamp,
        out: &mut L::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        self.logic.begin_batch(&self.watermark, &*self.clock);
        for id in self.queues[QUEUE].due(until).take(TIMERS_AT_A_TIME) {
            self.table.entries().prefetch_id(id);
        }
        let mut rung = SmallVec::<[EntryId; TIMERS_AT_A_TIME]>::new();
        while rung.len() < TIMERS_AT_A_TIME
            && !out.is_flooded()
            && let Some((time, id)) = self.queues[QUEUE].pop_due(until)
        {
            self.ring::<QUEUE>(time, id, out, saver)?;
            rung.push(id);
        }
        self.logic.check_ending(self.table.entries().id_bound() as usize)?;
        self.table.release_vacant(rung.iter().copied());
        Ok(())
    }

    /// The end of input makes timers of both kinds due.
    #[inline]
    fn has_due(&self, watermark: Timestamp) -> bool {
        self.queues[BY_WATERMARK].has_due(watermark)
            || watermark == Timestamp::MAX && self.queues[BY_CLOCK].has_due(watermark)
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
        self.logic.begin_batch(&self.watermark, &*self.clock);
        let KeyedStage { logic, table, queues, lookahead, clock, .. } = self;
        lookahead.cover(input.upcoming());
        let (watermark, is_durable, clock) = (self.watermark.current, self.is_durable, &**clock);
        if watermark == Timestamp::MIN {
            self.present = input.upcoming()[count - 1].time;
        }
        for Stamped { time, value: (key, record) } in input.records().take(count) {
            let probe = lookahead.advance(Some(table.entries()));
            let vacated = table.update(probe, key, L::Cell::fresh, saver, |id, key, cell| {
                logic.on_record(Call::new(key, time, watermark, clock), record, cell, out)?;
                cell.settle(0, is_durable);
                schedule(logic, queues, id, cell, watermark);
                Ok::<_, BoxError>(cell.is_vacant().then_some(id))
            })?;
            vacated.into_iter().for_each(|id| table.release_if_vacant(id));
            // One record may emit any number, so a batch of them can be far too many.
            if out.is_flooded() {
                break;
            }
        }
        for (kind, queue) in queues.iter_mut().enumerate() {
            queue.sweep_some(table.entries().len(), 4 * count, |id| {
                let cell = table.get_unlogged(id).map(|(_, cell)| cell);
                let timer = cell.and_then(|cell| timer(logic, kind, cell, watermark));
                timer.map_or_else(Alarm::default, |(alarm, _)| *alarm)
            });
        }
        Ok(())
    }

    #[inline]
    fn watermark(&mut self, watermark: Timestamp, out: &mut L::Out) {
        if self.watermark.advance(watermark) {
            if watermark < Timestamp::MAX {
                self.present = watermark.plus(1);
            }
            self.is_firing = self.has_due(watermark);
            if !self.is_firing {
                out.mark(watermark);
            }
        }
    }

    fn signal(&mut self, signal: &Signal, _: &mut L::Out) -> Result<Verdict, BoxError> {
        // A loop or a broadcast can bring records after the last watermark, and they set timers.
        self.is_firing = self.watermark.current == Timestamp::MAX && self.has_due(Timestamp::MAX);
        if self.is_firing {
            return Ok(Verdict::Wait);
        }
        if signal.is_last() {
            self.logic.close()?;
        }
        Ok(Verdict::Pass)
    }

    #[inline]
    fn poll(&mut self, _: &mut L::Out, cx: &mut StepContext<'_>) -> Result<bool, BoxError> {
        if let Some(earliest) = self.queues[BY_CLOCK].earliest() {
            cx.agenda.wake_at(earliest);
            self.clock_reached = Some(self.clock.now()).filter(|now| *now >= earliest);
        }
        Ok(false)
    }

    fn is_busy(&self) -> bool {
        self.is_firing || self.clock_reached.is_some()
    }

    fn resume(&mut self, out: &mut L::Out, saver: &mut Saver) -> Result<(), BoxError> {
        if let Some(now) = self.clock_reached {
            self.ring_some::<BY_CLOCK>(now, out, saver)?;
            self.clock_reached.take_if(|now| !self.queues[BY_CLOCK].has_due(*now));
            return Ok(());
        }
        let watermark = self.watermark.current;
        if self.queues[BY_WATERMARK].has_due(watermark) {
            self.ring_some::<BY_WATERMARK>(watermark, out, saver)?;
        } else {
            self.ring_some::<BY_CLOCK>(watermark, out, saver)?;
        }
        self.is_firing = self.has_due(watermark);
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
        let Some((key, change)) = Change::of(record, &self.states) else { return Ok(()) };
        let key: K = decode_key(key)?;
        let id = self.table.find_or_insert(self.lookahead.prober.probe(&key), key, L::Cell::fresh);
        let (_, cell) = self.table.get_unlogged(id).expect("it was just found");
        cell.load(change)?;
        self.table.release_if_vacant(id);
        Ok(())
    }

    fn loaded(&mut self) -> Result<(), BoxError> {
        for id in 0..self.table.entries().id_bound() {
            if let Some((_, cell)) = self.table.get_unlogged(id) {
                schedule(&self.logic, &mut self.queues, id, cell, self.watermark.current);
            }
        }
        self.logic.open()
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
