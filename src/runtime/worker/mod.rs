//! One worker: an instance of each of its chains' operators, and a step that never blocks.

mod cut;
mod measure;

use super::instance::{Instance, Steward};
use super::launch::{Launch, Wiring};
use super::profiler::Profiler;
use super::stopwatch::Stopwatch;
use super::{Agenda, Reading, Setup, Stateful, Step, StepContext, lock};
use crate::checkpoint::{Catalog, Control, Message, Phase, Share};
use crate::error::{Error, Result};
use crate::hub::{Hub, Turn};
use crate::time::{Clock, Timestamp};
use cut::Cut;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use swiftrill_state::{KEY_GROUPS, Pager, Saver};

/// With a timer pending, a worker looks at the clock this often, in case that jumps.
const LONGEST_NAP: Duration = Duration::from_millis(250);
/// How many entries a step logs: a few microseconds' worth, so that input never waits long.
const SAVED_PER_STEP: usize = 128;

/// The worker that owns a key group.
#[inline]
pub(crate) fn owner_of(group: u16, workers: usize) -> usize {
    usize::from(group) * workers / usize::from(KEY_GROUPS)
}

fn groups_of(worker: usize, workers: usize) -> Range<u16> {
    let first = |worker: usize| (worker * usize::from(KEY_GROUPS)).div_ceil(workers) as u16;
    first(worker)..first(worker + 1)
}

pub(super) struct Worker {
    index: usize,
    instances: Vec<Instance>,
    /// One for each range of key groups that it owns: chains on fewer workers have wider ones.
    savers: Vec<Saver>,
    /// There is none without a state directory.
    steward: Option<Steward>,
    pub agenda: Agenda,
    stopwatch: Option<Stopwatch>,
    profiler: Profiler,
    /// As the profiler has last been told.
    waits_for_disk: bool,
    cut: Option<Cut>,
    /// That of the last checkpoint whose part it has completed.
    last_barrier: u64,
    is_reading: bool,
    is_durable: bool,
    is_offline: bool,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
    control: Arc<Control>,
    pub hub: Arc<Hub>,
    /// Paces the checkpoints.
    wall_clock: Arc<dyn Clock>,
    messages: mpsc::Sender<Message>,
    _pager: Option<Pager>,
}

impl Worker {
    /// Builds the operators and restores their state.
    pub fn build(launch: &Launch, index: usize) -> Result<Worker> {
        let (mut instances, mut ranges, mut wiring) = (Vec::new(), Vec::new(), Wiring::default());
        let steward = launch.memory(index).map(Steward::new);
        let memory = steward.as_ref().map(|it| &it.memory);
        let share = Share { worker: index, half: 0 };
        share.enter();
        for (place, node) in launch.plan.nodes.iter().enumerate() {
            let Some(mut setup) = Setup::new(launch, index, place, &mut wiring, memory) else {
                continue;
            };
            let operator = Error::contain(&node.label, || lock(&node.factory)(&mut setup))?;
            let groups = groups_of(setup.host.worker(), setup.host.workers());
            let saver = ranges.iter().position(|range| *range == groups).unwrap_or_else(|| {
                ranges.push(groups);
                ranges.len() - 1
            });
            let (label, is_past_barrier) = (setup.label, false);
            instances.push(Instance {
                label,
                node: place,
                id: node.operator,
                is_entrance: operator.is_entrance(),
                operator,
                saver,
                share,
                meter: setup.meter,
                is_past_barrier,
            });
        }
        let mut worker = Worker {
            index,
            profiler: Profiler::new(&launch.plan, index),
            waits_for_disk: false,
            instances,
            savers: ranges.into_iter().map(Saver::new).collect(),
            steward,
            agenda: Agenda {
                unfinished: wiring.unfinished,
                wake_at: Timestamp::MAX,
                ring_at: Timestamp::MAX,
                reading: Reading::All,
            },
            stopwatch: launch.plan.settings.longest_step.clone().map(Stopwatch::new),
            cut: None,
            last_barrier: 0,
            is_reading: true,
            is_durable: launch.restored.origin.is_durable,
            is_offline: launch.plan.settings.is_offline,
            catalog: Arc::clone(&launch.restored.catalog),
            clock: Arc::clone(&launch.clock),
            control: Arc::clone(&launch.control),
            hub: Arc::clone(&launch.plan.hub),
            wall_clock: Arc::clone(&launch.plan.settings.clock),
            messages: launch.plan.messages.clone(),
            _pager: launch.pager(),
        };
        worker.restore(launch)?;
        for Instance { label, operator, .. } in &mut worker.instances {
            Error::contain(label, || operator.state().map_or(Ok(()), Stateful::loaded))?;
        }
        worker.take_census(worker.profiler.registry.now());
        worker.want_records(worker.profiler.records_wanted());
        worker.send(Message::Ready);
        worker.resume();
        Ok(worker)
    }

    /// Gives its log records to its instances, and spills what does not fit as they come.
    fn restore(&mut self, launch: &Launch) -> Result<()> {
        launch.loader.load(self.index, &launch.control, |node, records| {
            let owner = self.instances.iter_mut().find(|it| it.node == node);
            let Some(state) = owner.and_then(|it| it.operator.state()) else { return Ok(()) };
            let loaded = Error::contain("the restore", || {
                state.prepare_load(records)?;
                Ok(state.load_all(records))
            })?;
            loaded.map_err(|(place, cause)| launch.restored.unloadable(&records[place], &cause))?;
            self.tend_memory().map(drop)
        })
    }

