//! Gives records their event time, and follows each with its partition's watermark.
//!
//! It replaces the watermarks of its input, except the one that ends it.

use super::pace::Pace;
use crate::checkpoint::Snapshot;
use crate::error::BoxError;
use crate::runtime::{
    Batch, Input, Mark, Operator, Output, Outputs, Setup, Signal, Stamped, Stateful, Step,
    StepContext,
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
        let mut place = 0;
        loop {
            // No event before this time can move the watermark.
            let quiet_until = match self.strategy {
                Strategy::Trailing(lag) => self.watermarks.current().plus(lag).plus(1),
                Strategy::Explicit(_) => Timestamp::MIN.plus(1),
                Strategy::AtEnd => Timestamp::MAX,
            };
            place += stamp_quiet(&mut batch.records[place..], &mut self.time_of, quiet_until);
            let Some(Stamped { time, value }) = batch.records.get(place) else { return Ok(()) };
            place += 1;
            if *time == Timestamp::MIN || *time == Timestamp::MAX {
                return Err(
                    "an event's time is outside the years 1677 to 2262: check its unit".into()
                );
            }
            let raised = match &self.strategy {
                Strategy::Trailing(lag) => Some(time.plus(-lag)),
                Strategy::Explicit(given) => given(value),
                Strategy::AtEnd => None,
            };
            if let Some(watermark) = raised.and_then(|raised| self.watermarks.raise(raised)) {
                batch.marks.push(Mark { after: place, watermark });
            }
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

/// Stamps records up to and including the first whose time is `MIN` or not before `until`, and
/// says how many came before that one.
#[inline]
fn stamp_quiet<T>(
    records: &mut [Stamped<T>],
    time_of: &mut impl FnMut(&T) -> Timestamp,
    until: Timestamp,
) -> usize {
    // `MIN` wraps around to the top, so that one comparison makes both tests.
    let rank = |time: Timestamp| time.as_nanos().wrapping_add(i64::MAX).cast_unsigned();
    let until = rank(until);
    let loud = records.iter_mut().position(|record| {
        record.time = time_of(&record.value);
        rank(record.time) >= until
    });
    loud.unwrap_or(records.len())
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
