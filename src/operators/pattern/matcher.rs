//! The pattern operator: it buffers events until the watermark, times partial matches out, and
//! emits matches as the skip strategy allows.
//!
//! Events and timeouts are handled one time after another, so how far the watermark jumps changes
//! no result.

use super::Match;
use super::advance::Advance;
use super::builder::DEFAULT_MAX_PARTIAL_MATCHES;
use super::progress::{Open, Progress};
use super::queue::Complete;
use super::shape::{Shape, Skip};
use super::trails::{Earlier, EventId, StepId, Trails};
use crate::error::BoxError;
use crate::operators::keyed::{Call, KeyedLogic};
use crate::runtime::{Output, Outputs};
use crate::time::{Alarm, Timestamp};
use std::sync::Arc;
use swiftrill_state::{Key, Stored, describe_key, encode_key};

/// Events of one key and time that are matched before other work gets a turn.
const EVENTS_AT_A_TIME: usize = 16;
/// A loop can make a few partial matches so long that their number says little about memory.
const STEPS_PER_PARTIAL_MATCH: usize = 8;

/// Matches, then timeouts and late records.
type Out<K, T> = (Output<Match<K, T>>, (Output<Match<K, T>>, Output<T>));

pub(crate) struct Matcher<T> {
    shape: Shape<T>,
    /// Each worker has its own, since every match counts as a reference to it.
    names: Arc<[String]>,
    advance: Advance,
    late: u64,
}

impl<T: Clone> Matcher<T> {
    pub fn new(shape: Shape<T>) -> Self {
        let names = shape.stages.iter().map(|stage| stage.name.clone()).collect();
        Matcher { shape, names, advance: Advance::default(), late: 0 }
    }

    fn deadline(&self, began: Timestamp) -> Option<Timestamp> {
        self.shape.within.map(|within| began + within)
    }

    /// Emits a trail, and lets go of it.
    fn emit<K: Key>(
        &self,
        call: &Call<'_, K>,
        last: StepId,
        trails: &mut Trails<'_, T>,
        out: &mut Output<Match<K, T>>,
    ) where
        T: 'static,
    {
        let trail = trails.ending_at(Some(last), &self.shape);
        out.push(call.time, Match::new(call.key.clone(), &trail, Arc::clone(&self.names)));
        trails.release(last);
    }

    /// Matches that start before this event are discarded by the one that is `trail`.
    fn resume_at(&self, start: EventId, trail: &Earlier<'_, T>) -> Option<EventId> {
        match &self.shape.skip {
            Skip::Nothing => None,
            Skip::ToNext => Some(start + 1),
            Skip::PastLastEvent => trail.steps().next().map(|step| step.event + 1),
            Skip::ToFirst(stage) => trail.steps_of(stage).last().map(|step| step.event),
            Skip::ToLast(stage) => trail.steps_of(stage).next().map(|step| step.event),
        }
    }

    fn check_size<K: Key>(&self, key: &K, state: &Open<'_, T>) -> Result<(), BoxError> {
        let cap = self.shape.max_partial_matches;
        let most_steps =
            cap.max(DEFAULT_MAX_PARTIAL_MATCHES).saturating_mul(STEPS_PER_PARTIAL_MATCH);
        let waiting = state.queue.get().map_or(0, |queue| queue.as_slice().len());
        let excess = if state.tally.partials + waiting > cap {
            format!("more than {cap} partial matches")
        } else if state.trails.steps.len() > most_steps {
            format!("partial matches that have taken events more than {most_steps} times in all")
        } else {
            return Ok(());
        };
        let mut encoded = Vec::new();
        encode_key(key, &mut encoded)?;
        Err(format!(
            "key {} has {excess}; bound the pattern with `within`, `until` or stricter \
             conditions, or raise `max_partial_matches`",
            describe_key(&encoded)
        )
        .into())
    }
}

impl<T: Stored + Clone> Matcher<T> {
    fn expire<K: Key>(&mut self, call: &Call<'_, K>, state: &mut Open<'_, T>, out: &mut Out<K, T>) {
        while let Some((start, attempt)) =
            state.take_attempt(|_, it| self.deadline(it.began).is_some_and(|it| it <= call.time))
        {
            for partial in attempt.partials {
                if partial.place.awaits_absence(&self.shape.stages) {
                    self.advance.complete.push(Complete { start, last: partial.last });
                } else {
                    self.emit(call, partial.last, &mut state.trails, &mut out.1.0);
                }
            }
        }
    }

    /// Emits the complete matches whose turn has come.
    fn deliver<K: Key>(
        &mut self,
        call: &Call<'_, K>,
        state: &mut Open<'_, T>,
        out: &mut Out<K, T>,
    ) {
        for &complete in &self.advance.complete {
            match self.shape.skip {
                Skip::Nothing => self.emit(call, complete.last, &mut state.trails, &mut out.0),
                _ => state.queue.get_or_default().push(complete),
            }
        }
        self.advance.complete.clear();
        // A partial match that started earlier might yet complete, and discard this one.
        while let Some(&first) = state.queue.get().and_then(|queue| queue.as_slice().first())
            && state.attempts.first().is_none_or(|(start, _)| *start >= first.start)
        {
            let trail = state.trails.ending_at(Some(first.last), &self.shape);
            let resume_at = self.resume_at(first.start, &trail).unwrap_or(0);
            self.emit(call, first.last, &mut state.trails, &mut out.0);
            while let Some((_, skipped)) = state.take_attempt(|start, _| start < resume_at) {
                skipped.partials.iter().for_each(|it| state.trails.release(it.last));
            }
            let queue = state.queue.get_or_default();
            queue.remove_first();
            queue.discard_before(resume_at, |it| state.trails.release(it.last));
            if queue.as_slice().is_empty() {
                state.queue.clear();
            }
        }
    }
}

impl<K: Key, T: Stored + Clone> KeyedLogic<K, T> for Matcher<T> {
    type Cell = Progress<T>;
    type Out = Out<K, T>;

    fn on_record(
        &mut self,
        call: Call<'_, K>,
        event: T,
        progress: &mut Progress<T>,
        (_, (_, late)): &mut Self::Out,
    ) -> Result<(), BoxError> {
        if call.time <= call.watermark {
            self.late += 1;
            late.push(call.time, event);
        } else {
            progress.open().buffer(call.time, event);
        }
        Ok(())
    }

    fn timer<'c>(
        &self,
        progress: &'c mut Progress<T>,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let (event, began) = progress.earliest();
        let deadline = began.and_then(|began| self.deadline(began));
        Some((&mut progress.alarm, event.into_iter().chain(deadline).min()))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        progress: &mut Progress<T>,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        let state = &mut progress.open();
        self.expire(&call, state, out);
        self.deliver(&call, state, out);
        // Events that are left keep the timer where it is, so it fires again.
        for _ in 0..EVENTS_AT_A_TIME {
            let Some(event) = state.take_buffered(call.time) else { break };
            self.advance.run(&self.shape, call.time, event, state);
            self.deliver(&call, state, out);
            self.check_size(call.key, state)?;
            if out.is_flooded() {
                break;
            }
        }
        Ok(())
    }

    fn take_late_count(&mut self) -> u64 {
        std::mem::take(&mut self.late)
    }
}
