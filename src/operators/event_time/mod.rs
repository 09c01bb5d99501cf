//! Gives records their event time, and follows each with its partition's watermark.
//!
//! It replaces the watermarks and the idleness of its input, except the watermark that ends it.

mod stamping;

use super::alignment::Alignment;
use super::pace::Pace;
use crate::checkpoint::Snapshot;
use crate::error::BoxError;
use crate::metrics::{Census, Partition};
use crate::runtime::{
    Agenda, Batch, Input, Operator, Output, Outputs, PartitionLink, Pressure, Setup, Signal,
    Stateful, Step, StepContext,
};
use crate::time::{
    AnyGenerator, Clock, Horizon, Lowest, QuietRules, Strategy, Timestamp, Watermarks,
};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::StateId;

/// The processing time of a partition's last record, and the watermark that its records led to.
#[derive(Clone, Copy)]
struct Heard {
    record_at: Timestamp,
    watermark: Timestamp,
    watermark_at: Timestamp,
}

impl Heard {
    fn new(now: Timestamp, watermark: Timestamp) -> Self {
        Heard { record_at: now, watermark, watermark_at: now }
    }
}

pub(crate) struct EventTime<T, F> {
    time_of: F,
    strategy: Strategy<T>,
    /// One for each partition, if the strategy has a generator.
    generators: Vec<Box<dyn AnyGenerator<T>>>,
    next_period: Timestamp,
    /// Until the start names the real ones, it holds the name for input that has no partitions.
    partitions: Arc<[PartitionLink]>,
    has_partitions: bool,
    watermarks: Lowest,
    restored: HashMap<String, Timestamp>,
    /// The end may come ahead of the start, which makes the watermarks anew.
    has_ended: bool,
    quiet: QuietRules,
    /// One for each partition, if `quiet` has a rule.
    last_heard: Vec<Heard>,
    is_idle: bool,
    horizon: Horizon,
    /// Whether future-dated events go to the second output.
    diverts: bool,
    is_batch: bool,
    alignment: Option<Alignment>,
    pace: Pace,
    clock: Arc<dyn Clock>,
    state: StateId,
    input: Input<T>,
    out: (Output<T>, Output<T>),
}

