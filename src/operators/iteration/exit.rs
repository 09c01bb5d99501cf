//! Where records leave a loop. The last watermark fires timers inside the loop, which may feed more
//! records back, so it leaves only once the loop has ended.

use super::LAST_PROBE;
use crate::error::BoxError;
use crate::runtime::{Input, Output, Outputs, Signal, Stage, Verdict};
use crate::time::Timestamp;
use std::marker::PhantomData;
use swiftrill_state::Saver;

pub(crate) struct Exit<T>(pub PhantomData<fn(T)>);

impl<T: 'static> Stage for Exit<T> {
    type In = T;
    type Out = Output<T>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Output<T>,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        out.records().extend(input.records().take(count));
        Ok(())
    }

    fn watermark(&mut self, watermark: Timestamp, out: &mut Output<T>) {
        if watermark < Timestamp::MAX {
            out.mark(watermark);
        }
    }

    fn signal(&mut self, signal: &Signal, out: &mut Output<T>) -> Result<Verdict, BoxError> {
        let Signal::Probe(round) = signal else { return Ok(Verdict::Pass) };
        if *round == LAST_PROBE {
            out.mark(Timestamp::MAX);
        }
        Ok(Verdict::Consume)
    }
}
