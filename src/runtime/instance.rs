//! A worker's operators, and the state that they share: its log and its memory.

use super::Operator;
use crate::checkpoint::Share;
use crate::error::{Error, Result};
use crate::metrics::Meter;
use std::rc::Rc;
use std::sync::Arc;
use swiftrill_state::{Memory, Relief, Saver};

/// A step goes on after this many tries in a row that free nothing, rather than search further.
const FRUITLESS_TRIES: usize = 256;
/// How many spilled entries a step moves to get disk space back, unless it has evicted more.
const COLLECTED_PER_STEP: usize = 128;

pub(super) struct Instance {
    pub label: Arc<str>,
    /// Its place in the plan.
    pub node: usize,
    /// Its id in the metrics.
    pub id: usize,
    pub operator: Box<dyn Operator>,
    /// Its place among the worker's savers.
    pub saver: usize,
    pub share: Share,
    pub meter: Arc<Meter>,
    pub is_entrance: bool,
    /// Whether the barrier of the checkpoint in flight has passed it.
    pub is_past_barrier: bool,
}

/// Keeps a worker within its share of the budget. Its hand goes round the entries of all the
/// operators, so whichever has gone unused leaves first.
pub(super) struct Steward {
    pub memory: Rc<Memory>,
    hand: usize,
}

impl Steward {
    pub fn new(memory: Memory) -> Self {
        Steward { memory: Rc::new(memory), hand: 0 }
    }

    /// Frees what has been taken beyond the share, and says whether there was any work.
    #[inline]
    pub fn tend(&mut self, instances: &mut [Instance], savers: &mut [Saver]) -> Result<bool> {
        let (mut freed, mut fruitless, mut laps) = (0, 0, 0);
        while self.memory.is_short() && fruitless < FRUITLESS_TRIES && laps <= instances.len() {
            let Instance { label, operator, saver, is_past_barrier, .. } =
                &mut instances[self.hand];
            let relief = match operator.state() {
                Some(state) => Error::contain(label, || {
                    Ok(state.relieve(&mut savers[*saver], !*is_past_barrier)?)
                })?,
                None => Relief::NONE,
            };
            freed += relief.entries;
            fruitless = if relief.entries == 0 { fruitless + 1 } else { 0 };
            laps += usize::from(relief.has_lapped);
            self.hand = (self.hand + usize::from(relief.has_lapped)) % instances.len();
        }
        Ok(self.memory.collect_some(COLLECTED_PER_STEP)? || freed > 0)
    }
}
