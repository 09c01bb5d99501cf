//! Reads this worker's partitions of a source in turn, and is where barriers enter the stream.

use super::dealing::{after_the_end, deal};
use super::discovery::{News, Subscription};
use super::heartbeat::{Heartbeat, Pulse};
use crate::checkpoint::{Control, Phase, Snapshot};
use crate::connectors::{Count, Emitter, ReadStatus, Reader, Source, Undecodable};
use crate::error::{BoxError, Error};
use crate::runtime::{
    Build, Host, Operator, Output, Outputs, PartitionLink, Port, Pressure, Setup, Signal, Stamped,
    Stateful, Step, StepContext, lock, try_lock,
};
use crate::time::Timestamp;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use swiftrill_state::StateId;

pub(crate) use super::dealing::{Bookmark, KEPT_POSITION};

type Record<S> = <<S as Source>::Reader as Reader>::Record;

struct Partition<R> {
    name: String,
    reader: R,
    /// Its watermark has gone to the end of time, in this run or an earlier one.
    has_ended: bool,
    read: Count,
}

pub(crate) fn build<S: Source>(
    shared: &Arc<Mutex<S>>,
    pulse: Pulse,
    (port, dead_letters): (&Port<Record<S>>, Option<&Port<Undecodable>>),
    setup: &mut Setup<'_>,
) -> Build {
    let (worker, source) = (setup.host.worker(), &mut *lock(shared));
    let hand = setup.shared(|| deal(source, setup), |all| std::mem::take(&mut all[worker]))?;
    let mut partitions = Vec::new();
    for (name, position, has_ended, read) in hand.partitions {
        let mut reader = source.open(&name, position, &setup.host)?;
        if has_ended && source.is_live() {
            // It stays closed, and must refuse records from the moment that the job has started.
            let mut early = Vec::new();
            reader.wind_down(&mut Emitter::new(&mut early, None))?;
            if !early.is_empty() {
                return Err(after_the_end(setup).into());
            }
        }
        partitions.push(Partition { name, reader, has_ended, read });
    }
    let mut out = (setup.output(port), dead_letters.map(|port| setup.output(port)));
    let may_grow = hand.subscription.is_some();
    if !may_grow && partitions.iter().all(|partition| partition.has_ended) {
        out.mark(Timestamp::MAX);
    }
    let links = link(&partitions, may_grow.then_some(worker));
    out.signal(Signal::Start(Some(Arc::clone(&links))));
    if setup.is_fenced() {
        out.signal(Signal::Fence(u64::MAX));
    }
    setup.hold_job_open();
    Ok(Box::new(Reading {
        heartbeat: Heartbeat::new(pulse, links.len(), setup)?,
        links,
        open: (0..partitions.len()).collect(),
        partitions,
        subscription: hand.subscription,
        news: None,
        may_grow,
        announced: 0,
        fresh: Vec::new(),
        rejects: dead_letters.map(|_| Vec::new()),
        is_exhausted: false,
        is_stopped: false,
        last_barrier: 0,
        records_read: 0,
        after_the_end: Some(after_the_end(setup)),
        state: setup.states[0],
        control: Arc::clone(&setup.host.control),
        source: Arc::clone(shared),
        label: Arc::clone(&setup.label),
        host: setup.host.clone(),
        out,
    }))
}

/// `growing_on` is the worker, if it may get more partitions.
fn link<R>(partitions: &[Partition<R>], growing_on: Option<usize>) -> Arc<[PartitionLink]> {
    let placeholder = growing_on.map(|worker| PartitionLink {
        is_placeholder: true,
        ..PartitionLink::new(format!("later partitions of worker {worker}"))
    });
    partitions.iter().map(|it| PartitionLink::new(it.name.clone())).chain(placeholder).collect()
}

struct Reading<S: Source> {
    partitions: Vec<Partition<S::Reader>>,
    links: Arc<[PartitionLink]>,
    heartbeat: Heartbeat,
    /// The partitions still to be read in this run, the next one first.
    open: VecDeque<usize>,
    subscription: Option<Subscription>,
    /// Waits for the source to be free.
    news: Option<News>,
    /// Whether it has a subscription, and the job is not being drained.
    may_grow: bool,
    /// The partition that downstream operators take the records to be from.
    announced: usize,
    /// What a reader has just emitted.
    fresh: Vec<Stamped<Record<S>>>,
    /// What it has just rejected, if the job takes dead letters.
    rejects: Option<Vec<Undecodable>>,
    is_exhausted: bool,
    is_stopped: bool,
    last_barrier: u64,
    records_read: u64,
    after_the_end: Option<Error>,
    state: StateId,
    control: Arc<Control>,
    source: Arc<Mutex<S>>,
    label: Arc<str>,
    host: Host,
    out: (Output<Record<S>>, Option<Output<Undecodable>>),
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Read,
    Drain,
    Stop,
}

impl<S: Source> Reading<S> {
    fn usual_mode(&self) -> Mode {
        if self.control.phase() == Phase::Draining { Mode::Drain } else { Mode::Read }
    }

