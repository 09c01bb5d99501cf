//! A list for each key. Elements are logged one by one, under numbers that only grow.

use super::{Cell, Change, NO_PART, weigh_members};
use crate::{CodecError, EntryWriter, Layout, Save, Stored, decode_key, decode_value, heap_bytes};
use std::collections::VecDeque;
use std::ops::Range;

/// A list for each key, which grows at its end and shrinks at its front.
///
/// A checkpoint writes only the elements that came or went.
///
/// ```
/// let mut recent = swiftrill_state::ListState::default();
/// recent.extend([1, 2, 3]);
/// recent.pop_front();
/// assert_eq!(recent.as_slice(), [2, 3]);
/// ```
pub struct ListState<T> {
    items: VecDeque<T>,
    /// The number of the front element.
    first: u64,
    logged: Range<u64>,
    part: u8,
}

impl<T> Default for ListState<T> {
    fn default() -> Self {
        ListState { items: VecDeque::new(), first: 0, logged: 0..0, part: NO_PART }
    }
}

impl<T> ListState<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The elements, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        self.items.iter()
    }

    /// The elements, oldest first, which may have to be moved together for this.
    pub fn as_slice(&mut self) -> &[T] {
        self.items.make_contiguous()
    }

    /// Appends an element.
    #[inline]
    pub fn push(&mut self, item: T) {
        self.items.push_back(item);
    }

    /// Removes the oldest element and returns it.
    pub fn pop_front(&mut self) -> Option<T> {
        self.items.pop_front().inspect(|_| self.first += 1)
    }

    /// Removes all elements and returns them.
    pub fn take(&mut self) -> Vec<T> {
        self.first += self.items.len() as u64;
        std::mem::take(&mut self.items).into()
    }

    /// Removes all elements.
    pub fn clear(&mut self) {
        self.take();
    }

    fn numbers(&self) -> Range<u64> {
        self.first..self.first + self.items.len() as u64
    }
}

impl<T> Extend<T> for ListState<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        self.items.extend(items);
    }
}

impl<T: Stored> Save for ListState<T> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        if self.first < self.logged.end {
            (self.logged.start..self.first).for_each(|number| out.set_element(&number, None::<&T>));
        } else if !self.logged.is_empty() {
            out.delete();
        }
        let kept = self.logged.end.saturating_sub(self.first);
        for (number, item) in (self.first + kept..).zip(self.items.range(kept as usize..)) {
            out.set_element(&number, Some(item));
        }
        self.logged = self.numbers();
    }

    fn is_vacant(&self) -> bool {
        self.items.is_empty() && self.logged.is_empty()
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.numbers()
            .zip(&self.items)
            .for_each(|(number, item)| out.set_element(&number, Some(item)));
    }

    fn heap_bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>() + weigh_members(self.len(), self.iter(), heap_bytes)
    }

    #[inline]
    fn prefetch_heap(&self) {
        self.items.back().into_iter().for_each(crate::prefetch);
    }
}

impl<T: Stored> Cell for ListState<T> {
    fn kinds(kinds: &mut Vec<&'static str>) {
        kinds.push("list");
    }

    fn layout(_: usize) -> Layout {
        Layout::of::<T>()
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        if self.part != part {
            // As if the log had one element, which has since gone: so all of it is deleted.
            (self.part, self.first, self.logged) = (part, may_hold.into(), 0..may_hold.into());
        }
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        match (change.element, change.value) {
            (Some(number), Some(item)) => {
                if self.items.is_empty() {
                    self.first = decode_key(number)?;
                }
                self.push(decode_value(item)?);
            }
            (Some(_), None) => drop(self.pop_front()),
            (None, _) => self.clear(),
        }
        self.logged = self.numbers();
        Ok(())
    }
}