    #[inline]
    fn tend_memory(&mut self) -> Result<bool> {
        let Some(steward) = &mut self.steward else { return Ok(false) };
        let worked = steward.tend(&mut self.instances, &mut self.savers)?;
        if worked {
            (0..self.savers.len()).try_for_each(|saver| self.send_log(saver, false))?;
        }
        Ok(worked)
    }

    pub fn should_exit(&self) -> bool {
        self.control.phase() == Phase::Exiting || self.hub.is_cancelled()
    }

    /// Whether new input must wait for the coordinator, the disk or a replay.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.is_paused() || self.hold().is_some() || self.control.is_replaying()
    }

    #[inline]
    fn is_paused(&self) -> bool {
        self.control.phase() == Phase::Starting || self.control.is_disk_behind()
    }

    /// How long it is until the coordinator next sends a barrier.
    pub fn until_barrier(&self) -> Duration {
        match self.control.next_barrier() {
            Timestamp::MAX => Duration::MAX,
            due => due.since(self.wall_clock.now()),
        }
    }

    /// How long it can sleep after a step that had no work, unless it is woken.
    pub fn patience(&self) -> Duration {
        match self.agenda.wake_at {
            Timestamp::MAX => Duration::MAX,
            time => time.since(self.clock.now()).min(LONGEST_NAP),
        }
    }

    /// Does a little of all that there is to do, and says whether there was anything.
    #[inline]
    pub fn step(&mut self) -> Result<bool> {
        let worked = self.flow(Reading::All)? | self.tend(SAVED_PER_STEP)?;
        self.lap();
        Ok(worked)
    }

    /// After a step with no work: polls only where records come in, and takes the rest of a step if
    /// any have.
    #[inline]
    pub fn glance(&mut self) -> Result<bool> {
        self.turn::<true>(Reading::All).inspect(|worked| {
            if *worked {
                self.lap()
            }
        })
    }

    /// Says that the time since its last step was not part of one.
    #[inline]
    pub fn resume(&mut self) {
        self.stopwatch.iter_mut().for_each(Stopwatch::resume);
    }

    /// Says that a step has ended.
    #[inline]
    pub fn lap(&mut self) {
        self.stopwatch.iter_mut().for_each(Stopwatch::lap);
    }

    /// Gives every operator a turn, sources first, and says whether any had work.
    #[inline]
    pub fn flow(&mut self, reading: Reading) -> Result<bool> {
        self.turn::<false>(reading)
    }

    #[inline]
    fn turn<const IS_GLANCE: bool>(&mut self, reading: Reading) -> Result<bool> {
        let turn = Turn::begin();
        // Before the turn ends, and with it the requests that the failure has dropped.
        self.counted_turn::<IS_GLANCE>(reading, &turn).inspect_err(|error| self.hub.fail(error))
    }

    /// Does a slice of the work that no record waits for, in which it logs about `entries`.
    #[inline]
    pub fn tend(&mut self, entries: usize) -> Result<bool> {
        let tend =
            |it: &mut Self| Ok(!it.is_paused() && it.advance_cut(entries)? | it.tend_memory()?);
        self.counted_chore(tend).inspect_err(|error| self.hub.fail(error))
    }

    fn take_turns<const IS_GLANCE: bool, const IS_TIMED: bool>(
        &mut self,
        reading: Reading,
        turn: &Turn,
    ) -> Result<bool> {
        (self.agenda.wake_at, self.agenda.ring_at) = (Timestamp::MAX, Timestamp::MAX);
        if self.is_offline {
            turn.set_replaying(true);
        }
        if self.is_paused() {
            return Ok(false);
        }
        let is_replaying = self.control.is_replaying();
        self.agenda.reading =
            if is_replaying && reading == Reading::All { Reading::Replay } else { reading };
        let mut worked = false;
        let hold = self.hold();
        for index in 0..self.instances.len() {
            let Instance {
                label,
                id,
                operator,
                saver,
                share,
                meter,
                is_entrance,
                is_past_barrier,
                ..
            } = &mut self.instances[index];
            if IS_GLANCE && !worked && !*is_entrance {
                continue;
            }
            if hold.is_some_and(|all| all || *is_past_barrier) && operator.state().is_some() {
                continue;
            }
            let mut cx = StepContext { saver: &mut self.savers[*saver], agenda: &mut self.agenda };
            share.enter();
            self.profiler.meter.set_running(Some(*id));
            if is_replaying {
                // The operator before may have brought the first live record from another worker.
                turn.set_replaying(self.control.is_replaying());
            }
            let mut step = || Error::contain(label, || operator.step(&mut cx));
            match if IS_TIMED { self.profiler.lap(index, &meter.busy, step) } else { step() }? {
                Step::Idle => continue,
                Step::Worked => {}
                Step::Barrier(barrier) => self.begin_snapshot(index, barrier)?,
            }
            worked = true;
        }
        self.profiler.meter.set_running(None);
        if self.is_reading && self.agenda.unfinished == 0 {
            self.is_reading = false;
            self.send(Message::Exhausted);
        }
        // Where every chain is confined to other workers, no operator brings the barrier.
        if self.instances.is_empty()
            && let Some(barrier) = self.control.barrier_after(self.last_barrier)
        {
            self.cut = Some(Cut::new(barrier));
            self.note_alignment();
            worked = true;
        }
        Ok(worked)
    }

    fn send(&self, message: Message) {
        // The coordinator is gone only once the job has ended, and then this worker exits.
        let _ = self.messages.send(message);
    }
}
