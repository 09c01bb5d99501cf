//! Passes arrival times and pushed watermarks through a gate: the greatest so far of each.

use super::{Outputs, Signal};
use crate::time::{Clock, Timestamp, end_of_second};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Announcer {
    arrival: Option<Timestamp>,
    watermark: Option<Timestamp>,
    /// For each input of a live union, until it tells an arrival time: the clock that dates its
    /// records. They would otherwise be judged by the other input's times, which stop when it does.
    clocks: Vec<Option<Arc<dyn Clock>>>,
}

impl Announcer {
    pub fn dating(inputs: usize, clock: &Arc<dyn Clock>) -> Self {
        Announcer { clocks: vec![Some(Arc::clone(clock)); inputs], ..Announcer::default() }
    }

    #[inline]
    pub fn before_records(&mut self, input: usize, out: &mut impl Outputs) {
        if let Some(Some(clock)) = self.clocks.get(input) {
            announce(&mut self.arrival, end_of_second(clock.now()), Signal::Arrival, out);
        }
    }

    pub fn arrival(&mut self, input: usize, at: Timestamp, out: &mut impl Outputs) {
        self.clocks.get_mut(input).map(Option::take);
        announce(&mut self.arrival, at, Signal::Arrival, out);
    }

    pub fn watermark(&mut self, watermark: Timestamp, out: &mut impl Outputs) {
        announce(&mut self.watermark, watermark, Signal::Watermark, out);
    }
}

fn announce(
    greatest: &mut Option<Timestamp>,
    time: Timestamp,
    signal: fn(Timestamp) -> Signal,
    out: &mut impl Outputs,
) {
    if Some(time) > *greatest {
        *greatest = Some(time);
        out.signal(signal(time));
    }
}