impl<T: 'static, F: FnMut(&T) -> Timestamp> EventTime<T, F> {
    pub fn new(
        time_of: F,
        watermarks: Watermarks<T>,
        diverts: bool,
        (input, out): (Input<T>, (Output<T>, Output<T>)),
        setup: &Setup<'_>,
    ) -> Result<Self, BoxError> {
        let (state, host, is_batch) = (setup.states[0], &setup.host, setup.settings.is_batch);
        let horizon = Horizon::new(watermarks.future_limit);
        let Watermarks { strategy, quiet, mut alignment, .. } =
            if is_batch { Watermarks::at_end() } else { watermarks };
        // Offline, what is read next is not up to the job.
        alignment.take_if(|_| setup.settings.is_offline);
        let posts = setup.shared(|| Ok(Pace::posts(host.workers())), |posts| Arc::clone(posts))?;
        let name = format!("worker {} of {}", host.worker(), host.workers());
        Ok(EventTime {
            pace: Pace::new(posts, host, !setup.is_ordered()),
            alignment: alignment.map(|it| Alignment::join(it, setup)).transpose()?,
            partitions: [PartitionLink::new(name)].into(),
            has_partitions: false,
            watermarks: Lowest::new(vec![Timestamp::MIN]),
            restored: setup.restored.kept(state)?.into_iter().collect(),
            generators: Vec::new(),
            next_period: Timestamp::MAX,
            has_ended: false,
            last_heard: Vec::new(),
            is_idle: false,
            clock: Arc::clone(&host.clock),
            time_of,
            strategy,
            quiet,
            horizon,
            diverts,
            is_batch,
            state,
            input,
            out,
        })
    }

    fn start(&mut self, partitions: Option<&Arc<[PartitionLink]>>) {
        let mut restored = std::mem::take(&mut self.restored);
        match partitions {
            Some(partitions) => self.partitions = Arc::clone(partitions),
            // A worker that had no input may have some now. If not, its input says so again.
            None => restored.retain(|_, watermark| *watermark < Timestamp::MAX),
        }
        self.has_partitions = partitions.is_some();
        // What has no watermark of its own starts where the stream as a whole had got to.
        let lowest = restored.values().copied().min().unwrap_or(Timestamp::MIN);
        let of = |it: &PartitionLink| match restored.get(&it.name).copied().unwrap_or(lowest) {
            Timestamp::MAX if it.is_placeholder => Timestamp::MIN,
            watermark => watermark,
        };
        if !self.partitions.is_empty() {
            self.watermarks = Lowest::new(self.partitions.iter().map(of).collect());
        }
        let now = self.clock.now();
        if let Strategy::Generated(first, period) = &self.strategy {
            // A worker with no partition can still have records, from a function's end or a broadcast.
            self.generators = self.watermarks.inputs().map(|_| first.duplicate()).collect();
            self.next_period = period.map_or(Timestamp::MAX, |period| now + period);
        }
        if self.quiet.heartbeat().is_some() {
            self.last_heard = self.watermarks.inputs().map(|it| Heard::new(now, it)).collect();
        }
        if let Some(placeholder) = self.placeholder() {
            self.change(placeholder, |it| it.set_idle(true));
        }
    }

    /// An input that is always idle, and has the highest watermark of the partitions that have
    /// ended. It keeps the stream open while there is no other.
    fn placeholder(&self) -> Option<usize> {
        self.partitions.last().filter(|it| it.is_placeholder).map(|_| self.partitions.len() - 1)
    }

    /// Carries over what is known of the partitions that stay. The new ones have no watermark.
    fn relink(&mut self, partitions: &Arc<[PartitionLink]>) {
        let before = std::mem::replace(&mut self.partitions, Arc::clone(partitions));
        let places: HashMap<_, _> = before.iter().map(|it| &it.name).zip(0..).collect();
        let origins: Vec<_> = partitions.iter().map(|it| places.get(&it.name).copied()).collect();
        self.watermarks = self.watermarks.rearranged(&origins);
        if let Strategy::Generated(first, _) = &self.strategy {
            let mut old: Vec<_> = self.generators.drain(..).map(Some).collect();
            let kept = origins.iter().map(|origin| old[(*origin)?].take());
            self.generators = kept.map(|it| it.unwrap_or_else(|| first.duplicate())).collect();
        }
        if !self.last_heard.is_empty() {
            let unheard = Heard::new(self.clock.now(), Timestamp::MIN);
            let heard = |origin: &Option<usize>| origin.map_or(unheard, |it| self.last_heard[it]);
            self.last_heard = origins.iter().map(heard).collect();
        }
        self.alignment.iter_mut().for_each(Alignment::relink);
        self.change(0, |_| None);
    }

    /// Leaves the watermark of a partition that is ending with the placeholder.
    fn bequeath(&mut self, partition: usize) {
        let Some(placeholder) = self.placeholder() else { return };
        let last = self.watermarks.of(partition);
        if last < Timestamp::MAX {
            self.change(placeholder, |it| it.raise(last));
            if let Some(heard) = self.last_heard.get_mut(placeholder) {
                *heard = Heard::new(self.clock.now(), self.watermarks.of(placeholder));
            }
        }
    }

    /// Changes a partition that need not be the one being read, and emits what that leads to.
    fn change(&mut self, partition: usize, change: impl FnOnce(&mut Lowest) -> Option<Timestamp>) {
        let reading = self.watermarks.reading();
        self.watermarks.switch_to(partition);
        if let Some(watermark) = change(&mut self.watermarks) {
            self.out.mark(watermark);
        }
        self.watermarks.switch_to(reading);
        if self.is_idle != self.watermarks.is_idle() {
            self.is_idle = !self.is_idle;
            self.out.signal(Signal::Idle(self.is_idle));
        }
    }

    /// Raises a partition's watermark for another reason than a record.
    fn raise(&mut self, partition: usize, watermark: Timestamp, now: Timestamp) {
        self.change(partition, |it| it.raise(watermark));
        // Following the clock counts from the watermark's last move.
        if let Some(heard) =
            self.last_heard.get_mut(partition).filter(|it| watermark > it.watermark)
        {
            (heard.watermark, heard.watermark_at) = (watermark, now);
        }
    }

    /// The partition had no more records at the processing time `at`.
    fn fall_quiet(&mut self, partition: usize, at: Timestamp) {
        let Some(&Heard { record_at, watermark, watermark_at }) = self.last_heard.get(partition)
        else {
            return;
        };
        if self.placeholder() == Some(partition) && !self.is_idle {
            return;
        }
        let has_lasted = |rule: Option<_>| rule.is_some_and(|wanted| at.since(record_at) >= wanted);
        let (follows, has_none) =
            (has_lasted(self.quiet.follow_after), watermark == Timestamp::MIN);
        if follows && !has_none {
            self.change(partition, |it| it.raise(watermark + at.since(watermark_at)));
        }
        if has_lasted(self.quiet.idle_after) || follows && has_none {
            self.change(partition, |it| it.set_idle(true));
        }
    }

    /// Sends a batch on, and returns its signal, which has yet to be sent.
    fn handle(&mut self, mut batch: Batch<T>) -> Result<Option<Signal>, BoxError> {
        let mut ends = batch.marks.last().is_some_and(|mark| mark.watermark == Timestamp::MAX);
        self.has_ended |= ends;
        batch.marks.clear();
        let (signal, reading) = (batch.signal.take(), self.watermarks.reading());
        let is_heard = !batch.records.is_empty() && !self.last_heard.is_empty();
        if is_heard {
            self.change(reading, |it| it.set_idle(false));
        }
        self.stamp(&mut batch)?;
        if is_heard {
            self.last_heard[reading] = Heard::new(self.clock.now(), self.watermarks.current());
        }
        self.pace.count(batch.records.len(), self.watermarks.lowest());
        if !batch.records.is_empty() {
            batch = self.out.0.forward(batch);
        }
        self.input.recycle(batch);
        // Only the input ends the stream: a function upstream may emit after the last partition.
        let short_of_end = |raised: Option<Timestamp>| raised.filter(|it| *it < Timestamp::MAX);
        match &signal {
            Some(Signal::Start(partitions)) => {
                self.start(partitions.as_ref());
                self.change(0, |it| short_of_end(it.raise(Timestamp::MIN)));
                ends = self.has_ended;
            }
            Some(Signal::Partitions(partitions)) => self.relink(partitions),
            Some(Signal::Reading(partition)) => self.watermarks.switch_to(*partition),
            Some(Signal::PartitionEnded) => {
                self.bequeath(reading);
                self.change(reading, |it| short_of_end(it.raise(Timestamp::MAX)))
            }
            Some(Signal::PartitionQuiet(partition, at)) => self.fall_quiet(*partition, *at),
            Some(Signal::Quiet(at)) if !self.has_partitions => self.fall_quiet(0, *at),
            Some(Signal::Arrival(at)) => self.horizon.arrive(*at),
            Some(Signal::Watermark(watermark)) if !self.is_batch => {
                self.raise(reading, (*watermark).min(Timestamp::MAX.plus(-1)), self.clock.now());
            }
            _ => {}
        }
        if ends {
            self.change(0, |it| Some(it.end_all()));
        }
        Ok(signal.filter(|signal| !matches!(signal, Signal::Idle(_) | Signal::Watermark(_))))
    }

    /// Asks the generators if their period has come, and says whether it had.
    fn poll_generators(&mut self, agenda: &mut Agenda) -> bool {
        let Strategy::Generated(_, Some(period)) = self.strategy else { return false };
        let now = self.clock.now();
        let is_due = now >= self.next_period;
        if is_due {
            self.next_period = now + period;
            for partition in 0..self.generators.len() {
                let raised = self.generators[partition].on_period(now);
                raised.into_iter().for_each(|raised| self.raise(partition, raised, now));
            }
        }
        agenda.wake_at(self.next_period);
        is_due
    }
}

