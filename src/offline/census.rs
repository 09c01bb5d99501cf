//! How large states and keys are. A size is that of the encoded key, elements and values, without the log's
//! framing and history.

use super::walk::Walk;
use super::{Checkpoint, Datum, Overview, Select, StateDir, StoredState};
use crate::error::Result;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use swiftrill_state::Lifetime;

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
        walk.lifetimes(|key, records| {
            let mut add = |steps: Range<usize>, more_keys: i64, more_bytes: usize| {
                for (step, sign) in [(steps.start, 1), (steps.end, -1)] {
                    if let Some(parts) = growth.get_mut(step) {
                        let (keys, bytes) = &mut parts[records[0].part as usize];
                        (*keys, *bytes) =
                            (*keys + sign * more_keys, *bytes + sign * more_bytes as i64);
                    }
                }
            };
            let mut counted_to = 0;
            for Lifetime { steps, bytes, .. } in records {
                add(steps.clone(), 0, *bytes);
                if steps.end > counted_to {
                    add(steps.start.max(counted_to)..steps.end, 1, key.len());
                    counted_to = steps.end;
                }
            }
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
        walk.lifetimes(|key, records| {
            let bytes = key.len() + records.iter().map(|it| it.bytes).sum::<usize>();
            let (bytes, part) = (Reverse(bytes as u64), records[0].part);
            let beats = |it: &(_, _, Vec<u8>)| (bytes, part, key) < (it.0, it.1, &it.2[..]);
            if largest.len() < count || largest.peek().is_some_and(beats) {
                largest.push((bytes, part, key.into()));
            }
            if largest.len() > count {
                largest.pop();
            }
        })?;
        let size = |(Reverse(bytes), part, key)| KeySize { state: walk.state(0, part), bytes, key };
        Ok(largest.into_sorted_vec().into_iter().map(size).collect())
    }
}
