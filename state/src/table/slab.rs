//! Dense storage for entries, by number.
//!
//! Each chunk is twice the size of the one before, so growing never moves an entry and a small
//! slab stays small.

use super::memory::{HUGE_PAGE_BYTES, Pages, prefetch, random_access_vec, release_spare};
use super::pager::touch_ahead;

const FIRST_CHUNK_SLOTS: u64 = 4;

const STRIDES_AHEAD: u32 = 4;

/// How many inserts ahead a vacant slot is prefetched.
const REUSE_LOOKAHEAD: usize = 8;

pub(super) struct Slab<T> {
    chunks: Vec<Vec<Option<T>>>,
    /// After the top has been lowered, some of these are above it, or taken again.
    vacant: Vec<u32>,
    /// Vacant slots that are too high to move an entry to.
    passed_over: Vec<u32>,
    end: u32,
    /// The pages of the slots below this have been asked for.
    touched: u32,
}

/// The chunk that holds `id`, and the place in it.
#[inline(always)]
fn locate(id: u32) -> (usize, usize) {
    let shifted = u64::from(id) + FIRST_CHUNK_SLOTS;
    // The exponent is `ilog2`, which AMD processors before Zen 5 take several times as long over.
    let power = ((shifted.cast_signed() as f64).to_bits() >> 52) as u32 - 1023;
    ((power - FIRST_CHUNK_SLOTS.ilog2()) as usize, (shifted ^ (1 << power)) as usize)
}

impl<T> Slab<T> {
    pub fn new() -> Self {
        Slab { chunks: Vec::new(), vacant: Vec::new(), passed_over: Vec::new(), end: 0, touched: 0 }
    }

    /// One past the highest id in use.
    pub fn end(&self) -> u32 {
        self.end
    }

    #[inline(always)]
    fn slot(&self, id: u32) -> Option<&Option<T>> {
        let (chunk, place) = locate(id);
        self.chunks.get(chunk)?.get(place)
    }

    #[inline(always)]
    fn slot_mut(&mut self, id: u32) -> Option<&mut Option<T>> {
        let (chunk, place) = locate(id);
        self.chunks.get_mut(chunk)?.get_mut(place)
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.slot(id)?.as_ref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.slot_mut(id)?.as_mut()
    }

    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        if let Some(slot) = self.slot(id) {
            prefetch(slot);
        }
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        while let Some(id) = self.vacant.pop() {
            self.vacant.iter().nth_back(REUSE_LOOKAHEAD).inspect(|later| self.prefetch(**later));
            if let Some(slot @ None) = self.slot_mut(id) {
                *slot = Some(value);
                return id;
            }
        }
        let id = self.end;
        self.end = id.checked_add(1).expect("a table holds under 2^32 keys");
        let (chunk, _) = locate(id);
        self.chunk_mut(chunk).push(Some(value));
        if id >= Self::STRIDE && id.is_multiple_of(Self::STRIDE) {
            self.touch_ahead(id);
        }
        id
    }

    /// The slots of a megabyte or so.
    const STRIDE: u32 =
        (HUGE_PAGE_BYTES / 2 / (size_of::<Option<T>>() + 1) + 1).next_power_of_two() as u32;

    #[inline]
    fn chunk_mut(&mut self, chunk: usize) -> &mut Vec<Option<T>> {
        while chunk >= self.chunks.len() {
            self.chunks.push(random_access_vec((FIRST_CHUNK_SLOTS as usize) << self.chunks.len()));
        }
        &mut self.chunks[chunk]
    }

    /// Keeps the touched memory some strides ahead of `id`, but under twice what is in use.
    #[cold]
    fn touch_ahead(&mut self, id: u32) {
        let until = id.saturating_add(id.min(STRIDES_AHEAD * Self::STRIDE));
        let mut from = self.touched.max(id + 1);
        while from < until {
            let (chunk, place) = locate(from);
            let chunk = self.chunk_mut(chunk);
            let start = place - chunk.len();
            let spare = &chunk.spare_capacity_mut()[start..];
            let count = spare.len().min((until - from) as usize);
            touch_ahead(Pages::of(&spare[..count]));
            from += count as u32;
        }
        self.touched = from;
    }

    /// Drops the entry at `id`, which must be there.
    pub fn remove(&mut self, id: u32) {
        self.vacant.push(id);
        *self.slot_mut(id).expect("the entry exists") = None;
    }

    /// See [`KeyMap::lower_top`](super::KeyMap::lower_top).
    pub fn lower_top(&mut self, bound: u32) -> Option<(u32, Option<u32>)> {
        let top = self.end.checked_sub(1).filter(|top| *top >= bound)?;
        let mut to = None;
        while self.get(top).is_some() {
            let id = self.vacant.pop()?;
            if id < bound && self.get(id).is_none() {
                *self.slot_mut(id)? = self.slot_mut(top)?.take();
                to = Some(id);
            } else if id < top && self.get(id).is_none() {
                self.passed_over.push(id);
            }
        }
        self.chunks[locate(top).0].pop();
        self.end = top;
        Some((top, to))
    }

    /// Ends a run of `lower_top`.
    pub fn release_spare(&mut self) {
        self.vacant.append(&mut std::mem::take(&mut self.passed_over));
        self.vacant.retain(|id| *id < self.end);
        self.vacant.shrink_to_fit();
        self.touched = self.end;
        while self.chunks.pop_if(|chunk| chunk.is_empty()).is_some() {}
        self.chunks.last_mut().into_iter().for_each(release_spare);
    }

    /// Takes the entry with the highest id. Vacant slots below it are no longer reused.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.vacant.clear();
        self.passed_over.clear();
        loop {
            self.end = self.end.checked_sub(1)?;
            if let Some(Some(value)) = self.chunks[locate(self.end).0].pop() {
                return Some(value);
            }
        }
    }
}