impl<T: 'static, F: FnMut(&T) -> Timestamp> Operator for EventTime<T, F> {
    fn step(&mut self, cx: &mut StepContext<'_>) -> Result<Step, BoxError> {
        let (mut worked, mut had_records) = (false, false);
        while self.out.has_room() && !self.pace.must_wait() {
            let Some(batch) = self.input.pop_batch() else {
                // Signals alone are no backlog: they complete no round for others to wait for.
                if !had_records {
                    self.pace.ran_dry();
                }
                break;
            };
            worked = true;
            had_records |= !batch.records.is_empty();
            let Some(signal) = self.handle(batch)? else { continue };
            self.out.signal(signal.clone());
            if let Signal::Barrier(barrier) = signal {
                self.pace.barrier_passed(barrier.id);
                self.next_period = if barrier.is_last { Timestamp::MAX } else { self.next_period };
                return Ok(Step::Barrier(barrier));
            }
        }
        worked |= !self.has_ended && self.out.has_room() && self.poll_generators(cx.agenda);
        if let Some(alignment) = &mut self.alignment {
            worked |= alignment.adjust(&self.watermarks, &self.partitions, worked);
        }
        self.out.flush(false);
        Ok(Step::worked_if(worked))
    }

    fn pressure(&mut self) -> Pressure {
        Pressure::on(&mut self.out)
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<T, F> Stateful for EventTime<T, F> {
    fn census(&mut self) -> Census<'_> {
        // Among very many partitions, the fastest is that of a sample.
        const SAMPLED: usize = 256;
        let count = self.partitions.len();
        let places = (0..count).step_by(count.div_ceil(SAMPLED).max(1));
        let places = places.chain([self.watermarks.slowest()]).filter(|place| *place < count);
        let all = places.filter_map(|it| Some((*self.watermarks.counted().get(it)?, it)));
        let counted = all.filter(|(watermark, _)| *watermark < Timestamp::MAX);
        let delay = match self.strategy {
            Strategy::Trailing(ticks) => Duration::from_nanos(ticks.unsigned_abs() - 1),
            _ => Duration::ZERO,
        };
        let describe = |(watermark, place): (Timestamp, usize)| {
            let heard = self.last_heard.get(place).zip(self.quiet.shortest());
            let quiet_at = heard.map(|(heard, silence)| heard.record_at + silence);
            let watermark = Some(watermark).filter(|it| *it > Timestamp::MIN);
            let partition = Partition { name: String::new(), watermark, delay, quiet_at };
            (&*self.partitions[place].name, partition)
        };
        let ends = counted.clone().min().zip(counted.max());
        Census { partitions: ends.map(|it| [it.0, it.1].map(describe)), ..Census::default() }
    }

    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let mut watermarks = self.partitions.iter().zip(self.watermarks.inputs());
        watermarks.try_for_each(|(it, watermark)| snapshot.keep(self.state, &it.name, &watermark))
    }
}
