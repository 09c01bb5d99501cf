//! Runs a [`Trigger`] for the general path: keeps its state and timers for each window.

use super::panes::{Panes, Scheduled};
use super::schedule::{OnClock, Schedule, Slot, Verdict};
use super::trigger::WindowTimers;
use super::{Lateness, Timing, Trigger, TriggerContext, TriggerResult, Window};
use crate::operators::keyed::Call;
use crate::time::{Alarm, Timestamp};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use swiftrill_state::{Cell, MapState, Stored, ValueState};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress<S> {
    state: S,
    /// Whether a call has found the window complete. The watermark cannot tell a timer that: it
    /// may have jumped past both the timer and the end.
    is_complete: bool,
}

type State<S> = (ValueState<Progress<S>>, WindowTimers);

#[derive(Default)]
pub(crate) struct Agenda {
    /// The earliest timer of each kind of each of a key's windows.
    timers: MapState<(bool, Timestamp, Window), ()>,
    clock_alarm: Alarm,
}

#[inline]
fn earliest(timers: &WindowTimers, is_processing: bool) -> Option<Timestamp> {
    let ((kind, time), ()) = timers.first_from(&(is_processing, Timestamp::MIN))?;
    (*kind == is_processing).then_some(*time)
}

#[inline]
fn earliest_of_each(timers: &WindowTimers) -> [Option<Timestamp>; 2] {
    [earliest(timers, false), earliest(timers, true)]
}

#[inline]
fn first_on(agenda: &Agenda, is_processing: bool) -> Option<(Timestamp, Window)> {
    let ((kind, time, window), ()) =
        agenda.timers.first_from(&(is_processing, Timestamp::MIN, Window::EMPTY))?;
    (*kind == is_processing).then_some((*time, *window))
}

fn reschedule(
    agenda: &mut Agenda,
    window: Window,
    before: [Option<Timestamp>; 2],
    after: [Option<Timestamp>; 2],
) {
    for ((is_processing, before), after) in [false, true].into_iter().zip(before).zip(after) {
        if before != after {
            before.and_then(|time| agenda.timers.remove(&(is_processing, time, window)));
            after.and_then(|time| agenda.timers.insert((is_processing, time, window), ()));
        }
    }
}

impl<S: Stored> Scheduled for State<S> {
    const NAMES: &[&str] = &["trigger", "timers"];
    type Agenda = Agenda;

    fn enter(&self, window: Window, agenda: &mut Agenda) {
        reschedule(agenda, window, [None; 2], earliest_of_each(&self.1));
    }

    fn leave(&self, window: Window, agenda: &mut Agenda) {
        reschedule(agenda, window, earliest_of_each(&self.1), [None; 2]);
    }
}

/// What a trigger is called for.
#[derive(Clone, Copy)]
enum Cause {
    Record,
    Timer { is_processing: bool, time: Timestamp },
}

pub(crate) struct Triggered<R, S> {
    trigger: R,
    lateness: i64,
    /// In a processing-time window the watermark is the clock, and drives both kinds of timer. So
    /// neither kind can overtake the other, or the window's end.
    is_processing_time: bool,
    /// The states of the windows that are merging.
    retired: Vec<S>,
}

impl<R, S> Triggered<R, S> {
    pub fn new(trigger: R, lateness: i64, is_processing_time: bool) -> Self {
        Triggered { trigger, lateness, is_processing_time, retired: Vec::new() }
    }
}

impl<R: Clone, S> Clone for Triggered<R, S> {
    fn clone(&self) -> Self {
        Triggered::new(self.trigger.clone(), self.lateness, self.is_processing_time)
    }
}

