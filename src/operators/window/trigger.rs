//! The trait that says when a window fires, and what it can ask for.

use super::Window;
use crate::error::BoxError;
use crate::time::Timestamp;
use swiftrill_state::{MapState, Stored};

/// Decides when a window fires, and when it is emptied.
///
/// Each key's window has its own [`State`](Self::State) and timers. Both are checkpointed, and
/// go when the window does. A trigger replaces the default one, so a window's end fires nothing
/// unless it says so.
///
/// ```
/// use swiftrill::*;
///
/// /// Fires as soon as a window has had 100 cents, and with whatever is left at its end.
/// #[derive(Clone)]
/// struct Budget;
///
/// impl Trigger<u64> for Budget {
///     type State = u64;
///
///     fn on_record(&self, cents: &u64, spent: &mut u64, cx: &mut TriggerContext<'_>) -> TriggerResult {
///         cx.register_event_timer(cx.window().max_time());
///         *spent += cents;
///         if *spent < 100 {
///             return TriggerResult::Continue;
///         }
///         *spent = 0;
///         TriggerResult::FireAndPurge
///     }
///
///     fn on_event_time(&self, _: &mut u64, cx: &mut TriggerContext<'_>) -> TriggerResult {
///         TriggerResult::fire_if(cx.time() == cx.window().max_time())
///     }
///
///     fn on_merge(&self, spent: &mut u64, merged: u64, _: &mut TriggerContext<'_>) {
///         *spent += merged;
///     }
/// }
///
/// let job = Job::new(Config::new());
/// let batches = job
///     .iter("payments", [60, 50, 30])
///     .window_all(Global)
///     .trigger(Budget)
///     .aggregate("batches", sum(|cents: &u64| *cents))
///     .results()
///     .map(|it| (it.value, it.timing))
///     .collect();
/// job.run()?;
/// assert_eq!(batches.take(), [(110, Timing::Early), (30, Timing::OnTime)]);
/// # Ok::<(), Error>(())
/// ```
pub trait Trigger<T>: Clone + Send + 'static {
    /// What it keeps for each window.
    type State: Stored + Default;

    /// Lets the default trigger run without state or timers.
    #[doc(hidden)]
    const IS_DEFAULT: bool = false;

    /// Called for each record that a window takes. A firing includes that record.
    fn on_record(
        &self,
        record: &T,
        state: &mut Self::State,
        cx: &mut TriggerContext<'_>,
    ) -> TriggerResult;

    /// Called for each event-time timer, and just before the window is discarded: once, if the
    /// two coincide.
    fn on_event_time(
        &self,
        _state: &mut Self::State,
        _cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        TriggerResult::Continue
    }

    /// Called for each processing-time timer. At the end of input, those that are pending come
    /// just before their window is discarded.
    fn on_processing_time(
        &self,
        _state: &mut Self::State,
        _cx: &mut TriggerContext<'_>,
    ) -> TriggerResult {
        TriggerResult::Continue
    }

    /// Called when a record makes a session grow, or joins several, ahead of
    /// [`on_record`](Self::on_record). The new window starts with the default state and no timers,
    /// and gets this call with the `merged` state of each old one, earliest first.
    fn on_merge(&self, state: &mut Self::State, merged: Self::State, cx: &mut TriggerContext<'_>);

    /// Says what the stored state means: a state directory that was written with other settings
    /// is refused. An error is a mistake in the job.
    fn settings(&self) -> Result<String, BoxError> {
        Ok("a custom trigger".into())
    }
}

/// What a [`Trigger`] wants done with its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TriggerResult {
    /// Nothing.
    Continue,
    /// Calls the window function, if the window has any record.
    Fire,
    /// Drops the window's records. The window stays, with its trigger's state and timers.
    Purge,
    /// Fires, and then purges.
    FireAndPurge,
}

impl TriggerResult {
    /// [`Fire`](Self::Fire) or [`Continue`](Self::Continue).
    #[inline]
    pub fn fire_if(condition: bool) -> Self {
        if condition { TriggerResult::Fire } else { TriggerResult::Continue }
    }

    /// Whether the window fires.
    #[inline]
    pub fn fires(self) -> bool {
        matches!(self, TriggerResult::Fire | TriggerResult::FireAndPurge)
    }

    /// Whether the window is emptied.
    #[inline]
    pub fn purges(self) -> bool {
        matches!(self, TriggerResult::Purge | TriggerResult::FireAndPurge)
    }
}

/// A window's timers: whether each is for processing time, and its time.
pub(super) type WindowTimers = MapState<(bool, Timestamp), ()>;

/// The window that a [`Trigger`] is called for, and its timers.
///
/// A window has at most one timer of each kind for a time. So that timers always run out, some
/// are ignored:
/// - one that a timer sets for its own time or earlier;
/// - after the end of input, a processing-time timer, and an event-time timer of the global
///   window for any time but its last.
pub struct TriggerContext<'a> {
    pub(super) window: Window,
    pub(super) time: Timestamp,
    pub(super) watermark: Timestamp,
    pub(super) now: &'a dyn Fn() -> Timestamp,
    pub(super) timers: &'a mut WindowTimers,
    /// Event-time and processing-time timers are ignored unless they are later than these.
    pub(super) floors: [Timestamp; 2],
}

impl TriggerContext<'_> {
    /// The window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// The time of the record, or the time that the timer was set for.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// The operator's watermark.
    pub fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// The processing time.
    pub fn now(&self) -> Timestamp {
        (self.now)()
    }

    /// Asks for [`Trigger::on_event_time`] when the watermark next moves and is at or past `time`.
    #[inline]
    pub fn register_event_timer(&mut self, time: Timestamp) {
        let is_endless = self.watermark == Timestamp::MAX && self.window == Window::GLOBAL;
        if !is_endless || time == self.window.max_time() {
            self.register(false, time);
        }
    }

    /// Removes the event-time timer for `time`, if there is one.
    pub fn delete_event_timer(&mut self, time: Timestamp) {
        self.timers.remove(&timer(false, time));
    }

    /// Asks for [`Trigger::on_processing_time`] when the clock reaches `time`.
    pub fn register_processing_timer(&mut self, time: Timestamp) {
        if self.watermark < Timestamp::MAX {
            self.register(true, time);
        }
    }

    /// Removes the processing-time timer for `time`, if there is one.
    pub fn delete_processing_timer(&mut self, time: Timestamp) {
        self.timers.remove(&timer(true, time));
    }

    #[inline]
    pub(super) fn register(&mut self, is_processing: bool, time: Timestamp) {
        let timer = timer(is_processing, time);
        if timer.1 > self.floors[usize::from(is_processing)] && !self.timers.contains_key(&timer) {
            self.timers.insert(timer, ());
        }
    }
}

/// The timer queue has no place for `Timestamp::MIN`.
#[inline]
fn timer(is_processing: bool, time: Timestamp) -> (bool, Timestamp) {
    (is_processing, time.max(Timestamp::MIN.plus(1)))
}
