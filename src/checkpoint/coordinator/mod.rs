//! Decides when barriers go out, gathers what the workers cut, and commits it.
//!
//! It is a value that is fed messages. It blocks on the disk and on sinks, so it never runs on a
//! worker's thread outside a simulation.

mod commit;

use super::snapshot::Totals;
use super::{
    Barrier, Catalog, Control, Inputs, Message, Phase, Policy, Reply, Report, Restored, Scribe,
    Snapshot, Tally,
};
use crate::error::{Error, Result};
use crate::hub::{Deadline, Status};
use crate::lifecycle;
use crate::metrics::{Registry, Stage};
use crate::time::{Clock, Timestamp};
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::{Block, Checkpoint, Compaction, JournalMark, Progress, Store, Summary};

pub(crate) struct Schedule {
    pub clock: Arc<dyn Clock>,
    pub policy: Policy,
    /// Dates the checkpoints.
    pub processing_clock: Arc<dyn Clock>,
    pub inputs: Arc<Inputs>,
    pub metrics: Arc<Registry>,
    pub scribe: Option<Arc<Scribe>>,
    /// Where the journal ends for the whole run, if it has no scribe.
    pub journal_end: JournalMark,
}

struct InFlight {
    /// Blocks of the next checkpoint, which spilling has made early.
    deferred: Vec<Block>,
    snapshots: Vec<Snapshot>,
    replies: Vec<Reply<u64>>,
    began: Timestamp,
    /// The pushes that it covers.
    cut: u64,
}

pub(crate) struct Coordinator {
    store: Option<Store>,
    control: Arc<Control>,
    schedule: Schedule,
    pub deadline: Arc<Deadline>,
    /// The newest summary in the store, or the blank from which the first is made.
    committed: Summary,
    catalog: Arc<Catalog>,
    /// The progress of dormant states, which every checkpoint repeats.
    dormant: Vec<Progress>,
    /// What migrations made, until the workers have restored it.
    migrated: Option<Arc<Checkpoint>>,
    totals: Totals,
    tallies: Vec<Arc<dyn Tally>>,
    /// The half of each tally that the next checkpoint closes.
    half: usize,
    report: Report,
    /// The log since the last checkpoint.
    appended_bytes: u64,
    workers_starting: usize,
    workers_reading: usize,
    is_live: bool,
    /// Whether the last checkpoint added to the log.
    is_logging: bool,
    stopping: bool,
    draining: bool,
    last_barrier: u64,
    /// That barrier, until its output is committed.
    unfinished: Option<u64>,
    requests: Vec<Reply<u64>>,
    in_flight: Option<InFlight>,
    done: bool,
}

impl Coordinator {
    pub fn new(
        store: Option<Store>,
        restored: &Restored,
        fingerprint: &str,
        control: Arc<Control>,
        schedule: Schedule,
        tallies: Vec<Arc<dyn Tally>>,
    ) -> Result<Self> {
        tallies.iter().try_for_each(|it| it.restore(restored, restored.catalog.id(it.name())))?;
        let committed = restored.summary().cloned().unwrap_or_else(|| Summary {
            id: 0,
            time: i64::MIN,
            finished: false,
            fingerprint: fingerprint.into(),
            ..Summary::default()
        });
        let totals = restored.kept(Catalog::TOTALS)?.pop().map(|(_, totals)| totals);
        let timeout = if store.is_some() { schedule.policy.timeout } else { Duration::MAX };
        Ok(Coordinator {
            last_barrier: store.as_ref().map_or(0, Store::last_id),
            store,
            deadline: Arc::new(Deadline::new(timeout)),
            catalog: Arc::clone(&restored.catalog),
            dormant: restored.dormant(),
            migrated: restored.migrated.clone(),
            totals: totals.unwrap_or_default(),
            tallies,
            half: 0,
            appended_bytes: 0,
            report: Report { restored: restored.summary().map(|it| it.id), ..Report::default() },
            workers_starting: control.wakers.len(),
            workers_reading: control.wakers.len(),
            is_live: false,
            is_logging: false,
            stopping: false,
            draining: false,
            unfinished: None,
            requests: Vec::new(),
            in_flight: None,
            done: false,
            committed,
            control,
            schedule,
        })
    }

    /// The report, once the last checkpoint is committed.
    pub fn outcome(&self) -> Option<Report> {
        let Totals { records_read, late_records } = self.totals;
        self.done.then(|| Report { records_read, late_records, ..self.report.clone() })
    }

    /// Whether every worker has restored its state.
    pub fn has_started(&self) -> bool {
        self.workers_starting == 0
    }

    /// Whether the run has also replayed its journal, and so takes new input.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// The checkpoint that has begun and is not complete, if the job stores any.
    pub fn unfinished(&self) -> Option<u64> {
        self.unfinished.filter(|_| self.store.is_some())
    }

    pub fn has_committed(&self) -> bool {
        self.report.checkpoints > 0
    }

    /// Whether state is changing, and the log has not grown too far for lack of a compaction.
    pub fn can_put_off_compaction(&self) -> bool {
        self.is_logging && self.store.as_ref().is_some_and(Store::can_put_off_compaction)
    }