    /// Opens new partitions and forgets those that are gone, and says whether there was news.
    fn take_news(&mut self) -> Result<bool, BoxError> {
        let Some(subscription) = &self.subscription else { return Ok(false) };
        if self.news.is_none() {
            self.news = subscription.news.try_recv().ok().transpose()?;
        }
        let source = self.news.as_ref().and_then(|_| try_lock(&self.source));
        let Some(mut source) = source else { return Ok(self.news.is_some()) };
        let News { added, missing } = self.news.take().unwrap_or_default();
        let mut is_open = vec![false; self.partitions.len()];
        self.open.iter().for_each(|index| is_open[*index] = true);
        let before = std::mem::take(&mut self.partitions).into_iter().zip(is_open);
        let mut open = VecDeque::new();
        for (partition, is_open) in before {
            if !is_open && missing.contains(&partition.name) {
                // If the thread has ended, its error follows.
                let _ = subscription.forgotten.send(partition.name);
            } else {
                open.extend(is_open.then_some(self.partitions.len()));
                self.partitions.push(partition);
            }
        }
        for name in added {
            let reader = source.open(&name, None, &self.host)?;
            open.push_back(self.partitions.len());
            let read = Count::default();
            self.partitions.push(Partition { name, reader, has_ended: false, read });
        }
        self.links = link(&self.partitions, Some(self.host.worker()));
        (self.open, self.announced) = (open, 0);
        self.heartbeat.relink(self.links.len());
        self.out.signal(Signal::Partitions(Arc::clone(&self.links)));
        Ok(true)
    }

    /// Reads from the first open partition that has something, and says whether there was one.
    fn read(&mut self, mode: Mode) -> Result<bool, BoxError> {
        for _ in 0..self.open.len() {
            let index = self.open[0];
            let partition = &mut self.partitions[index];
            if mode == Mode::Read && self.links[index].holds.load(Relaxed) > 0 {
                self.open.rotate_left(1);
                continue;
            }
            let mut emitter = Emitter::new(&mut self.fresh, self.rejects.as_mut());
            let status = match mode {
                Mode::Read => partition.reader.read(&mut emitter)?,
                Mode::Drain | Mode::Stop => partition.reader.wind_down(&mut emitter)?,
            };
            let large_bytes = emitter.large_record_bytes();
            let count = self.fresh.len() + self.rejects.as_ref().map_or(0, Vec::len);
            if let Some(error) = self.after_the_end.take_if(|_| partition.has_ended && count > 0) {
                return Err(error.into());
            }
            partition.read.add(self.fresh.len(), count - self.fresh.len());
            self.records_read += self.fresh.len() as u64;
            // Polling idle partitions must make no traffic, so one is announced once it yields.
            if index != self.announced && (count > 0 || status == ReadStatus::End) {
                self.announced = index;
                self.out.signal(Signal::Reading(index));
            }
            std::mem::swap(&mut self.fresh, self.out.0.records());
            if let Some((rejects, out)) = self.rejects.as_mut().zip(self.out.1.as_mut()) {
                rejects.drain(..).for_each(|record| out.push(Timestamp::MIN, record));
            }
            large_bytes.into_iter().for_each(|bytes| self.out.weigh(bytes));
            if status != ReadStatus::End {
                self.open.rotate_left(1);
            } else if self.open.pop_front().is_some() && mode != Mode::Stop {
                partition.has_ended = true;
                self.out.signal(Signal::PartitionEnded);
            }
            // After the last partition it is the last watermark that tells, behind all that it fires.
            let has_beaten = (self.may_grow || !self.open.is_empty())
                && self.heartbeat.polled(index, status, &mut self.out);
            if count > 0 || has_beaten || matches!(status, ReadStatus::More | ReadStatus::End) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<S: Source> Operator for Reading<S> {
    fn step(&mut self, cx: &mut StepContext<'_>) -> Result<Step, BoxError> {
        let may_read = cx.agenda.may_read(self.heartbeat.loads_first());
        if self.is_stopped || !may_read || !self.out.has_room() {
            return Ok(Step::Idle);
        }
        let placeholder = self.may_grow.then_some(self.partitions.len());
        self.heartbeat.tick(self.open.iter().copied().chain(placeholder), cx.agenda);
        let mode = match self.control.barrier_after(self.last_barrier) {
            Some(barrier) if self.heartbeat.is_loading(barrier, cx.agenda)? => self.usual_mode(),
            Some(barrier) if barrier.is_last && !self.open.is_empty() => Mode::Stop,
            Some(barrier) => {
                self.last_barrier = barrier.id;
                self.is_stopped = barrier.is_last;
                self.out.signal(Signal::Barrier(barrier));
                return Ok(Step::Barrier(barrier));
            }
            None => self.usual_mode(),
        };
        self.may_grow &= mode != Mode::Drain;
        let mut worked = false;
        if let Some(placeholder) = placeholder.filter(|_| mode == Mode::Read) {
            worked = self.take_news()?
                || self.heartbeat.polled(placeholder, ReadStatus::Pending, &mut self.out);
        }
        worked |= self.read(mode)?;
        if self.open.is_empty() && !self.may_grow && mode != Mode::Stop && !self.is_exhausted {
            (self.is_exhausted, worked) = (true, true);
            self.out.mark(Timestamp::MAX);
            self.heartbeat.end();
            cx.agenda.unfinished -= 1;
        }
        self.out.flush(false);
        Ok(Step::worked_if(worked))
    }

    fn pressure(&mut self) -> Pressure {
        Pressure::on(&mut self.out)
    }

    fn is_entrance(&self) -> bool {
        true
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<S: Source> Stateful for Reading<S> {
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.counted.records_read += std::mem::take(&mut self.records_read);
        let mut positions = Vec::new();
        for Partition { name, reader, has_ended, read, .. } in &self.partitions {
            let bookmark = Bookmark {
                position: reader.position(),
                has_ended: *has_ended,
                may_grow: self.may_grow,
                read: *read,
            };
            snapshot.keep(self.state, name, &bookmark)?;
            positions.push((name.clone(), bookmark.position));
        }
        if !positions.is_empty() {
            let (source, label) = (Arc::clone(&self.source), Arc::clone(&self.label));
            let notify = move || Error::contain(&label, || lock(&source).committed(positions));
            snapshot.notices.push(Box::new(notify));
        }
        Ok(())
    }
}
