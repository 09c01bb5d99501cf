//! Complete matches that wait their turn under a skip strategy, earliest start first.
//!
//! Of several matches with one start, the first out usually discards the rest. Flink leaves that
//! tie to a textbook binary heap. `std`'s sifts differently, and would pick other matches.

use super::trails::{EventId, StepId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Complete {
    pub start: EventId,
    pub last: StepId,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Queue(Vec<Complete>);

impl Queue {
    /// The one that comes out next is first.
    pub fn as_slice(&self) -> &[Complete] {
        &self.0
    }

    pub fn push(&mut self, complete: Complete) {
        let mut at = self.0.len();
        self.0.push(complete);
        while at > 0 && complete.start < self.0[(at - 1) / 2].start {
            self.0.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    pub fn remove_first(&mut self) {
        self.0.swap_remove(0);
        self.sink(0);
    }

    pub fn discard_before(&mut self, start: EventId, discard: impl FnMut(Complete)) {
        if self.0.first().is_some_and(|first| first.start < start) {
            self.0.extract_if(.., |it| it.start < start).for_each(discard);
            (0..self.0.len() / 2).rev().for_each(|at| self.sink(at));
        }
    }

    fn sink(&mut self, mut at: usize) {
        let heap = &mut self.0;
        while let Some(child) = (2 * at + 1..heap.len()).take(2).min_by_key(|it| heap[*it].start)
            && heap[child].start < heap[at].start
        {
            heap.swap(at, child);
            at = child;
        }
    }
}
