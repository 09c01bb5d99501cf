//! The few records of an interval join that sit in their key's table entry.
//!
//! Which slots are taken, by which side and until when, differs from key to key in no pattern. So
//! the slots are told apart by masks, and not by branches.

use super::bounds::Side;
use crate::operators::Either;
use crate::time::Timestamp;
use std::hint::select_unpredictable;
use std::ops::RangeInclusive;

pub(super) const INLINE: usize = 3;

/// A bit for each slot.
type Mask = u8;

pub(super) struct Slots<L, R> {
    times: [Timestamp; INLINE],
    /// One that needs no drop may stay after its slot has been freed.
    records: [Option<Either<L, R>>; INLINE],
    /// For each side.
    taken: [Mask; 2],
    /// How many records it has been given, as far as that can be counted.
    pub pushes: u8,
}

impl<L, R> Default for Slots<L, R> {
    #[inline]
    fn default() -> Self {
        Slots {
            times: [Timestamp::MIN; INLINE],
            records: [const { None }; INLINE],
            taken: [0; 2],
            pushes: 0,
        }
    }
}

#[inline(always)]
pub(super) fn side_of<L, R>(record: &Either<L, R>) -> Side {
    match record {
        Either::Left(_) => Side::Left,
        Either::Right(_) => Side::Right,
    }
}

#[inline(always)]
fn places(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        place
    })
}

impl<L, R> Slots<L, R> {
    #[inline(always)]
    fn all(&self) -> Mask {
        self.taken[0] | self.taken[1]
    }

    #[inline(always)]
    fn having(&self, test: impl Fn(Timestamp) -> bool) -> Mask {
        (0..INLINE).fold(0, |mask, place| mask | Mask::from(test(self.times[place])) << place)
    }

    #[inline(always)]
    fn among(&self, mask: Mask) -> impl Iterator<Item = (Timestamp, &Either<L, R>)> {
        places(mask).filter_map(|place| Some((self.times[place], self.records[place].as_ref()?)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Timestamp, &Either<L, R>)> {
        self.among(self.all())
    }

    /// Whether each side has a record.
    #[inline(always)]
    pub fn sides(&self) -> [bool; 2] {
        self.taken.map(|mask| mask != 0)
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.all() != (1 << INLINE) - 1
    }

    /// There must be room.
    #[inline(always)]
    pub fn push(&mut self, time: Timestamp, record: Either<L, R>) {
        let place = self.all().trailing_ones() as usize;
        self.pushes = self.pushes.saturating_add(1);
        let is_right = side_of(&record) as Mask;
        self.taken = [self.taken[0] | (1 - is_right) << place, self.taken[1] | is_right << place];
        (self.times[place], self.records[place]) = (time, Some(record));
    }

    /// The records of the other side than `side` that lie within `times`.
    #[inline(always)]
    pub fn partners(
        &self,
        side: Side,
        times: RangeInclusive<Timestamp>,
    ) -> impl Iterator<Item = (Timestamp, &Either<L, R>)> {
        let (first, last) = times.into_inner();
        let within = self.having(|time| (first <= time) & (time <= last));
        self.among(self.taken[1 - side as usize] & within)
    }

    /// The greatest `measure` of any record.
    #[inline(always)]
    pub fn greatest(&self, measure: impl Fn(Side, Timestamp) -> Timestamp) -> Option<Timestamp> {
        let of_side = |side: Side| {
            let taken = self.taken[side as usize];
            let time = |place: usize| {
                select_unpredictable(taken >> place & 1 != 0, self.times[place], Timestamp::MIN)
            };
            let latest = (0..INLINE).map(time).fold(Timestamp::MIN, Timestamp::max);
            select_unpredictable(taken != 0, measure(side, latest), Timestamp::MIN)
        };
        (self.all() != 0).then(|| of_side(Side::Left).max(of_side(Side::Right)))
    }

    /// Drops the records at or before their side's time in `expired`.
    #[inline(always)]
    pub fn evict(&mut self, expired: [Timestamp; 2]) {
        let before = self.all();
        self.taken = [0, 1].map(|side| self.taken[side] & self.having(|it| it > expired[side]));
        if std::mem::needs_drop::<Either<L, R>>() {
            places(before ^ self.all()).for_each(|place| self.records[place] = None);
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Timestamp, Either<L, R>)> {
        let all = self.all();
        self.taken = [0; 2];
        places(all).filter_map(|place| Some((self.times[place], self.records[place].take()?)))
    }
}
