//! An ordered map for each key. Entries are logged one by one.

use super::entries::{Entries, Log, Status};
use super::{Cell, Change, weigh_members};
use crate::{
    CodecError, EntryWriter, Key, Layout, Save, Stored, decode_key, decode_value, heap_bytes,
};
use std::ops::RangeBounds;

/// An ordered map for each key.
///
/// A checkpoint writes only the entries that changed, unless the map is tiny.
///
/// ```
/// let mut seen = swiftrill_state::MapState::<&str, u32>::default();
/// *seen.get_or_default("b") += 1;
/// seen.insert("a", 5);
/// assert_eq!(seen.iter().collect::<Vec<_>>(), [(&"a", &5), (&"b", &1)]);
/// ```
pub struct MapState<K, V>(Entries<K, V>);

impl<K, V> Default for MapState<K, V> {
    #[inline]
    fn default() -> Self {
        MapState(Entries::default())
    }
}

impl<K: Ord + Clone, V> MapState<K, V> {
    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.view().len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `key` has an entry.
    #[inline]
    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.view().get(key)
    }

    /// The entries, in the order of their keys.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.view().iter()
    }

    /// The entries whose keys are in `range`, in order. A reversed range has none.
    ///
    /// ```
    /// let mut prices = swiftrill_state::MapState::default();
    /// (0..100).for_each(|second| drop(prices.insert(second, 2 * second)));
    /// assert_eq!(prices.range(..=7).next_back(), Some((&7, &14)));
    /// assert_eq!(prices.range(10..20).count(), 10);
    /// assert_eq!(prices.range(20..10).count(), 0);
    /// assert_eq!(prices.pop_first(), Some((0, 0)));
    /// assert_eq!((prices.first(), prices.last()), (Some((&1, &2)), Some((&99, &198))));
    /// ```
    #[inline]
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.view().range(range)
    }

    /// The entry with the least key.
    #[inline]
    pub fn first(&self) -> Option<(&K, &V)> {
        self.0.view().first()
    }

    /// The entry with the greatest key.
    #[inline]
    pub fn last(&self) -> Option<(&K, &V)> {
        self.iter().next_back()
    }

    /// The first entry at or after `key`.
    #[inline]
    pub fn first_from(&self, key: &K) -> Option<(&K, &V)> {
        self.0.view().first_from(key)
    }

    /// The value of `key`, to change it in place.
    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.0.get_mut(key)
    }

    /// The value of `key`, which is first set to `initial()` if there is none.
    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, initial: impl FnOnce() -> V) -> &mut V {
        self.0.get_or_insert_with(key, initial)
    }

    /// The value of `key`, which is first set to its default if there is none.
    #[inline]
    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(key, V::default)
    }

    /// Sets the value of `key`, and returns the one that it had.
    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let mut value = Some(value);
        let held = self.get_or_insert_with(key, || value.take().expect("it is taken once"));
        value.map(|value| std::mem::replace(held, value))
    }

    /// Removes the entry of `key`, and returns its value.
    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.0.remove(key)
    }

    /// Removes the entry with the least key, and returns it.
    #[inline]
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        let key = self.first()?.0.clone();
        self.remove(&key).map(|value| (key, value))
    }

    /// Removes all entries.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Calls `each` for every key that has changed since the last call, with its value unless it
    /// was removed. This is for cells that are built on a map and log its values themselves.
    #[doc(hidden)]
    pub fn take_changes(&mut self, each: impl FnMut(&K, Option<&mut V>)) {
        self.0.take_changes(each);
    }

    /// About how many bytes it holds on the heap, given what an entry does.
    #[doc(hidden)]
    pub fn weigh(&self, entry: impl Fn(&K, &V) -> usize) -> usize {
        self.0.heap_bytes() + weigh_members(self.len(), self.iter(), |(key, it)| entry(key, it))
    }
}

impl<K: Key + Ord, V: Stored> Save for MapState<K, V> {
    #[inline]
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        if self.is_empty() {
            self.clear();
        }
        if self.0.status().log == Log::Stale {
            out.delete();
        }
        self.take_changes(|key, value| out.set_element(key, value.as_deref()));
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        matches!(self.0, Entries::Zero(Status { log: Log::Empty, .. }))
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.iter().for_each(|(key, value)| out.set_element(key, Some(value)));
    }

    fn heap_bytes(&self) -> usize {
        self.weigh(|key, value| heap_bytes(key) + heap_bytes(value))
    }

    #[inline]
    fn prefetch_heap(&self) {
        if let Entries::Boxed(_, large) = &self.0 {
            crate::prefetch(&**large);
        }
    }
}

impl<K: Key + Ord, V: Stored> Cell for MapState<K, V> {
    fn kinds(kinds: &mut Vec<&'static str>) {
        kinds.push("map");
    }

    fn layout(_: usize) -> Layout {
        Layout::of::<V>().with_elements::<K>()
    }

    #[inline]
    fn settle(&mut self, part: u8, may_hold: bool) {
        if self.0.status().part != part {
            *self.0.status_mut() =
                Status { part, log: if may_hold { Log::Stale } else { Log::Empty } };
        }
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.0.status_mut().log = Log::Empty;
        match (change.element, change.value) {
            (Some(key), Some(value)) => drop(self.insert(decode_key(key)?, decode_value(value)?)),
            (Some(key), None) => drop(self.remove(&decode_key(key)?)),
            (None, _) => self.clear(),
        }
        self.0.assume_saved();
        Ok(())
    }
}
