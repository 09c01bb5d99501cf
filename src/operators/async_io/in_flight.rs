//! The requests that have no outcome yet, or wait for their turn.
//!
//! Watermarks and signals wait behind the last request that came before them. A barrier does not:
//! the records are stored, and a restore sends their requests again.

use super::launcher::{Attempt, Launcher, Requester};
use super::{AsyncIo, RequestError};
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{
    Host, Input, Output, Outputs, Setup, Signal, Stage, Stamped, Stateful, StepContext, Verdict,
};
use crate::time::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use swiftrill_state::{Inside, Saver, StateId, Stored};

/// What a checkpoint keeps for a worker: each record's time, the record, and the watermark after it.
#[derive(Serialize, Deserialize)]
struct Kept<T> {
    workers: usize,
    requests: Vec<(Timestamp, T, Timestamp)>,
}

/// Where the records lie in [`Kept`].
pub(crate) const KEPT_RECORDS: &[Inside] =
    &[Inside::Field("requests"), Inside::Each, Inside::Index(1)];

enum Progress<U> {
    Running(#[expect(dead_code, reason = "dropping it cancels the attempt")] Attempt),
    /// It is to be sent, or sent again.
    Waiting,
    Answered(U),
    Failed {
        timed_out: bool,
    },
}

struct Request<T, U> {
    time: Timestamp,
    record: T,
    progress: Progress<U>,
    deadline: Timestamp,
    attempts: u32,
    cause: Option<BoxError>,
    /// What came after it, and before the next request that is still here.
    watermark: Timestamp,
    signals: Vec<Signal>,
}

pub(crate) struct InFlight<T, U, F> {
    launcher: Launcher<U, F>,
    options: AsyncIo,
    /// By their numbers, in which order their deadlines come too.
    requests: BTreeMap<u64, Request<T, U>>,
    next_number: u64,
    /// When to send which of the requests that wait.
    retries: BTreeSet<(Timestamp, u64)>,
    /// The last watermark passed on.
    marked: Timestamp,
    /// The clock at the start of this step.
    now: Timestamp,
    holds_job_open: bool,
    state: StateId,
    host: Host,
}

type Out<T, U> = Output<Result<U, RequestError<T>>>;

impl<T: Stored + Clone, U: Send + 'static, F: Requester<T, U>> InFlight<T, U, F> {
    pub fn new(launcher: Launcher<U, F>, options: AsyncIo, setup: &mut Setup<'_>) -> Result<Self> {
        setup.hold_job_open();
        let (state, host) = (setup.states[0], setup.host.clone());
        let restored: Vec<Kept<T>> =
            setup.restored.kept_for(state, host.worker(), host.workers())?;
        let (requests, next_number, retries) = Default::default();
        let (marked, holds_job_open) = (Timestamp::MIN, true);
        let mut this = InFlight {
            launcher,
            options,
            requests,
            next_number,
            retries,
            marked,
            now: host.now(),
            holds_job_open,
            state,
            host,
        };
        for Kept { workers, requests } in restored {
            for (time, record, watermark) in requests {
                // After a rescale, this worker's own input may be behind another's watermarks.
                let is_own = workers == this.host.workers();
                let number = this.add(time, record, Timestamp::MAX);
                this.request(number).watermark = if is_own { watermark } else { Timestamp::MIN };
            }
        }
        Ok(this)
    }

    fn request(&mut self, number: u64) -> &mut Request<T, U> {
        self.requests.get_mut(&number).expect("it is in flight")
    }

    fn add(&mut self, time: Timestamp, record: T, deadline: Timestamp) -> u64 {
        let (attempts, cause, signals) = Default::default();
        let (progress, watermark) = (Progress::Waiting, Timestamp::MIN);
        let request =
            Request { time, record, progress, deadline, attempts, cause, watermark, signals };
        self.next_number += 1;
        self.requests.insert(self.next_number, request);
        self.next_number
    }

    fn send(&mut self, number: u64) {
        if let Some(request) = self.requests.get_mut(&number)
            && let Progress::Waiting = request.progress
        {
            request.attempts += 1;
            request.progress =
                Progress::Running(self.launcher.launch(number, request.record.clone()));
        }
    }

