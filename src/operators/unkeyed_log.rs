//! The log of state that belongs to no key. Every worker reads all of it in a restore.

use crate::checkpoint::Snapshot;
use crate::error::BoxError;
use crate::runtime::Setup;
use swiftrill_state::{
    Change, CodecError, Record, Save, Saver, StateId, UNKEYED_GROUP, decode_key,
};

pub(super) struct UnkeyedLog {
    states: Box<[StateId]>,
    /// There is none without a state directory.
    saver: Option<Saver>,
}

impl UnkeyedLog {
    pub fn new(states: &[StateId], setup: &Setup<'_>) -> Self {
        let saver = setup.host.is_durable().then(|| Saver::new(UNKEYED_GROUP..UNKEYED_GROUP + 1));
        UnkeyedLog { states: states.into(), saver }
    }

    pub fn is_durable(&self) -> bool {
        self.saver.is_some()
    }

    /// The slot that `record` changes and the change, if it is to one of these states.
    pub fn read<'r>(&self, record: &Record<'r>) -> Result<Option<(u32, Change<'r>)>, CodecError> {
        let change = Change::of(record, &self.states);
        change.map(|(slot, change)| Ok((decode_key(slot)?, change))).transpose()
    }

    /// Adds what has changed in `cell` to the checkpoint, in one piece.
    pub fn save(
        &mut self,
        slot: u32,
        cell: &mut impl Save,
        snapshot: &mut Snapshot,
    ) -> Result<(), BoxError> {
        let Some(saver) = &mut self.saver else { return Ok(()) };
        saver.save_unkeyed(slot, &self.states, cell);
        if let Some(failure) = saver.take_failure() {
            return Err(format!("cannot store its state: {}", failure.cause).into());
        }
        snapshot.blocks.extend(saver.log().flush());
        Ok(())
    }
}
