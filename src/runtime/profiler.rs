//! Finds where a worker's time goes, by timing a sample of its turns.
//!
//! One turn is timed for about each millisecond of work, and stands for those since the last. Any
//! other costs a count. Unlike the [stopwatch](super::stopwatch), it is always on.
//!
//! A function that blocks now and then would nearly always be missed, and its time put down to the
//! others. So after a stall every turn is timed for a while, and the next stall is seen.

use super::Plan;
use crate::metrics::{Meter, Nanos, Registry, Timer, WorkerMeter};
use crate::time::ticks;
use std::sync::Arc;

const WORK_PER_SAMPLE: Nanos = 1_000_000;
const MOST_TURNS_PER_SAMPLE: u64 = 4096;
/// A worker that wakes times its next turn if it has timed none for this long. It is also how old a
/// busy worker's census may get.
const STALE: Nanos = 10_000_000;
/// One turn may stand for more time than has passed. This much of that is made up for later, when
/// another stands for less.
const MOST_OWED: Nanos = 20_000_000;
/// This much more time than a sample stands for is a stall.
const STALL: Nanos = 5_000_000;
/// A stall has a turn timed for each such part of it, which costs about a hundredth of the stall.
const STALL_PER_TIMED_TURN: Nanos = 20_000;
const LONGEST_VIGIL: u64 = 100_000;
/// The keys that an exchange samples after each timed turn, and after one that stands for itself.
const KEYS_SAMPLED: [u64; 2] = [4, 32];
/// A simulation times every turn. It samples records less often, so that most batches are as usual.
const SIMULATED_TURNS_PER_SAMPLE: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Timing {
    Sampled,
    /// In a simulation, where the other workers' turns come in between.
    EveryTurn,
    /// Offline, where the clock stands still.
    Never,
}

pub(super) struct Profiler {
    /// The turns with work that come before the next timed one.
    countdown: u64,
    /// Whether a turn has had no work since the last sample.
    has_idled: bool,
    beat: u64,
    pub registry: Arc<Registry>,
    pub meter: Arc<WorkerMeter>,
    timing: Timing,
    /// What the countdown began at.
    planned: u64,
    period: u64,
    samples: u64,
    sampled_at: Nanos,
    parked: Nanos,
    owed: Nanos,
    /// How long it may be awake with no work between two turns.
    spin: Nanos,
    /// How many more turns are all timed, since there has been a stall.
    vigil: u64,
    looked_at: Nanos,
    is_blocked: bool,
    /// The turns with work that had been counted at the last census, and its time.
    census: (u64, Nanos),
    /// Those before this countdown.
    turns: u64,
    /// Those that no sample has stood for yet, likewise.
    uncredited: u64,
    /// The operators that have been timed in this turn, and how long each took.
    laps: Vec<(usize, Nanos)>,
    lapped_at: Nanos,
    random: fastrand::Rng,
}

impl Profiler {
    pub fn new(plan: &Plan, worker: usize) -> Self {
        let timing = match (plan.settings.is_offline, plan.hub.is_simulated()) {
            (true, _) => Timing::Never,
            (_, true) => Timing::EveryTurn,
            _ => Timing::Sampled,
        };
        let registry = plan.hub.metrics.registry();
        let (now, countdown) = (registry.now(), if timing == Timing::Never { u64::MAX } else { 0 });
        Profiler {
            countdown,
            has_idled: true,
            beat: 0,
            registry: Arc::clone(registry),
            meter: Arc::clone(&registry.workers[worker]),
            timing,
            planned: countdown,
            period: 1,
            samples: 0,
            sampled_at: now,
            parked: 0,
            owed: 0,
            spin: if registry.is_inline { Nanos::MAX } else { ticks(plan.settings.spin) as Nanos },
            vigil: 0,
            looked_at: now,
            is_blocked: false,
            census: (0, now),
            turns: 0,
            uncredited: 0,
            laps: Vec::with_capacity(plan.nodes.len()),
            lapped_at: now,
            random: fastrand::Rng::with_seed(worker as u64),
        }
    }

