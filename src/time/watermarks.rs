//! How watermarks are made.

use super::{Timestamp, mins, ticks};
use std::time::Duration;

/// How a stream's watermark follows its events. Each source partition has its own, the stream has
/// the lowest of them, and none ever moves back.
///
/// A watermark says that no more events at or before it are expected. It closes windows and
/// fires timers. At the end of input it becomes [`Timestamp::MAX`].
///
/// ```
/// use swiftrill::{Watermarks, mins, secs};
///
/// let watermarks: Watermarks<u64> =
///     Watermarks::out_of_order(secs(5)).with_idleness(mins(1)).with_alignment("trades", mins(10));
/// ```
#[must_use]
pub struct Watermarks<T> {
    pub(crate) strategy: Strategy<T>,
    pub(crate) quiet: QuietRules,
    pub(crate) alignment: Option<(String, Duration)>,
    /// There is none for a stream that is not live.
    pub(crate) future_limit: Option<Duration>,
}

pub(crate) enum Strategy<T> {
    /// This many ticks behind the greatest time so far.
    Trailing(i64),
    /// With the period of its `on_period`, if that is called.
    Generated(Box<dyn AnyGenerator<T>>, Option<Duration>),
    AtEnd,
}

/// What happens to a partition that has been quiet for so long.
#[derive(Clone, Copy, Default)]
pub(crate) struct QuietRules {
    pub idle_after: Option<Duration>,
    pub follow_after: Option<Duration>,
}

/// Makes watermarks in a way of your own, for [`Watermarks::custom`].
///
/// Each partition has a clone. Checkpoints keep its watermark, but not its fields.
///
/// ```
/// use swiftrill::{Timestamp, WatermarkGenerator, Watermarks, millis, secs};
///
/// /// Events reach us within five seconds.
/// #[derive(Clone)]
/// struct Lagging;
///
/// impl<T> WatermarkGenerator<T> for Lagging {
///     fn on_period(&mut self, now: Timestamp) -> Option<Timestamp> {
///         Some(now - secs(5))
///     }
/// }
///
/// let watermarks: Watermarks<u64> = Watermarks::custom(Lagging, millis(200));
/// ```
pub trait WatermarkGenerator<T>: Send + 'static {
    /// Sees an event and its time. A watermark that it returns takes effect just after the event.
    fn on_event(&mut self, _event: &T, _time: Timestamp) -> Option<Timestamp> {
        None
    }

    /// Is called once a period, with the processing time.
    fn on_period(&mut self, _now: Timestamp) -> Option<Timestamp> {
        None
    }
}

pub(crate) trait AnyGenerator<T>: WatermarkGenerator<T> {
    fn duplicate(&self) -> Box<dyn AnyGenerator<T>>;
}

impl<T, G: WatermarkGenerator<T> + Clone> AnyGenerator<T> for G {
    fn duplicate(&self) -> Box<dyn AnyGenerator<T>> {
        Box::new(self.clone())
    }
}

#[derive(Clone)]
struct Punctuated<F>(F);

impl<T, F: FnMut(&T) -> Option<Timestamp> + Send + 'static> WatermarkGenerator<T>
    for Punctuated<F>
{
    fn on_event(&mut self, event: &T, _: Timestamp) -> Option<Timestamp> {
        (self.0)(event)
    }
}

#[derive(Clone)]
struct Periodic {
    lag: i64,
    greatest: Timestamp,
}

impl<T> WatermarkGenerator<T> for Periodic {
    fn on_event(&mut self, _: &T, time: Timestamp) -> Option<Timestamp> {
        self.greatest = self.greatest.max(time);
        None
    }

    fn on_period(&mut self, _: Timestamp) -> Option<Timestamp> {
        Some(self.greatest.plus(-self.lag))
    }
}

fn lag(delay: Duration) -> i64 {
    ticks(delay).saturating_add(1)
}

impl<T> Watermarks<T> {
    fn by(strategy: Strategy<T>) -> Self {
        let (quiet, alignment) = Default::default();
        Watermarks { strategy, quiet, alignment, future_limit: Some(mins(1)) }
    }

