//! Brings a key's expiring state up to the present around each call of a process function.

use super::{Ages, StateTtl};
use crate::error::BoxError;
use crate::operators::process::{Context, KeyedProcess, State};
use crate::runtime::Host;
use crate::time::Timestamp;

/// The times of one call.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub clock: Timestamp,
    /// The event time by which state expires.
    pub passed: Timestamp,
    /// The event time that a refresh counts from, unless `passed` is later.
    pub time: Timestamp,
}

impl Moment {
    #[inline]
    pub fn age(self, part: &mut dyn Ages, ttl: StateTtl, limit: usize) -> u64 {
        if ttl.is_event_time {
            part.age(ttl, self.passed, self.time.max(self.passed), limit)
        } else {
            part.age(ttl, self.clock, self.clock, limit)
        }
    }
}

#[derive(Clone)]
pub(super) struct Aging<P> {
    pub function: P,
    /// One for each expiring part, in order.
    ttls: Box<[StateTtl]>,
    /// For a call with no time of its own. The end of input is no time, and leaves it as it was.
    pub present: Moment,
    /// The watermark before the one whose timers are firing.
    pub earlier_watermark: Timestamp,
    /// How many values have expired since the last census.
    pub removed: u64,
}

impl<P> Aging<P> {
    pub fn new(function: P, ttls: &[StateTtl]) -> Self {
        let never = Timestamp::MIN;
        let present = Moment { clock: never, passed: never, time: never };
        Aging { function, ttls: ttls.into(), present, earlier_watermark: never, removed: 0 }
    }

    #[inline]
    pub fn follows_clock(&self) -> bool {
        self.ttls.iter().any(|ttl| !ttl.is_event_time)
    }

    /// For each part, the latest stamp that has expired at these times.
    pub fn expired(&self, passed: Timestamp, clock: Timestamp) -> Vec<Timestamp> {
        let expired =
            |ttl: &StateTtl| ttl.expired_at(if ttl.is_event_time { passed } else { clock });
        self.ttls.iter().map(expired).collect()
    }

    #[inline]
    pub fn each_part(&self, state: &mut impl State, mut each: impl FnMut(&mut dyn Ages, StateTtl)) {
        let mut ttls = self.ttls.iter();
        state.each_expiring(&mut |part| each(part, *ttls.next().expect("every part has a TTL")));
    }

    #[inline]
    pub fn call<S: State, R>(
        &mut self,
        moment: Moment,
        state: &mut S,
        act: impl FnOnce(&mut P, &mut S) -> R,
    ) -> R {
        let mut removed = 0;
        self.each_part(state, |part, ttl| removed += moment.age(part, ttl, usize::MAX));
        let result = act(&mut self.function, state);
        self.each_part(state, |part, ttl| {
            if !part.knows_time() {
                removed += moment.age(part, ttl, usize::MAX);
            }
        });
        self.removed += removed;
        result
    }
}

impl<K, T, P: KeyedProcess<K, T>> KeyedProcess<K, T> for Aging<P> {
    type State = P::State;
    type Output = P::Output;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        state: &mut P::State,
        cx: &mut Context<'_, K, P::Output>,
    ) -> Result<(), BoxError> {
        let moment = Moment { time: cx.time(), ..self.present };
        self.call(moment, state, |function, state| function.on_record(record, state, cx))
    }

    /// A timer sees the state as of its own time, however far the watermark has jumped.
    fn on_timer(
        &mut self,
        state: &mut P::State,
        cx: &mut Context<'_, K, P::Output>,
    ) -> Result<(), BoxError> {
        let moment = Moment { passed: cx.time().max(self.earlier_watermark), ..self.present };
        self.call(moment, state, |function, state| function.on_timer(state, cx))
    }

    /// At the end of input a timer fires before the clock has reached it.
    fn on_processing_timer(
        &mut self,
        state: &mut P::State,
        cx: &mut Context<'_, K, P::Output>,
    ) -> Result<(), BoxError> {
        let moment = Moment { clock: cx.time().max(self.present.clock), ..self.present };
        self.call(moment, state, |function, state| function.on_processing_timer(state, cx))
    }

    fn open(&mut self, host: &Host) -> Result<(), BoxError> {
        self.function.open(host)
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.function.close()
    }
}
