//! The entries of a map that has outgrown its table entry: a few, or millions.

use either::Either;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

/// This many need no allocation of their own.
const INLINE: usize = 4;
/// Up to this many, scanning and shifting a sorted vector beats a tree.
const FEW: usize = 16;

pub(super) enum SortedMap<K, V> {
    Few(SmallVec<(K, V), INLINE>),
    Many(BTreeMap<K, V>),
}
use SortedMap::{Few, Many};

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Few(SmallVec::new())
    }
}

/// The place of `key` among sorted `items`, or else where it would go.
#[inline(always)]
pub(super) fn search<K: Ord, V>(items: &[(K, V)], key: &K) -> Result<usize, usize> {
    let place = items.iter().position(|(held, _)| held >= key).ok_or(items.len())?;
    if items[place].0 == *key { Ok(place) } else { Err(place) }
}

impl<K: Ord, V> SortedMap<K, V> {
    #[inline]
    pub fn view(&self) -> View<'_, K, V> {
        match self {
            Few(items) => View::Slice(items),
            Many(tree) => View::Tree(tree),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<(K, V)>()
            * match self {
                Few(items) if items.spilled() => items.capacity(),
                Few(_) => 0,
                // Keys that come in order leave a tree's nodes half full.
                Many(tree) => 2 * tree.len(),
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
            Few(items) => Some(items.remove(search(items, key).ok()?).1),
            Many(tree) => tree.remove(key),
        }
    }

    pub fn pop_last(&mut self) -> Option<(K, V)> {
        match self {
            Few(items) => items.pop(),
            Many(tree) => tree.pop_last(),
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        match self {
            Few(items) => Either::Left(items.iter_mut().map(|(key, value)| (&*key, value))),
            Many(tree) => Either::Right(tree.iter_mut()),
        }
    }
}

/// Sorted entries, to read them wherever they lie.
pub(super) enum View<'a, K, V> {
    Slice(&'a [(K, V)]),
    Tree(&'a BTreeMap<K, V>),
}
use View::{Slice, Tree};

/// Whether the range ends before it starts, on which a tree would panic.
fn is_reversed<K: Ord>(range: &impl RangeBounds<K>) -> bool {
    use Bound::{Excluded, Included};
    match (range.start_bound(), range.end_bound()) {
        (Included(start), Included(end)) => start > end,
        (Included(start) | Excluded(start), Included(end) | Excluded(end)) => start >= end,
        _ => false,
    }
}

impl<'a, K: Ord, V> View<'a, K, V> {
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Slice(items) => items.len(),
            Tree(tree) => tree.len(),
        }
    }

    #[inline(always)]
    pub fn get(self, key: &K) -> Option<&'a V> {
        match self {
            Slice(items) => search(items, key).ok().map(|place| &items[place].1),
            Tree(tree) => tree.get(key),
        }
    }

    #[inline(always)]
    pub fn first(self) -> Option<(&'a K, &'a V)> {
        match self {
            Slice(items) => items.first().map(|(key, value)| (key, value)),
            Tree(tree) => tree.first_key_value(),
        }
    }

    #[inline]
    pub fn first_from(self, key: &K) -> Option<(&'a K, &'a V)> {
        match self {
            Slice(items) => items.iter().find(|(held, _)| held >= key).map(|(k, v)| (k, v)),
            Tree(tree) => tree.range(key..).next(),
        }
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = (&'a K, &'a V)> {
        match self {
            Slice(items) => Either::Left(items.iter().map(|(key, value)| (key, value))),
            Tree(tree) => Either::Right(tree.iter()),
        }
    }

    #[inline]
    pub fn range(
        self,
        range: impl RangeBounds<K>,
    ) -> impl DoubleEndedIterator<Item = (&'a K, &'a V)> {
        match self {
            Slice(items) => Either::Left(
                items.iter().filter(move |(key, _)| range.contains(key)).map(|(k, v)| (k, v)),
            ),
            Tree(_) if is_reversed(&range) => Either::Right(Default::default()),
            Tree(tree) => Either::Right(tree.range(range)),
        }
    }
}
