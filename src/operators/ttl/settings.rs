//! How long state lives, and by which time.

use crate::time::{Timestamp, ticks};
use std::time::Duration;

/// The time to live of keyed state, for [`Keyed::state_ttl`](crate::Keyed::state_ttl).
///
/// A value, or an element of a list or a map, expires this long after it was last written. From
/// then on it is never returned, and it is deleted whether or not its key comes again.
///
/// ```
/// use swiftrill::{StateTtl, hours};
///
/// let until_idle_for_a_day = StateTtl::processing_time(hours(24)).refresh_on_read();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateTtl {
    ticks: i64,
    pub(crate) is_event_time: bool,
    pub(super) refreshes_on_read: bool,
}

impl StateTtl {
    /// By the clock, which also runs while the job is down.
    pub fn processing_time(duration: Duration) -> Self {
        StateTtl { ticks: ticks(duration), is_event_time: false, refreshes_on_read: false }
    }

    /// Until the watermark is `duration` past the time of the record or timer that wrote it.
    pub fn event_time(duration: Duration) -> Self {
        StateTtl { is_event_time: true, ..Self::processing_time(duration) }
    }

    /// Makes a read start the time anew, as a write does.
    #[must_use]
    pub fn refresh_on_read(self) -> Self {
        StateTtl { refreshes_on_read: true, ..self }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.ticks == 0
    }

    /// What gives stored stamps their meaning. The duration does not.
    pub(crate) fn domain(self) -> &'static str {
        if self.is_event_time { "event time" } else { "processing time" }
    }

    /// The latest stamp that has expired at `now`.
    #[inline]
    pub(super) fn expired_at(self, now: Timestamp) -> Timestamp {
        now.plus(-self.ticks)
    }

    /// When what has `stamp` expires, unless that is beyond the end of time.
    #[inline]
    pub(super) fn expiry(self, stamp: Timestamp) -> Option<Timestamp> {
        stamp.as_nanos().checked_add(self.ticks).map(Timestamp::from_nanos)
    }

    /// At most a thousandth of the duration later, so that many keys share a time in the queue.
    #[inline]
    pub(super) fn round_up(self, time: Timestamp) -> Timestamp {
        let low_bits = (1 << (self.ticks >> 10).max(1).ilog2()) - 1;
        Timestamp::from_nanos(time.as_nanos() | low_bits)
    }
}
