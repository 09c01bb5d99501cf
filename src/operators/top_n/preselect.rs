//! Picks each window's candidates on the worker that fired it, so that only N cross to another.
//!
//! They leave before the next watermark or barrier, so this has no state. It is also decided here
//! which results are late, since behind the exchange that would depend on the slowest worker.

use super::board::{Order, Rules};
use crate::error::BoxError;
use crate::operators::window::{Replaced, Timing, Window, WindowResult};
use crate::runtime::{BATCH_RECORDS, Input, Output, Outputs, Signal, Stage, Stamped, Verdict};
use crate::time::Timestamp;
use std::collections::BTreeMap;
use swiftrill_state::{MapState, Saver};

type Board<K, V, S> = (Order<S, K>, MapState<K, V>);

pub(crate) struct Candidate<K, V> {
    pub(super) result: WindowResult<K, V>,
    pub(super) is_late: bool,
}

impl<K, V> Candidate<K, V> {
    pub fn window(&self) -> Window {
        self.result.window
    }
}

pub(crate) struct Preselect<K, V, S, F> {
    rules: Rules<F>,
    boards: BTreeMap<Window, Board<K, V, S>>,
    watermark: Timestamp,
    is_flushing: bool,
}

impl<K, V, S, F> Preselect<K, V, S, F> {
    pub fn new(rules: Rules<F>) -> Self {
        Preselect { rules, boards: BTreeMap::new(), watermark: Timestamp::MIN, is_flushing: false }
    }
}

#[cold]
fn unrankable(window: Window) -> BoxError {
    format!(
        "a result for {window} is early or replaces other windows, which these were not expected \
         to: rank the results of each window operator before any union"
    )
    .into()
}

impl<K, V, S, F> Stage for Preselect<K, V, S, F>
where
    K: Ord + Clone + 'static,
    V: 'static,
    S: PartialOrd + 'static,
    F: Fn(&V) -> S + 'static,
{
    type In = WindowResult<K, V>;
    type Out = Output<Candidate<K, V>>;

    fn records(
        &mut self,
        input: &mut Input<Self::In>,
        count: usize,
        out: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        for Stamped { time, value: result } in input.records().take(count) {
            let keeps_all = self.rules.corrections_ticks.is_some();
            if !result.replaces.is_empty() || !keeps_all && result.timing == Timing::Early {
                return Err(unrankable(result.window));
            }
            // Behind a union or an exchange, a correction can overtake the watermark.
            let is_late = self.rules.cleanup_time(result.window) <= self.watermark
                || !keeps_all && result.timing == Timing::Correction;
            if is_late || keeps_all {
                out.push(time, Candidate { result, is_late });
            } else {
                let (order, values) = self.boards.entry(result.window).or_default();
                self.rules.enter(order, values, result.key, result.value);
            }
        }
        Ok(())
    }

    fn watermark(&mut self, watermark: Timestamp, out: &mut Self::Out) {
        self.watermark = self.watermark.max(watermark);
        self.is_flushing = !self.boards.is_empty();
        if !self.is_flushing {
            out.mark(watermark);
        }
    }

    fn signal(&mut self, signal: &Signal, _: &mut Self::Out) -> Result<Verdict, BoxError> {
        // Past an idle stream the watermark downstream moves on, and what is held would be late.
        let must_flush = matches!(signal, Signal::Barrier(_) | Signal::Idle(true));
        self.is_flushing = must_flush && !self.boards.is_empty();
        Ok(if self.is_flushing { Verdict::Wait } else { Verdict::Pass })
    }

    fn is_busy(&self) -> bool {
        self.is_flushing
    }

    fn resume(&mut self, out: &mut Self::Out, _: &mut Saver) -> Result<(), BoxError> {
        for _ in 0..BATCH_RECORDS {
            let Some(mut board) = self.boards.first_entry() else {
                self.is_flushing = false;
                out.mark(self.watermark);
                break;
            };
            let window = *board.key();
            match board.get_mut().1.pop_first() {
                Some((key, value)) => {
                    let (timing, replaces) = (Timing::OnTime, Replaced::default());
                    let result = WindowResult { key, window, value, timing, replaces };
                    out.push(window.max_time(), Candidate { result, is_late: false });
                }
                None => drop(board.remove()),
            }
        }
        Ok(())
    }
}
