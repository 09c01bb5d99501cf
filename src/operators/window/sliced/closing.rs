//! What a watermark does to sliced windows: fires them and discards their slices, in short steps.

use super::Sliced;
use crate::error::{BoxError, Result};
use crate::operators::Aggregate;
use crate::operators::window::gatherer::Gatherer;
use crate::operators::window::merger::next_batch;
use crate::operators::window::slices::Held;
use crate::operators::window::{Timing, Window, WindowOut, emit};
use crate::runtime::{BATCH_RECORDS, Outputs};
use crate::time::Timestamp;
use swiftrill_state::{EntryId, Key, Saver, Usage};

/// How far the work for a watermark has got.
pub(super) enum Closing {
    /// Looking for the next window to fire or slice to discard.
    Next,
    Merging(Window),
    EmittingMerged(Window),
    /// Firing a window that has entries in the spill.
    Gathering(Box<Gatherer>),
    /// Firing a window that has only the one slice.
    Emitting {
        window: Window,
        slice: Timestamp,
        from: EntryId,
    },
}

impl<K: Key, T: 'static, A: Aggregate<T>> Sliced<K, T, A> {
    /// The first window that has not fired and has a slice.
    fn next_window(&self) -> Option<Window> {
        let open = self.grid.first_open_window(self.fired_through)?;
        let (slice, _) = self.slices.within(Window { end: Timestamp::MAX, ..open }).next()?;
        Some(if slice.start < open.end { open } else { self.grid.first_window(slice.start) })
    }

    /// Starts on the next window or slice that the watermark has reached, or forwards it.
    fn close_next(&mut self, out: &mut impl Outputs, saver: &mut Saver) -> Result<Option<Closing>> {
        let watermark = self.watermark.current;
        let window = self.next_window();
        let fire_time = window.map_or(Timestamp::MAX, Window::max_time);
        let cleanup_time =
            |slice: Window| self.lateness.cleanup_time(self.grid.last_end(slice.start));
        let cleanup_time = self.slices.first().map(cleanup_time);
        // A slice's windows all fire by its cleanup time, so a tie goes to the window.
        if cleanup_time
            .is_some_and(|time| time <= watermark && (window.is_none() || time < fire_time))
        {
            self.slices.discard_first(BATCH_RECORDS, saver)?;
            return Ok(Some(Closing::Next));
        }
        let Some(window) = window.filter(|_| fire_time <= watermark) else {
            self.fired_through = watermark;
            self.next_due = fire_time.min(cleanup_time.unwrap_or(Timestamp::MAX));
            out.mark(watermark);
            return Ok(None);
        };
        self.fired_through = fire_time;
        if let Some(slices) = self.slices.if_cold(window) {
            return Ok(Some(Closing::Gathering(Box::new(Gatherer::new(window, slices)))));
        }
        let mut slices = self.slices.within(window).map(|(slice, _)| slice.start);
        let slice = slices.next().expect("the window has a slice");
        Ok(Some(match slices.next() {
            Some(_) => {
                self.merger.begin(window, &self.grid);
                Closing::Merging(window)
            }
            None => Closing::Emitting { window, slice, from: 0 },
        }))
    }

    pub(super) fn report_merger(&mut self) {
        if let Some(memory) = &self.memory {
            memory.report(&mut self.merger_usage, Usage { used: self.merger.bytes(), vacant: 0 });
        }
    }

    pub(super) fn close_some(
        &mut self,
        out: &mut WindowOut<K, A::Output, T>,
        saver: &mut Saver,
    ) -> Result<(), BoxError> {
        self.closing = match self.closing.take() {
            None | Some(Closing::Next) => self.close_next(out, saver)?,
            Some(Closing::Gathering(mut gatherer)) => {
                let window = gatherer.window;
                let fire = |key, value| emit(&mut out.0, key, window, value, Timing::OnTime);
                let is_done = gatherer.fire_some(&mut self.slices, &self.aggregate, fire)?;
                Some(if is_done { Closing::Next } else { Closing::Gathering(gatherer) })
            }
            Some(Closing::Merging(window)) => {
                let is_done = self.merger.merge_some(&self.slices, &self.aggregate);
                self.report_merger();
                Some(if is_done {
                    Closing::EmittingMerged(window)
                } else {
                    Closing::Merging(window)
                })
            }
            Some(Closing::EmittingMerged(window)) => {
                let mut failure = None;
                let is_done = self.merger.whole.drain_some(BATCH_RECORDS, |key, Held(whole)| {
                    match self.aggregate.result(&whole) {
                        Ok(value) => emit(&mut out.0, key, window, value, Timing::OnTime),
                        Err(error) => failure = Some(error),
                    }
                });
                failure.map_or(Ok(()), Err)?;
                Some(if is_done { Closing::Next } else { Closing::EmittingMerged(window) })
            }
            Some(Closing::Emitting { window, slice, mut from }) => {
                let entries = self.slices.entries_at(slice).expect("it outlives its windows");
                for (key, Held(whole)) in next_batch(entries, &mut from) {
                    let value = self.aggregate.result(whole)?;
                    emit(&mut out.0, key.clone(), window, value, Timing::OnTime);
                }
                Some(if from == 0 {
                    Closing::Next
                } else {
                    Closing::Emitting { window, slice, from }
                })
            }
        };
        Ok(())
    }
}
