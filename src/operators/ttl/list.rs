//! A list whose elements expire one by one, from its front.
//!
//! Stamps never fall along the list, so they are kept as the number of elements that have each.
//! A read that refreshes a million elements then logs one number.

use super::expiring::{Expirable, Expiring, UNDATED};
use crate::time::Timestamp;
use swiftrill_state::{ListState, MapState, Stored};

impl<T: Stored> Expirable for ListState<T> {
    type Stamps = MapState<Timestamp, usize>;
    /// Whether the stamps do not add up to the list, and so say nothing about it.
    type Index = bool;

    fn index(&self, counts: &Self::Stamps) -> bool {
        counts.iter().try_fold(self.len(), |left, (_, count)| left.checked_sub(*count)) != Some(0)
    }

    #[inline]
    fn elements(&self) -> usize {
        self.len()
    }

    #[inline]
    fn oldest(this: &Expiring<Self>) -> Option<Timestamp> {
        if this.index { Some(UNDATED) } else { this.stored.1.first().map(|(stamp, _)| *stamp) }
    }

    fn remove_oldest(this: &mut Expiring<Self>) {
        this.pop_front();
    }

    fn refresh_oldest(this: &mut Expiring<Self>) {
        let (items, counts) = &mut this.stored;
        counts.clear();
        if !items.is_empty() {
            counts.insert(this.stamp, items.len());
        }
        this.index = false;
    }
}

impl<T: Stored> Expiring<ListState<T>> {
    /// The number of elements. It refreshes none.
    pub fn len(&self) -> usize {
        self.stored.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.stored.0.is_empty()
    }

    /// The elements, oldest first. This is a read of them all.
    pub fn iter(&mut self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        self.read().iter()
    }

    /// The elements, oldest first. This is a read of them all.
    pub fn as_slice(&mut self) -> &[T] {
        self.read().as_slice()
    }

    /// Appends an element. It expires no sooner than the one before it.
    #[inline]
    pub fn push(&mut self, item: T) {
        let (items, counts) = &mut self.stored;
        let stamp = counts.last().map_or(self.stamp, |(last, _)| self.stamp.max(*last));
        *counts.get_or_default(stamp) += 1;
        items.push(item);
    }

    /// Removes the oldest element and returns it.
    pub fn pop_front(&mut self) -> Option<T> {
        let (items, counts) = &mut self.stored;
        match counts.first().map(|(stamp, count)| (*stamp, *count)) {
            Some((stamp, count @ 2..)) => counts.insert(stamp, count - 1),
            Some((stamp, _)) => counts.remove(&stamp),
            None => None,
        };
        let item = items.pop_front();
        if items.is_empty() {
            // Frees the list's room, though other state may keep the key alive.
            self.clear();
        }
        item
    }

    /// Removes all elements and returns them.
    pub fn take(&mut self) -> Vec<T> {
        self.stored.1.clear();
        self.stored.0.take()
    }

    /// Removes all elements.
    pub fn clear(&mut self) {
        self.take();
    }

    fn read(&mut self) -> &mut ListState<T> {
        let (items, counts) = &mut self.stored;
        let is_older = |(stamp, _): (&Timestamp, &usize)| *stamp < self.stamp;
        if self.refreshes_on_read && counts.first().is_some_and(is_older) {
            let mut refreshed = 0;
            if counts.last().is_some_and(|(stamp, _)| *stamp <= self.stamp) {
                // One record for the log, in place of one for each stamp.
                counts.clear();
                refreshed = items.len();
            }
            while counts.first().is_some_and(is_older) {
                refreshed += counts.pop_first().map_or(0, |(_, count)| count);
            }
            *counts.get_or_default(self.stamp) += refreshed;
        }
        items
    }
}

impl<T: Stored> Extend<T> for Expiring<ListState<T>> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
