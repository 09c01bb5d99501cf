//! Counts what is let into a queue, until it is closed.
//!
//! The count and the closing are one word. So a record is either refused, or counted before the
//! close, and a reader that has taken that many knows that no more will come.

use super::sync::atomic::{AtomicU64, Ordering};

const CLOSED: u64 = 1;

#[derive(Default)]
pub(crate) struct Door(AtomicU64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refused {
    Full,
    Closed,
}

impl Door {
    /// Lets in up to `wanted` records, as far as that keeps the count within `limit`. Returns their
    /// numbers, which count from 0. The caller must queue that many.
    #[inline]
    pub fn admit(&self, wanted: u64, limit: u64) -> Result<std::ops::Range<u64>, Refused> {
        let mut word = self.0.load(Ordering::Relaxed);
        loop {
            let first = word >> 1;
            let end = limit.min(first + wanted);
            if word & CLOSED != 0 {
                return Err(Refused::Closed);
            } else if end <= first {
                return Err(Refused::Full);
            }
            match self.0.compare_exchange_weak(word, end << 1, Ordering::AcqRel, Ordering::Relaxed)
            {
                Ok(_) => return Ok(first..end),
                Err(current) => word = current,
            }
        }
    }

    pub fn close(&self) {
        self.0.fetch_or(CLOSED, Ordering::AcqRel);
    }

    /// How many it has let in, and whether that is final.
    #[inline]
    pub fn admitted(&self) -> (u64, bool) {
        let word = self.0.load(Ordering::Acquire);
        (word >> 1, word & CLOSED != 0)
    }
}
