//! From a hash to the ids of the entries that may have it.
//!
//! A bucket is one cache line, and is chosen by the top bits of the hash. So growing splits
//! bucket `n` into `2n` and `2n + 1`: it proceeds in order, a few buckets for each insert, touches
//! new pages one after another, and never looks at a key.
//!
//! An entry lies in its own bucket, or past it with only full buckets between.

use super::memory::{prefetch, random_access_vec};
use super::pager::{Room, free};
use crate::Usage;
use std::num::NonZeroU32;
use wide::i32x8;

const SLOTS: usize = 8;
/// The average that starts growth. Fuller buckets overflow too often.
const MAX_PER_BUCKET: usize = 5;
/// The same while the pages to grow into are not ready.
const MAX_PER_BUCKET_WHILE_WAITING: usize = 6;
const SPLITS_PER_INSERT: usize = 8;
/// Room for overflow from the last bucket, which does not wrap around.
const SPARE_BUCKETS: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// Zero marks a free slot.
    hashes: [i32; SLOTS],
    ids: [u32; SLOTS],
}

impl Bucket {
    /// One bit for each slot that holds `hash`.
    #[inline(always)]
    fn matches(&self, hash: u32) -> u32 {
        i32x8::from_array(self.hashes).simd_eq(i32x8::splat(hash.cast_signed())).to_bitmask()
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.matches(0) == 0
    }

    #[inline(always)]
    fn hash(&self, slot: usize) -> Option<NonZeroU32> {
        NonZeroU32::new(self.hashes[slot].cast_unsigned())
    }
}

/// `2^bits` buckets, of which those past the end of the vector are empty.
#[derive(Default)]
struct Buckets {
    buckets: Vec<Bucket>,
    bits: u32,
}

impl Buckets {
    #[inline(always)]
    fn home(&self, hash: NonZeroU32) -> usize {
        ((u64::from(hash.get()) << self.bits) >> 32) as usize
    }

    /// The bucket and slot of the first entry with `hash` that `accept` takes.
    #[inline(always)]
    fn find(
        &self,
        hash: NonZeroU32,
        mut accept: impl FnMut(u32) -> bool,
    ) -> Option<(usize, usize, u32)> {
        let mut place = self.home(hash);
        loop {
            let bucket = self.buckets.get(place)?;
            let mut matches = bucket.matches(hash.get());
            while matches != 0 {
                let slot = matches.trailing_zeros() as usize;
                let id = bucket.ids[slot];
                if accept(id) {
                    return Some((place, slot, id));
                }
                matches &= matches - 1;
            }
            if !bucket.is_full() {
                return None;
            }
            place += 1;
        }
    }

    #[inline]
    fn insert(&mut self, hash: NonZeroU32, id: u32) {
        for place in self.home(hash).. {
            if place >= self.buckets.len() {
                self.buckets.resize(place + 1, Bucket::default());
            }
            let bucket = &mut self.buckets[place];
            let slot = bucket.matches(0).trailing_zeros() as usize;
            if slot < SLOTS {
                bucket.hashes[slot] = hash.get().cast_signed();
                bucket.ids[slot] = id;
                return;
            }
        }
    }

    /// Frees a slot, and moves up the entries that had to pass it.
    #[inline]
    fn remove(&mut self, mut hole: usize, mut free: usize) {
        let mut goes_on = self.buckets[hole].is_full();
        let mut place = hole + 1;
        while let Some(bucket) = self.buckets.get(place).filter(|_| goes_on) {
            goes_on = bucket.is_full();
            let has_passed = |slot: &_| bucket.hash(*slot).is_some_and(|it| self.home(it) <= hole);
            if let Some(slot) = (0..SLOTS).find(has_passed) {
                let moved = (bucket.hashes[slot], bucket.ids[slot]);
                let target = &mut self.buckets[hole];
                (target.hashes[free], target.ids[free]) = moved;
                (hole, free) = (place, slot);
            }
            place += 1;
        }
        self.buckets[hole].hashes[free] = 0;
    }

