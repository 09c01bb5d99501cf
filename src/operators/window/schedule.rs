//! What decides when a window on the general path fires.

use super::panes::{Nothing, Panes, Scheduled};
use super::{Timing, TriggerResult, Window};
use crate::operators::keyed::Call;
use crate::time::{Alarm, Timestamp};
use swiftrill_state::Cell;

/// A key's alarm for the clock, and the time and the window of its next timer there.
pub(super) type OnClock<'a> = (&'a mut Alarm, Option<(Timestamp, Window)>);

/// What to do with a window, and the timing of its results if that is to fire.
pub(super) type Verdict = (TriggerResult, Timing);

/// One window, as its schedule sees it.
pub(crate) struct Slot<'a, S: Scheduled> {
    pub window: Window,
    pub state: &'a mut S,
    pub agenda: &'a mut S::Agenda,
}

pub(crate) trait Schedule<T>: Clone + Send + 'static {
    type State: Scheduled;

    fn on_record<K>(
        &mut self,
        record: &T,
        call: &Call<'_, K>,
        slot: Slot<'_, Self::State>,
    ) -> Verdict;

    /// Takes the state of a window that is about to grow or merge.
    #[inline]
    fn retire(&mut self, _state: &mut Self::State) {}

    /// Starts the window that those just retired have become.
    #[inline]
    fn on_merge<K>(&mut self, _call: &Call<'_, K>, _slot: Slot<'_, Self::State>) {}

    /// The time of the key's next event-time timer, given that the watermark has passed `passed`.
    fn next_timer<C: Cell, E: Cell>(
        &self,
        panes: &Panes<C, E, Self::State>,
        passed: Timestamp,
    ) -> Option<Timestamp>;

    /// The next window with a timer for `time`, given the `last` that was dealt with.
    fn next_due<C: Cell, E: Cell>(
        &self,
        panes: &Panes<C, E, Self::State>,
        time: Timestamp,
        last: Option<Window>,
    ) -> Option<Window>;

    /// Handles that timer.
    fn on_timer<K>(&mut self, call: &Call<'_, K>, slot: Slot<'_, Self::State>) -> Verdict;

    /// For a schedule that uses the clock.
    #[inline]
    fn next_on_clock<'a>(
        &self,
        _agenda: &'a mut <Self::State as Scheduled>::Agenda,
    ) -> Option<OnClock<'a>> {
        None
    }

    /// Handles a window's next timer on the clock, if it has one.
    #[inline]
    fn on_clock<K>(
        &mut self,
        _call: &Call<'_, K>,
        _slot: Slot<'_, Self::State>,
    ) -> Option<Verdict> {
        None
    }
}

/// The default trigger, which needs no state: the order of a key's windows is that of its timers.
#[derive(Clone)]
pub(crate) struct AtEnd;

impl<T> Schedule<T> for AtEnd {
    type State = Nothing;

    #[inline]
    fn on_record<K>(&mut self, _: &T, call: &Call<'_, K>, slot: Slot<'_, Nothing>) -> Verdict {
        (TriggerResult::fire_if(slot.window.max_time() <= call.watermark), Timing::Correction)
    }

    #[inline]
    fn next_timer<C: Cell, E: Cell>(
        &self,
        panes: &Panes<C, E, Nothing>,
        passed: Timestamp,
    ) -> Option<Timestamp> {
        panes.first_from(passed.plus(2)).map(Window::max_time).filter(|time| *time > passed)
    }

    #[inline]
    fn next_due<C: Cell, E: Cell>(
        &self,
        panes: &Panes<C, E, Nothing>,
        time: Timestamp,
        last: Option<Window>,
    ) -> Option<Window> {
        let start = last.map_or(Timestamp::MIN, |last| last.start.plus(1));
        panes
            .first_at_or_after(Window { start, end: time.plus(1) })
            .filter(|it| it.max_time() == time)
    }

    #[inline]
    fn on_timer<K>(&mut self, _: &Call<'_, K>, _: Slot<'_, Nothing>) -> Verdict {
        (TriggerResult::Fire, Timing::OnTime)
    }
}
