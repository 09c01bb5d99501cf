//! One run of a plan, from the opening of its state directory to the closing. A job has another
//! after each restart.

use super::budget::Budget;
use super::crew::{Crew, crew};
use super::launch::Launch;
use super::loader::Loader;
use super::placement::Cpus;
use super::{Plan, Settings};
use crate::checkpoint::{
    Control, Coordinator, Inputs, Recovery, Replay, Report, Restored, Schedule, Scribe,
};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::Status;
use crate::time::{Clock, Resumed};
use std::sync::Arc;

pub(super) struct Run {
    pub coordinator: Coordinator,
    pub control: Arc<Control>,
    /// There is none unless the job journals an input.
    pub scribe: Option<Arc<Scribe>>,
    replay: Option<Arc<Replay>>,
    plan: Arc<Plan>,
}

/// How a run has ended.
pub(super) struct Ending {
    pub outcome: Result<Report>,
    /// Whether a replay has failed, and another would tell at which event.
    pub can_isolate: bool,
    /// Present if it ended in its replay. It has then left the pushes in their queues, so that a
    /// job that keeps failing there pushes back, and its journal does not grow.
    unwritten: Option<Arc<Scribe>>,
}

impl Run {
    /// Opens the state directory. A simulation has no `background`, as it has no threads.
    pub fn open(plan: &Arc<Plan>, background: Option<Cpus>) -> Result<(Run, Launch)> {
        plan.hub.metrics.begin_run();
        let Settings { state_dir, fingerprint, checkpoints, cores, .. } = &plan.settings;
        let (declared, wakers) = (plan.states(), plan.hub.wakers().to_vec());
        // Without a state directory there is no need to ask the system.
        let budget =
            Budget::new(plan.settings.memory_bytes.or(state_dir.is_none().then_some(usize::MAX)));
        let (mut store, restored) = match state_dir {
            Some(dir) => {
                let (disk, options) = (plan.settings.disk(), &checkpoints.store);
                let (mut store, restored) =
                    Restored::open(disk, dir, options, fingerprint, &declared, &plan.changes)?;
                store.set_compaction_memory(budget.compaction_bytes());
                if plan.settings.compacts_eagerly {
                    store.compact_eagerly();
                }
                (Some(store), restored)
            }
            None => (None, Restored::nothing(&declared)),
        };
        plan.hub.set_status(Status::Restoring);
        let mut clock = Resumed::after(restored.time(), &plan.settings.clock);
        plan.inputs.journal.begin_run(&plan.inputs, restored.time());
        let recover = |store| Recovery::open(store, &restored, &plan.inputs, &plan.changes, &clock);
        let live_store = store.as_mut().filter(|_| !plan.settings.is_offline);
        let Recovery { scribe, replay, mark } =
            live_store.map(recover).transpose()?.unwrap_or_default();
        if let Some(replay) = &replay {
            clock = Arc::clone(&replay.clock) as Arc<dyn Clock>;
        }

        let crews: Vec<Crew> =
            plan.chains.iter().map(|it| crew(it.as_ref(), wakers.len(), cores)).collect();
        let loader = Loader::new(&restored, plan, &crews, wakers.len())?;
        let control = Arc::new(Control::new(wakers, budget.log_bytes()));
        control.set_replaying(replay.is_some());
        let schedule = Schedule {
            clock: Arc::clone(&plan.settings.clock),
            policy: checkpoints.clone(),
            processing_clock: Arc::clone(&clock),
            inputs: Arc::clone(&plan.inputs),
            metrics: Arc::clone(plan.hub.metrics.registry()),
            scribe: scribe.clone(),
            journal_end: mark,
        };
        let (commands, tallies) = (Arc::clone(&control), plan.tallies.clone());
        let coordinator =
            Coordinator::new(store, &restored, fingerprint, commands, schedule, tallies)?;
        plan.hub.time_checkpoints_by(Some(&coordinator.deadline));
        let launch = Launch {
            plan: Arc::clone(plan),
            control: Arc::clone(&control),
            replay: replay.clone(),
            shared: Default::default(),
            restored,
            loader,
            clock,
            crews,
            budget,
            background,
        };
        Ok((Run { coordinator, control, scribe, replay, plan: Arc::clone(plan) }, launch))
    }

    /// Loses all that the death of the process would, once the workers are gone.
    pub fn crash(self, cause: &Error) {
        let inputs = &self.plan.inputs;
        self.plan.hub.time_checkpoints_by(None);
        self.plan.hub.metrics.end_run(Some(cause));
        self.scribe.iter().for_each(|scribe| scribe.crash(inputs, cause));
        drop(inputs.purge(false, cause));
    }

    /// Closes the state directory, once the workers are gone. The inputs are then ready for another
    /// run, unless they have been shut.
    pub fn end(self, outcome: Result<Report>) -> Ending {
        let Run { coordinator, scribe, replay, plan, .. } = self;
        plan.hub.time_checkpoints_by(None);
        let (outcome, can_isolate) = match replay.filter(|_| coordinator.has_started()) {
            Some(replay) => replay.end_run(outcome),
            None => (outcome, false),
        };
        plan.hub.metrics.end_run(outcome.as_ref().err());
        let mut ending = Ending { outcome, can_isolate, unwritten: None };
        if !coordinator.has_started() {
            return ending;
        }
        let ended = || Error::new(ErrorKind::Ended, "the job has ended");
        let cause = ending.outcome.as_ref().err().cloned().unwrap_or_else(ended);
        let mut purged = plan.inputs.purge(false, &cause);
        match scribe {
            Some(scribe) if coordinator.is_live() => {
                let (written, queued) = scribe.end_run(&plan.inputs, &cause);
                ending.outcome = ending.outcome.and_then(|report| written.map(|()| report));
                purged.extend(queued);
            }
            scribe => ending.unwritten = scribe,
        }
        // Before the requests that were queued are dropped, so that their senders are told why.
        ending.outcome.as_ref().err().inspect(|error| plan.hub.fail(error));
        drop(purged);
        ending
    }
}

impl Ending {
    pub fn failed(error: Error) -> Self {
        Ending { outcome: Err(error), can_isolate: false, unwritten: None }
    }

    /// Makes it the job's last run.
    pub fn conclude(self, inputs: &Inputs) -> Result<Report> {
        inputs.shut(self.outcome.as_ref().err());
        let written = self.unwritten.map_or(Ok(false), |scribe| scribe.write());
        self.outcome.and_then(|report| written.map(|_| report))
    }
}
