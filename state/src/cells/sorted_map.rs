//! An ordered map for where there is one for every key: most hold an element or two, and a few
//! hold millions.

use either::Either;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

/// This many need no allocation, and so no second cache miss.
pub(super) const INLINE: usize = 2;
/// Up to this many, scanning and shifting a sorted vector beats a tree.
const FEW: usize = 16;

pub(super) enum SortedMap<K, V> {
    Few(SmallVec<[(K, V); INLINE]>),
    Many(BTreeMap<K, V>),
}
use SortedMap::{Few, Many};

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Few(SmallVec::new())
    }
}

#[inline]
fn search<K: Ord, V>(items: &[(K, V)], key: &K) -> Result<usize, usize> {
    let place = items.iter().position(|(held, _)| held >= key).ok_or(items.len())?;
    if items[place].0 == *key { Ok(place) } else { Err(place) }
}

/// Whether the range ends before it starts, on which a tree would panic.
fn is_reversed<K: Ord>(range: &impl RangeBounds<K>) -> bool {
    use Bound::{Excluded, Included};
    match (range.start_bound(), range.end_bound()) {
        (Included(start), Included(end)) => start > end,
        (Included(start) | Excluded(start), Included(end) | Excluded(end)) => start >= end,
        _ => false,
    }
}

impl<K: Ord, V> SortedMap<K, V> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Few(items) => items.len(),
            Many(tree) => tree.len(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<(K, V)>()
            * match self {
                Few(items) => {
                    if items.spilled() {
                        items.capacity()
                    } else {
                        0
                    }
                }
                // Keys that come in order leave a tree's nodes half full.
                Many(tree) => 2 * tree.len(),
            }
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        match self {
            Few(items) => search(items, key).ok().map(|place| &items[place].1),
            Many(tree) => tree.get(key),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match self {
            Few(items) => search(items, key).ok().map(|place| &mut items[place].1),
            Many(tree) => tree.get_mut(key),
        }
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, initial: impl FnOnce() -> V) -> &mut V {
        if let Few(items) = self
            && items.len() == FEW
        {
            *self = Many(items.drain(..).collect());
        }
        match self {
            Few(items) => {
                let place = search(items, &key).unwrap_or_else(|place| {
                    items.insert(place, (key, initial()));
                    place
                });
                &mut items[place].1
            }
            Many(tree) => tree.entry(key).or_insert_with(initial),
        }
    }

    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        match self {
            Few(items) => {
                let (_, value) = items.remove(search(items, key).ok()?);
                if items.spilled() && items.len() < INLINE {
                    items.shrink_to_fit();
                }
                Some(value)
            }
            Many(tree) => tree.remove(key),
        }
    }

    #[inline]
    pub fn first_from(&self, key: &K) -> Option<(&K, &V)> {
        match self {
            Few(items) => items.iter().find(|(held, _)| held >= key).map(|(k, v)| (k, v)),
            Many(tree) => tree.range(key..).next(),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        match self {
            Few(items) => Either::Left(items.iter().map(|(key, value)| (key, value))),
            Many(tree) => Either::Right(tree.iter()),
        }
    }

    #[inline]
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        match self {
            Few(items) => Either::Left(
                items.iter().filter(move |(key, _)| range.contains(key)).map(|(k, v)| (k, v)),
            ),
            Many(_) if is_reversed(&range) => Either::Right(Default::default()),
            Many(tree) => Either::Right(tree.range(range)),
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        match self {
            Few(items) => Either::Left(items.iter_mut().map(|(key, value)| (&*key, value))),
            Many(tree) => Either::Right(tree.iter_mut()),
        }
    }
}
