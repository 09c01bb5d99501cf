//! Runs an operator with one input: it sees records, watermarks and barriers in order, and can
//! take several steps over any of them.

use super::edge::{EDGE_BATCHES, Next};
use super::{
    BATCH_RECORDS, Input, Operator, Outputs, Pressure, Signal, Stateful, Step, StepContext,
};
use crate::error::BoxError;
use crate::time::Timestamp;
use swiftrill_state::Saver;

/// The work of one step, in records. It is above what a source makes in one, so queues drain.
const STEP_BUDGET: usize = EDGE_BATCHES * BATCH_RECORDS;

/// What becomes of the signal that is next.
pub(crate) enum Verdict {
    Pass,
    /// The stage has dealt with it.
    Consume,
    /// The stage is asked again, once it is not busy or in a later step. No input passes meanwhile.
    Wait,
}

pub(crate) trait Stage: 'static {
    type In: 'static;
    type Out: Outputs;

    /// Takes at least one record, and at most `count`, from `input`.
    fn records(
        &mut self,
        input: &mut Input<Self::In>,
        count: usize,
        out: &mut Self::Out,
        saver: &mut Saver,
    ) -> Result<(), BoxError>;

    /// The stage forwards the watermark, now or when it has resumed for the last time.
    fn watermark(&mut self, watermark: Timestamp, out: &mut Self::Out) {
        out.mark(watermark);
    }

    /// Judges the signal that is next. A barrier must pass in the end.
    fn signal(&mut self, _signal: &Signal, _out: &mut Self::Out) -> Result<Verdict, BoxError> {
        Ok(Verdict::Pass)
    }

    /// Does the work that no input brings, such as that of the clock, and says whether there was
    /// any. It begins each step that has room and is not busy, until the last barrier has passed.
    #[inline]
    fn poll(&mut self, _out: &mut Self::Out, _cx: &mut StepContext<'_>) -> Result<bool, BoxError> {
        Ok(false)
    }

    /// Answers queries, and says whether there were any. It begins every step, even one with no room.
    #[inline]
    fn answer(&mut self) -> Result<bool, BoxError> {
        Ok(false)
    }

    /// Whether it can take no record until a `poll` has made room.
    #[inline]
    fn is_full(&self) -> bool {
        false
    }

    /// Whether there is work to finish before any more input.
    fn is_busy(&self) -> bool {
        false
    }

    /// Does about a batch of that work.
    fn resume(&mut self, _out: &mut Self::Out, _saver: &mut Saver) -> Result<(), BoxError> {
        Ok(())
    }

    /// The work of the last `resume`, in records.
    #[inline]
    fn resumed_work(&self) -> usize {
        BATCH_RECORDS
    }

    /// Whether a destination other than `Out` can take a batch.
    fn is_ready(&mut self) -> Result<bool, BoxError> {
        Ok(true)
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        None
    }
}

pub(crate) fn staged<S: Stage>(input: Input<S::In>, stage: S, out: S::Out) -> Box<dyn Operator> {
    Box::new(Staged { input, stage, out, signal: None, is_stopped: false, is_ready: true })
}

struct Staged<S: Stage> {
    input: Input<S::In>,
    stage: S,
    out: S::Out,
    /// Waits for the stage to finish what came before it.
    signal: Option<Signal>,
    is_stopped: bool,
    /// What the stage has last said of its destination.
    is_ready: bool,
}

impl<S: Stage> Operator for Staged<S> {
    fn step(&mut self, cx: &mut StepContext<'_>) -> Result<Step, BoxError> {
        let Staged { input, stage, out, signal, is_stopped, .. } = self;
        let has_answered = stage.answer()?;
        self.is_ready = stage.is_ready()?;
        let is_ready = self.is_ready && !*is_stopped;
        let may_poll = is_ready && !stage.is_busy() && out.has_room();
        let mut spent = usize::from(may_poll && stage.poll(out, cx)?);
        input.weigh(out);
        while is_ready && spent < STEP_BUDGET && out.has_room() {
            if stage.is_busy() {
                stage.resume(out, cx.saver)?;
                input.weigh(out);
                spent += stage.resumed_work();
                continue;
            }
            if let Some(next) = signal.take() {
                match (stage.signal(&next, out)?, next) {
                    (Verdict::Pass, Signal::Barrier(barrier)) => {
                        *is_stopped = barrier.is_last;
                        out.signal(Signal::Barrier(barrier));
                        out.flush(false);
                        return Ok(Step::Barrier(barrier));
                    }
                    (Verdict::Pass, next) => out.signal(next),
                    (Verdict::Consume, _) => {}
                    (Verdict::Wait, next) => {
                        *signal = Some(next);
                        if stage.is_busy() {
                            continue;
                        }
                        break;
                    }
                }
                spent += 1;
            }
            match input.next() {
                Some(Next::Records(_)) if stage.is_full() => break,
                Some(Next::Records(count)) => {
                    let before = input.upcoming().len();
                    stage.records(input, count.min(BATCH_RECORDS), out, cx.saver)?;
                    input.weigh(out);
                    spent += before - input.upcoming().len();
                }
                Some(Next::Mark(watermark)) => {
                    stage.watermark(watermark, out);
                    spent += 1;
                }
                Some(Next::Signal(marker @ Signal::Latency(_))) => {
                    out.signal(marker);
                    spent += 1;
                }
                // Even one that must wait may have let a second input go on.
                Some(Next::Signal(next)) => (*signal, spent) = (Some(next), spent + 1),
                None => break,
            }
        }
        Ok(Step::worked_if(out.flush(spent >= BATCH_RECORDS) || spent > 0 || has_answered))
    }

    fn pressure(&mut self) -> Pressure {
        let is_waiting = (!self.is_ready || self.stage.is_full()) && self.input.has_more();
        match Pressure::on(&mut self.out) {
            Pressure::None if is_waiting => Pressure::Waiting,
            pressure => pressure,
        }
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        self.stage.state()
    }
}
