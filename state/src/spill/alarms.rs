//! The spilled entries of a table in the order of their alarms, in bounded memory.
//!
//! The newest are in a heap. When that is full it is written to the log as a sorted run, of which
//! only the next item stays in memory. An item may be for an entry that has since been taken.

use super::chunks::{Chunks, NOWHERE, Place};
use crate::error::Result;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const ITEM_BYTES: usize = 16;
/// The heap takes at most this share of a chunk.
const RUNS_PER_CHUNK: usize = 8;
/// Runs count as waste. Shorter ones could outweigh their entries, and collecting would never end.
const SHORTEST_RUN: usize = 8;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    /// The time of item `next`.
    time: i64,
    frame: Place,
    next: usize,
    len: usize,
}

#[derive(Default)]
pub(super) struct AlarmQueue {
    fresh: BinaryHeap<Reverse<(i64, Place)>>,
    runs: BinaryHeap<Reverse<Run>>,
}

fn item(run: &[u8], index: usize) -> (i64, Place) {
    let word = |at: usize| std::array::from_fn(|byte| run[index * ITEM_BYTES + at + byte]);
    (i64::from_le_bytes(word(0)), Place::from_le_bytes(word(8)))
}

impl AlarmQueue {
    pub fn earliest(&self) -> Option<i64> {
        let fresh = self.fresh.peek().map(|Reverse((time, _))| *time);
        fresh.into_iter().chain(self.runs.peek().map(|Reverse(run)| run.time)).min()
    }

    #[inline]
    pub fn push(&mut self, time: i64, place: Place, chunks: &mut Chunks) -> Result<()> {
        self.fresh.push(Reverse((time, place)));
        if self.fresh.len() < SHORTEST_RUN.max(chunks.chunk_bytes() / RUNS_PER_CHUNK / ITEM_BYTES) {
            return Ok(());
        }
        let mut items: Vec<_> = self.fresh.drain().map(|Reverse(item)| item).collect();
        items.sort_unstable();
        let words =
            items.iter().flat_map(|(time, place)| [time.to_le_bytes(), place.to_le_bytes()]);
        let frame =
            chunks.append(NOWHERE, 0, words.collect::<Vec<_>>().as_flattened(), false)?.start;
        // A run follows its entries, so by the time that it is dropped they have all been moved.
        self.runs.retain(|Reverse(run)| run.frame >= chunks.start());
        self.runs.push(Reverse(Run { time: items[0].0, frame, next: 0, len: items.len() }));
        Ok(())
    }

    /// Removes an earliest item, of which there is one, and returns its place.
    pub fn pop(&mut self, chunks: &Chunks) -> Result<Place> {
        let earliest = self.earliest();
        if let Some(&Reverse((_, place))) = self.fresh.peek().filter(|it| Some(it.0.0) == earliest)
        {
            self.fresh.pop();
            return Ok(place);
        }
        let run = self.runs.pop().filter(|Reverse(run)| run.frame >= chunks.start());
        let Some(Reverse(Run { frame, next, len, .. })) = run else { return Ok(NOWHERE) };
        let items = if next == 0 { chunks.frame(frame)?.1 } else { chunks.after_head(frame) };
        if next + 1 < len {
            self.runs.push(Reverse(Run {
                time: item(items, next + 1).0,
                frame,
                next: next + 1,
                len,
            }));
        }
        Ok(item(items, next).1)
    }
}
