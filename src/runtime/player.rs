//! Takes a simulation through recorded time, as fast as it will go.
//!
//! The clock moves only while the job is at rest, and stops for every timer. Workers take turns in
//! order. So the same records at the same times always give the same run.

use super::running::Ending;
use super::{BATCH_RECORDS, Plan, Simulation};
use crate::checkpoint::{Message, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::time::{Clock, SimClock, Timestamp};
use std::sync::mpsc;
use std::time::Duration;

/// In a silence, operators that only look at the clock may be late by this fraction of it. Their
/// ticks would otherwise make a silent year take an hour.
const LOOKS_PER_SILENCE: u32 = 256;

pub(crate) struct Player {
    simulation: Simulation,
    clock: SimClock,
    /// How long after the first record of a batch the last may have arrived.
    step: Duration,
    /// When the job next wants a step, and when a timer is due. There are none while it has work.
    alarms: Option<(Timestamp, Timestamp)>,
    batch: Option<Batch>,
}

/// The records that have been let through since the job was last at rest.
struct Batch {
    inlet: usize,
    room: usize,
    until: Timestamp,
}

impl Player {
    /// `clock` is the plan's.
    pub fn new(
        plan: Plan,
        mailbox: mpsc::Receiver<Message>,
        clock: SimClock,
        step: Duration,
    ) -> Result<Self> {
        // Nobody can read an output meanwhile, so it must take all that comes.
        plan.hub.set_ending();
        let simulation = Simulation::new(plan, mailbox, 0)?;
        Ok(Player { simulation, clock, step, alarms: None, batch: None })
    }

    /// Does all the work that there is at the present time.
    pub fn rest(&mut self) -> Result<(Timestamp, Timestamp)> {
        self.batch = None;
        Ok(*self.alarms.insert(self.simulation.come_to_rest()?))
    }

    /// Whether a record joins the batch. Those of different inlets never do, which keeps their order.
    #[inline]
    pub fn admits(&mut self, inlet: usize, arrived: Timestamp) -> bool {
        let fits = |it: &&mut Batch| it.inlet == inlet && it.room > 0 && arrived < it.until;
        self.batch.as_mut().filter(fits).map(|batch| batch.room -= 1).is_some()
    }

    /// Moves on to the arrival of a record that begins a batch, or that must be alone.
    pub fn begin_batch(&mut self, inlet: usize, arrived: Timestamp, is_alone: bool) -> Result<()> {
        self.advance_to(arrived)?;
        let wake_at = self.alarms.take().map_or(Timestamp::MAX, |(wake_at, _)| wake_at);
        let room = if is_alone { 0 } else { BATCH_RECORDS - 1 };
        self.batch = Some(Batch { inlet, room, until: wake_at.min(self.clock.now() + self.step) });
        Ok(())
    }

    /// Ends the batch, and does what is due by `time`.
    pub fn advance_to(&mut self, time: Timestamp) -> Result<()> {
        let began = self.clock.now();
        if self.batch.is_some() || self.alarms.is_none() && time > began {
            self.rest()?;
        }
        while self.clock.now() < time {
            let next =
                self.next_alarm(began).filter(|_| self.alarms.is_some_and(|it| it.0 <= time));
            self.clock.set(next.map_or(time, |next| next.min(time)));
            if next.is_some() {
                self.rest()?;
            }
        }
        Ok(())
    }

    fn next_alarm(&self, silent_since: Timestamp) -> Option<Timestamp> {
        let ((wake_at, ring_at), now) = (self.alarms?, self.clock.now());
        let look_at = wake_at.max(now + now.since(silent_since) / LOOKS_PER_SILENCE);
        Some(look_at.min(ring_at)).filter(|next| now < *next && wake_at < Timestamp::MAX)
    }

    /// Takes a checkpoint, unless the job ends by itself first. No function is closed.
    pub fn checkpoint(mut self) -> Result<()> {
        self.rest()?;
        let answer = self.simulation.desk.send(Message::Checkpoint)?;
        self.until(|it| answer.try_recv().ok().map(drop).or(it.report().map(drop)))
    }

    pub fn drain(mut self) -> Result<Report> {
        self.rest()?;
        self.simulation.desk.announce(Ending::Drain);
        self.until(Simulation::report)
    }

    /// The time goes on only for requests that wait for a retry or their timeout.
    fn until<T>(&mut self, done: impl Fn(&Simulation) -> Option<T>) -> Result<T> {
        let began = self.clock.now();
        loop {
            self.rest()?;
            if let Some(result) = done(&self.simulation) {
                return Ok(result);
            }
            let stuck =
                || Error::new(ErrorKind::Timeout, "the job has come to rest before its end");
            self.clock.set(self.next_alarm(began).ok_or_else(stuck)?);
        }
    }
}
