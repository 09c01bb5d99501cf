//! Lets the watermark remove a key's oldest entries.

use crate::time::Timestamp;
use swiftrill_state::MapState;

/// What one timer removes, so that a large key's expiry takes many short calls.
const ENTRIES_AT_A_TIME: usize = 32;

/// An entry is needed until the watermark is this many ticks past its time.
#[derive(Clone, Copy)]
pub(crate) struct Expiry(pub i64);

impl Expiry {
    #[inline]
    pub fn has_expired(self, time: Timestamp, watermark: Timestamp) -> bool {
        time.plus(self.0) <= watermark
    }

    /// When to remove some entries. It is an eighth later than need be, so that a busy key has a
    /// timer for many entries rather than for each.
    #[inline]
    pub fn timer<V>(self, entries: &MapState<Timestamp, V>) -> Option<Timestamp> {
        entries.first().map(|(oldest, _)| oldest.plus(self.0).plus(self.0 / 8))
    }

    pub fn remove_some<V>(self, entries: &mut MapState<Timestamp, V>, watermark: Timestamp) {
        for _ in 0..ENTRIES_AT_A_TIME {
            match entries.first() {
                Some((time, _)) if self.has_expired(*time, watermark) => drop(entries.pop_first()),
                _ => break,
            }
        }
    }
}
