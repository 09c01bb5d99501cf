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
    /// For each side, one less than a power of two. Its sweeps are at times that end in these bits.
    sweep_masks: [i64; 2],
}

impl Bounds {
    /// No two times are this far apart.
    const ENDLESS: i128 = 1 << 64;
    /// How often a side is swept, at least, in the time for which its records are needed.
    const SWEEPS_PER_STAY: i128 = 8;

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
        let sweep_masks = [upper, -lower].map(|stay| {
            let period = stay.min(Self::ENDLESS) / Self::SWEEPS_PER_STAY;
            (1 << period.max(1).ilog2()) - 1
        });
        Ok(Bounds { lower, upper, sweep_masks })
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

    /// The first sweep at or after a record's expiry. Few distinct times keep the timer queue small,
    /// and no result depends on when an expired record goes.
    #[inline]
    pub(super) fn sweep_time(&self, side: Side, time: Timestamp) -> Timestamp {
        Timestamp::from_nanos(self.expiry(side, time).as_nanos() | self.sweep_masks[side as usize])
    }
}
