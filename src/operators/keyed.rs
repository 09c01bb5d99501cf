//! Runs logic that has one cell of state for each key: finds the cell, fires its timers, and
//! checkpoints it.

pub(crate) use super::keyed_logic::{Call, KeyedLogic};
use super::keyed_timers::{BY_CLOCK, BY_WATERMARK, Carrier, Queues, UNSCHEDULED, schedule, timer};
use super::lookahead::Lookahead;
use super::watermark::KeptWatermark;
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{
    BATCH_RECORDS, Input, Outputs, Setup, Signal, Stage, Stamped, Stateful, StepContext, Verdict,
};
use crate::time::{Alarm, Clock, Timestamp};
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use swiftrill_state::{
    Alarms, Cell, Change, CodecError, EntryId, Key, Memory, Record, Relief, Save, Saver, Scan,
    StateId, Table, Usage, decode_key,
};

/// Few enough that their entries, prefetched together, stay in the first-level cache.
const TIMERS_AT_A_TIME: usize = 128;

/// A walk over all keys: first those in the table, and then those that were in the spill.
struct Visit {
    hot: std::ops::Range<EntryId>,
    cold: Option<Scan>,
}

pub(crate) struct KeyedStage<K, T, L: KeyedLogic<K, T>> {
    pub logic: L,
    table: Table<K, L::Cell>,
    queues: Queues,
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
    memory: Option<Rc<Memory>>,
    /// What the queues take of it.
    queues_usage: Usage,
    /// How many of the upcoming records are known to have no key in the spill.
    warmed: usize,
    visit: Option<Visit>,
    while_loading: Option<Alarms>,
    states: Arc<[StateId]>,
    input: PhantomData<fn(T)>,
}

impl<K: Key, T, L: KeyedLogic<K, T>> KeyedStage<K, T, L> {
    pub fn new(logic: L, out: &mut L::Out, setup: &Setup<'_>) -> Result<Self> {
        let watermark = KeptWatermark::restore(setup, out)?;
        let has = |queue| timer(&logic, queue, &mut Cell::fresh(), watermark.current).is_some();
        let has_timers = has(BY_WATERMARK) || has(BY_CLOCK);
        Ok(KeyedStage {
            logic,
            table: Table::new(Arc::clone(&setup.states)).within(setup.memory),
            memory: setup.memory.cloned(),
            queues_usage: Usage::default(),
            warmed: 0,
            visit: None,
            while_loading: Some([has_timers.then_some(UNSCHEDULED), None]),
            queues: Default::default(),
            present: watermark.current.plus((watermark.current > Timestamp::MIN).into()),
            watermark,
            is_firing: false,
            clock_reached: None,
            clock: Arc::clone(&setup.host.clock),
            is_durable: setup.host.is_durable(),
            lookahead: Lookahead::default(),
            states: setup.states[..L::Cell::PARTS].into(),
            input: PhantomData,
        })
    }

