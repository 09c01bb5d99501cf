//! How far apart the two records of an interval join may be, and what follows from that.

use crate::time::Timestamp;
use std::fmt;
use std::ops::{Bound, RangeBounds, RangeInclusive};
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

/// The least and the greatest `right time - left time` that make a pair.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    lower: i128,
    upper: i128,
    /// For each side.
    sweeps: [Sweeps; 2],
}

/// When expired records are dropped, if no new record of their key has dropped them first. No
/// result depends on it.
#[derive(Clone, Copy)]
struct Sweeps {
    /// Most of the cost of a sparse key is its timer and its table entry, and a key that comes
    /// back within this time saves both.
    delay: i64,
    /// Sweeps are at times that end in these bits, since few distinct times keep the queue small.
    mask: i64,
}

impl Sweeps {
    const DELAY_IN_STAYS: i64 = 3;
    /// So the delay holds no more than two seconds of input.
    const LONGEST_DELAY: i64 = 2_000_000_000;
    const PER_STAY: i64 = 8;

    /// For records that are needed until `stay` after their time.
    fn new(stay: i128) -> Self {
        let stay = stay.clamp(0, i64::MAX.into()) as i64;
        let delay = stay.saturating_mul(Self::DELAY_IN_STAYS).min(Self::LONGEST_DELAY);
        Sweeps { delay, mask: (1 << (stay / Self::PER_STAY).max(1).ilog2()) - 1 }
    }
}

impl Bounds {
    /// No two times are this far apart.
    const ENDLESS: i128 = 1 << 64;

    pub fn new(range: &impl RangeBounds<Offset>) -> Result<Self, String> {
        use Bound::{Excluded, Included, Unbounded};
        let (start, end) = (range.start_bound(), range.end_bound());
        if let (Included(start) | Excluded(start), Included(end) | Excluded(end)) = (start, end)
            && start > end
        {
            return Err(format!("its lower bound, {start:?}, is above its upper bound, {end:?}"));
        }
        let inclusive = |bound: Bound<&Offset>, outwards: i128| match bound {
            Included(offset) => offset.ticks,
            Excluded(offset) => offset.ticks - outwards,
            Unbounded => outwards * Self::ENDLESS,
        };
        let (lower, upper) = (inclusive(start, -1), inclusive(end, 1));
        Ok(Bounds { lower, upper, sweeps: [upper, -lower].map(Sweeps::new) })
    }

    pub fn describe(&self) -> String {
        format!("interval from {} ns to {} ns", self.lower, self.upper)
    }

    /// The times on the other side that a record pairs with.
    #[inline]
    pub(super) fn partners(&self, side: Side, time: Timestamp) -> RangeInclusive<Timestamp> {
        let shifted = |ticks: i128| {
            let sum = i128::from(time.as_nanos()) + ticks;
            Timestamp::from_nanos(sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        };
        match side {
            Side::Left => shifted(self.lower)..=shifted(self.upper),
            Side::Right => shifted(-self.upper)..=shifted(-self.lower),
        }
    }

    /// The watermark from which all of a record's partners are late.
    #[inline]
    pub(super) fn expiry(&self, side: Side, time: Timestamp) -> Timestamp {
        self.partners(side, time).end().plus(1)
    }

    /// The watermark at which a timer drops a record.
    #[inline]
    pub(super) fn sweep_time(&self, side: Side, time: Timestamp) -> Timestamp {
        let Sweeps { delay, mask } = self.sweeps[side as usize];
        Timestamp::from_nanos(self.expiry(side, time).plus(delay).as_nanos() | mask)
    }
}
