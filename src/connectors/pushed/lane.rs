//! The counts of one queue: what was let in, what was taken, and what is durable.

use crate::checkpoint::{Isolated, Issuer};
use crate::error::Error;
use crate::hub::Hub;
use crate::wait::{Door, Level, Refused};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) struct Lane {
    pub door: Isolated<Door>,
    /// How many may have been let in. The reader raises it seldom, so pushers keep it in cache.
    pub limit: Isolated<Level>,
    taken: Isolated<AtomicU64>,
    capacity: u64,
    /// For a volatile input, whose tickets wait for checkpoints.
    pub issuer: Arc<Issuer>,
}

impl Lane {
    pub(super) fn new(capacity: usize, hub: &Arc<Hub>, is_stored: bool) -> Self {
        let (door, limit, taken): (_, Isolated<Level>, _) = Default::default();
        limit.0.raise(capacity as u64);
        let issuer = Issuer::new(hub, is_stored, None);
        Lane { door, limit, taken, capacity: capacity as u64, issuer }
    }

    #[inline]
    pub(super) fn admit(&self, wanted: usize) -> Result<Range<u64>, Refused> {
        self.door.0.admit(wanted as u64, self.limit.0.get())
    }

    #[inline]
    pub fn taken(&self) -> u64 {
        self.taken.0.load(Ordering::Relaxed)
    }

    /// Only the one reader calls it.
    #[inline]
    pub fn count_taken(&self, count: usize) {
        let taken = self.taken() + count as u64;
        self.taken.0.store(taken, Ordering::Relaxed);
        if taken + self.capacity > self.limit.0.get().saturating_add(self.capacity / 8) {
            self.limit.0.raise(taken + self.capacity);
        }
    }

    /// Whether nothing is in it, or ever will be.
    pub fn is_spent(&self) -> bool {
        self.door.0.admitted() == (self.taken(), true)
    }

    /// Pops until it has as many as were let in, which are then exactly the ones that are void. The
    /// limit stands meanwhile, so pushers cannot keep it going.
    pub(super) fn purge(&self, mut pop: impl FnMut() -> Option<()>, cause: &Error) {
        let mut count = 0;
        while self.taken() + count < self.door.0.admitted().0 {
            pop().map_or_else(std::thread::yield_now, |()| count += 1);
        }
        self.issuer.receipts.void(self.taken() + count, cause.clone());
        self.count_taken(count as usize);
    }

    pub(super) fn close(&self) {
        self.door.0.close();
        self.limit.0.raise(u64::MAX);
    }
}

/// A ticket can outlive a producer's lane, and the checkpoint that was to settle it.
impl Drop for Lane {
    fn drop(&mut self) {
        self.issuer.receipts.void(u64::MAX, self.issuer.hub.error());
    }
}