    fn take_outcomes(&mut self, now: Timestamp, out: &mut Out<T, U>) -> Result<bool, BoxError> {
        let mut has_any = false;
        while let Some((number, outcome)) = self.launcher.next_outcome() {
            has_any = true;
            // It may have timed out.
            let Some(request) = self.requests.get_mut(&number) else { continue };
            let outcome = outcome.ok_or("the executor dropped a request; has it shut down?")?;
            match outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                Ok(answer) => self.conclude(number, Progress::Answered(answer), out),
                Err(cause) if request.attempts <= self.options.retries => {
                    let factor = 2u32.saturating_pow(request.attempts - 1);
                    (request.progress, request.cause) = (Progress::Waiting, Some(cause));
                    let time = now + self.options.backoff.saturating_mul(factor);
                    self.retries.extend((time < request.deadline).then_some((time, number)));
                }
                Err(cause) => {
                    request.cause = Some(cause);
                    self.conclude(number, Progress::Failed { timed_out: false }, out);
                }
            }
        }
        Ok(has_any)
    }

    /// Gives a request its outcome, and emits all whose turn that makes it.
    fn conclude(&mut self, number: u64, outcome: Progress<U>, out: &mut Out<T, U>) {
        self.request(number).progress = outcome;
        if !self.options.is_ordered {
            return self.emit(number, out);
        }
        while let Some((&first, request)) = self.requests.first_key_value()
            && matches!(request.progress, Progress::Answered(_) | Progress::Failed { .. })
        {
            self.emit(first, out);
        }
    }

    fn emit(&mut self, number: u64, out: &mut Out<T, U>) {
        let Request { time, record, progress, attempts, cause, watermark, signals, .. } =
            self.requests.remove(&number).expect("it is in flight");
        let timed_out = matches!(progress, Progress::Failed { timed_out: true });
        out.push(
            time,
            match progress {
                Progress::Answered(answer) => Ok(answer),
                _ => Err(RequestError { record, timed_out, attempts, cause }),
            },
        );
        self.follow(number, watermark, signals, out);
    }

    /// No request follows a fence that waits, or its answer could overtake it. So the last has it.
    fn holds_a_fence(&self) -> bool {
        let last = self.requests.last_key_value();
        last.is_some_and(|(_, it)| it.signals.iter().any(|it| matches!(it, Signal::Fence(_))))
    }

    /// Passes on what came after the request `number`, unless an earlier one is still here.
    fn follow(
        &mut self,
        number: u64,
        watermark: Timestamp,
        signals: impl IntoIterator<Item = Signal>,
        out: &mut Out<T, U>,
    ) {
        // A search by range costs several times what these two shortcuts do.
        let earlier = match number {
            u64::MAX => self.requests.last_entry().map(|last| last.into_mut()),
            _ if self.options.is_ordered => None,
            _ => self.requests.range_mut(..number).next_back().map(|(_, it)| it),
        };
        if let Some(earlier) = earlier {
            earlier.watermark = earlier.watermark.max(watermark);
            earlier.signals.extend(signals);
            return;
        }
        if watermark > self.marked {
            self.marked = watermark;
            out.mark(watermark);
        }
        signals.into_iter().for_each(|signal| out.signal(signal));
    }
}

impl<T: Stored + Clone, U: Send + 'static, F: Requester<T, U>> Stage for InFlight<T, U, F> {
    type In = T;
    type Out = Out<T, U>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        _: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        let deadline = self.now + self.options.timeout;
        let room = self.options.capacity - self.requests.len();
        for Stamped { time, value } in input.records().take(count.min(room)) {
            let number = self.add(time, value, deadline);
            self.send(number);
        }
        Ok(())
    }

    fn watermark(&mut self, watermark: Timestamp, out: &mut Self::Out) {
        self.follow(u64::MAX, watermark, None, out);
    }

    fn signal(&mut self, signal: &Signal, out: &mut Self::Out) -> Result<Verdict, BoxError> {
        // A broadcast can bring records after the last watermark, when the job may be finishing.
        let has_next_run = self.host.is_durable() && self.marked < Timestamp::MAX;
        match signal.clone().without_partitions() {
            Some(last) if last.is_last() && !has_next_run && !self.requests.is_empty() => {
                return Ok(Verdict::Wait);
            }
            // It overtakes requests, but all workers must have it on the same side of a fence.
            Some(Signal::Barrier(_)) if self.holds_a_fence() => return Ok(Verdict::Wait),
            Some(Signal::Barrier(_)) => return Ok(Verdict::Pass),
            // The records after it could overtake it, and so a broadcast update.
            Some(Signal::Fence(fence))
                if fence < u64::MAX && !self.options.is_ordered && !self.requests.is_empty() =>
            {
                return Ok(Verdict::Wait);
            }
            // A record that overtook its arrival time could be taken for a future-dated one.
            Some(Signal::Arrival(_)) if !self.options.is_ordered => return Ok(Verdict::Pass),
            Some(start @ Signal::Start(_)) => {
                out.signal(start);
                let deadline = self.host.now() + self.options.timeout;
                for number in 1..=self.next_number {
                    self.request(number).deadline = deadline;
                    self.send(number);
                }
            }
            other => self.follow(u64::MAX, Timestamp::MIN, other, out),
        }
        Ok(Verdict::Consume)
    }

    fn poll(&mut self, out: &mut Self::Out, cx: &mut StepContext<'_>) -> Result<bool, BoxError> {
        let now = self.host.now();
        self.now = now;
        let mut worked = self.take_outcomes(now, out)?;
        while let Some((&first, _)) =
            self.requests.first_key_value().filter(|it| it.1.deadline <= now)
        {
            self.conclude(first, Progress::Failed { timed_out: true }, out);
            worked = true;
        }
        while let Some((_, number)) = self.retries.first().copied().filter(|it| it.0 <= now) {
            self.retries.pop_first();
            self.send(number);
            worked = true;
        }
        self.retries.first().into_iter().for_each(|(time, _)| cx.agenda.wake_at(*time));
        self.requests.values().take(1).for_each(|first| cx.agenda.wake_at(first.deadline));
        if self.marked == Timestamp::MAX && std::mem::take(&mut self.holds_job_open) {
            cx.agenda.unfinished -= 1;
        }
        Ok(worked)
    }

    fn is_full(&self) -> bool {
        self.requests.len() >= self.options.capacity || self.holds_a_fence()
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<T: Stored, U, F> Stateful for InFlight<T, U, F> {
    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        if self.requests.is_empty() || !self.host.is_durable() {
            return Ok(());
        }
        let requests = self.requests.values().map(|it| (it.time, &it.record, it.watermark));
        let kept = Kept { workers: self.host.workers(), requests: requests.collect() };
        snapshot.keep(self.state, &self.host.worker().to_string(), &kept)
    }
}
