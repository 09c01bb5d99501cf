//! Runs logic that has one cell of state for each key: finds the cell, fires its timers, and
//! checkpoints it.

mod firing;
mod logic;
mod queues;
mod showing;
mod stored;

pub(crate) use logic::{Call, KeyedLogic};
pub(crate) use showing::{ShowState, ShowsValue, Viewer};

use super::lookahead::Lookahead;
use super::watermark::KeptWatermark;
use crate::error::{BoxError, Result};
use crate::runtime::{
    BATCH_RECORDS, Inbox, Input, Outputs, Setup, Signal, Stage, Stamped, Stateful, StepContext,
    Verdict,
};
use crate::time::{Alarm, Clock, Timestamp};
use queues::{BY_CLOCK, BY_WATERMARK, Carrier, Queues, UNSCHEDULED, schedule, timer};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use swiftrill_state::{
    Alarms, Cell, EntryId, Key, Memory, Save, Saver, Scan, StateId, Table, Usage,
};

/// About a batch of records' worth of work.
const TIMERS_AT_A_TIME: usize = 128;
/// A timer, in those terms.
const TIMER_WORK: usize = BATCH_RECORDS / TIMERS_AT_A_TIME;

/// Enough for their reads to overlap, and few enough that large keys do not overrun the budget.
const WARMED_AT_A_TIME: usize = 128;

/// Input that comes in batches of this size is load. Only then are empty entries worth keeping.
const LOAD_RECORDS: usize = 64;
/// After this many steps with no load, there is time to free them.
const QUIET_STEPS: u8 = 8;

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
    /// Whether this step has taken records past the budget.
    has_taken: bool,
    /// How many steps have begun since the last load.
    quiet_steps: u8,
    /// How many items of the queues the last `resume` has taken.
    rung: usize,
    visit: Option<Visit>,
    while_loading: Option<Alarms>,
    states: Arc<[StateId]>,
    inbox: Option<Inbox>,
    /// Since the last census.
    timers_fired: u64,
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
            has_taken: false,
            quiet_steps: u8::MAX,
            rung: 0,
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
            inbox: None,
            timers_fired: 0,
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

    /// Brings back the keys of the next few records, and says how many of `count` are ready.
    #[inline]
    fn warm(&mut self, upcoming: &[Stamped<(K, T)>], count: usize) -> Result<usize> {
        if !self.memory.as_ref().is_some_and(|it| it.has_spilled()) {
            return Ok(count);
        }
        if self.warmed == 0 {
            self.warmed = upcoming.len().min(WARMED_AT_A_TIME);
            let keys = upcoming[..self.warmed].iter().map(|record| &record.value.0);
            self.with_spill(|table, alarms| table.warm(keys, alarms))?;
        }
        self.has_taken = true;
        Ok(count.min(self.warmed))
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
        let count = self.warm(input.upcoming(), count)?;
        let KeyedStage { logic, table, queues, lookahead, clock, .. } = self;
        lookahead.cover(input.upcoming());
        let (watermark, is_durable, clock) = (self.watermark.current, self.is_durable, &**clock);
        if watermark == Timestamp::MIN {
            self.present = input.upcoming()[count - 1].time;
        }
        for Stamped { time, value: (key, record) } in input.records().take(count) {
            let probe = lookahead.advance(Some(&*table));
            let vacated = table.update(probe, key, L::Cell::fresh, saver, |id, key, cell| {
                logic.on_record(Call::new(key, time, watermark, clock), record, cell, out)?;
                cell.settle(0, is_durable);
                schedule(logic, queues, id, cell, watermark);
                Ok::<_, BoxError>(cell.is_vacant().then_some(id))
            })?;
            vacated.into_iter().for_each(|id| table.release_later(id));
            // One record may emit any number, so a batch of them can be far too many.
            if out.is_flooded() {
                break;
            }
        }
        let taken = waiting - input.upcoming().len();
        self.warmed = self.warmed.saturating_sub(taken);
        table.account(lookahead.last(taken));
        table.limit_idle(taken);
        self.quiet_steps *= u8::from(waiting < LOAD_RECORDS);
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
        self.has_taken = false;
        if let Some(earliest) =
            self.queues[BY_CLOCK].earliest().into_iter().chain(self.next_cold(BY_CLOCK)).min()
        {
            cx.agenda.ring_at(earliest);
            self.clock_reached = Some(self.clock.now()).filter(|now| *now >= earliest);
        }
        self.quiet_steps = self.quiet_steps.saturating_add(1);
        let is_quiet = self.quiet_steps > QUIET_STEPS;
        Ok(self.table.has_idle() && (!is_quiet || self.table.release_some_idle()))
    }

    #[inline]
    fn answer(&mut self) -> Result<bool, BoxError> {
        Ok(Inbox::serve(self, |stage| &stage.inbox)?)
    }

    /// The worker makes room at the end of its step.
    #[inline]
    fn is_full(&self) -> bool {
        self.has_taken && self.memory.as_ref().is_some_and(|it| it.is_overrun())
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

    #[inline]
    fn resumed_work(&self) -> usize {
        // With nothing rung, it may have been reading the spill.
        if self.rung == 0 { BATCH_RECORDS } else { self.rung * TIMER_WORK }
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}
