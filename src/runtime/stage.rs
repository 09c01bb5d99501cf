//! Runs an operator with one input: it sees records, watermarks and barriers in order, and can
//! take several steps over any of them.

use super::edge::{EDGE_BATCHES, Next};
use super::{BATCH_RECORDS, Input, Operator, Outputs, Signal, Stateful, Step, StepContext};
use crate::error::BoxError;
use crate::time::Timestamp;
use swiftrill_state::Saver;

/// The work of one step, in records. It is above what a source makes in one, so queues drain.
const STEP_BUDGET: usize = EDGE_BATCHES * BATCH_RECORDS;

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

    /// A barrier comes next. It passes once the stage is not busy.
    fn before_barrier(&mut self) {}

    /// Whether there is work to finish before any more input.
    fn is_busy(&self) -> bool {
        false
    }

    /// Does about a batch of that work.
    fn resume(&mut self, _out: &mut Self::Out, _saver: &mut Saver) -> Result<(), BoxError> {
        Ok(())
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
    Box::new(Staged { input, stage, out, signal: None })
}

struct Staged<S: Stage> {
    input: Input<S::In>,
    stage: S,
    out: S::Out,
    /// Waits for the stage to finish what came before it.
    signal: Option<Signal>,
}

impl<S: Stage> Operator for Staged<S> {
    fn step(&mut self, cx: &mut StepContext) -> Result<Step, BoxError> {
        let Staged { input, stage, out, signal } = self;
        let mut spent = 0;
        let is_ready = stage.is_ready()?;
        while is_ready && spent < STEP_BUDGET && out.has_room() {
            if stage.is_busy() {
                stage.resume(out, &mut cx.saver)?;
                spent += BATCH_RECORDS;
                continue;
            }
            if let Some(signal) = signal.take() {
                out.signal(signal.clone());
                if let Signal::Barrier(barrier) = signal {
                    out.flush(false);
                    return Ok(Step::Barrier(barrier));
                }
                spent += 1;
            }
            match input.next() {
                Some(Next::Records(count)) => {
                    let before = input.upcoming().len();
                    stage.records(input, count.min(BATCH_RECORDS), out, &mut cx.saver)?;
                    spent += before - input.upcoming().len();
                }
                Some(Next::Mark(watermark)) => {
                    stage.watermark(watermark, out);
                    spent += 1;
                }
                Some(Next::Signal(next)) => {
                    if let Signal::Barrier(_) = next {
                        stage.before_barrier();
                    }
                    *signal = Some(next);
                }
                None => break,
            }
        }
        Ok(Step::worked_if(out.flush(spent >= BATCH_RECORDS) || spent > 0))
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        self.stage.state()
    }
}
