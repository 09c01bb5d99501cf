//! Reads this worker's partitions of a source in turn, and is where barriers enter the stream.

use super::heartbeat::{Heartbeat, Pulse};
use crate::checkpoint::{Control, Phase, Snapshot};
use crate::connectors::{Emitter, ReadStatus, Reader, Source};
use crate::error::{BoxError, Error};
use crate::runtime::{
    Build, Operator, Output, Outputs, PartitionLink, Port, Setup, Signal, Stamped, Stateful, Step,
    StepContext,
};
use crate::time::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use swiftrill_state::{Inside, StateId};

/// What a checkpoint keeps for a partition.
#[derive(Serialize, Deserialize)]
struct Bookmark<P> {
    position: P,
    has_ended: bool,
}

/// Where the position lies in a [`Bookmark`].
pub(crate) const KEPT_POSITION: &[Inside] = &[Inside::Field("position")];

struct Partition<R> {
    reader: R,
    /// Its watermark has gone to the end of time, in this run or an earlier one.
    has_ended: bool,
    /// The records that it had accepted when the barrier was requested, and has yet to emit.
    owed: usize,
}

/// A partition as it is dealt to a worker: its name, its position, and whether it has ended.
type Dealt<P> = (String, Option<P>, bool);

pub(crate) fn build<S: Source>(
    source: &mut S,
    pulse: Pulse,
    port: &Port<<S::Reader as Reader>::Record>,
    setup: &mut Setup<'_>,
) -> Build {
    let worker = setup.host.worker();
    let hand = setup.shared(|| deal(source, setup), |all| std::mem::take(&mut all[worker]))?;
    let (mut partitions, mut names) = (Vec::new(), Vec::new());
    for (name, position, has_ended) in hand {
        let mut reader = source.open(&name, position, &setup.host)?;
        if has_ended && source.is_live() {
            // It stays closed, and must refuse records from the moment that the job has started.
            let mut early = Vec::new();
            reader.wind_down(&mut Emitter::new(&mut early))?;
            if !early.is_empty() {
                return Err(after_the_end(setup).into());
            }
        }
        partitions.push(Partition { reader, has_ended, owed: 0 });
        names.push(name);
    }
    let mut out = setup.output(port);
    if partitions.iter().all(|partition| partition.has_ended) {
        out.mark(Timestamp::MAX);
    }
    let link = |name| PartitionLink { name, holds: 0.into() };
    let links: Arc<[_]> = names.into_iter().map(link).collect();
    out.signal(Signal::Start(Some(Arc::clone(&links))));
    setup.hold_job_open();
    Ok(Box::new(Reading {
        heartbeat: Heartbeat::new(pulse, partitions.len(), setup)?,
        links,
        open: (0..partitions.len()).collect(),
        partitions,
        announced: 0,
        fresh: Vec::new(),
        is_exhausted: false,
        is_stopped: false,
        is_settling: false,
        last_barrier: 0,
        records_read: 0,
        after_the_end: Some(after_the_end(setup)),
        state: setup.states[0],
        control: Arc::clone(&setup.host.control),
        out,
    }))
}

fn after_the_end(setup: &Setup<'_>) -> Error {
    let label = &setup.label;
    setup.restored.incompatible(&format!(
        "the input of {label} has ended there and its windows have closed, so new input would \
         all be late"
    ))
}

/// Each worker's partitions.
fn deal<S: Source<Reader: Reader<Position = P>>, P: swiftrill_state::Stored>(
    source: &mut S,
    setup: &Setup<'_>,
) -> Result<Vec<Vec<Dealt<P>>>, BoxError> {
    let kept: Vec<(String, Bookmark<P>)> = setup.restored.kept(setup.states[0])?;
    let is_finished = setup.restored.is_finished();
    if is_finished && source.is_live() {
        return Err(after_the_end(setup).into());
    }
    let all_ended = is_finished || !kept.is_empty() && kept.iter().all(|(_, mark)| mark.has_ended);
    let restored: Vec<String> = kept.iter().map(|(name, _)| name.clone()).collect();
    let mut bookmarks: HashMap<_, _> = kept.into_iter().collect();
    let mut hands: Vec<Vec<_>> = (0..setup.host.workers()).map(|_| Vec::new()).collect();
    let mut seen = HashSet::new();
    for (place, name) in source.partitions(&setup.host, &restored)?.into_iter().enumerate() {
        if !seen.insert(name.clone()) {
            return Err(format!("it has the partition `{name}` twice").into());
        }
        let (position, has_ended) = match bookmarks.remove(&name) {
            Some(Bookmark { position, has_ended }) => (Some(position), has_ended),
            None => (None, all_ended),
        };
        hands[place % setup.host.workers()].push((name, position, has_ended));
    }
    if let Some(name) = bookmarks.keys().min() {
        let problem = format!("it counts records of `{name}`, which {} no longer has", setup.label);
        return Err(setup.restored.incompatible(&problem).into());
    }
    Ok(hands)
}