    /// Work for another thread, which answers with [`Message::Compacted`].
    pub fn compaction(&mut self) -> Option<Compaction> {
        let is_free = self.workers_starting == 0 && !self.done && self.in_flight.is_none();
        self.store.as_mut().filter(|_| is_free)?.compaction()
    }

    pub fn handle(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Ready => {
                self.workers_starting -= 1;
                if self.has_started() {
                    self.start()?;
                }
            }
            Message::Replayed => self.go_live(),
            Message::Exhausted => self.workers_reading -= 1,
            Message::Block { block, after } => match &mut self.in_flight {
                Some(in_flight) if after == self.last_barrier => {
                    self.control.defer(block.len());
                    in_flight.deferred.push(block);
                }
                _ => self.append(block)?,
            },
            Message::Snapshot(worker, snapshot) => {
                self.deadline.left()?;
                self.deadline.heard_from(worker);
                let workers = self.control.wakers.len();
                let in_flight = self.in_flight.as_mut().expect("a barrier was sent");
                let barrier = snapshot.barrier;
                in_flight.snapshots.push(snapshot);
                if let Some(all) = self.in_flight.take_if(|it| it.snapshots.len() == workers) {
                    self.is_logging = self.store.as_ref().is_some_and(Store::has_increment);
                    self.complete(barrier, all)?;
                }
            }
            Message::Compacted(compacted) => {
                self.store.as_mut().expect("the store offered it").adopt(compacted?);
            }
            Message::Failed(error) => return Err(error),
            Message::Checkpoint(reply) => self.requests.push(reply),
            Message::Hold(id, reply) => {
                let store = self.store.as_mut().expect("only a durable job is asked");
                let _ = reply.send(store.hold(id).map_err(Error::from));
            }
            Message::Stop => self.stopping = true,
            Message::Drain => self.draining = true,
            Message::Cancel => self.done = true,
        }
        if self.has_started() && std::mem::take(&mut self.draining) {
            self.control.enter(Phase::Draining);
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        if let Some(store) = &mut self.store {
            store.catch_up()?;
            self.migrated.take().map_or(Ok(()), |it| store.append_all(&it))?;
        }
        self.report.restored.into_iter().for_each(lifecycle::restored);
        match self.control.is_replaying() {
            true => _ = self.schedule.inputs.hub().set_status(Status::Replaying),
            false => self.go_live(),
        }
        self.control.enter(Phase::Running);
        Ok(())
    }

    /// No barrier goes out before this: it would wait for the whole replay, and might time out.
    fn go_live(&mut self) {
        self.is_live = true;
        self.schedule_next();
        if self.schedule.scribe.as_ref().is_some_and(|scribe| !scribe.begin()) {
            self.control.set_next_barrier(Timestamp::MIN);
        }
        self.control.set_replaying(false);
        lifecycle::ready();
        self.schedule.inputs.hub().set_status(Status::Ready);
        self.control.wake_all();
    }

    /// Sends a barrier if one is due. Returns how long it can wait if no message comes.
    pub fn poll(&mut self) -> Result<Duration> {
        if !self.is_live || self.in_flight.is_some() || self.done {
            return self.deadline.left();
        }
        let wait = match self.store {
            Some(_) => self.control.next_barrier().since(self.schedule.clock.now()),
            None => Duration::MAX,
        };
        let is_last = self.stopping || self.workers_reading == 0;
        if !is_last && !wait.is_zero() && self.requests.is_empty() {
            return Ok(wait);
        }
        self.last_barrier += 1;
        self.unfinished = Some(self.last_barrier);
        self.schedule_next();
        let replies = std::mem::take(&mut self.requests);
        if is_last {
            self.schedule.inputs.shut(None);
        }
        self.deadline.begin(self.last_barrier, self.control.wakers.len());
        if self.store.is_some() {
            self.schedule.metrics.begin_checkpoint(self.last_barrier);
        }
        let barrier = Barrier { id: self.last_barrier, is_last };
        self.in_flight = Some(InFlight {
            cut: self.schedule.inputs.journal.cut(|| self.control.request(barrier)),
            deferred: Vec::new(),
            snapshots: Vec::new(),
            replies,
            began: self.schedule.clock.now(),
        });
        self.deadline.left()
    }

    /// How long the checkpoint in flight has taken by the job's clock.
    pub fn waited(&self) -> Duration {
        self.in_flight
            .as_ref()
            .map_or(Duration::ZERO, |it| self.schedule.clock.now().since(it.began))
    }

    fn schedule_next(&mut self) {
        if self.store.is_some() {
            self.control
                .set_next_barrier(self.schedule.clock.now() + self.schedule.policy.interval);
        }
    }

    fn append(&mut self, block: Block) -> Result<()> {
        let store = self.store.as_mut().expect("only a durable job logs");
        let bytes = block.len();
        self.schedule.metrics.advance_checkpoint(Stage::Syncing);
        store.append(block)?;
        self.schedule.metrics.advance_checkpoint(Stage::Workers);
        self.appended_bytes += bytes as u64;
        self.control.remove_unwritten(bytes);
        while let Some(block) = store.take_written() {
            // When there are enough spares, this one is freed.
            let _ = self.control.spare_blocks.push(block);
        }
        Ok(())
    }
}
