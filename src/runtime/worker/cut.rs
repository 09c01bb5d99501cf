//! A worker's part of a checkpoint: it is fixed as the barrier passes, and logged in slices.

use super::{SAVED_PER_STEP, Worker};
use crate::checkpoint::{Barrier, Message, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::instance::Instance;
use swiftrill_state::{Block, SaveFailure};

/// This worker's part of the checkpoint in flight.
pub(super) struct Cut {
    snapshot: Snapshot,
    /// How many operators the barrier has passed.
    passed: usize,
    /// Those of them that have entries left to log.
    saving: Vec<usize>,
}

impl Cut {
    pub fn new(barrier: Barrier) -> Self {
        Cut { snapshot: Snapshot::new(barrier), passed: 0, saving: Vec::new() }
    }
}

impl Worker {
    /// What changes after a barrier cannot be logged until its checkpoint is complete. With no more
    /// room for it, the operators that the barrier has passed wait: the checkpoint needs nothing
    /// more of them. Says whether that is so, and then whether it has passed them all.
    #[inline]
    pub(super) fn hold(&self) -> Option<bool> {
        let memory = &self.steward.as_ref()?.memory;
        if self.cut.is_some() {
            return memory.is_overrun().then_some(false);
        }
        let is_done = || self.control.barrier_after(self.last_barrier).is_none();
        (self.control.is_commit_behind() && is_done()).then_some(true)
    }

    pub(super) fn begin_snapshot(&mut self, index: usize, barrier: Barrier) -> Result<()> {
        let cut = self.cut.get_or_insert_with(|| Cut::new(barrier));
        cut.passed += 1;
        let Instance { label, operator, share, is_past_barrier, .. } = &mut self.instances[index];
        (share.half, *is_past_barrier) = (share.half ^ 1, true);
        if let Some(state) = operator.state() {
            Error::contain(label, || state.begin_snapshot(&mut cut.snapshot))?;
            cut.saving.extend(self.is_durable.then_some(index));
        }
        let is_aligned = cut.passed == self.instances.len();
        for block in std::mem::take(&mut cut.snapshot.blocks) {
            self.send_block(block);
        }
        if is_aligned {
            self.note_alignment();
        }
        Ok(())
    }

    /// Logs a little more of the checkpoint, and reports it when it is whole.
    pub(super) fn advance_cut(&mut self, entries: usize) -> Result<bool> {
        let Some(cut) = &mut self.cut else { return Ok(false) };
        let was_saving = !cut.saving.is_empty();
        if let Some(&index) = cut.saving.last() {
            let Instance { label, operator, saver, .. } = &mut self.instances[index];
            let (state, saver) = (operator.state().expect("it began"), &mut self.savers[*saver]);
            // Until the checkpoint is complete, an entry that has changed again cannot be spilled.
            let is_short = self.steward.as_ref().is_some_and(|it| it.memory.is_short());
            let limit = if is_short { 16 * SAVED_PER_STEP } else { entries };
            if Error::contain(label, || Ok(state.save_some(limit, saver)))? {
                cut.saving.pop();
            }
        }
        let is_whole = cut.passed == self.instances.len() && cut.saving.is_empty();
        for saver in 0..self.savers.len() {
            self.send_log(saver, is_whole)?;
        }
        if let Some(cut) = self.cut.take_if(|_| is_whole) {
            self.instances.iter_mut().for_each(|it| it.is_past_barrier = false);
            self.take_census(self.profiler.registry.now());
            self.last_barrier = cut.snapshot.barrier.id;
            self.send(Message::Snapshot(self.index, cut.snapshot));
        }
        Ok(was_saving)
    }

    /// Sends a saver's full blocks to the disk, or all that it has.
    pub(super) fn send_log(&mut self, saver: usize, all: bool) -> Result<()> {
        if let Some(failure) = self.savers[saver].take_failure() {
            return Err(self.cannot_store(failure));
        }
        loop {
            let log = self.savers[saver].log();
            let Some(block) = (if all { log.flush() } else { log.take_full() }) else {
                return Ok(());
            };
            self.control.spare_blocks.pop().into_iter().for_each(|spare| log.recycle(spare));
            self.send_block(block);
        }
    }

    fn cannot_store(&self, SaveFailure { state, key, cause }: SaveFailure) -> Error {
        let place = key.map_or("a key".into(), |key| format!("key {key}"));
        let context = format!("cannot store {place} of state `{}`", self.catalog.name(state));
        Error::new(ErrorKind::Storage, context).caused_by(cause)
    }

    fn send_block(&self, block: Block) {
        self.control.add_unwritten(block.len());
        self.send(Message::Block { block, after: self.last_barrier });
    }
}
