//! Runs a process function that has expiring state, and removes what expires while no call comes.
//!
//! Each of a key's two alarms is set for the earlier of its next timer and its next expiry. A
//! refresh only postpones that, which leaves the timer queue alone.

use super::StateTtl;
use super::aging::{Aging, Moment};
use super::expiring::ELEMENTS_AT_A_TIME;
use crate::error::BoxError;
use crate::operators::context::ProcessOut;
use crate::operators::derived::Derived;
use crate::operators::keyed::{Call, KeyedLogic, Viewer};
use crate::operators::process::{KeyedProcess, Processing, RunsProcess, State};
use crate::operators::watermark::KeptWatermark;
use crate::runtime::Host;
use crate::time::{Alarm, Clock, Timestamp};

const EVENT_TIME: bool = true;
const PROCESSING_TIME: bool = false;

pub(crate) struct Sweeping<P> {
    inner: Processing<Aging<P>>,
    /// The end of input makes every alarm due, but expires nothing.
    has_ended: bool,
}

#[derive(Default)]
pub(crate) struct Alarms {
    event_time: Alarm,
    processing_time: Alarm,
}

#[inline]
fn earlier(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

/// The event time by which state expires.
#[inline]
fn passed(watermark: &KeptWatermark) -> Timestamp {
    if watermark.current == Timestamp::MAX { watermark.earlier } else { watermark.current }
}

impl<P> Sweeping<P> {
    pub fn new(function: P, ttls: &[StateTtl], host: &Host) -> Self {
        Sweeping { inner: Processing::new(Aging::new(function, ttls), host), has_ended: false }
    }

    #[inline]
    fn next_sweep(&self, state: &mut impl State, is_event_time: bool) -> Option<Timestamp> {
        let mut next = None;
        self.inner.function.each_part(state, |part, ttl| {
            if ttl.is_event_time == is_event_time && !self.has_ended {
                next = earlier(next, part.due(ttl));
            }
        });
        next
    }

    /// Sweeps a little if that is due at `time`, and says so. A timer for then comes afterwards.
    fn sweep(
        &mut self,
        state: &mut impl State,
        is_event_time: bool,
        time: Timestamp,
        moment: Moment,
    ) -> bool {
        let is_due = self.next_sweep(state, is_event_time).is_some_and(|due| due <= time);
        let mut removed = 0;
        self.inner.function.each_part(state, |part, ttl| {
            if is_due && ttl.is_event_time == is_event_time {
                removed += moment.age(part, ttl, ELEMENTS_AT_A_TIME);
            }
        });
        self.inner.function.removed += removed;
        is_due
    }
}

impl<K, T, P: KeyedProcess<K, T>> KeyedLogic<K, T> for Sweeping<P> {
    type Cell = (Derived<Alarms>, P::State);
    type Out = ProcessOut<P::Output>;

    #[inline]
    fn begin_batch(&mut self, watermark: &KeptWatermark, clock: &dyn Clock) {
        self.has_ended = watermark.current == Timestamp::MAX;
        let aging = &mut self.inner.function;
        aging.earlier_watermark = watermark.earlier;
        aging.present.passed = passed(watermark);
        // Where every record moves the watermark, this comes before each.
        if aging.follows_clock() {
            aging.present.clock = clock.now();
        }
    }

    #[inline]
    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        (_, state): &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        self.inner.on_record(call, record, state, out)
    }

    #[inline]
    fn timer<'c>(
        &self,
        (Derived(alarms), state): &'c mut Self::Cell,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let timer = state.timers().and_then(|timers| timers.earliest());
        Some((&mut alarms.event_time, earlier(timer, self.next_sweep(state, EVENT_TIME))))
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        (_, state): &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        // What the key's next timer is to see must stay until it has fired.
        let timer = state.timers().and_then(|timers| timers.earliest());
        let passed = timer.map_or(call.watermark, |timer| timer.min(call.watermark));
        let moment = Moment { passed, time: call.watermark, ..self.inner.function.present };
        if self.sweep(state, EVENT_TIME, call.time, moment) {
            return Ok(());
        }
        self.inner.on_timer(call, state, out)
    }

    #[inline]
    fn processing_timer<'c>(
        &self,
        (Derived(alarms), state): &'c mut Self::Cell,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let timer = state.processing_timers().and_then(|timers| timers.earliest());
        Some((&mut alarms.processing_time, earlier(timer, self.next_sweep(state, PROCESSING_TIME))))
    }

    fn on_processing_timer(
        &mut self,
        call: Call<'_, K>,
        (_, state): &mut Self::Cell,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        let present = self.inner.function.present;
        if self.sweep(state, PROCESSING_TIME, present.clock, present) {
            return Ok(());
        }
        self.inner.on_processing_timer(call, state, out)
    }

    fn open(&mut self) -> Result<(), BoxError> {
        self.inner.open()
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.inner.close()
    }

    fn take_expired_count(&mut self) -> u64 {
        std::mem::take(&mut self.inner.function.removed)
    }

    fn check_ending(&self, keys: usize) -> Result<(), BoxError> {
        self.inner.check_ending(keys)
    }
}

impl<K, T, P: KeyedProcess<K, T>> RunsProcess<K, T> for Sweeping<P> {
    type Function = P;

    fn function(&mut self) -> &mut P {
        &mut self.inner.function.function
    }

    fn show(
        &self,
        (_, state): &Self::Cell,
        watermark: &KeptWatermark,
        clock: &dyn Clock,
        viewer: Viewer<'_, P, P::State>,
    ) {
        let aging = &self.inner.function;
        viewer(&aging.function, state, &aging.expired(passed(watermark), clock.now()));
    }

    fn with_state<R>(
        &mut self,
        (_, state): &mut Self::Cell,
        act: impl FnOnce(&mut P, &mut P::State) -> R,
    ) -> R {
        let aging = &mut self.inner.function;
        aging.call(aging.present, state, act)
    }
}
