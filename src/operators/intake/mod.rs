//! The source behind a pushed input: it replays the journal, and then reads the input's queues.
//!
//! An input is one partition, on the first of its chain's workers. On the others it has ended from
//! the start, and only sends barriers.

mod feed;
mod outlet;
mod seen;

use super::dealing::{Bookmark, after_the_end};
use super::heartbeat::{Heartbeat, Pulse};
use crate::checkpoint::{Barrier, Phase, Replay, ReplayBookmark, Role, Snapshot};
use crate::connectors::{Count, Cue, Idempotency, Ingress, ReadStatus};
use crate::error::BoxError;
use crate::runtime::{
    Build, Host, Operator, Outputs, PartitionLink, Port, Pressure, Setup, Signal, Stateful, Step,
    StepContext,
};
use crate::time::Timestamp;
use feed::{Feed, Fill};
use outlet::Outlet;
use seen::Seen;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use swiftrill_state::{CodecError, Record, StateId};

const PARTITION: &str = "pushed";

struct Intake<T> {
    /// There is none on the other workers.
    feed: Option<Feed<T>>,
    replay: Option<(Arc<Replay>, ReplayBookmark)>,
    /// Offline it takes the place of the queues.
    cue: Option<Arc<Cue<T>>>,
    outlet: Outlet<T>,
    links: Arc<[PartitionLink]>,
    heartbeat: Heartbeat,
    /// Whether it has fences after any replay too.
    is_ordered: bool,
    /// Its watermark has gone to the end of time, in this run or an earlier one.
    has_ended: bool,
    is_exhausted: bool,
    is_stopped: bool,
    last_barrier: u64,
    /// The records that earlier checkpoints cover.
    position: u64,
    state: StateId,
    host: Host,
}

pub(crate) fn build<T: Send + 'static>(
    (ingress, cue): (&Arc<Ingress<T>>, Option<&Arc<Cue<T>>>),
    idempotency: Option<&Idempotency<T>>,
    pulse: Pulse,
    port: &Port<T>,
    setup: &mut Setup<'_>,
) -> Build {
    let (state, is_reader) = (setup.states[0], setup.host.worker() == 0);
    let kept = setup.restored.kept::<Bookmark<u64>>(state)?.pop().map(|(_, bookmark)| bookmark);
    let has_ended = !is_reader || kept.as_ref().is_some_and(|it| it.has_ended);
    if is_reader {
        ingress.worker.store(setup.host.job_wide_worker(), SeqCst);
    }
    if is_reader && has_ended {
        // It stays closed, and must refuse records from the moment that the job has started.
        ingress.end();
    }
    let feed = is_reader.then(|| Feed::new(ingress));
    if setup.restored.is_finished() || has_ended && feed.as_ref().is_some_and(|it| !it.is_spent()) {
        return Err(after_the_end(setup).into());
    }
    let links: Arc<[_]> = feed.iter().map(|_| PartitionLink::new(PARTITION.into())).collect();
    let is_journalled = ingress.journalled.is_some();
    let mut outlet = Outlet {
        out: setup.output(port),
        seen: idempotency.filter(|_| is_reader).map(|it| Seen::new(it, setup.states[1], setup)),
        fence: if setup.is_fenced() { 0 } else { u64::MAX },
        announced: if is_journalled { Timestamp::MIN } else { Timestamp::MAX },
        records_read: 0,
        room: 0,
        has_worked: false,
    };
    if has_ended {
        outlet.out.mark(Timestamp::MAX);
    }
    outlet.signal(Signal::Start(Some(Arc::clone(&links))));
    if is_journalled && !has_ended && pulse.loads_first && pulse.role != Role::Plain {
        // The order of the pushes says which events see which of its records.
        outlet.signal(Signal::Quiet(setup.host.now()));
    }
    if has_ended || !is_journalled {
        outlet.enter_epoch(u64::MAX);
    }
    setup.hold_job_open();
    let replay = setup.replay().filter(|_| is_journalled && is_reader);
    Ok(Box::new(Intake {
        feed,
        replay: replay.map(|replay| (Arc::clone(replay), ReplayBookmark::default())),
        cue: cue.cloned(),
        outlet,
        heartbeat: Heartbeat::new(pulse, links.len(), setup)?,
        links,
        is_ordered: setup.is_ordered(),
        has_ended,
        is_exhausted: false,
        is_stopped: false,
        last_barrier: 0,
        position: kept.map_or(0, |it| it.position),
        state,
        host: setup.host.clone(),
    }))
}

