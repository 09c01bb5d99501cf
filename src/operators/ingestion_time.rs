//! Gives each record the processing time as its event time, and moves the watermark with the clock.
//!
//! The clock never runs backwards, also across a restart, so nothing is late and there is no state.

use crate::error::BoxError;
use crate::runtime::{Input, Output, Outputs, Setup, Signal, Stage, Stamped, StepContext, Verdict};
use crate::time::{Clock, Timestamp};
use std::marker::PhantomData;
use std::sync::Arc;
use swiftrill_state::Saver;

/// With no records, the watermark moves at each multiple of this, where most windows end.
const TICK_NANOS: i64 = 20_000_000;

pub(crate) struct IngestionTime<T> {
    clock: Arc<dyn Clock>,
    /// It is `MAX` before the start and after the end.
    next_tick: Timestamp,
    /// Whether the watermark stands still: in batch mode, and at the end of time.
    is_frozen: bool,
    records: PhantomData<fn(T)>,
}

impl<T: 'static> IngestionTime<T> {
    pub fn new(setup: &Setup<'_>) -> Self {
        let (clock, is_frozen) = (Arc::clone(&setup.host.clock), setup.settings.is_batch);
        IngestionTime { clock, next_tick: Timestamp::MAX, is_frozen, records: PhantomData }
    }

    fn tick(&mut self, now: Timestamp, out: &mut Output<T>) {
        if !self.is_frozen {
            self.next_tick = now.plus(TICK_NANOS - now.as_nanos().rem_euclid(TICK_NANOS));
            out.mark(now.plus(-1));
        }
    }
}

impl<T: 'static> Stage for IngestionTime<T> {
    type In = T;
    type Out = Output<T>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Output<T>,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        let time = self.clock.now();
        self.tick(time, out);
        out.records().extend(input.records().take(count).map(|it| Stamped { time, ..it }));
        Ok(())
    }

    fn watermark(&mut self, watermark: Timestamp, out: &mut Output<T>) {
        if watermark == Timestamp::MAX {
            (self.is_frozen, self.next_tick) = (true, Timestamp::MAX);
            out.mark(watermark);
        }
    }

    fn signal(&mut self, signal: &Signal, out: &mut Output<T>) -> Result<Verdict, BoxError> {
        match signal {
            Signal::Idle(_) => return Ok(Verdict::Consume),
            Signal::Start(_) => self.tick(self.clock.now(), out),
            _ => {}
        }
        Ok(Verdict::Pass)
    }

    fn poll(&mut self, out: &mut Output<T>, cx: &mut StepContext<'_>) -> Result<bool, BoxError> {
        let now = self.clock.now();
        let is_due = now >= self.next_tick;
        if is_due {
            self.tick(now, out);
        }
        cx.agenda.wake_at(self.next_tick);
        Ok(is_due)
    }
}
