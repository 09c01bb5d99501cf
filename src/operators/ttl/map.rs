//! A map whose entries expire one by one. An index by stamp finds the oldest without a scan.

use super::expiring::{Expirable, Expiring, UNDATED};
use crate::time::Timestamp;
use std::ops::RangeBounds;
use swiftrill_state::{Key, MapState, Stored};

type Stamps<K> = MapState<K, Timestamp>;
/// It is never saved, so it tracks no changes. Unlike a tree, it needs no allocation while small.
type ByStamp<K> = MapState<(Timestamp, K), ()>;

#[inline]
fn refresh<K: Key + Ord>(stamps: &mut Stamps<K>, index: &mut ByStamp<K>, key: &K, to: Timestamp) {
    if stamps.get(key).is_none_or(|held| *held < to) {
        let mut place = (stamps.insert(key.clone(), to).unwrap_or(UNDATED), key.clone());
        index.remove(&place);
        place.0 = to;
        index.insert(place, ());
    }
}

impl<K: Key + Ord, V: Stored> Expirable for MapState<K, V> {
    type Stamps = Stamps<K>;
    type Index = ByStamp<K>;

    fn index(&self, stamps: &Stamps<K>) -> ByStamp<K> {
        let unstamped = self.iter().filter(|(key, _)| !stamps.contains_key(key));
        let mut index = ByStamp::default();
        for (key, stamp) in stamps.iter().chain(unstamped.map(|(key, _)| (key, &UNDATED))) {
            index.insert((*stamp, key.clone()), ());
        }
        index
    }

    #[inline]
    fn elements(&self) -> usize {
        self.len()
    }

    #[inline]
    fn oldest(this: &Expiring<Self>) -> Option<Timestamp> {
        this.index.first().map(|((stamp, _), ())| *stamp)
    }

    fn remove_oldest(this: &mut Expiring<Self>) {
        if let Some(((_, key), ())) = this.index.pop_first() {
            this.stored.0.remove(&key);
            this.stored.1.remove(&key);
        }
    }

    fn refresh_oldest(this: &mut Expiring<Self>) {
        if let Some(((_, key), ())) = this.index.pop_first() {
            this.write(&key);
        }
    }
}

impl<K: Key + Ord, V: Stored> Expiring<MapState<K, V>> {
    /// The number of entries. It refreshes none.
    #[inline]
    pub fn len(&self) -> usize {
        self.stored.0.len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.stored.0.is_empty()
    }

    /// Whether `key` has an entry. This is a read of it.
    #[inline]
    pub fn contains_key(&mut self, key: &K) -> bool {
        self.get(key).is_some()
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&mut self, key: &K) -> Option<&V> {
        let value = self.stored.0.get(key)?;
        if self.refreshes_on_read {
            refresh(&mut self.stored.1, &mut self.index, key, self.stamp);
        }
        Some(value)
    }

    /// The entries, in the order of their keys. Each that it yields is read.
    #[inline]
    pub fn iter(&mut self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    /// The entries whose keys are in `range`, in order. Each that it yields is read.
    #[inline]
    pub fn range(
        &mut self,
        range: impl RangeBounds<K>,
    ) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        let Expiring { stored: (entries, stamps), index, stamp, refreshes_on_read, .. } = self;
        entries.range(range).inspect(move |(key, _)| {
            if *refreshes_on_read {
                refresh(stamps, index, key, *stamp);
            }
        })
    }

    /// The value of `key`, to change it in place. This counts as a write.
    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let value = self.stored.0.get_mut(key)?;
        refresh(&mut self.stored.1, &mut self.index, key, self.stamp);
        Some(value)
    }

    /// The value of `key`, which is first set to `initial()` if there is none. This counts as a
    /// write.
    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, initial: impl FnOnce() -> V) -> &mut V {
        self.write(&key).get_or_insert_with(key, initial)
    }

    /// The value of `key`, which is first set to its default if there is none. This counts as a
    /// write.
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
        self.write(&key).insert(key, value)
    }

    /// Removes the entry of `key`, and returns its value.
    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let value = self.stored.0.remove(key)?;
        self.index.remove(&(self.stored.1.remove(key).unwrap_or(UNDATED), key.clone()));
        Some(value)
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.stored.0.clear();
        self.stored.1.clear();
        self.index.clear();
    }

    #[inline]
    fn write(&mut self, key: &K) -> &mut MapState<K, V> {
        refresh(&mut self.stored.1, &mut self.index, key, self.stamp);
        &mut self.stored.0
    }
}
