//! A keyed operator's watermark. It is part of the checkpoint, so a restart does not change what
//! is late.

use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{Outputs, Setup};
use crate::time::Timestamp;
use swiftrill_state::StateId;

const KEY: &str = "watermark";

pub(super) struct KeptWatermark {
    pub current: Timestamp,
    /// Every worker has had the same watermarks by a barrier, so only the first stores its own.
    state: Option<StateId>,
}

impl KeptWatermark {
    /// The watermark that the operator with `state` had at the checkpoint.
    pub fn read(setup: &Setup<'_>, state: StateId) -> Result<Timestamp> {
        Ok(setup.restored.kept(state)?.pop().map_or(Timestamp::MIN, |(_, watermark)| watermark))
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
        Ok(KeptWatermark { current, state: (setup.host.worker() == 0).then_some(setup.states[0]) })
    }

    /// Says whether the watermark moved.
    #[inline]
    pub fn advance(&mut self, watermark: Timestamp) -> bool {
        let moves = watermark > self.current;
        self.current = self.current.max(watermark);
        moves
    }

    pub fn keep(&self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        self.state.map_or(Ok(()), |state| snapshot.keep(state, KEY, &self.current))
    }
}