    /// Events come at most `delay` after a later one. After every event, the watermark is the
    /// greatest time so far, less `delay`, less a nanosecond.
    pub fn out_of_order(delay: Duration) -> Self {
        Self::by(Strategy::Trailing(lag(delay)))
    }

    /// No event comes after a later one. Equal times are allowed.
    pub fn monotonic() -> Self {
        Self::out_of_order(Duration::ZERO)
    }

    /// Like [`out_of_order`](Self::out_of_order), but the watermark moves only once a `period` of
    /// processing time, as Flink's does. What is late then depends on timing.
    pub fn periodic(delay: Duration, period: Duration) -> Self {
        Self::custom(Periodic { lag: lag(delay), greatest: Timestamp::MIN }, period)
    }

    /// The events say where the watermark is. It takes effect just after the event that gave it.
    pub fn punctuated(
        watermark: impl FnMut(&T) -> Option<Timestamp> + Clone + Send + 'static,
    ) -> Self {
        Self::by(Strategy::Generated(Box::new(Punctuated(watermark)), None))
    }

    /// Asks `generator` after each event, and once a `period` of processing time.
    pub fn custom(generator: impl WatermarkGenerator<T> + Clone, period: Duration) -> Self {
        Self::by(Strategy::Generated(Box::new(generator), Some(period)))
    }

    /// Events come in any order: nothing is late, and no window closes before the input ends.
    pub fn at_end() -> Self {
        Self::by(Strategy::AtEnd)
    }

    /// A partition that has had no record for `timeout` stops holding the watermark back, until
    /// its next record. That record is late if the others have moved past it.
    ///
    /// Only a partition that is connected and caught up can be idle. One that waits for the job to
    /// take its records, or is [unavailable](crate::ReadStatus::Unavailable), is not.
    pub fn with_idleness(mut self, timeout: Duration) -> Self {
        self.quiet.idle_after = Some(timeout);
        self
    }

    /// Once a partition has had no record for `quiet`, its watermark moves on by the time that has
    /// passed since that record. So the last window closes although no event follows it.
    ///
    /// It moves only while the partition is connected and caught up, so an outage does not make
    /// the backlog late, and the time for which the job was down does not count. A partition that
    /// has no watermark yet goes idle instead.
    pub fn follow_clock(mut self, quiet: Duration) -> Self {
        self.quiet.follow_after = Some(quiet);
        self
    }

    /// How far ahead of the clock an event of a [live](crate::Source::is_live) stream may be dated:
    /// one minute by default. `Duration::MAX` allows any time.
    ///
    /// An event beyond that does not move the watermark, so it cannot make all that follow it late.
    /// It is still processed, unless it is [diverted](crate::Stream::event_time_diverting).
    pub fn with_future_limit(mut self, limit: Duration) -> Self {
        self.future_limit = Some(limit);
        self
    }

    /// Stops reading a partition while its watermark is more than `drift` ahead of the lowest in
    /// `group`, so that it cannot fill the state. Several streams of a job can share a group.
    ///
    /// A partition overshoots by the few batches that were on their way. A silent partition stops
    /// the others, unless it can go [idle](Self::with_idleness).
    pub fn with_alignment(mut self, group: &str, drift: Duration) -> Self {
        self.alignment = Some((group.into(), drift));
        self
    }
}

impl<T: 'static> Clone for Watermarks<T> {
    fn clone(&self) -> Self {
        let strategy = match &self.strategy {
            Strategy::Trailing(lag) => Strategy::Trailing(*lag),
            Strategy::Generated(first, period) => Strategy::Generated(first.duplicate(), *period),
            Strategy::AtEnd => Strategy::AtEnd,
        };
        Watermarks { strategy, alignment: self.alignment.clone(), ..*self }
    }
}

impl QuietRules {
    /// The silence after which the first of them applies.
    pub fn shortest(self) -> Option<Duration> {
        self.idle_after.into_iter().chain(self.follow_after).min()
    }

    /// How often a source must say that a partition is quiet, if at all.
    pub fn heartbeat(self) -> Option<Duration> {
        Some((self.shortest()? / 4).clamp(Duration::from_millis(1), Duration::from_millis(100)))
    }
}