impl<R, S: Stored + Default> Triggered<R, S> {
    /// Makes one call of the trigger, and keeps the agenda in step with its timers.
    fn consult<K>(
        &self,
        cause: Cause,
        call: &Call<'_, K>,
        Slot { window, state: (progress, timers), agenda }: Slot<'_, State<S>>,
        ask: impl FnOnce(&mut S, &mut TriggerContext<'_>) -> TriggerResult,
    ) -> Verdict {
        let (before, is_new) = (earliest_of_each(timers), progress.get().is_none());
        let (mut time, mut floors) = (call.time, [Timestamp::MIN; 2]);
        let mut timing =
            if window.max_time() <= call.watermark { Timing::Correction } else { Timing::Early };
        if let Cause::Timer { is_processing, time: due } = cause {
            timers.remove(&(is_processing, due));
            (time, floors[usize::from(is_processing)]) = (due, due);
            if self.is_processing_time {
                floors = [due; 2];
            }
            if self.is_processing_time || !is_processing {
                timing = match due.cmp(&window.max_time()) {
                    Ordering::Less => Timing::Early,
                    Ordering::Equal => Timing::OnTime,
                    Ordering::Greater => Timing::Correction,
                };
            }
        }
        let watermark = call.watermark;
        let now = || match (self.is_processing_time, watermark) {
            (true, Timestamp::MAX) => time,
            (true, _) => time.max(watermark),
            (false, _) => call.now(),
        };
        let mut cx = TriggerContext { window, time, watermark, now: &now, timers, floors };
        if is_new {
            cx.register(false, Lateness::new(self.lateness).cleanup_time(window.end));
        }
        let Progress { state, is_complete } = progress.get_or_default();
        let result = ask(state, &mut cx);
        if *is_complete {
            timing = Timing::Correction;
        }
        // Where two timers are at the window's last instant, the one that fires is on time.
        *is_complete = timing == Timing::Correction
            || timing == Timing::OnTime && (result.fires() || !self.is_processing_time);
        let after = earliest_of_each(timers);
        if after != before {
            reschedule(agenda, window, before, after);
        }
        (result, timing)
    }

    /// Of the first timers of each kind, the one that the watermark reaches first.
    fn first_for_watermark<X>(
        &self,
        first: impl Fn(bool) -> Option<(Timestamp, X)>,
    ) -> Option<(Timestamp, X)> {
        let processing = self.is_processing_time.then(|| first(true)).flatten();
        processing.into_iter().chain(first(false)).min_by_key(|(time, _)| *time)
    }

    fn ring<K, T>(
        &self,
        (time, is_processing): (Timestamp, bool),
        call: &Call<'_, K>,
        slot: Slot<'_, State<S>>,
    ) -> Verdict
    where
        R: Trigger<T, State = S>,
    {
        self.consult(Cause::Timer { is_processing, time }, call, slot, |state, cx| {
            if is_processing {
                self.trigger.on_processing_time(state, cx)
            } else {
                self.trigger.on_event_time(state, cx)
            }
        })
    }
}

impl<T, R: Trigger<T>> Schedule<T> for Triggered<R, R::State> {
    type State = State<R::State>;

    fn on_record<K>(
        &mut self,
        record: &T,
        call: &Call<'_, K>,
        slot: Slot<'_, Self::State>,
    ) -> Verdict {
        self.consult(Cause::Record, call, slot, |state, cx| {
            self.trigger.on_record(record, state, cx)
        })
    }

    fn retire(&mut self, (progress, timers): &mut Self::State) {
        self.retired.extend(progress.take().map(|it| it.state));
        timers.clear();
    }

    fn on_merge<K>(&mut self, call: &Call<'_, K>, slot: Slot<'_, Self::State>) {
        let mut retired = std::mem::take(&mut self.retired);
        self.consult(Cause::Record, call, slot, |state, cx| {
            retired.drain(..).for_each(|merged| self.trigger.on_merge(state, merged, cx));
            TriggerResult::Continue
        });
        self.retired = retired;
    }

    fn next_timer<C: Cell, E: Cell>(
        &self,
        panes: &Panes<C, E, Self::State>,
        _: Timestamp,
    ) -> Option<Timestamp> {
        self.first_for_watermark(|kind| first_on(&panes.agenda, kind)).map(|(time, _)| time)
    }

    fn next_due<C: Cell, E: Cell>(
        &self,
        panes: &Panes<C, E, Self::State>,
        time: Timestamp,
        _: Option<Window>,
    ) -> Option<Window> {
        let (due, window) = self.first_for_watermark(|kind| first_on(&panes.agenda, kind))?;
        (due <= time).then_some(window)
    }

    fn on_timer<K>(&mut self, call: &Call<'_, K>, slot: Slot<'_, Self::State>) -> Verdict {
        let timer = self.first_for_watermark(|kind| Some((earliest(&slot.state.1, kind)?, kind)));
        self.ring(timer.expect("it is on the agenda"), call, slot)
    }

    fn next_on_clock<'a>(&self, agenda: &'a mut Agenda) -> Option<OnClock<'a>> {
        let next = first_on(agenda, true).filter(|_| !self.is_processing_time);
        Some((&mut agenda.clock_alarm, next))
    }

    fn on_clock<K>(&mut self, call: &Call<'_, K>, slot: Slot<'_, Self::State>) -> Option<Verdict> {
        let time = earliest(&slot.state.1, true).filter(|_| !self.is_processing_time)?;
        Some(self.ring((time, true), call, slot))
    }
}