    /// Whether the next turn is to be timed.
    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.countdown == 0
    }

    /// Arms it once a second, so that a worker with few turns is seen too.
    #[inline(always)]
    pub fn heed_beat(&mut self) {
        if self.beat != self.registry.beat.0.get() {
            self.take_beat();
        }
    }

    #[cold]
    fn take_beat(&mut self) {
        self.beat = self.registry.beat.0.get();
        self.meter.set_beat(self.beat);
        self.plan(0);
    }

    /// Counts a turn that was not timed.
    #[inline(always)]
    pub fn count(&mut self, worked: bool) {
        self.countdown -= u64::from(worked);
        self.has_idled |= !worked;
    }

    #[cold]
    fn plan(&mut self, countdown: u64) {
        let counted = self.planned - self.countdown;
        (self.turns, self.uncredited) = (self.turns + counted, self.uncredited + counted);
        (self.planned, self.countdown) = (countdown, countdown);
    }

    /// Begins a timed turn, and returns the time.
    pub fn begin(&mut self) -> Nanos {
        self.laps.clear();
        self.lapped_at = self.registry.now();
        self.meter.busy.set_running(true, self.lapped_at);
        self.lapped_at
    }

    /// Times an operator's step. Its timer runs meanwhile, in case that takes long.
    #[inline]
    pub fn lap<R>(&mut self, place: usize, timer: &Timer, step: impl FnOnce() -> R) -> R {
        let began = self.lapped_at;
        timer.set_running(true, began);
        let outcome = step();
        self.lapped_at = self.registry.now().max(began);
        // The time counts only if the turn has work.
        timer.set_running(false, began);
        self.laps.push((place, self.lapped_at - began));
        outcome
    }

    /// Ends a timed turn that had no work, so that the next is timed in its stead.
    pub fn discard(&mut self, began: Nanos) {
        self.meter.busy.set_running(false, began);
        self.has_idled = true;
    }

    /// Ends one that had work, and returns the time.
    pub fn credit<'a>(&mut self, began: Nanos, meter_at: impl Fn(usize) -> &'a Meter) -> Nanos {
        let now = self.registry.now().max(self.lapped_at);
        let spent = now - began;
        self.plan(0);
        let turns = std::mem::take(&mut self.uncredited) + 1;
        let awake = now.saturating_sub(self.sampled_at + std::mem::take(&mut self.parked));
        let each = spent.saturating_add(if self.has_idled { self.spin } else { 0 });
        let missed = Some(awake.saturating_sub(each.saturating_mul(turns)));
        let missed = missed.filter(|it| turns > 1 && *it >= STALL).unwrap_or(0);
        self.plan_sample(spent, missed);
        let owed = match turns > 1 && !self.has_idled {
            true => awake,
            false => spent.saturating_mul(turns).saturating_add(self.owed),
        };
        let busy = owed.min(awake.max(spent));
        (self.owed, self.has_idled, self.sampled_at) = ((owed - busy).min(MOST_OWED), false, now);
        (self.turns, self.samples) = (self.turns + 1, self.samples + 1);

        self.meter.busy.set_running(false, began);
        self.meter.busy.add(busy);
        self.meter.busy_while_blocked.add(if self.is_blocked { busy } else { 0 });
        // Nothing says which operator had a stall that was missed.
        let known = busy.saturating_sub(missed).max(spent);
        for &(place, lap) in &self.laps {
            let share = u128::from(lap) * u128::from(known) / u128::from(spent.max(1));
            meter_at(place).busy.add(share as Nanos);
        }
        now
    }

    fn plan_sample(&mut self, spent: Nanos, missed: Nanos) {
        if self.timing != Timing::Sampled {
            return;
        }
        let stall = if spent >= STALL { spent.max(missed) } else { missed };
        let earned = (stall / STALL_PER_TIMED_TURN).min(LONGEST_VIGIL);
        self.vigil = self.vigil.saturating_sub(1).max(earned);
        self.period =
            (WORK_PER_SAMPLE / spent.max(1)).clamp(1, MOST_TURNS_PER_SAMPLE.min(2 * self.period));
        if self.vigil == 0 {
            // At random, so that no period in the work shows.
            let countdown = self.random.u64(self.period / 2..self.period * 3 / 2);
            self.plan(countdown);
        }
    }

    /// Whether to sample records and look at the operators after this timed turn. A vigil has too
    /// many for that.
    pub fn take_look(&mut self, now: Nanos) -> bool {
        let is_due = self.vigil == 0 || now >= self.looked_at + WORK_PER_SAMPLE;
        self.looked_at = if is_due { now } else { self.looked_at };
        is_due
    }

    /// How many records of each output to sample next.
    pub fn records_wanted(&self) -> u64 {
        let is_due = self.timing == Timing::Sampled
            || self.samples.is_multiple_of(SIMULATED_TURNS_PER_SAMPLE);
        u64::from(is_due) * KEYS_SAMPLED[usize::from(self.period == 1)]
    }

    pub fn set_blocked(&mut self, is_blocked: bool, now: Nanos) {
        self.is_blocked = is_blocked;
        self.meter.blocked.set_running(is_blocked, now);
    }

    fn all_turns(&self) -> u64 {
        self.turns + (self.planned - self.countdown)
    }

    pub fn has_worked_since_census(&self) -> bool {
        self.census.0 != self.all_turns()
    }

    pub fn is_census_stale(&self, now: Nanos) -> bool {
        now >= self.census.1 + STALE
    }

    pub fn note_census(&mut self, now: Nanos) {
        self.census = (self.all_turns(), now);
    }

    /// The worker has been parked since then.
    pub fn wake(&mut self, parked_at: Nanos) {
        let now = self.registry.now();
        self.parked += now.saturating_sub(parked_at);
        if now >= self.sampled_at + STALE && self.timing == Timing::Sampled {
            self.plan(0);
        }
    }
}
