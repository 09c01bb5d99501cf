//! The one type of record that flows between the stages of a random job.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};

/// No event is this many ticks behind an earlier one.
pub const MAX_DELAY: i64 = 40;

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub struct Event {
    pub key: u16,
    pub time: i64,
    pub value: u64,
}

impl Event {
    /// A few keys are hot, and some events are far out of order.
    pub fn numbered(number: u64, keys: u16, salt: u64) -> Self {
        let mut random = Rng::with_seed(digest((number, salt)));
        let key = if random.bool() { random.u16(..3) } else { random.u16(..keys) };
        let delay = if random.u8(..8) == 0 { random.i64(0..MAX_DELAY) } else { random.i64(0..5) };
        Event { key, time: number.cast_signed() / 2 - delay, value: number }
    }

    /// A result. Any change in what it `shows` changes every result that follows from it.
    pub fn showing(key: u16, shows: impl Hash) -> Self {
        Event { key, time: 0, value: digest(shows) }
    }
}

/// Small enough that sums of it never overflow.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() >> 24
}
