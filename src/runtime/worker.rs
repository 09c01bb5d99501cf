//! One worker: an instance of every operator, a range of key groups, and a step that never blocks.

use super::plan::Launch;
use super::{Operator, Setup, Step, StepContext, lock};
use crate::checkpoint::{Barrier, Catalog, Control, Message, Phase, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use std::ops::Range;
use std::sync::{Arc, mpsc};
use swiftrill_state::{Block, KEY_GROUPS, SaveFailure, Saver, StateId};

/// How many entries a step logs: a few microseconds' worth, so that input never waits long.
const SAVED_PER_STEP: usize = 128;

/// The worker that owns a key group.
#[inline]
pub(crate) fn owner_of(group: u16, workers: usize) -> usize {
    usize::from(group) * workers / usize::from(KEY_GROUPS)
}

fn groups_of(worker: usize, workers: usize) -> Range<u16> {
    let first = |worker: usize| (worker * usize::from(KEY_GROUPS)).div_ceil(workers) as u16;
    first(worker)..first(worker + 1)
}

struct Instance {
    label: Arc<str>,
    states: Arc<[StateId]>,
    operator: Box<dyn Operator>,
}

/// This worker's part of the checkpoint in flight.
struct Cut {
    snapshot: Snapshot,
    /// How many operators the barrier has passed.
    passed: usize,
    /// Those of them that have entries left to log.
    saving: Vec<usize>,
}

pub(super) struct Worker {
    instances: Vec<Instance>,
    cx: StepContext,
    cut: Option<Cut>,
    is_reading: bool,
    is_durable: bool,
    catalog: Arc<Catalog>,
    control: Arc<Control>,
    messages: mpsc::Sender<Message>,
}

impl Worker {
    /// Builds the operators and restores their state.
    pub fn build(launch: &Launch, index: usize) -> Result<Worker> {
        let catalog = Arc::clone(&launch.restored.catalog);
        let mut setup = Setup::new(launch, index);
        let mut instances = Vec::new();
        for node in &launch.plan.nodes {
            let states: Arc<[_]> = node.states.iter().map(|spec| catalog.id(&spec.name)).collect();
            (setup.label, setup.states) = (Arc::clone(&node.label), Arc::clone(&states));
            setup.node = instances.len();
            let operator = Error::contain(&node.label, || lock(&node.factory)(&mut setup))?;
            instances.push(Instance { label: Arc::clone(&node.label), states, operator });
        }
        let groups = groups_of(index, setup.host.workers());
        Error::contain("the restore", || {
            Ok(launch.restored.replay(groups.clone(), |record| {
                let owner = instances.iter_mut().find(|it| it.states.contains(&record.state()));
                owner.and_then(|it| it.operator.state()).map_or(Ok(()), |state| state.load(record))
            })?)
        })?;
        instances.iter_mut().filter_map(|it| it.operator.state()).for_each(|state| state.loaded());

        let worker = Worker {
            instances,
            cx: StepContext { saver: Saver::new(groups), open_sources: setup.sources },
            cut: None,
            is_reading: true,
            is_durable: setup.host.is_durable(),
            catalog,
            control: Arc::clone(&launch.control),
            messages: launch.plan.messages.clone(),
        };
        worker.send(Message::Ready);
        Ok(worker)
    }

    pub fn should_exit(&self) -> bool {
        self.control.phase() == Phase::Exiting
    }

    /// Gives every operator a turn, sources first, and says whether any had work.
    pub fn step(&mut self) -> Result<bool> {
        if self.control.phase() == Phase::Starting
            || self.cut.is_some() && self.control.is_disk_behind()
        {
            return Ok(false);
        }
        let mut worked = false;
        for index in 0..self.instances.len() {
            let Instance { label, operator, .. } = &mut self.instances[index];
            match Error::contain(label, || operator.step(&mut self.cx))? {
                Step::Idle => continue,
                Step::Worked => {}
                Step::Barrier(barrier) => self.begin_snapshot(index, barrier)?,
            }
            worked = true;
        }
        if self.is_reading && self.cx.open_sources == 0 {
            self.is_reading = false;
            self.send(Message::Exhausted);
        }
        Ok(self.advance_cut()? || worked)
    }

    fn begin_snapshot(&mut self, index: usize, barrier: Barrier) -> Result<()> {
        let begin = || Cut { snapshot: Snapshot::new(barrier), passed: 0, saving: Vec::new() };
        let cut = self.cut.get_or_insert_with(begin);
        cut.passed += 1;
        let Instance { label, operator, .. } = &mut self.instances[index];
        if let Some(state) = operator.state() {
            Error::contain(label, || state.begin_snapshot(&mut cut.snapshot))?;
            cut.saving.extend(self.is_durable.then_some(index));
        }
        Ok(())
    }

    /// Logs a little more of the checkpoint, and reports it when it is whole.
    fn advance_cut(&mut self) -> Result<bool> {
        let Some(cut) = &mut self.cut else { return Ok(false) };
        let was_saving = !cut.saving.is_empty();
        if let Some(&index) = cut.saving.last() {
            let Instance { label, operator, .. } = &mut self.instances[index];
            let state = operator.state().expect("it began a snapshot");
            if Error::contain(label, || Ok(state.save_some(SAVED_PER_STEP, &mut self.cx.saver)))? {
                cut.saving.pop();
            }
        }
        if let Some(failure) = self.cx.saver.take_failure() {
            return Err(self.cannot_store(failure));
        }
        while let Some(block) = self.cx.saver.log().take_full() {
            self.send_block(block);
        }
        let is_whole = |cut: &mut Cut| cut.passed == self.instances.len() && cut.saving.is_empty();
        if let Some(cut) = self.cut.take_if(is_whole) {
            while let Some(block) = self.cx.saver.log().flush() {
                self.send_block(block);
            }
            self.send(Message::Snapshot(cut.snapshot));
        }
        Ok(was_saving)
    }

    fn cannot_store(&self, SaveFailure { state, key, cause }: SaveFailure) -> Error {
        let place = key.map_or("a key".into(), |key| format!("key {key}"));
        let context = format!("cannot store {place} of state `{}`", self.catalog.name(state));
        Error::new(ErrorKind::Storage, context).caused_by(cause)
    }

    fn send_block(&mut self, block: Block) {
        self.control.add_unwritten(block.len());
        self.send(Message::Block(block));
        if let Some(spare) = self.control.spare_blocks.pop() {
            self.cx.saver.log().recycle(spare);
        }
    }

    fn send(&self, message: Message) {
        // The coordinator is gone only once the job has ended, and then this worker exits.
        let _ = self.messages.send(message);
    }
}
