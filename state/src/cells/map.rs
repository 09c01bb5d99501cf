//! An ordered map for each key. Entries are logged one by one.

use super::{
    Cell, Change, NO_PART,
    sorted_map::{INLINE, SortedMap},
    weigh_members,
};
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
pub struct MapState<K, V> {
    entries: SortedMap<K, V>,
    log: LogState<K>,
    part: u8,
}

/// How the log differs from the map.
enum LogState<K> {
    /// It has no entry, so there is nothing to track.
    Empty,
    /// Its entries are all to be replaced.
    Stale,
    /// It lacks the changes to these keys. With each: whether the log has an entry for it.
    Behind(Option<Box<SortedMap<K, bool>>>),
}

impl<K, V> Default for MapState<K, V> {
    fn default() -> Self {
        MapState { entries: SortedMap::default(), log: LogState::Empty, part: NO_PART }
    }
}

impl<K: Ord + Clone, V> MapState<K, V> {
    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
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
        self.entries.get(key)
    }

    /// The entries, in the order of their keys.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.entries.iter()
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
        self.entries.range(range)
    }

    /// The entry with the least key.
    #[inline]
    pub fn first(&self) -> Option<(&K, &V)> {
        self.iter().next()
    }

    /// The entry with the greatest key.
    #[inline]
    pub fn last(&self) -> Option<(&K, &V)> {
        self.iter().next_back()
    }

    /// The first entry at or after `key`.
    #[inline]
    pub fn first_from(&self, key: &K) -> Option<(&K, &V)> {
        self.entries.first_from(key)
    }

    /// The value of `key`, to change it in place.
    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.give_up_tracking_if_tiny();
        let value = self.entries.get_mut(key)?;
        self.log.note(key, || true);
        Some(value)
    }

    /// The value of `key`, which is first set to `initial()` if there is none.
    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, initial: impl FnOnce() -> V) -> &mut V {
        self.give_up_tracking_if_tiny();
        self.log.note(&key, || self.entries.get(&key).is_some());
        self.entries.get_or_insert_with(key, initial)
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
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let mut value = Some(value);
        let held = self.get_or_insert_with(key, || value.take().expect("it is taken once"));
        value.map(|value| std::mem::replace(held, value))
    }

    /// Removes the entry of `key`, and returns its value.
    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.give_up_tracking_if_tiny();
        let value = self.entries.remove(key)?;
        if !self.log.note(key, || true)
            && let LogState::Behind(Some(changed)) = &mut self.log
        {
            changed.remove(key);
        }
        Some(value)
    }

    /// Removes the entry with the least key, and returns it.
    #[inline]
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        let key = self.first()?.0.clone();
        self.remove(&key).map(|value| (key, value))
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.entries = SortedMap::default();
        if let LogState::Behind(_) = self.log {
            self.log = LogState::Stale;
        }
    }

    /// Calls `each` for every key that has changed since the last call, with its value unless it
    /// was removed. This is for cells that are built on a map and log its values themselves.
    #[doc(hidden)]
    pub fn take_changes(&mut self, mut each: impl FnMut(&K, Option<&mut V>)) {
        let log = std::mem::replace(&mut self.log, LogState::Empty);
        self.assume_saved();
        match log {
            LogState::Behind(None) => {}
            LogState::Behind(Some(changed)) => {
                changed.iter().for_each(|(key, _)| each(key, self.entries.get_mut(key)));
            }
            LogState::Empty | LogState::Stale => {
                self.entries.iter_mut().for_each(|(key, value)| each(key, Some(value)));
            }
        }
    }

    /// About how many bytes it holds on the heap, given what an entry does.
    #[doc(hidden)]
    pub fn weigh(&self, entry: impl Fn(&K, &V) -> usize) -> usize {
        let tracked = match &self.log {
            LogState::Behind(Some(changed)) => size_of_val(&**changed) + changed.heap_bytes(),
            _ => 0,
        };
        let members = weigh_members(self.len(), self.iter(), |(key, value)| entry(key, value));
        self.entries.heap_bytes() + members + tracked
    }

    /// Makes a change that the log has already.
    #[doc(hidden)]
    pub fn load_with<R>(&mut self, change: impl FnOnce(&mut Self) -> R) -> R {
        self.log = LogState::Empty;
        let result = change(self);
        self.assume_saved();
        result
    }

    /// An entry or two of plain data cost less to write again than to track on the heap.
    #[inline]
    fn give_up_tracking_if_tiny(&mut self) {
        let is_plain = !std::mem::needs_drop::<(K, V)>() && size_of::<(K, V)>() <= 64;
        if is_plain && matches!(self.log, LogState::Behind(None)) && self.len() <= INLINE {
            self.log = LogState::Stale;
        }
    }

    fn assume_saved(&mut self) {
        self.log = if self.is_empty() { LogState::Empty } else { LogState::Behind(None) };
    }
}

impl<K: Ord + Clone> LogState<K> {
    /// Notes that `key` changes, and says whether the log has an entry for it.
    #[inline]
    fn note(&mut self, key: &K, is_held: impl FnOnce() -> bool) -> bool {
        let LogState::Behind(changed) = self else { return false };
        let changed = changed.get_or_insert_default();
        match changed.get(key) {
            Some(logged) => *logged,
            None => *changed.get_or_insert_with(key.clone(), is_held),
        }
    }
}

impl<K: Key + Ord, V: Stored> Save for MapState<K, V> {
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        if self.is_empty() {
            self.clear();
        }
        if let LogState::Stale = self.log {
            out.delete();
        }
        self.take_changes(|key, value| out.set_element(key, value.as_deref()));
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty() && matches!(self.log, LogState::Empty)
    }

    fn dump(&self, out: &mut EntryWriter<'_>) {
        self.iter().for_each(|(key, value)| out.set_element(key, Some(value)));
    }

    fn heap_bytes(&self) -> usize {
        self.weigh(|key, value| heap_bytes(key) + heap_bytes(value))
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
        if self.part != part {
            self.part = part;
            self.log = if may_hold { LogState::Stale } else { LogState::Empty };
        }
    }

    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
        self.load_with(|map| {
            match (change.element, change.value) {
                (Some(key), Some(value)) => {
                    drop(map.insert(decode_key(key)?, decode_value(value)?))
                }
                (Some(key), None) => drop(map.remove(&decode_key(key)?)),
                (None, _) => map.clear(),
            }
            Ok(())
        })
    }
}
