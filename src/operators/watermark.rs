//! A keyed operator's watermark. It is part of the checkpoint, so a restart does not change what
//! is late.

use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{Outputs, Setup};
use crate::time::Timestamp;
use swiftrill_state::StateId;

/// Every worker has the same one at an aligned barrier. Otherwise the lowest is restored, which
/// may fire a window again but skips none.
pub(crate) struct KeptWatermark {
    pub current: Timestamp,
    /// What it was before its last move in this run.
    pub earlier: Timestamp,
    state: StateId,
    worker: String,
}

impl KeptWatermark {
    /// The watermark that the operator with `state` had at the checkpoint.
    pub fn read(setup: &Setup<'_>, state: StateId) -> Result<Timestamp> {
        let kept = setup.restored.kept(state)?.into_iter().map(|(_, watermark)| watermark);
        Ok(kept.min().unwrap_or(Timestamp::MIN))
    }

    /// Also tells the operators downstream.
    pub fn restore(setup: &Setup<'_>, out: &mut impl Outputs) -> Result<Self> {
        // It is kept under the first part of the state, which may have been another back then.
        let mut current = Timestamp::MIN;
        for state in setup.states.iter() {
            current = current.max(Self::read(setup, *state)?);
        }
        if current > Timestamp::MIN {
            out.mark(current);
        }
        Ok(KeptWatermark {
            current,
            earlier: Timestamp::MIN,
            state: setup.states[0],
            worker: setup.host.worker().to_string(),
        })
    }

    /// Says whether the watermark moved.
    #[inline]
    pub fn advance(&mut self, watermark: Timestamp) -> bool {
        let moves = watermark > self.current;
        if moves {
            self.earlier = std::mem::replace(&mut self.current, watermark);
        }
        moves
    }

    pub fn keep(&self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.keep(self.state, &self.worker, &self.current)
    }
}
