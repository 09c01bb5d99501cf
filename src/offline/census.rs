//! How large states and keys are. A size is that of the encoded key and values, without the log's
//! framing and history.

use super::assemble::Entries;
use super::walk::Walk;
use super::{Checkpoint, Datum, Overview, Select, StateDir, StoredState};
use crate::error::Result;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The size of one state in one checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateSize {
    /// The state's name.
    pub state: String,
    /// How many keys have anything in it.
    pub keys: u64,
    /// The size of those keys and of what they have.
    pub bytes: u64,
}

/// The size of one key in one state.
#[derive(Clone, Debug)]
pub struct KeySize<'a> {
    /// The state.
    pub state: &'a StoredState,
    /// The size of the key and of what it has.
    pub bytes: u64,
    key: Vec<u8>,
}

impl KeySize<'_> {
    /// The key.
    pub fn key(&self) -> Datum<'_> {
        Datum::new(&self.key, &self.state.key)
    }
}

/// Tells the size of the key in each part where it has entries.
#[inline]
fn weigh(key: &[u8], entries: &Entries, mut each: impl FnMut(u32, u64)) {
    let mut entries = entries.iter().peekable();
    while let Some((place, value)) = entries.next() {
        let mut bytes = key.len() + value.len();
        while let Some((_, value)) = entries.next_if(|(next, _)| next.part == place.part) {
            bytes += value.len();
        }
        each(place.part, bytes as u64);
    }
}

impl StateDir {
    /// The [checkpoints](Self::checkpoints), each with the sizes of its states. It reads the whole
    /// history once.
    ///
    /// # Errors
    ///
    /// If a log is damaged.
    pub fn sizes(&self) -> Result<Vec<(Overview, Vec<StateSize>)>> {
        let series = self.open_all(self.checkpoints()?)?;
        let walk = Walk::new(series.iter().collect(), &Select::all(), false, &*self.meter)?;
        // What each step adds to the keys and the bytes of each part.
        let mut growth = vec![vec![(0_i64, 0_i64); walk.parts()]; series.len()];
        walk.turns(|turn| {
            for (entries, sign) in [(turn.before, -1), (turn.after, 1)] {
                weigh(turn.key, entries, |part, size| {
                    let (keys, bytes) = &mut growth[turn.step][part as usize];
                    (*keys, *bytes) = (*keys + sign, *bytes + sign * size as i64);
                });
            }
            Ok(())
        })?;
        let mut totals = vec![(0, 0); walk.parts()];
        let sum_up = |(step, checkpoint): (usize, &Checkpoint)| {
            for ((keys, bytes), more) in totals.iter_mut().zip(&growth[step]) {
                (*keys, *bytes) = (*keys + more.0, *bytes + more.1);
            }
            let size = |(part, state): (usize, &StoredState)| {
                let (keys, bytes) = totals[part];
                StateSize { state: state.name().into(), keys: keys as u64, bytes: bytes as u64 }
            };
            (checkpoint.overview.clone(), walk.states(step).map(size).collect())
        };
        Ok(series.iter().enumerate().map(sum_up).collect())
    }
}

impl Checkpoint {
    /// The `count` largest of the selected keys, largest first.
    ///
    /// # Errors
    ///
    /// If a selected state is not there, or the log is damaged.
    pub fn largest(&self, select: &Select, count: usize) -> Result<Vec<KeySize<'_>>> {
        let walk = self.walk(select)?;
        // The smallest is on top.
        let mut largest = BinaryHeap::<(Reverse<u64>, u32, Vec<u8>)>::new();
        walk.turns(|turn| {
            weigh(turn.key, turn.after, |part, bytes| {
                let beats = |it: &(_, _, Vec<u8>)| {
                    (Reverse(bytes), part, turn.key) < (it.0, it.1, &it.2[..])
                };
                if largest.len() < count || largest.peek().is_some_and(beats) {
                    largest.push((Reverse(bytes), part, turn.key.into()));
                }
                if largest.len() > count {
                    largest.pop();
                }
            });
            Ok(())
        })?;
        let size = |(Reverse(bytes), part, key)| KeySize { state: walk.state(0, part), bytes, key };
        Ok(largest.into_sorted_vec().into_iter().map(size).collect())
    }
}
