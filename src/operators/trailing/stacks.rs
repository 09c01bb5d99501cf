//! Partial aggregates for a window that only moves forward: a few merges an event, amortised.
//!
//! The window is cut at a pivot. What lies from the pivot on is one running accumulator. For what
//! lies before it, a stack holds the aggregates from some entries up to the pivot. When the
//! window's start passes the pivot, the pivot moves to the window's end.

use super::{Entries, FEW, Times, merge_each};
use crate::operators::Aggregate;
use crate::time::Timestamp;

pub(super) struct Stacks<Accumulator> {
    pivot: Timestamp,
    /// The entries from the pivot on. The caller adds each event to it.
    pub recent: Accumulator,
    /// Each covers the entries from its time up to the pivot. The earliest is on top.
    suffixes: Vec<(Timestamp, Accumulator)>,
    /// Each entry of the window before this time has a suffix, so a start before it needs no search.
    dense_until: Timestamp,
}

impl<Accumulator> Stacks<Accumulator> {
    pub fn new(empty: Accumulator) -> Self {
        let never = Timestamp::MIN;
        Stacks { pivot: never, recent: empty, suffixes: Vec::new(), dense_until: never }
    }

    /// Merges the entries within `times`, which end with the newest, into `whole`.
    pub fn merge_into<T, A: Aggregate<T, Accumulator = Accumulator>>(
        &mut self,
        aggregate: &A,
        entries: &Entries<Accumulator>,
        times: Times,
        whole: &mut Accumulator,
    ) {
        let (start, end) = times.into_inner();
        while self.suffixes.pop_if(|(time, _)| *time < start).is_some() {}
        if start >= self.dense_until {
            self.stack_from(aggregate, entries, start, end);
        }
        if let Some((_, suffix)) = self.suffixes.last() {
            aggregate.merge(whole, suffix);
        }
        aggregate.merge(whole, &self.recent);
    }

    /// Puts the suffix for the first entry from `start` on top, unless that entry is the pivot.
    fn stack_from<T, A: Aggregate<T, Accumulator = Accumulator>>(
        &mut self,
        aggregate: &A,
        entries: &Entries<Accumulator>,
        start: Timestamp,
        end: Timestamp,
    ) {
        let oldest = entries.first_from(&start).map_or(end, |(oldest, _)| *oldest);
        if oldest > self.pivot {
            (self.pivot, self.recent) = (end, aggregate.empty());
            merge_each(aggregate, entries, end..=end, &mut self.recent);
            self.suffixes.clear();
        }
        while oldest < self.stacked_from() {
            self.stack_towards(aggregate, entries, oldest);
        }
    }

    fn stacked_from(&self) -> Timestamp {
        self.suffixes.last().map_or(self.pivot, |(time, _)| *time)
    }

    /// Of a long run of n entries, only every √n-th gets a suffix, and the rest wait for a later
    /// call. A suffix for each would take quadratic memory where accumulators are sets.
    fn stack_towards<T, A: Aggregate<T, Accumulator = Accumulator>>(
        &mut self,
        aggregate: &A,
        entries: &Entries<Accumulator>,
        oldest: Timestamp,
    ) {
        let mut end = self.stacked_from();
        let count = entries.range(oldest..end).count();
        let stride = if count <= FEW * FEW { 1 } else { count.isqrt() };
        if stride == 1 {
            self.dense_until = end;
        }
        for (time, entry) in entries.range(oldest..end).rev().skip(stride - 1).step_by(stride) {
            let mut suffix = aggregate.empty();
            if stride == 1 {
                aggregate.merge(&mut suffix, entry);
            } else {
                merge_each(aggregate, entries, *time..=end.plus(-1), &mut suffix);
            }
            if let Some((_, later)) = self.suffixes.last() {
                aggregate.merge(&mut suffix, later);
            }
            self.suffixes.push((*time, suffix));
            end = *time;
        }
    }
}
