//! Gives records their event time, and follows each with its partition's watermark.
//!
//! It replaces the watermarks of its input, except the one that ends it.

use super::pace::Pace;
use crate::checkpoint::Snapshot;
use crate::error::BoxError;
use crate::runtime::{
    Batch, Input, Mark, Operator, Output, Outputs, Setup, Signal, Stateful, Step, StepContext,
};
use crate::time::{Lowest, Strategy, Timestamp, Watermarks};
use std::collections::HashMap;
use std::sync::Arc;
use swiftrill_state::StateId;

pub(crate) struct EventTime<T, F> {
    time_of: F,
    strategy: Strategy<T>,
    /// Until the start names the real ones, it holds the name for input that has no partitions.
    partitions: Arc<[String]>,
    watermarks: Lowest,
    restored: HashMap<String, Timestamp>,
    /// The end may come ahead of the start, which makes the watermarks anew.
    has_ended: bool,
    pace: Pace,
    state: StateId,
    input: Input<T>,
    out: Output<T>,
}

impl<T, F: FnMut(&T) -> Timestamp> EventTime<T, F> {
    pub fn new(
        time_of: F,
        Watermarks(strategy): Watermarks<T>,
        (input, out): (Input<T>, Output<T>),
        setup: &Setup<'_>,
    ) -> Result<Self, BoxError> {
        let (state, host) = (setup.states[0], &setup.host);
        let posts = setup.shared(|| Ok(Pace::posts(host.workers())), |posts| Arc::clone(posts))?;
        Ok(EventTime {
            pace: Pace::new(posts, host),
            partitions: [format!("worker {} of {}", host.worker(), host.workers())].into(),
            watermarks: Lowest::new(vec![Timestamp::MIN]),
            restored: setup.restored.kept(state)?.into_iter().collect(),
            has_ended: false,
            time_of,
            strategy,
            state,
            input,
            out,
        })
    }

    fn start(&mut self, partitions: Option<&Arc<[String]>>) {
        let mut restored = std::mem::take(&mut self.restored);
        match partitions {
            Some(partitions) => self.partitions = Arc::clone(partitions),
            // A worker that had no input may have some now. If not, its input says so again.
            None => restored.retain(|_, watermark| *watermark < Timestamp::MAX),
        }
        // What has no watermark of its own starts where the stream as a whole had got to.
        let lowest = restored.values().copied().min().unwrap_or(Timestamp::MIN);
        let of = |name| restored.get(name).copied().unwrap_or(lowest);
        if !self.partitions.is_empty() {
            self.watermarks = Lowest::new(self.partitions.iter().map(of).collect());
        }
    }

    fn stamp(&mut self, batch: &mut Batch<T>) -> Result<(), BoxError> {
        let (watermarks, time_of) = (&mut self.watermarks, &mut self.time_of);
        match &self.strategy {
            &Strategy::Trailing(lag) => {
                // An event moves the watermark only if it is past this.
                let mut latest = watermarks.current().plus(lag);
                stamp(batch, time_of, watermarks, |_, time| {
                    (time > latest).then(|| {
                        latest = time;
                        time.plus(-lag)
                    })
                })
            }
            Strategy::Explicit(given) => stamp(batch, time_of, watermarks, |value, _| given(value)),
            Strategy::AtEnd => stamp(batch, time_of, watermarks, |_, _| None),
        }
    }

    /// Ends the batch with the watermark that `raised` leads to, if that is news.
    fn raise(&mut self, batch: &mut Batch<T>, raised: Timestamp) {
        if let Some(watermark) = self.watermarks.raise(raised) {
            batch.mark(watermark);
        }
    }

    fn handle(&mut self, batch: &mut Batch<T>) -> Result<(), BoxError> {
        self.has_ended |= batch.marks.last().is_some_and(|mark| mark.watermark == Timestamp::MAX);
        batch.marks.clear();
        self.stamp(batch)?;
        match batch.signal.clone() {
            Some(Signal::Start(partitions)) => {
                self.start(partitions.as_ref());
                self.raise(batch, Timestamp::MIN);
            }
            Some(Signal::Reading(partition)) => self.watermarks.switch_to(partition),
            Some(Signal::PartitionEnded) => self.raise(batch, Timestamp::MAX),
            Some(Signal::Barrier(_)) | None => {}
        }
        if self.has_ended && self.watermarks.end_all() {
            batch.mark(Timestamp::MAX);
        }
        Ok(())
    }
}

#[inline]
fn stamp<T>(
    batch: &mut Batch<T>,
    time_of: &mut impl FnMut(&T) -> Timestamp,
    watermarks: &mut Lowest,
    mut watermark_after: impl FnMut(&T, Timestamp) -> Option<Timestamp>,
) -> Result<(), BoxError> {
    for (index, record) in batch.records.iter_mut().enumerate() {
        record.time = time_of(&record.value);
        if record.time == Timestamp::MIN || record.time == Timestamp::MAX {
            return Err("an event's time is outside the years 1677 to 2262: check its unit".into());
        }
        if let Some(raised) = watermark_after(&record.value, record.time)
            && let Some(watermark) = watermarks.raise(raised)
        {
            batch.marks.push(Mark { after: index + 1, watermark });
        }
    }
    Ok(())
}

impl<T: 'static, F: FnMut(&T) -> Timestamp> Operator for EventTime<T, F> {
    fn step(&mut self, _: &mut StepContext) -> Result<Step, BoxError> {
        let (mut worked, mut had_records) = (false, false);
        while self.out.has_room() && !self.pace.must_wait() {
            let Some(mut batch) = self.input.pop_batch() else {
                // Signals alone are no backlog: they complete no round for others to wait for.
                if !had_records {
                    self.pace.ran_dry();
                }
                break;
            };
            worked = true;
            had_records |= !batch.records.is_empty();
            self.handle(&mut batch)?;
            self.pace.count(batch.records.len(), self.watermarks.lowest());
            let signal = batch.signal.clone();
            self.input.recycle(self.out.forward(batch));
            if let Some(Signal::Barrier(barrier)) = signal {
                self.pace.barrier_passed(barrier.id);
                return Ok(Step::Barrier(barrier));
            }
        }
        Ok(Step::worked_if(worked))
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<T, F> Stateful for EventTime<T, F> {
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let mut watermarks = self.partitions.iter().zip(self.watermarks.inputs());
        watermarks.try_for_each(|(name, watermark)| snapshot.keep(self.state, name, watermark))
    }
}