struct Reading<R: Reader> {
    partitions: Vec<Partition<R>>,
    links: Arc<[PartitionLink]>,
    heartbeat: Heartbeat,
    /// The partitions still to be read in this run, the next one first.
    open: VecDeque<usize>,
    /// The partition that downstream operators take the records to be from.
    announced: usize,
    /// What a reader has just emitted.
    fresh: Vec<Stamped<R::Record>>,
    is_exhausted: bool,
    is_stopped: bool,
    /// Whether a barrier is waiting for what the partitions owe.
    is_settling: bool,
    last_barrier: u64,
    records_read: u64,
    after_the_end: Option<Error>,
    state: StateId,
    control: Arc<Control>,
    out: Output<R::Record>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Read,
    Drain,
    Stop,
}

impl<R: Reader> Reading<R> {
    fn usual_mode(&self) -> Mode {
        if self.control.phase() == Phase::Draining { Mode::Drain } else { Mode::Read }
    }

    /// Whether the barrier that was requested must wait for records accepted before it.
    fn owes_records(&mut self) -> bool {
        if !std::mem::replace(&mut self.is_settling, true) {
            self.partitions.iter_mut().for_each(|it| it.owed = it.reader.backlog());
        }
        self.open.iter().any(|index| self.partitions[*index].owed > 0)
    }

    /// Reads from the first open partition that has something, and says whether there was one.
    fn read(&mut self, mode: Mode) -> Result<bool, BoxError> {
        for _ in 0..self.open.len() {
            let index = self.open[0];
            let partition = &mut self.partitions[index];
            if mode == Mode::Read
                && partition.owed == 0
                && self.links[index].holds.load(Relaxed) > 0
            {
                self.open.rotate_left(1);
                continue;
            }
            let mut emitter = Emitter::new(&mut self.fresh);
            let status = match mode {
                Mode::Read => partition.reader.read(&mut emitter)?,
                Mode::Drain | Mode::Stop => partition.reader.wind_down(&mut emitter)?,
            };
            let count = self.fresh.len();
            if let Some(error) = self.after_the_end.take_if(|_| partition.has_ended && count > 0) {
                return Err(error.into());
            }
            partition.owed = partition.owed.saturating_sub(count);
            self.records_read += count as u64;
            // Polling idle partitions must make no traffic, so one is announced once it yields.
            if index != self.announced && (count > 0 || status == ReadStatus::End) {
                self.announced = index;
                self.out.signal(Signal::Reading(index));
            }
            std::mem::swap(&mut self.fresh, self.out.records());
            if status != ReadStatus::End {
                self.open.rotate_left(1);
            } else if self.open.pop_front().is_some() && mode != Mode::Stop {
                partition.has_ended = true;
                self.out.signal(Signal::PartitionEnded);
            }
            // After the last partition it is the last watermark that tells, behind all that it fires.
            let has_beaten =
                !self.open.is_empty() && self.heartbeat.polled(index, status, &mut self.out);
            if count > 0 || has_beaten || matches!(status, ReadStatus::More | ReadStatus::End) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<R: Reader> Operator for Reading<R> {
    fn step(&mut self, cx: &mut StepContext<'_>) -> Result<Step, BoxError> {
        if self.is_stopped || !self.out.has_room() {
            return Ok(Step::Idle);
        }
        self.heartbeat.tick(self.open.iter().copied(), cx.agenda);
        let mode = match self.control.barrier_after(self.last_barrier) {
            Some(barrier) if self.heartbeat.is_loading(barrier, cx.agenda)? => self.usual_mode(),
            Some(_) if self.owes_records() => Mode::Read,
            Some(barrier) if barrier.is_last && !self.open.is_empty() => Mode::Stop,
            Some(barrier) => {
                self.is_settling = false;
                self.last_barrier = barrier.id;
                self.is_stopped = barrier.is_last;
                self.out.signal(Signal::Barrier(barrier));
                return Ok(Step::Barrier(barrier));
            }
            None => self.usual_mode(),
        };
        let mut worked = self.read(mode)?;
        if self.open.is_empty() && mode != Mode::Stop && !self.is_exhausted {
            (self.is_exhausted, worked) = (true, true);
            self.out.mark(Timestamp::MAX);
            self.heartbeat.end();
            cx.agenda.unfinished -= 1;
        }
        self.out.flush(false);
        Ok(Step::worked_if(worked))
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<R: Reader> Stateful for Reading<R> {
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.counted.records_read += std::mem::take(&mut self.records_read);
        self.partitions.iter().zip(&*self.links).try_for_each(|(it, link)| {
            let bookmark = Bookmark { position: it.reader.position(), has_ended: it.has_ended };
            snapshot.keep(self.state, &link.name, &bookmark)
        })
    }
}