impl<T: 'static> Intake<T> {
    fn replay(&mut self) -> Result<(), BoxError> {
        let (Some((replay, bookmark)), Some(feed)) = (&mut self.replay, &self.feed) else {
            return Ok(());
        };
        let (input, codec) = feed.ingress.journalled.as_ref().expect("it is replayed");
        let outlet = &mut self.outlet;
        let fence = replay.feed(*input, bookmark, |entry| {
            outlet.enter_epoch(entry.epoch);
            let item = codec.item(entry.pushed)?;
            outlet.emit(item, entry.arrived).map(|()| outlet.room > 0)
        })?;
        outlet.enter_epoch(fence.unwrap_or(0));
        if !self.host.control.is_replaying() {
            (self.replay, outlet.has_worked) = (None, true);
            outlet.enter_epoch(if self.is_ordered { 0 } else { u64::MAX });
        }
        Ok(())
    }

    /// Reads what is queued, and says whether a barrier that has come could pass now.
    #[inline]
    fn read(&mut self, barrier: Option<Barrier>, is_loading: bool) -> Result<bool, BoxError> {
        let Some(feed) = self.feed.as_mut().filter(|_| !self.has_ended) else { return Ok(true) };
        let (Host { control, hub, .. }, outlet) = (&self.host, &mut self.outlet);
        if let Some(cue) = &self.cue {
            let status = cue.take(|it, at| outlet.emit(it, at).map(|()| outlet.room > 0))?;
            self.has_ended = status == ReadStatus::End;
            match status {
                ReadStatus::End => outlet.signal(Signal::PartitionEnded),
                _ => outlet.has_worked |= self.heartbeat.polled(0, status, &mut outlet.out),
            }
            return Ok(status != ReadStatus::More);
        }
        let is_draining = control.phase() == Phase::Draining;
        if !feed.ingress.is_ended()
            && (is_draining || hub.is_awaited() && !feed.ingress.has_handles())
        {
            feed.ingress.end();
        }
        let is_ended = feed.ingress.is_ended();
        // Read first, so that the backlog of a host that has just caught up is seen below.
        let is_caught_up = feed.ingress.is_caught_up.load(Acquire);
        let is_journalled = feed.ingress.journalled.is_some();
        // Alignment would otherwise keep it from the fences that other inputs wait behind.
        let can_be_held = !is_journalled || outlet.fence == u64::MAX;
        if barrier.is_none() && !is_draining && can_be_held && self.links[0].holds.load(Relaxed) > 0
        {
            return Ok(false);
        }
        let fill = match outlet.seen {
            _ if is_journalled => feed.read_journalled(outlet)?,
            Some(_) => feed.read_volatile(outlet, self.host.now())?,
            None => feed.read_volatile(outlet, Timestamp::MIN)?,
        };
        if is_ended && feed.is_spent() {
            self.has_ended = true;
            outlet.signal(Signal::PartitionEnded);
            return Ok(true);
        }
        // A cut is after the start, so all that must be loaded first is before it.
        if fill == Fill::Dry && is_caught_up || fill == Fill::AtCut && is_loading {
            outlet.has_worked |= self.heartbeat.polled(0, ReadStatus::Pending, &mut outlet.out);
        }
        // The barrier follows its cut at once.
        outlet.has_worked |= fill == Fill::AtCut && barrier.is_none();
        Ok(match barrier {
            Some(_) if !is_journalled => !is_loading && !is_ended && feed.has_paid(),
            _ => fill == Fill::AtCut,
        })
    }
}

impl<T: 'static> Operator for Intake<T> {
    fn step(&mut self, cx: &mut StepContext<'_>) -> Result<Step, BoxError> {
        let is_replayed = self.replay.is_some();
        if self.is_stopped
            || !cx.agenda.may_read(is_replayed || self.heartbeat.loads_first())
            || !self.outlet.out.has_room()
        {
            return Ok(Step::Idle);
        }
        self.outlet.begin_step();
        if is_replayed {
            self.replay()?;
            self.outlet.out.flush(false);
            return Ok(Step::worked_if(self.outlet.has_worked));
        }
        self.heartbeat.tick((!self.has_ended).then_some(0).into_iter(), cx.agenda);
        let barrier = self.host.control.barrier_after(self.last_barrier);
        let is_loading =
            barrier.map_or(Ok(false), |it| self.heartbeat.is_loading(it, cx.agenda))?;
        let may_pass = self.read(barrier, is_loading)? && !is_loading;
        if self.has_ended && !std::mem::replace(&mut self.is_exhausted, true) {
            self.outlet.out.mark(Timestamp::MAX);
            self.outlet.enter_epoch(u64::MAX);
            self.heartbeat.end();
            cx.agenda.unfinished -= 1;
            self.outlet.has_worked = true;
        } else if let Some(barrier) = barrier.filter(|_| may_pass) {
            (self.last_barrier, self.is_stopped) = (barrier.id, barrier.is_last);
            self.outlet.signal(Signal::Barrier(barrier));
            return Ok(Step::Barrier(barrier));
        }
        self.outlet.out.flush(false);
        Ok(Step::worked_if(self.outlet.has_worked))
    }

    fn pressure(&mut self) -> Pressure {
        Pressure::on(&mut self.outlet.out)
    }

    fn is_entrance(&self) -> bool {
        true
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<T: 'static> Stateful for Intake<T> {
    fn load(&mut self, record: &Record<'_>) -> Result<(), CodecError> {
        self.outlet.seen.as_mut().map_or(Ok(()), |seen| seen.load(record))
    }

    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let Some(feed) = &mut self.feed else { return Ok(()) };
        feed.pass_barrier(snapshot);
        self.outlet.seen.iter_mut().for_each(|seen| seen.save(snapshot));
        let records_read = std::mem::take(&mut self.outlet.records_read);
        snapshot.counted.records_read += records_read;
        self.position += records_read;
        let Intake { position, has_ended, .. } = *self;
        let bookmark = Bookmark { position, has_ended, may_grow: false, read: Count::default() };
        snapshot.keep(self.state, PARTITION, &bookmark)
    }
}
