//! Tells which events of a live stream are dated too far in the future.

use super::{Clock, Timestamp};
use std::time::Duration;

const SECOND_NANOS: i64 = 1_000_000_000;

/// The last instant of the second that holds `time`. A stream tells arrival times once a second,
/// so this is all that such a time says about the records behind it.
pub(crate) fn end_of_second(time: Timestamp) -> Timestamp {
    time.plus(SECOND_NANOS - 1 - time.as_nanos().rem_euclid(SECOND_NANOS))
}

pub(crate) struct Horizon {
    /// There is none for a stream that is not live.
    limit: Option<Duration>,
    /// No earlier time is in the future. This one may no longer be, unless `is_current`.
    first_suspect: Timestamp,
    is_current: bool,
    /// The latest arrival time that the stream has told. It takes the clock's place.
    arrival: Option<Timestamp>,
}

impl Horizon {
    pub fn new(limit: Option<Duration>) -> Self {
        let first_suspect = if limit.is_some() { Timestamp::MIN.plus(1) } else { Timestamp::MAX };
        Horizon { limit, first_suspect, is_current: false, arrival: None }
    }

    #[inline]
    pub fn first_suspect(&self) -> Timestamp {
        self.first_suspect
    }

    /// A batch's records all came before any look at the clock, so one look serves for all.
    #[inline]
    pub fn begin_batch(&mut self) {
        self.is_current = false;
    }

    pub fn arrive(&mut self, at: Timestamp) {
        self.arrival = self.arrival.max(Some(end_of_second(at)));
        // In a replay the clock is far ahead of the arrivals, and what it has allowed is void.
        *self = Horizon { arrival: self.arrival, ..Horizon::new(self.limit) };
    }

    #[cold]
    pub fn is_future(&mut self, time: Timestamp, clock: &dyn Clock) -> bool {
        let Some(limit) = self.limit else { return false };
        if !std::mem::replace(&mut self.is_current, true) {
            self.first_suspect = (self.arrival.unwrap_or_else(|| clock.now()) + limit).plus(1);
        }
        time >= self.first_suspect
    }
}
