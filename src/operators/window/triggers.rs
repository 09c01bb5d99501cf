//! The ready-made triggers.

use super::assigners::checked;
use super::{Trigger, TriggerContext, TriggerResult};
use crate::error::BoxError;
use crate::time::{Timestamp, ticks};
use std::time::Duration;

/// Fires when the watermark reaches a window's last instant, and for each record after that.
#[derive(Clone, Copy, Debug)]
pub struct DefaultTrigger;

fn fire_if_complete(cx: &mut TriggerContext<'_>) -> TriggerResult {
    let is_complete = cx.window().max_time() <= cx.watermark();
    if !is_complete {
        cx.register_event_timer(cx.window().max_time());
    }
    TriggerResult::fire_if(is_complete)
}

fn fire_at_end(cx: &TriggerContext<'_>) -> TriggerResult {
    TriggerResult::fire_if(cx.time() == cx.window().max_time())
}

impl<T> Trigger<T> for DefaultTrigger {
    type State = ();
    const IS_DEFAULT: bool = true;

    fn on_record(&self, _: &T, (): &mut (), cx: &mut TriggerContext<'_>) -> TriggerResult {
        fire_if_complete(cx)
    }

    fn on_event_time(&self, (): &mut (), cx: &mut TriggerContext<'_>) -> TriggerResult {
        fire_at_end(cx)
    }

    /// The record that caused the merge sets the timer.
    fn on_merge(&self, (): &mut (), (): (), _: &mut TriggerContext<'_>) {}

    fn settings(&self) -> Result<String, BoxError> {
        Ok("the default trigger".into())
    }
}

/// Fires on every so many records of a window, and not at its end.
#[derive(Clone, Copy, Debug)]
pub struct CountTrigger(u64);

impl CountTrigger {
    /// Fires on every `count` records. Sessions that merge add their counts.
    pub fn of(count: u64) -> Self {
        CountTrigger(count)
    }
}

impl<T> Trigger<T> for CountTrigger {
    type State = u64;

    fn on_record(&self, _: &T, count: &mut u64, _: &mut TriggerContext<'_>) -> TriggerResult {
        *count = if *count + 1 < self.0 { *count + 1 } else { 0 };
        TriggerResult::fire_if(*count == 0)
    }

    fn on_merge(&self, count: &mut u64, merged: u64, _: &mut TriggerContext<'_>) {
        *count += merged;
    }

    fn settings(&self) -> Result<String, BoxError> {
        if self.0 == 0 {
            return Err("its trigger's count is zero".into());
        }
        Ok("a count trigger".into())
    }
}

/// The first multiple of `interval` after `time`.
fn next_multiple(time: Timestamp, interval: Duration) -> Timestamp {
    let interval = ticks(interval).max(1);
    time.plus(interval - time.as_nanos().rem_euclid(interval))
}

/// Keeps the earlier of two times, and gives it.
fn keep_earlier(kept: &mut Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    *kept = kept.iter().copied().chain(other).min();
    *kept
}

/// Fires as [`DefaultTrigger`] does, and early as the watermark moves.
#[derive(Clone, Copy, Debug)]
pub struct ContinuousEventTimeTrigger(Duration);

impl ContinuousEventTimeTrigger {
    /// Fires early at each multiple of `interval` after the time of a window's first record.
    pub fn of(interval: Duration) -> Self {
        ContinuousEventTimeTrigger(interval)
    }

    fn set(time: Timestamp, next: &mut Option<Timestamp>, cx: &mut TriggerContext<'_>) {
        cx.register_event_timer(*next.insert(time.min(cx.window().max_time())));
    }
}

impl<T> Trigger<T> for ContinuousEventTimeTrigger {
    /// The time of the next early firing.
    type State = Option<Timestamp>;

    fn on_record(
        &self,
        _: &T,
        next: &mut Self::State,
        cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        let result = fire_if_complete(cx);
        if !result.fires() && next.is_none() {
            Self::set(next_multiple(cx.time(), self.0), next, cx);
        }
        result
    }

