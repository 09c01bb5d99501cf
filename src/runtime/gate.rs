//! Where several inputs become one: the rings of an exchange, or the sides of a two-input
//! operator. The watermark is the lowest of theirs, and barriers are aligned.
//!
//! The start is aligned too. Otherwise a worker with no partition would hold the watermark back
//! until its first batch came, and what is late would depend on timing.

use super::edge::EDGE_BATCHES;
use super::{Batch, Input, Operator, Output, Outputs, Signal, Step, StepContext};
use crate::error::BoxError;
use crate::time::{Lowest, Timestamp};

pub(crate) trait Channel: 'static {
    type Record: 'static;

    fn pop(&mut self) -> Option<Batch<Self::Record>>;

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
    /// Which channels have delivered the signal being aligned, and are not read meanwhile.
    held: Vec<bool>,
    watermarks: Lowest,
    /// Channels take turns, so that none starves while the output is short of room.
    turn: usize,
    out: Output<C::Record>,
}

impl<C: Channel> Gate<C> {
    pub fn new(channels: Vec<C>, out: Output<C::Record>) -> Self {
        let watermarks = Lowest::new(vec![Timestamp::MIN; channels.len()]);
        Gate { held: vec![false; channels.len()], channels, watermarks, turn: 0, out }
    }

    /// Passes a batch on, and returns its signal if every channel has now delivered that.
    fn admit(&mut self, channel: usize, mut batch: Batch<C::Record>) -> Option<Signal> {
        if !batch.marks.is_empty() {
            self.watermarks.switch_to(channel);
            batch.marks.retain_mut(|mark| {
                self.watermarks
                    .raise(mark.watermark)
                    .map(|lowest| mark.watermark = lowest)
                    .is_some()
            });
        }
        let signal = batch.signal.take();
        if !batch.records.is_empty() {
            batch = self.out.forward(batch);
        } else if let Some(mark) = batch.marks.last() {
            self.out.mark(mark.watermark);
        }
        self.channels[channel].give_back(batch);

        let signal = signal?.without_partitions()?;
        self.held[channel] = true;
        self.held.iter().all(|held| *held).then(|| {
            self.held.fill(false);
            signal
        })
    }
}

impl<C: Channel> Operator for Gate<C> {
    fn step(&mut self, _: &mut StepContext) -> Result<Step, BoxError> {
        let count = self.channels.len();
        let (mut admitted, mut empty_in_a_row) = (0, 0);
        while empty_in_a_row < count && admitted < count + EDGE_BATCHES && self.out.has_room() {
            let channel = self.turn;
            self.turn = if channel + 1 == count { 0 } else { channel + 1 };
            let batch = if self.held[channel] { None } else { self.channels[channel].pop() };
            let Some(batch) = batch else {
                empty_in_a_row += 1;
                continue;
            };
            (admitted, empty_in_a_row) = (admitted + 1, 0);
            if let Some(signal) = self.admit(channel, batch) {
                self.out.signal(signal.clone());
                if let Signal::Barrier(barrier) = signal {
                    return Ok(Step::Barrier(barrier));
                }
            }
        }
        self.out.flush(false);
        Ok(Step::worked_if(admitted > 0))
    }
}
