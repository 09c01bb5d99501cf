//! Where new and fed-back records enter a loop. A stream that joins the loop further on has a head
//! too, to which nothing is fed back.

use super::rounds::{Rounds, Standing};
use super::{Feedback, LAST_PROBE, SharedFeedback};
use crate::error::BoxError;
use crate::runtime::{
    BATCH_RECORDS, Host, Input, Operator, Output, Outputs, Pressure, Setup, Signal, Stamped, Step,
    StepContext,
};
use crate::time::Timestamp;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

pub(crate) struct Head<T> {
    input: Input<T>,
    feedback: SharedFeedback<T>,
    rounds: Arc<Rounds>,
    /// Its place among the inputs of the rounds.
    place: usize,
    has_tail: bool,
    standing: Standing,
    version: u64,
    /// How many queued records go ahead of the probe, while that has yet to be sent.
    probe_after: Option<usize>,
    /// The input's watermark, and whether it is idle.
    posted: (Timestamp, bool),
    has_started: bool,
    last_barrier: u64,
    is_stopped: bool,
    host: Host,
    out: Output<T>,
}

impl<T: 'static> Head<T> {
    /// The tail finds its queue under `id`.
    pub fn with_feedback(
        id: usize,
        ends: (Input<T>, Output<T>),
        setup: &mut Setup<'_>,
    ) -> Result<Self, BoxError> {
        let head = Head { has_tail: true, ..Head::new(id, ends, setup)? };
        head.rounds.add_tail();
        setup.leave(id, Rc::clone(&head.feedback));
        Ok(head)
    }

    pub fn new(
        id: usize,
        (input, out): (Input<T>, Output<T>),
        setup: &mut Setup<'_>,
    ) -> Result<Self, BoxError> {
        let host = setup.host.clone();
        let rounds = setup.group(&id.to_string(), || Rounds::new(&host))?;
        let (queue, earliest, is_paused) = Default::default();
        let feedback = Feedback { queue, earliest, is_paused, rounds: Arc::clone(&rounds) };
        let feedback = Rc::new(RefCell::new(feedback));
        setup.hold_job_open();
        Ok(Head {
            input,
            feedback,
            place: rounds.add_input(),
            has_tail: false,
            rounds,
            standing: Standing::FIRST,
            version: 0,
            probe_after: None,
            posted: (Timestamp::MIN, false),
            has_started: false,
            last_barrier: 0,
            is_stopped: false,
            host,
            out,
        })
    }

    /// Acts on what the rounds have found, and says whether there was news.
    fn follow_rounds(&mut self, cx: &mut StepContext<'_>) -> bool {
        let Some(now) = self.rounds.news(&mut self.version) else { return false };
        let before = std::mem::replace(&mut self.standing, now);
        if now.released > before.released {
            self.out.mark(now.released);
        }
        if now.is_idle != before.is_idle {
            self.out.signal(Signal::Idle(now.is_idle));
        }
        if now.quiet > before.quiet {
            self.out.signal(Signal::Quiet(now.quiet));
        }
        if now.round > before.round {
            let mut feedback = self.feedback.borrow_mut();
            (feedback.earliest, self.probe_after) = (None, Some(feedback.queue.len()));
        }
        if now.has_ended && !before.has_ended {
            self.out.signal(Signal::Probe(LAST_PROBE));
            cx.agenda.unfinished -= 1;
        }
        true
    }

    /// Emits a batch of fed-back records, and says whether there was anything to emit.
    fn recirculate(&mut self) -> bool {
        let queue = &mut self.feedback.borrow_mut().queue;
        let count = self.probe_after.unwrap_or(queue.len()).min(BATCH_RECORDS);
        if count > 0 {
            let records = queue.drain(..count).map(|(time, value)| Stamped { time, value });
            self.out.records().extend(records);
            self.rounds.remove_queued(count);
        }
        self.probe_after = self.probe_after.map(|ahead| ahead - count);
        let sends_probe = self.probe_after.take_if(|ahead| *ahead == 0).is_some();
        if sends_probe {
            self.out.signal(Signal::Probe(self.standing.round));
        }
        count > 0 || sends_probe
    }

    /// Emits a batch of new records.
    fn admit(&mut self, cx: &mut StepContext<'_>) -> Step {
        // A barrier may be behind the new records, and it must not wait for a loop that never ends.
        let has_barrier = self.host.control.barrier_after(self.last_barrier).is_some();
        let admits = self.rounds.admits_input() || has_barrier || !self.has_started;
        let Some(mut batch) = admits.then(|| self.input.pop_batch()).flatten() else {
            return Step::Idle;
        };
        let (signal, mut reached) = (batch.signal.take(), self.posted);
        reached.0 = batch.marks.last().map_or(reached.0, |mark| mark.watermark);
        batch.marks.clear();
        self.input.recycle(if batch.records.is_empty() { batch } else { self.out.forward(batch) });
        if let Some(Signal::Idle(is_idle)) = signal {
            reached.1 = is_idle;
        }
        if std::mem::replace(&mut self.posted, reached) != reached {
            self.rounds.post_input(self.place, reached.0, reached.1);
        }
        match signal.and_then(Signal::without_partitions) {
            // The loop must be seen to be active before the records that follow.
            Some(Signal::Idle(_)) => _ = self.follow_rounds(cx),
            Some(Signal::Quiet(at)) => self.rounds.post_quiet(self.place, at),
            Some(Signal::Barrier(barrier)) => {
                (self.last_barrier, self.is_stopped) = (barrier.id, barrier.is_last);
                self.feedback.borrow_mut().is_paused = self.has_tail;
                self.out.signal(Signal::Barrier(barrier));
                return Step::Barrier(barrier);
            }
            Some(signal) => {
                self.has_started = true;
                self.out.signal(signal);
            }
            None => {}
        }
        Step::Worked
    }
}

impl<T: 'static> Operator for Head<T> {
    fn pressure(&mut self) -> Pressure {
        Pressure::on(&mut self.out)
    }

    fn step(&mut self, cx: &mut StepContext<'_>) -> Result<Step, BoxError> {
        if self.is_stopped || self.feedback.borrow().is_paused || !self.out.has_room() {
            return Ok(Step::Idle);
        }
        let worked = self.has_started && self.follow_rounds(cx) | self.recirculate();
        let step = self.admit(cx);
        self.out.flush(false);
        Ok(if let Step::Idle = step { Step::worked_if(worked) } else { step })
    }
}
