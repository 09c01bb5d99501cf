//! Gives all receivers of an exchange one watermark at a barrier.
//!
//! They have that anyway unless a sender has been idle. Then one receiver may have seen the other
//! senders move on before it came back, and another not. A checkpoint keeps one watermark for an
//! operator, so they all take the highest.

use super::Host;
use crate::time::Timestamp;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicUsize};

pub(crate) struct Venue {
    arrivals: AtomicUsize,
    highest: AtomicI64,
}

impl Default for Venue {
    fn default() -> Self {
        Venue { arrivals: AtomicUsize::new(0), highest: AtomicI64::new(i64::MIN) }
    }
}

/// One receiver's part in it.
pub(super) struct Meeting {
    venue: Arc<Venue>,
    /// The arrivals there are once all have come to as many meetings as this receiver.
    expected: usize,
    host: Host,
}

impl Meeting {
    pub fn new(venue: Arc<Venue>, host: &Host) -> Self {
        Meeting { venue, expected: 0, host: host.clone() }
    }

    pub fn arrive(&mut self, watermark: Timestamp) {
        self.expected += self.host.workers();
        self.venue.highest.fetch_max(watermark.as_nanos(), SeqCst);
        self.venue.arrivals.fetch_add(1, SeqCst);
        self.host.control.wake_all();
    }

    /// The watermark to take, once all have arrived.
    pub fn outcome(&self) -> Option<Timestamp> {
        let is_complete = self.venue.arrivals.load(SeqCst) >= self.expected;
        is_complete.then(|| Timestamp::from_nanos(self.venue.highest.load(SeqCst)))
    }
}