    /// Copies the entries whose home is `home` into `target`.
    fn split(&self, home: usize, target: &mut Buckets) {
        for bucket in self.buckets.iter().skip(home) {
            let mut taken = !bucket.matches(0) & ((1 << SLOTS) - 1);
            while taken != 0 {
                let slot = taken.trailing_zeros() as usize;
                if let Some(hash) = bucket.hash(slot).filter(|hash| self.home(*hash) == home) {
                    target.insert(hash, bucket.ids[slot]);
                }
                taken &= taken - 1;
            }
            if !bucket.is_full() {
                return;
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Index {
    current: Buckets,
    /// While growing: the half-sized buckets, which still serve the highest hashes.
    previous: Buckets,
    /// How many hash values, counted from the top, `previous` serves.
    unmoved: u32,
    /// The room for the next buckets, which is made ready a little before it is needed.
    next: Option<Room<Bucket>>,
    len: usize,
}

impl Index {
    pub fn len(&self) -> usize {
        self.len
    }

    /// An index that is about to grow counts as grown, so that a table at its limit stops short.
    pub fn usage(&self) -> Usage {
        let (buckets, is_nearly_full) = (1 << self.current.bits, self.is_nearly_full());
        let bytes = size_of::<Bucket>() * if is_nearly_full { 3 * buckets } else { buckets };
        let vacant = if self.is_sparse() { bytes - bytes / 4 } else { 0 };
        Usage { used: bytes - vacant + size_of_val(&self.previous.buckets[..]), vacant }
    }

    #[inline(always)]
    fn is_nearly_full(&self) -> bool {
        self.len >= ((MAX_PER_BUCKET * 15) << self.current.bits).div_ceil(16)
    }

    fn is_sparse(&self) -> bool {
        self.unmoved == 0 && self.current.bits > 2 && self.len < (1 << self.current.bits) / 2
    }

    /// Builds a sparse index anew, in one go.
    pub fn shrink(&mut self) {
        if self.is_sparse() {
            let Index { current: old, len, .. } = std::mem::take(self);
            // It starts at its final size: the entries come in the order of their hashes.
            let bits = (len / 2).next_power_of_two().ilog2();
            self.current =
                Buckets { buckets: random_access_vec((1 << bits) + SPARE_BUCKETS), bits };
            for bucket in old.buckets {
                let entries = (0..SLOTS).filter_map(|it| Some((bucket.hash(it)?, bucket.ids[it])));
                entries.for_each(|(hash, id)| self.insert(hash, id));
            }
        }
    }

    #[inline(always)]
    fn is_moved(&self, hash: NonZeroU32) -> bool {
        hash.get() <= !self.unmoved
    }

    #[inline(always)]
    fn serving(&self, hash: NonZeroU32) -> &Buckets {
        if self.is_moved(hash) { &self.current } else { &self.previous }
    }

    #[inline(always)]
    fn serving_mut(&mut self, hash: NonZeroU32) -> &mut Buckets {
        if self.is_moved(hash) { &mut self.current } else { &mut self.previous }
    }

    /// Gives `each` every item, with the buckets that serve its hash.
    #[inline(always)]
    fn for_each<T>(
        &self,
        items: impl Iterator<Item = (NonZeroU32, T)>,
        mut each: impl FnMut(&Buckets, NonZeroU32, T),
    ) {
        // The first loop keeps all that it needs in registers.
        match self.unmoved {
            0 => items.for_each(|(hash, item)| each(&self.current, hash, item)),
            _ => items.for_each(|(hash, item)| each(self.serving(hash), hash, item)),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, hashes: impl Iterator<Item = NonZeroU32>) {
        self.for_each(hashes.map(|hash| (hash, ())), |serving, hash, ()| {
            serving.buckets.get(serving.home(hash)).into_iter().for_each(prefetch);
        });
    }

    /// Sets each id to that of an entry with its hash, or else to the greatest.
    #[inline(always)]
    pub fn guess<'a>(&self, lookups: impl Iterator<Item = (NonZeroU32, &'a mut u32)>) {
        self.for_each(lookups, |serving, hash, guess| {
            *guess = serving.find(hash, |_| true).map_or(u32::MAX, |(_, _, id)| id);
        });
    }

    #[inline(always)]
    pub fn find(&self, hash: NonZeroU32, accept: impl FnMut(u32) -> bool) -> Option<u32> {
        self.serving(hash).find(hash, accept).map(|(_, _, id)| id)
    }

    #[inline]
    pub fn insert(&mut self, hash: NonZeroU32, id: u32) {
        if self.unmoved != 0 || self.is_nearly_full() {
            self.grow_some();
        }
        self.len += 1;
        self.serving_mut(hash).insert(hash, id);
    }

    pub fn remove(&mut self, hash: NonZeroU32, id: u32) {
        let serving = self.serving_mut(hash);
        let (place, slot, _) = serving.find(hash, |found| found == id).expect("it was inserted");
        serving.remove(place, slot);
        self.len -= 1;
    }

    #[cold]
    fn grow_some(&mut self) {
        let mut first = 0;
        if self.unmoved == 0 {
            let Some(buckets) = self.take_next() else { return };
            let bits = self.current.bits + 1;
            self.previous = std::mem::replace(&mut self.current, Buckets { buckets, bits });
        } else if let Some(hash) = NonZeroU32::new(self.unmoved.wrapping_neg()) {
            first = self.previous.home(hash);
        }
        let total = 1 << self.previous.bits;
        let end = (first + SPLITS_PER_INSERT).min(total);
        for home in first..end {
            self.previous.split(home, &mut self.current);
        }
        self.unmoved = (((total - end) as u64) << (32 - self.previous.bits)) as u32;
        if self.unmoved == 0 {
            free(std::mem::take(&mut self.previous).buckets);
        }
    }

    /// The room to grow into, once it is time.
    fn take_next(&mut self) -> Option<Vec<Bucket>> {
        let bits = self.current.bits;
        let capacity = (2 << bits) + SPARE_BUCKETS.min(1 << bits);
        let is_ready = self.next.get_or_insert_with(|| Room::new(capacity)).prepare_some();
        let most = if is_ready { MAX_PER_BUCKET } else { MAX_PER_BUCKET_WHILE_WAITING };
        self.next.take_if(|_| self.len >= most << bits).map(|room| room.items)
    }

    /// Forgets every entry, over several calls, and says when it is done. `cleared` counts the
    /// buckets done so far. The size is kept if the entries came near to filling it.
    pub fn clear_some(&mut self, cleared: &mut usize, buckets: usize) -> bool {
        if self.unmoved != 0 || self.len < (1 << self.current.bits) / 2 {
            *self = Index::default();
        }
        let end = (*cleared + buckets).min(self.current.buckets.len());
        self.current.buckets[*cleared..end].fill(Bucket::default());
        let done = end == self.current.buckets.len();
        *cleared = if done { 0 } else { end };
        if done {
            self.len = 0;
        }
        done
    }
}
