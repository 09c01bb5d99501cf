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
}

impl<Accumulator> Stacks<Accumulator> {
    pub fn new(empty: Accumulator) -> Self {
        Stacks { pivot: Timestamp::MIN, recent: empty, suffixes: Vec::new() }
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
        let oldest = entries.first_from(&start).map_or(end, |(oldest, _)| *oldest);
        if oldest > self.pivot {
            (self.pivot, self.recent) = (end, aggregate.empty());
            merge_each(aggregate, entries, end..=end, &mut self.recent);
            self.suffixes.clear();
        }
        while self.suffixes.pop_if(|(time, _)| *time < oldest).is_some() {}
        while oldest < self.stacked_from() {
            self.stack_towards(aggregate, entries, oldest);
        }
        if let Some((_, suffix)) = self.suffixes.last() {
            aggregate.merge(whole, suffix);
        }
        aggregate.merge(whole, &self.recent);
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