    /// A call that is for no key, record or timer.
    pub fn with_call<R>(&mut self, act: impl FnOnce(&mut L, Call<'_, ()>) -> R) -> R {
        act(&mut self.logic, Call::new(&(), self.present, self.watermark.current, &*self.clock))
    }

    /// Runs what may move cells between the table and the spill.
    fn with_spill<R>(
        &mut self,
        act: impl FnOnce(
            &mut Table<K, L::Cell>,
            &mut Carrier<'_, K, T, L>,
        ) -> swiftrill_state::Result<R>,
    ) -> Result<R> {
        let KeyedStage { logic, table, queues, while_loading, .. } = self;
        let (watermark, while_loading) = (self.watermark.current, *while_loading);
        Ok(act(
            table,
            &mut Carrier { logic, queues, watermark, while_loading, types: PhantomData },
        )?)
    }

    /// Drops about `limit` stale items from each queue if they are many, and reports their size.
    #[inline]
    fn sweep_queues(&mut self, limit: usize) {
        let KeyedStage { logic, table, queues, watermark, .. } = self;
        for (kind, queue) in queues.iter_mut().enumerate() {
            queue.sweep_some(table.entries().len(), limit, |id| {
                let cell = table.get_unlogged(id).map(|(_, cell)| cell);
                let timer = cell.and_then(|cell| timer(logic, kind, cell, watermark.current));
                timer.map_or_else(Alarm::default, |(alarm, _)| *alarm)
            });
        }
        if let Some(memory) = &self.memory {
            let used = self.queues[BY_WATERMARK].bytes() + self.queues[BY_CLOCK].bytes();
            memory.report(&mut self.queues_usage, Usage { used, vacant: 0 });
        }
    }

    /// Lets `act` at the cells of some more keys, and says whether all have had their turn.
    pub fn visit_some(
        &mut self,
        out: &mut L::Out,
        saver: &mut Saver,
        mut act: impl FnMut(&mut L, Call<'_, K>, &mut L::Cell, &mut L::Out) -> Result<(), BoxError>,
    ) -> Result<bool, BoxError> {
        self.logic.begin_batch(&self.watermark, &*self.clock);
        let begin =
            || Visit { hot: 0..self.table.entries().id_bound(), cold: self.table.begin_scan() };
        let mut visit = self.visit.take().unwrap_or_else(begin);
        let mut ids: Vec<EntryId> = visit.hot.by_ref().take(TIMERS_AT_A_TIME).collect();
        if let Some(scan) = visit.cold.as_mut().filter(|_| ids.is_empty())
            && self.with_spill(|table, alarms| table.scan_back(scan, alarms, |id| ids.push(id)))?
        {
            visit.cold = None;
        }
        let watermark = self.watermark.current;
        for id in ids {
            let Some((key, cell)) = self.table.touch(id, saver) else { continue };
            act(&mut self.logic, Call::new(key, self.present, watermark, &*self.clock), cell, out)?;
            cell.settle(0, self.is_durable);
            schedule(&self.logic, &mut self.queues, id, cell, watermark);
            self.table.release_if_vacant(id);
        }
        self.visit = Some(visit).filter(|it| !it.hot.is_empty() || it.cold.is_some());
        Ok(self.visit.is_none())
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
        let until = self.wake_some(QUEUE, until)?;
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
        self.logic.check_ending(self.table.most_keys())?;
        self.table.release_vacant(rung.iter().copied());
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
    fn next_cold(&self, queue: usize) -> Option<Timestamp> {
        self.table.next_cold_alarm(queue).map(Timestamp::from_nanos)
    }

    #[inline]
    fn is_due(&self, queue: usize, until: Timestamp) -> bool {
        self.queues[queue].has_due(until) || self.next_cold(queue).is_some_and(|time| time <= until)
    }

    /// The end of input makes timers of both kinds due.
    #[inline]
    fn has_due(&self, watermark: Timestamp) -> bool {
        self.is_due(BY_WATERMARK, watermark)
            || watermark == Timestamp::MAX && self.is_due(BY_CLOCK, watermark)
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
        let waiting = input.upcoming().len();
        if self.warmed < count && self.memory.as_ref().is_some_and(|it| it.has_spilled()) {
            self.warmed = waiting.min(BATCH_RECORDS);
            let keys = input.upcoming()[..self.warmed].iter().map(|record| &record.value.0);
            self.with_spill(|table, alarms| table.warm(keys, alarms))?;
        }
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
        let taken = waiting - input.upcoming().len();
        self.warmed = self.warmed.saturating_sub(taken);
        table.account(lookahead.last(taken));
        self.sweep_queues(4 * count);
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
        if let Some(earliest) =
            self.queues[BY_CLOCK].earliest().into_iter().chain(self.next_cold(BY_CLOCK)).min()
        {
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
            self.clock_reached = Some(now).filter(|now| self.is_due(BY_CLOCK, *now));
            return Ok(());
        }
        let watermark = self.watermark.current;
        if self.is_due(BY_WATERMARK, watermark) {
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
            let probe = self.lookahead.advance(Some(self.table.entries()));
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

    fn save_some(&mut self, limit: usize, saver: &mut Saver) -> bool {
        self.table.save_some(limit, saver)
    }
}
