//! How far apart the two records of an interval join may be, and what follows from that.

use crate::time::Timestamp;
use std::fmt;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::{RangeBounds, RangeInclusive};
use std::time::Duration;

/// Where a right record's time lies, seen from a left record's. A range of these bounds an
/// [interval join](crate::Keyed::interval_join).
///
/// ```
/// use swiftrill::{Offset, secs};
///
/// let range = Offset::before(secs(2))..Offset::after(secs(3));
/// assert!(range.contains(&Offset::ZERO));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset {
    /// Wide enough that no sum with a time overflows.
    ticks: i128,
}

impl Offset {
    /// At the same time as the left record.
    pub const ZERO: Offset = Offset { ticks: 0 };

    /// This long before the left record.
    pub const fn before(duration: Duration) -> Self {
        Offset { ticks: -Self::after(duration).ticks }
    }

    /// This long after the left record.
    pub const fn after(duration: Duration) -> Self {
        Offset { ticks: duration.as_nanos().cast_signed() }
    }
}

impl fmt::Debug for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, ticks) = (if self.ticks < 0 { "-" } else { "" }, self.ticks.unsigned_abs());
        write!(f, "{sign}{:?}", Duration::from_nanos_u128(ticks))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// For each side, the least and the greatest `partner's time - own time` that make a pair.
    reach: [[i128; 2]; 2],
    /// For each side.
    sweeps: [Sweeps; 2],
}

/// When expired records are dropped, if no new record of their key has dropped them first. No
/// result depends on it.
#[derive(Clone, Copy)]
struct Sweeps {
    /// From a record's time, with a delay past its expiry: for a passing key, and for a regular one.
    /// Most of the cost of a sparse key is its timer, and one that is back within the delay saves it.
    after: [i128; 2],
    /// Sweeps are at times that end in these bits, since few distinct times keep the queue small.
    mask: i64,
}

impl Sweeps {
    const DELAY_IN_STAYS: [i64; 2] = [1, 8];
    /// So the delay holds no more than four seconds of input.
    const LONGEST_DELAY: i64 = 4_000_000_000;
    const PER_STAY: i64 = 8;

    /// For records that are needed until `reach` after their time.
    fn new(reach: i128) -> Self {
        let stay = reach.clamp(0, i64::MAX.into()) as i64;
        let delay = |stays| i128::from(stay.saturating_mul(stays).min(Self::LONGEST_DELAY));
        let mask = (1 << (stay / Self::PER_STAY).max(1).ilog2()) - 1;
        Sweeps { after: Self::DELAY_IN_STAYS.map(|stays| reach + 1 + delay(stays)), mask }
    }
}

impl Bounds {
    /// No two times are this far apart.
    const ENDLESS: i128 = 1 << 64;

    pub fn mistake(range: &impl RangeBounds<Offset>) -> Option<String> {
        match (range.start_bound(), range.end_bound()) {
            (Included(start) | Excluded(start), Included(end) | Excluded(end)) if start > end => {
                Some(format!("its lower bound, {start:?}, is above its upper bound, {end:?}"))
            }
            _ => None,
        }
    }

    pub fn new(range: &impl RangeBounds<Offset>) -> Self {
        let inclusive = |bound: Bound<&Offset>, outwards: i128| match bound {
            Included(offset) => offset.ticks,
            Excluded(offset) => offset.ticks - outwards,
            Unbounded => outwards * Self::ENDLESS,
        };
        let (lower, upper) = (inclusive(range.start_bound(), -1), inclusive(range.end_bound(), 1));
        Bounds {
            reach: [[lower, upper], [-upper, -lower]],
            sweeps: [upper, -lower].map(Sweeps::new),
        }
    }

    pub fn describe(&self) -> String {
        let [lower, upper] = self.reach[Side::Left as usize];
        format!("interval from {lower} ns to {upper} ns")
    }

    /// The times on the other side that a record pairs with.
    #[inline(always)]
    pub(super) fn partners(&self, side: Side, time: Timestamp) -> RangeInclusive<Timestamp> {
        let [first, last] = self.reach[side as usize];
        shifted(time, first)..=shifted(time, last)
    }

    /// The latest time of a record all of whose partners are late at `watermark`. No record has the
    /// time `MIN`.
    #[inline]
    pub(super) fn expired(&self, side: Side, watermark: Timestamp) -> Timestamp {
        match watermark {
            Timestamp::MIN | Timestamp::MAX => watermark,
            _ => shifted(watermark, -self.reach[side as usize][1] - 1),
        }
    }

    /// The watermark at which a timer drops a record. It has expired by then.
    #[inline(always)]
    pub(super) fn sweep_time(&self, side: Side, time: Timestamp, is_regular: bool) -> Timestamp {
        let Sweeps { after, mask } = &self.sweeps[side as usize];
        let after = after[usize::from(is_regular)];
        Timestamp::from_nanos(shifted(time, after).as_nanos() | mask).max(Timestamp::MIN.plus(1))
    }
}

#[inline(always)]
fn shifted(time: Timestamp, ticks: i128) -> Timestamp {
    let sum = i128::from(time.as_nanos()) + ticks;
    let beyond = if ticks < 0 { Timestamp::MIN } else { Timestamp::MAX };
    i64::try_from(sum).map_or(beyond, Timestamp::from_nanos)
}
