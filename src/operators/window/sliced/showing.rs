//! Shows a query the open windows of one key, merged from its slices.

use super::Sliced;
use crate::error::{BoxError, Error};
use crate::operators::Aggregate;
use crate::operators::window::slices::Held;
use crate::operators::window::{OpenWindows, Window};
use crate::runtime::addressee;
use std::any::Any;
use std::iter::once;
use swiftrill_state::Key;

impl<K: Key, T: 'static, A: Aggregate<T>> Sliced<K, T, A> {
    pub fn show_windows(
        stage: &mut dyn Any,
        key: &K,
    ) -> Result<Option<OpenWindows<A::Output>>, BoxError> {
        let Sliced { aggregate, grid, lateness, slices, watermark, .. } = addressee::<Self>(stage);
        let is_open = |end| !lateness.is_window_late(end, watermark.current);
        // A slice with no open window may be halfway through being discarded.
        let all = slices.within(Window::GLOBAL).map(|(slice, _)| slice);
        let open: Vec<Window> = all.filter(|slice| is_open(grid.last_end(slice.start))).collect();
        let (mut results, mut parts) = (Vec::new(), Vec::new());
        for slice in open {
            let look = |_, Held(part): &_| match grid.overlaps() {
                true => parts.push((slice, merged(aggregate, [part]))),
                // This aggregate need not be one that can be merged at all.
                false => results.push((grid.first_window(slice.start), aggregate.result(part))),
            };
            slices.table(slice).peek(once(key), look).map_err(Error::from)?;
        }
        let mut run = Run::new(aggregate, &parts);
        let mut last_end = None;
        for (slice, _) in &parts {
            let first = last_end.map_or(slice.start, |end| slice.start.max(end));
            for window in grid.windows(first).take_while(|it| it.start <= slice.start) {
                last_end = Some(window.end);
                if is_open(window.end) {
                    results.push((window, aggregate.result(&run.slide_to(aggregate, window))));
                }
            }
        }
        let results = results.into_iter().map(|(window, value)| Ok((window, value?)));
        results.collect::<Result<Vec<_>, _>>().map(|all| Some(all).filter(|all| !all.is_empty()))
    }
}

fn merged<'a, T, A: Aggregate<T>>(
    aggregate: &A,
    parts: impl IntoIterator<Item = &'a A::Accumulator>,
) -> A::Accumulator {
    let mut whole = aggregate.empty();
    parts.into_iter().for_each(|part| aggregate.merge(&mut whole, part));
    whole
}

/// The parts that lie in a window which only moves forward, for a few merges a window.
struct Run<'a, Accumulator> {
    parts: &'a [(Window, Accumulator)],
    /// Each covers the parts from its own up to `pivot`. The earliest is on top.
    suffixes: Vec<Accumulator>,
    pivot: usize,
    /// Covers the parts from `pivot` up to `end`.
    recent: Accumulator,
    end: usize,
}

impl<'a, Accumulator> Run<'a, Accumulator> {
    fn new<T>(
        aggregate: &impl Aggregate<T, Accumulator = Accumulator>,
        parts: &'a [(Window, Accumulator)],
    ) -> Self {
        Run { parts, suffixes: Vec::new(), pivot: 0, recent: aggregate.empty(), end: 0 }
    }

    fn slide_to<T>(
        &mut self,
        aggregate: &impl Aggregate<T, Accumulator = Accumulator>,
        window: Window,
    ) -> Accumulator {
        let place = |time| self.parts.partition_point(|(slice, _)| slice.start < time);
        let (start, end) = (place(window.start), place(window.end));
        if start > self.pivot {
            self.suffixes.clear();
            for (_, part) in self.parts[start..end].iter().rev() {
                self.suffixes.push(merged(aggregate, once(part).chain(self.suffixes.last())));
            }
            (self.pivot, self.end, self.recent) = (end, end, aggregate.empty());
        }
        self.suffixes.truncate(self.pivot - start);
        let entering = &self.parts[std::mem::replace(&mut self.end, end)..end];
        entering.iter().for_each(|(_, part)| aggregate.merge(&mut self.recent, part));
        merged(aggregate, self.suffixes.last().into_iter().chain([&self.recent]))
    }
}
