//! Where records are fed back to the head of a loop, and stored while they are on their way.

use super::{LAST_PROBE, SharedFeedback};
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{Host, Input, Output, Setup, Signal, Stage, Stateful, Verdict};
use crate::time::Timestamp;
use std::rc::Rc;
use swiftrill_state::{Inside, Layout, Saver, StateId, Stored};

/// Only a loop that multiplies its records comes near this many on a worker.
const MAX_QUEUED: usize = 1 << 24;

pub(crate) struct Tail<T> {
    feedback: SharedFeedback<T>,
    state: StateId,
    host: Host,
}

impl<T: Stored> Tail<T> {
    pub fn layout() -> Layout {
        Layout::of::<T>().inside(&[Inside::Each, Inside::Index(1)])
    }

    /// The head has left its queue under `id`.
    pub fn new(id: usize, setup: &mut Setup<'_>) -> Result<Self> {
        let (state, host) = (setup.states[0], setup.host.clone());
        let feedback = Rc::clone(setup.left::<SharedFeedback<T>>(id));
        let restored: Vec<Vec<(Timestamp, T)>> =
            setup.restored.kept_for(state, host.worker(), host.workers())?;
        feedback.borrow().rounds.add_queued(restored.iter().map(Vec::len).sum());
        feedback.borrow_mut().queue.extend(restored.into_iter().flatten());
        Ok(Tail { feedback, state, host })
    }
}

impl<T: Stored> Stage for Tail<T> {
    type In = T;
    type Out = Output<()>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        _: &mut Output<()>,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        let feedback = &mut *self.feedback.borrow_mut();
        let times = input.upcoming()[..count].iter().map(|record| record.time);
        feedback.earliest = times.chain(feedback.earliest).min();
        feedback.queue.extend(input.records().take(count).map(|it| (it.time, it.value)));
        feedback.rounds.add_queued(count);
        if feedback.queue.len() > MAX_QUEUED {
            return Err(format!(
                "more than {MAX_QUEUED} records wait to go round again on one worker: feed back \
                 fewer for each that comes in"
            )
            .into());
        }
        Ok(())
    }

    fn signal(&mut self, signal: &Signal, _: &mut Output<()>) -> Result<Verdict, BoxError> {
        let mut feedback = self.feedback.borrow_mut();
        if signal.is_last() && !feedback.queue.is_empty() && feedback.rounds.has_ended() {
            return Err("records that came after the end of its input are still going round: a \
                        function before or in a loop must not emit for a broadcast that outlasts \
                        its main stream"
                .into());
        }
        match signal {
            Signal::Probe(LAST_PROBE) => {}
            Signal::Probe(_) => feedback.rounds.probe_returned(feedback.earliest),
            Signal::Barrier(_) => feedback.is_paused = false,
            _ => {}
        }
        Ok(Verdict::Pass)
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<T: Stored> Stateful for Tail<T> {
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let queue = &self.feedback.borrow().queue;
        if queue.is_empty() || !self.host.is_durable() {
            return Ok(());
        }
        snapshot.keep(self.state, &self.host.worker().to_string(), queue)
    }
}
