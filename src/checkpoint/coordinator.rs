//! Decides when barriers go out, gathers what the workers cut, and commits it.
//!
//! It is a value that is fed messages. It blocks on the disk and on sinks, so it never runs on a
//! worker's thread outside a simulation.

use super::snapshot::Totals;
use super::{
    Barrier, Catalog, Control, Inputs, Phase, Policy, Report, Restored, Scribe, Snapshot, Tally,
};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::{Awaited, Deadline, Status};
use crate::time::{Clock, Timestamp};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use swiftrill_state::{
    Block, Checkpoint, Compacted, Compaction, Hold, JournalMark, Progress, Store, Summary,
};

/// Told when something is done, and dropped if it never will be.
pub(crate) type Reply<T = ()> = mpsc::Sender<T>;

pub(crate) enum Message {
    /// A worker has restored its state.
    Ready,
    /// The journal has been replayed.
    Replayed,
    /// All of a worker's sources have ended, and its loops and requests are done.
    Exhausted,
    /// Log that a worker has written after completing its part of the checkpoint `after`.
    Block {
        block: Block,
        after: u64,
    },
    /// A worker's part of the checkpoint is complete: its blocks came before.
    Snapshot(usize, Snapshot),
    Compacted(Result<Compacted>),
    Failed(Error),
    Checkpoint(Reply<u64>),
    /// For that checkpoint, or else the newest.
    Hold(Option<u64>, Reply<Result<Hold>>),
    Stop,
    Drain,
    Cancel,
}

pub(crate) struct Schedule {
    pub clock: Arc<dyn Clock>,
    pub policy: Policy,
    /// Dates the checkpoints.
    pub processing_clock: Arc<dyn Clock>,
    pub inputs: Arc<Inputs>,
    /// Its writer, or else where it ends for the whole run.
    pub journal: Result<Arc<Scribe>, JournalMark>,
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
    workers_starting: usize,
    workers_reading: usize,
    is_live: bool,
    stopping: bool,
    draining: bool,
    last_barrier: u64,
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
            states: Vec::new(),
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
            report: Report { restored: restored.summary().map(|it| it.id), ..Report::default() },
            workers_starting: control.wakers.len(),
            workers_reading: control.wakers.len(),
            is_live: false,
            stopping: false,
            draining: false,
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

    pub fn has_committed(&self) -> bool {
        self.report.checkpoints > 0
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
        if self.schedule.journal.as_ref().is_ok_and(|scribe| !scribe.begin()) {
            self.control.set_next_barrier(Timestamp::MIN);
        }
        self.control.set_replaying(false);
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
        self.schedule_next();
        let replies = std::mem::take(&mut self.requests);
        if is_last {
            self.schedule.inputs.shut(None);
        }
        self.in_flight = Some(InFlight {
            cut: self.schedule.inputs.journal.cut(),
            deferred: Vec::new(),
            snapshots: Vec::new(),
            replies,
            began: self.schedule.clock.now(),
        });
        self.deadline.begin(self.last_barrier, self.control.wakers.len());
        self.control.request(Barrier { id: self.last_barrier, is_last });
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
        store.append(block)?;
        self.control.remove_unwritten(bytes);
        while let Some(block) = store.take_written() {
            // When there are enough spares, this one is freed.
            let _ = self.control.spare_blocks.push(block);
        }
        Ok(())
    }

    fn close_tallies(&mut self, barrier: Barrier, progress: &mut Vec<Progress>) -> Result<()> {
        for tally in &self.tallies {
            let (name, state) = (tally.name(), self.catalog.id(tally.name()));
            Error::contain(&format!("accumulator `{name}`"), || {
                if barrier.is_last {
                    // What a function adds as it closes, or another thread, may be in either half.
                    tally.close(self.half ^ 1, state)?;
                    self.report.accumulators.extend(tally.result()?.map(|it| (name.into(), it)));
                }
                progress.extend(tally.close(self.half, state)?);
                Ok(())
            })?;
        }
        self.half ^= 1;
        Ok(())
    }

    fn complete(&mut self, barrier: Barrier, gathered: InFlight) -> Result<()> {
        let (mut progress, mut commits) = (self.dormant.clone(), Vec::new());
        let (mut notices, mut confirmations) = (Vec::new(), Vec::new());
        self.deadline.wait_for(Awaited::Prepare)?;
        for snapshot in gathered.snapshots {
            self.totals.records_read += snapshot.counted.records_read;
            self.totals.late_records += snapshot.counted.late_records;
            progress.extend(snapshot.progress);
            notices.extend(snapshot.notices);
            confirmations.extend(snapshot.confirmations);
            for prepare in snapshot.outputs {
                let prepared = prepare()?;
                progress.push(prepared.receipt);
                commits.push(prepared.commit);
            }
        }
        let totals = Snapshot::encode(Catalog::TOTALS, "", &self.totals);
        progress.push(totals.map_err(|cause| Error::new(ErrorKind::Storage, "").caused_by(cause))?);
        self.close_tallies(barrier, &mut progress)?;
        progress.sort();

        // The input can also end between a request to stop and its barrier.
        let has_ended = barrier.is_last && self.workers_reading == 0;
        self.report.finished = has_ended || self.committed.finished;
        self.deadline.wait_for(Awaited::Disk)?;
        let scribe = self.schedule.journal.as_ref();
        let summary = Summary {
            journal: scribe.map_or_else(|mark| Ok(*mark), |it| it.cover(gathered.cut))?,
            finished: self.report.finished,
            states: self.catalog.states().to_vec(),
            progress,
            ..self.committed.clone()
        };
        if let Some(store) = &mut self.store {
            // A finished job that is run again differs only in that it has no receipts.
            let same = summary == self.committed
                || self.committed.finished && summary.states == self.committed.states;
            let has_news = store.has_increment() || store.has_compacted() || store.has_new_start();
            if !same || has_news || !commits.is_empty() {
                let time = self.schedule.processing_clock.now().as_nanos();
                self.committed = Summary { id: barrier.id, time, ..summary };
                store.commit(self.committed.clone())?;
                self.report.checkpoints += 1;
            }
        }
        scribe.iter().for_each(|scribe| scribe.committed());
        confirmations.into_iter().for_each(|confirm| confirm());
        self.deadline.wait_for(Awaited::Commit)?;
        commits.into_iter().try_for_each(|commit| commit())?;
        notices.into_iter().try_for_each(|notify| notify())?;
        self.deadline.wait_for(Awaited::Disk)?;
        if let Some(store) = &mut self.store {
            store.prune()?;
            self.report.last_checkpoint = Some(self.committed.id);
        }
        self.deadline.end()?;
        let rested = self.schedule.clock.now() + self.schedule.policy.pause;
        self.control.set_next_barrier(self.control.next_barrier().max(rested));
        self.control.end_deferral();
        gathered.deferred.into_iter().try_for_each(|block| self.append(block))?;
        self.done = barrier.is_last;
        let too_late = if self.done { std::mem::take(&mut self.requests) } else { Vec::new() };
        for reply in gathered.replies.into_iter().chain(too_late) {
            // The caller may have stopped waiting.
            let _ = reply.send(self.committed.id);
        }
        Ok(())
    }
}
