//! Values for disjoint slices of time. Nearly every lookup is for one of the last two found.

use super::Window;
use crate::time::Timestamp;
use std::cell::Cell;
use std::collections::BTreeMap;

const NO_SLICE: (Window, usize) = (Window::EMPTY, 0);

pub(super) struct SliceMap<V> {
    by_start: BTreeMap<Timestamp, usize>,
    slots: Vec<(Window, V)>,
    /// The last two slices found, with their slots.
    recent: [Cell<(Window, usize)>; 2],
}

impl<V> Default for SliceMap<V> {
    fn default() -> Self {
        SliceMap {
            by_start: BTreeMap::new(),
            slots: Vec::new(),
            recent: [NO_SLICE; 2].map(Cell::new),
        }
    }
}

impl<V> SliceMap<V> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    fn slot_at(&self, time: Timestamp) -> Option<usize> {
        match self.recent.iter().map(Cell::get).find(|(slice, _)| slice.holds(time)) {
            Some((_, slot)) => Some(slot),
            None => self.search(time),
        }
    }

    #[inline(never)]
    fn search(&self, time: Timestamp) -> Option<usize> {
        let (_, &slot) = self.by_start.range(..=time).next_back()?;
        let slice = self.slots[slot].0;
        slice.holds(time).then(|| {
            self.recent[1].set(self.recent[0].replace((slice, slot)));
            slot
        })
    }

    #[inline(always)]
    pub fn at(&self, time: Timestamp) -> Option<&V> {
        self.slot_at(time).map(|slot| &self.slots[slot].1)
    }

    #[inline(always)]
    pub fn at_mut(&mut self, time: Timestamp) -> Option<&mut V> {
        self.entry_at(time).map(|(_, value)| value)
    }

    #[inline(always)]
    pub fn entry_at(&mut self, time: Timestamp) -> Option<&mut (Window, V)> {
        self.slot_at(time).map(|slot| &mut self.slots[slot])
    }

    /// The slices that start at or after `start`, in order.
    pub fn from(&self, start: Timestamp) -> impl Iterator<Item = &(Window, V)> {
        self.by_start.range(start..).map(|(_, slot)| &self.slots[*slot])
    }

    /// Every `stride`th value, in no order.
    pub fn every(&self, stride: usize) -> impl ExactSizeIterator<Item = &V> {
        self.slots.iter().step_by(stride).map(|(_, value)| value)
    }

    pub fn first(&self) -> Option<Window> {
        self.by_start.first_key_value().map(|(_, slot)| self.slots[*slot].0)
    }

    /// Adds a slice that overlaps no other.
    pub fn insert(&mut self, slice: Window, value: V) {
        self.by_start.insert(slice.start, self.slots.len());
        self.slots.push((slice, value));
    }

    pub fn remove(&mut self, start: Timestamp) -> Option<V> {
        let slot = self.by_start.remove(&start)?;
        self.recent = [NO_SLICE; 2].map(Cell::new);
        let (_, value) = self.slots.swap_remove(slot);
        if let Some((moved, _)) = self.slots.get(slot) {
            self.by_start.insert(moved.start, slot);
        }
        Some(value)
    }
}