    fn on_event_time(&self, next: &mut Self::State, cx: &mut TriggerContext<'_>) -> TriggerResult {
        if fire_at_end(cx).fires() || *next != Some(cx.time()) {
            return fire_at_end(cx);
        }
        Self::set(cx.time() + self.0, next, cx);
        TriggerResult::Fire
    }

    fn on_merge(&self, next: &mut Self::State, merged: Self::State, cx: &mut TriggerContext<'_>) {
        next.inspect(|time| cx.delete_event_timer(*time));
        keep_earlier(next, merged).inspect(|time| cx.register_event_timer(*time));
    }

    fn settings(&self) -> Result<String, BoxError> {
        checked("trigger's interval", self.0)?;
        Ok("a continuous event-time trigger".into())
    }
}

/// Fires as [`DefaultTrigger`] does, and early as the clock moves.
#[derive(Clone, Copy, Debug)]
pub struct ContinuousProcessingTimeTrigger(Duration);

impl ContinuousProcessingTimeTrigger {
    /// Fires early at each multiple of `interval` on the clock, from a window's first record until
    /// its end. After a pause it fires once, and not for each multiple that it missed.
    pub fn of(interval: Duration) -> Self {
        ContinuousProcessingTimeTrigger(interval)
    }

    fn set(self, next: &mut Option<Timestamp>, cx: &mut TriggerContext<'_>) {
        cx.register_processing_timer(*next.insert(next_multiple(cx.now(), self.0)));
    }
}

impl<T> Trigger<T> for ContinuousProcessingTimeTrigger {
    /// The time of the next early firing.
    type State = Option<Timestamp>;

    fn on_record(
        &self,
        _: &T,
        next: &mut Self::State,
        cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        let result = fire_if_complete(cx);
        if !result.fires() && next.is_none() {
            self.set(next, cx);
        }
        result
    }

    fn on_event_time(&self, next: &mut Self::State, cx: &mut TriggerContext<'_>) -> TriggerResult {
        next.take().inspect(|time| cx.delete_processing_timer(*time));
        fire_at_end(cx)
    }

    fn on_processing_time(
        &self,
        next: &mut Self::State,
        cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        self.set(next, cx);
        TriggerResult::Fire
    }

    fn on_merge(&self, next: &mut Self::State, merged: Self::State, cx: &mut TriggerContext<'_>) {
        next.inspect(|time| cx.delete_processing_timer(*time));
        keep_earlier(next, merged).inspect(|time| cx.register_processing_timer(*time));
    }

    fn settings(&self) -> Result<String, BoxError> {
        checked("trigger's interval", self.0)?;
        Ok("a continuous processing-time trigger".into())
    }
}

/// Empties the window whenever another trigger fires it.
#[derive(Clone, Copy, Debug)]
pub struct PurgingTrigger<R>(R);

impl<R> PurgingTrigger<R> {
    /// Purges after each firing of `trigger`.
    pub fn of(trigger: R) -> Self {
        PurgingTrigger(trigger)
    }
}

fn purging(result: TriggerResult) -> TriggerResult {
    if result.fires() { TriggerResult::FireAndPurge } else { result }
}

impl<T, R: Trigger<T>> Trigger<T> for PurgingTrigger<R> {
    type State = R::State;

    fn on_record(
        &self,
        record: &T,
        state: &mut R::State,
        cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        purging(self.0.on_record(record, state, cx))
    }

    fn on_event_time(&self, state: &mut R::State, cx: &mut TriggerContext<'_>) -> TriggerResult {
        purging(self.0.on_event_time(state, cx))
    }

    fn on_processing_time(
        &self,
        state: &mut R::State,
        cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        purging(self.0.on_processing_time(state, cx))
    }

    fn on_merge(&self, state: &mut R::State, merged: R::State, cx: &mut TriggerContext<'_>) {
        self.0.on_merge(state, merged, cx);
    }

    fn settings(&self) -> Result<String, BoxError> {
        Ok(format!("{} that purges", self.0.settings()?))
    }
}
