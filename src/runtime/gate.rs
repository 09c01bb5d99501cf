//! Where several inputs become one: the rings of an exchange, or the sides of a two-input
//! operator. The watermark is the lowest of theirs, and barriers and fences are aligned.
//! For at-least-once checkpoints an input is read on past its barrier, unless that is the last.
//!
//! The start is aligned too. Otherwise a worker with no partition would hold the watermark back
//! until its first batch came, and what is late would depend on timing.

use super::announcer::Announcer;
use super::confluence::Confluence;
use super::edge::EDGE_BATCHES;
use super::meeting::Meeting;
use super::{Batch, Input, Operator, Output, Outputs, Pressure, Setup, Signal, Step, StepContext};
use crate::checkpoint::Barrier;
use crate::error::BoxError;
use std::sync::Arc;

pub(crate) trait Channel: 'static {
    type Record: 'static;

    fn pop(&mut self) -> Option<Batch<Self::Record>>;

    /// How full it is, if it is a ring.
    fn fill(&self) -> Option<f64> {
        None
    }

    /// Called once for each batch popped, with that batch or one to replace it.
    fn give_back(&mut self, batch: Batch<Self::Record>);
}

impl<T: 'static> Channel for Input<T> {
    type Record = T;

    fn pop(&mut self) -> Option<Batch<T>> {
        self.pop_batch()
    }

    fn give_back(&mut self, batch: Batch<T>) {
        self.recycle(batch);
    }
}

pub(crate) struct Gate<C: Channel> {
    channels: Vec<C>,
    /// Which channels are not read, since they have delivered the signal being aligned.
    held: Vec<bool>,
    /// How many channels have delivered that signal.
    arrivals: usize,
    is_exactly_once: bool,
    confluence: Confluence,
    announcer: Announcer,
    meeting: Option<Meeting>,
    /// Has come through every channel, and waits for the meeting.
    barrier: Option<Barrier>,
    /// Channels take turns, so that none starves while the output is short of room.
    turn: usize,
    out: Output<C::Record>,
}

impl<C: Channel> Gate<C> {
    /// For streams on one worker.
    pub fn of_streams(channels: Vec<C>, out: Output<C::Record>, setup: &Setup<'_>) -> Self {
        Gate {
            held: vec![false; channels.len()],
            confluence: Confluence::new(channels.len()),
            announcer: Announcer::default(),
            channels,
            arrivals: 0,
            is_exactly_once: setup.settings.is_exactly_once,
            meeting: None,
            barrier: None,
            turn: 0,
            out,
        }
    }

    pub fn of_exchange(
        rings: Vec<C>,
        out: Output<C::Record>,
        setup: &Setup<'_>,
    ) -> Result<Self, BoxError> {
        let venue = setup.shared(|| Ok(Arc::default()), |venue| Arc::clone(venue))?;
        let gate = Gate::of_streams(rings, out, setup);
        Ok(Gate { meeting: Some(Meeting::new(venue, &setup.host)), ..gate })
    }

    /// Dates the records of the channels that tell no arrival times by the clock.
    pub fn dating_arrivals(self, setup: &Setup<'_>) -> Self {
        Gate { announcer: Announcer::dating(self.channels.len(), &setup.host.clock), ..self }
    }

    /// Passes a batch on, and returns its signal.
    fn admit(&mut self, channel: usize, mut batch: Batch<C::Record>) -> Option<Signal> {
        let has_ended = self.confluence.combine(channel, &mut batch.marks);
        let signal = batch.signal.take();
        if !batch.records.is_empty() {
            self.announcer.before_records(channel, &mut self.out);
            batch = self.out.forward(batch);
        } else if let Some(mark) = batch.marks.last() {
            self.out.mark(mark.watermark);
        }
        self.channels[channel].give_back(batch);
        if has_ended {
            self.confluence.end(channel, &mut self.out);
        }
        signal
    }

    fn take_signal(&mut self, channel: usize, signal: Signal) {
        match signal {
            Signal::Idle(is_idle) => self.confluence.set_idle(channel, is_idle, &mut self.out),
            Signal::Quiet(at) => self.confluence.set_quiet(channel, at, &mut self.out),
            Signal::Probe(round) => self.confluence.set_probe(channel, round, &mut self.out),
            Signal::Arrival(at) => self.announcer.arrival(channel, at, &mut self.out),
            Signal::Watermark(watermark) => self.announcer.watermark(watermark, &mut self.out),
            Signal::Fence(fence) => self.confluence.set_fence(channel, fence, &mut self.out),
            Signal::Latency(_) => self.out.signal(signal),
            Signal::Start(_) => {
                if self.arrive(channel, true) {
                    self.out.signal(Signal::Start(None));
                }
            }
            Signal::Barrier(barrier) => {
                if self.arrive(channel, self.is_exactly_once || barrier.is_last) {
                    self.barrier = Some(barrier);
                    // Receivers agree on this only if all see the same between two barriers.
                    self.confluence.has_idled &= self.is_exactly_once;
                    if let Some(meeting) =
                        self.meeting.as_mut().filter(|_| self.confluence.has_idled)
                    {
                        meeting.arrive(self.confluence.watermarks.lowest());
                    }
                }
            }
            Signal::Partitions(_)
            | Signal::Reading(_)
            | Signal::PartitionEnded
            | Signal::PartitionQuiet(..) => {}
        }
    }

    /// Says whether this was the last channel to deliver the signal.
    fn arrive(&mut self, channel: usize, holds: bool) -> bool {
        self.held[channel] = holds;
        self.arrivals = (self.arrivals + 1) % self.channels.len();
        if self.arrivals == 0 {
            self.held.fill(false);
        }
        self.arrivals == 0
    }

    fn pass_barrier(&mut self) -> Option<Barrier> {
        if let Some(meeting) = self.meeting.as_ref().filter(|_| self.confluence.has_idled)
            && let Some(watermark) = self.confluence.watermarks.report(meeting.outcome()?)
        {
            self.out.mark(watermark);
        }
        let barrier = self.barrier.take()?;
        self.confluence.barrier_passed();
        self.out.signal(Signal::Barrier(barrier));
        Some(barrier)
    }
}

impl<C: Channel> Operator for Gate<C> {
    fn step(&mut self, _: &mut StepContext<'_>) -> Result<Step, BoxError> {
        let count = self.channels.len();
        let (mut admitted, mut empty_in_a_row) = (0, 0);
        while self.barrier.is_none()
            && empty_in_a_row < count
            && admitted < count + EDGE_BATCHES
            && self.out.has_room()
        {
            let channel = self.turn;
            self.turn = if channel + 1 == count { 0 } else { channel + 1 };
            let is_held = self.held[channel] || self.confluence.is_ahead(channel);
            let batch = if is_held { None } else { self.channels[channel].pop() };
            let Some(batch) = batch else {
                empty_in_a_row += 1;
                continue;
            };
            (admitted, empty_in_a_row) = (admitted + 1, 0);
            if let Some(signal) = self.admit(channel, batch) {
                self.take_signal(channel, signal);
            }
        }
        if let Some(barrier) = self.barrier.and_then(|_| self.pass_barrier()) {
            return Ok(Step::Barrier(barrier));
        }
        self.out.flush(false);
        Ok(Step::worked_if(admitted > 0))
    }

    fn pressure(&mut self) -> Pressure {
        let fullest = self.channels.iter().filter_map(Channel::fill).reduce(f64::max);
        fullest.map_or_else(|| Pressure::on(&mut self.out), Pressure::Rings)
    }

    fn is_entrance(&self) -> bool {
        self.meeting.is_some()
    }
}
