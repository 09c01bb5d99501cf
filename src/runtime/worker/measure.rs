//! The turns that a worker times, and what it then looks at. Any other turn only counts batches.

use super::Worker;
use crate::error::Result;
use crate::hub::Turn;
use crate::metrics::{Nanos, Role};
use crate::runtime::instance::Instance;
use crate::runtime::{Pressure, Reading};

impl Worker {
    #[inline]
    pub(super) fn counted_turn<const IS_GLANCE: bool>(
        &mut self,
        reading: Reading,
        turn: &Turn,
    ) -> Result<bool> {
        if !IS_GLANCE {
            self.profiler.heed_beat();
        }
        if self.profiler.is_armed() {
            return self.timed(|it| it.take_turns::<IS_GLANCE, true>(reading, turn));
        }
        self.take_turns::<IS_GLANCE, false>(reading, turn).inspect(|it| self.profiler.count(*it))
    }

    /// Background work counts as a turn of its own, when there is any.
    #[inline]
    pub(super) fn counted_chore(
        &mut self,
        chore: impl FnOnce(&mut Self) -> Result<bool>,
    ) -> Result<bool> {
        let is_armed = self.profiler.is_armed();
        let is_short = || self.steward.as_ref().is_some_and(|it| it.memory.is_short());
        if is_armed && (self.cut.is_some() || is_short()) {
            return self.timed(chore);
        }
        let worked = chore(self)?;
        if worked && !is_armed {
            self.profiler.count(true);
        }
        Ok(worked)
    }

    /// Times `turn`, which says whether it had work.
    #[cold]
    #[inline(never)]
    fn timed(&mut self, turn: impl FnOnce(&mut Self) -> Result<bool>) -> Result<bool> {
        let began = self.profiler.begin();
        let worked = turn(self);
        if !matches!(worked, Ok(true)) {
            self.profiler.discard(began);
            if worked.is_ok() && self.is_outdated() {
                self.rest();
            }
            return worked;
        }
        let now = self.profiler.credit(began, |place| &self.instances[place].meter);
        if self.profiler.take_look(now) {
            self.want_records(self.profiler.records_wanted());
            self.look_at_pressure(now);
        }
        if self.profiler.is_census_stale(now) {
            self.take_census(now);
        }
        worked
    }

    pub(super) fn want_records(&self, count: u64) {
        for Instance { meter, .. } in self.instances.iter().filter(|_| count > 0) {
            meter.port(Role::Main).wanted.set(count);
        }
    }

    /// Brings its figures up to date, since it may do nothing for long. Returns the time.
    pub fn rest(&mut self) -> Nanos {
        let now = self.profiler.registry.now();
        if self.is_outdated() {
            self.look_at_pressure(now);
            self.take_census(now);
        }
        now
    }

    /// The disk may stop or resume it with no work on its part.
    fn is_outdated(&self) -> bool {
        self.profiler.has_worked_since_census() || self.waits_for_disk != self.is_disk_behind()
    }

    fn is_disk_behind(&self) -> bool {
        self.control.is_disk_behind() || self.hold().is_some()
    }

    /// Follows a `rest` and a sleep.
    pub fn wake(&mut self, rested_at: Nanos) {
        self.profiler.wake(rested_at);
    }

    /// What it finds is taken to last until the next look.
    fn look_at_pressure(&mut self, now: Nanos) {
        self.waits_for_disk = self.is_disk_behind();
        let mut is_any_blocked = self.waits_for_disk;
        for Instance { operator, meter, .. } in &mut self.instances {
            let (is_blocked, is_waiting) = match operator.pressure() {
                Pressure::Rings(fill) => {
                    meter.set_ring_fill(fill);
                    continue;
                }
                pressure => (pressure == Pressure::Blocked, pressure == Pressure::Waiting),
            };
            meter.backpressured.set_running(is_blocked, now);
            meter.waiting.set_running(is_waiting, now);
            is_any_blocked |= is_blocked;
        }
        self.profiler.set_blocked(is_any_blocked, now);
    }

    pub(super) fn take_census(&mut self, now: Nanos) {
        for Instance { operator, meter, .. } in &mut self.instances {
            operator.state().into_iter().for_each(|state| meter.record(state.census()));
        }
        let spilled = self.steward.as_ref().map_or(0, |it| it.memory.spilled_bytes());
        self.profiler.meter.spilled_bytes.set(spilled as u64);
        self.profiler.note_census(now);
    }

    /// The barrier has just passed the last of its operators.
    pub(super) fn note_alignment(&self) {
        self.profiler.meter.aligned_at.set(self.profiler.registry.now());
    }
}

impl Drop for Worker {
    /// The meters outlive the run, and must not go on timing it.
    fn drop(&mut self) {
        let now = self.profiler.registry.now();
        self.take_census(now);
        for Instance { meter, .. } in &self.instances {
            meter.backpressured.set_running(false, now);
            meter.waiting.set_running(false, now);
            meter.set_ring_fill(0.0);
        }
        self.profiler.set_blocked(false, now);
        self.profiler.meter.set_running(None);
    }
}
