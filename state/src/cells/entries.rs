//! Where a map's entries lie, and how the log differs from them.
//!
//! There is a map for every key, and most hold an entry or two. Those sit in the table entry, where
//! they cost no second cache miss, and are logged whole. A larger map tracks its changes.

use super::NO_PART;
use super::sorted_map::{SortedMap, View, search};
use std::mem;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Log {
    /// It has no entry, so there is nothing to track.
    Empty,
    /// Its entries are all to be replaced.
    Stale,
    /// It lacks only the changes that are tracked.
    Tracked,
}

#[derive(Clone, Copy)]
pub(super) struct Status {
    pub part: u8,
    pub log: Log,
}

/// The status sits inside the variants, where it shares a word with the tag.
pub(super) enum Entries<K, V> {
    Zero(Status),
    One(Status, [(K, V); 1]),
    Two(Status, [(K, V); 2]),
    Boxed(Status, Box<Large<K, V>>),
}
use Entries::{Boxed, One, Two, Zero};

pub(super) struct Large<K, V> {
    entries: SortedMap<K, V>,
    /// The keys that have changed. With each: whether the log has an entry for it.
    changed: Option<Box<SortedMap<K, bool>>>,
}

impl<K: Ord + Clone, V> Large<K, V> {
    /// Notes that `key` is about to change, and says whether the log has an entry for it.
    fn note(&mut self, key: &K) -> bool {
        let changed = self.changed.get_or_insert_default();
        let is_held = || self.entries.view().get(key).is_some();
        match changed.view().get(key) {
            Some(is_logged) => *is_logged,
            None => *changed.get_or_insert_with(key.clone(), is_held),
        }
    }
}

impl<K, V> Default for Entries<K, V> {
    #[inline]
    fn default() -> Self {
        Zero(Status { part: NO_PART, log: Log::Empty })
    }
}

impl<K: Ord + Clone, V> Entries<K, V> {
    /// Two such entries cost less to write again than to track on the heap.
    const ARE_PLAIN: bool = !mem::needs_drop::<(K, V)>() && size_of::<(K, V)>() <= 64;

    #[inline(always)]
    pub fn status(&self) -> Status {
        let (Zero(status) | One(status, _) | Two(status, _) | Boxed(status, _)) = self;
        *status
    }

    #[inline(always)]
    pub fn status_mut(&mut self) -> &mut Status {
        let (Zero(status) | One(status, _) | Two(status, _) | Boxed(status, _)) = self;
        status
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_, K, V> {
        match self {
            Boxed(_, large) => large.entries.view(),
            Zero(_) => View::Slice(&[]),
            One(_, items) => View::Slice(items),
            Two(_, items) => View::Slice(items),
        }
    }

    #[inline(always)]
    fn inline_mut(&mut self) -> &mut [(K, V)] {
        match self {
            Zero(_) | Boxed(..) => &mut [],
            One(_, items) => items,
            Two(_, items) => items,
        }
    }

    /// The place of `key`, unless a change to it must be made in the box.
    #[inline(always)]
    fn find_inline(&mut self, key: &K) -> Option<Result<usize, usize>> {
        match self {
            Boxed(..) => None,
            Two(Status { log: Log::Tracked, .. }, _) if !Self::ARE_PLAIN => None,
            _ => Some(search(self.inline_mut(), key)),
        }
    }

    #[inline(always)]
    fn stop_tracking(&mut self) {
        let log = &mut self.status_mut().log;
        *log = if *log == Log::Empty { Log::Empty } else { Log::Stale };
    }

    #[inline(always)]
    fn take(&mut self) -> Self {
        mem::replace(self, Zero(self.status()))
    }

    /// The box, into which the entries first move, and whether changes are tracked.
    #[inline(never)]
    fn boxed(&mut self) -> (&mut Large<K, V>, bool) {
        if !matches!(self, Boxed(..)) {
            let items = match self.take() {
                Two(_, items) => items.into_iter().collect(),
                _ => unreachable!("fewer change in place"),
            };
            let large = Large { entries: SortedMap::Few(items), changed: None };
            *self = Boxed(self.status(), Box::new(large));
        }
        let Boxed(status, large) = self else { unreachable!("they have just moved") };
        (large, status.log == Log::Tracked)
    }

    /// Moves at most `most` entries, which is two or less, out of the box. It forgets their changes.
    fn unbox_if_within(&mut self, most: usize) {
        if let Boxed(status, large) = self
            && large.entries.view().len() <= most
        {
            *self = match (large.entries.pop_last(), large.entries.pop_last()) {
                (Some(second), Some(first)) => Two(*status, [first, second]),
                (Some(only), None) => One(*status, [only]),
                (None, _) => Zero(*status),
            };
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let Some(place) = self.find_inline(key) else {
            self.view().get(key)?;
            let (large, is_tracked) = self.boxed();
            is_tracked.then(|| large.note(key));
            return large.entries.get_mut(key);
        };
        let place = place.ok()?;
        self.stop_tracking();
        Some(&mut self.inline_mut()[place].1)
    }

    #[inline(always)]
    pub fn get_or_insert_with(&mut self, key: K, initial: impl FnOnce() -> V) -> &mut V {
        let place = match self.find_inline(&key) {
            Some(Ok(place)) => place,
            Some(Err(place)) if !matches!(self, Two(..)) => {
                let item = (key, initial());
                *self = match self.take() {
                    One(status, [held]) if place == 0 => Two(status, [item, held]),
                    One(status, [held]) => Two(status, [held, item]),
                    empty => One(empty.status(), [item]),
                };
                place
            }
            _ => return self.get_or_insert_boxed(key, initial),
        };
        self.stop_tracking();
        &mut self.inline_mut()[place].1
    }

    #[inline(never)]
    fn get_or_insert_boxed(&mut self, key: K, initial: impl FnOnce() -> V) -> &mut V {
        let (large, is_tracked) = self.boxed();
        is_tracked.then(|| large.note(&key));
        large.entries.get_or_insert_with(key, initial)
    }

    #[inline(always)]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let Some(place) = self.find_inline(key) else { return self.remove_boxed(key) };
        let place = place.ok()?;
        self.stop_tracking();
        match self.take() {
            One(_, [(_, value)]) => Some(value),
            Two(status, [first, second]) => {
                let ((_, value), kept) = if place == 0 { (first, second) } else { (second, first) };
                *self = One(status, [kept]);
                Some(value)
            }
            _ => unreachable!("it was just found"),
        }
    }

    #[inline(never)]
    fn remove_boxed(&mut self, key: &K) -> Option<V> {
        self.view().get(key)?;
        let (large, is_tracked) = self.boxed();
        if is_tracked && !large.note(key) {
            large.changed.as_mut().map(|changed| changed.remove(key));
        }
        let value = large.entries.remove(key);
        if (Self::ARE_PLAIN || !is_tracked) && large.entries.view().len() < 2 {
            self.unbox_if_within(1);
            self.stop_tracking();
        }
        value
    }

    #[inline]
    pub fn clear(&mut self) {
        self.take();
        self.stop_tracking();
    }

    /// Calls `each` for every key that the log lacks a change to, with its value unless it was removed.
    #[inline]
    pub fn take_changes(&mut self, mut each: impl FnMut(&K, Option<&mut V>)) {
        let is_tracked = self.status().log == Log::Tracked;
        match self {
            Boxed(_, large) if is_tracked => {
                let changed = large.changed.iter().flat_map(|it| it.view().iter());
                changed.for_each(|(key, _)| each(key, large.entries.get_mut(key)));
            }
            Boxed(_, large) => large.entries.iter_mut().for_each(|(k, v)| each(k, Some(v))),
            _ if is_tracked => {}
            _ => self.inline_mut().iter_mut().for_each(|(key, value)| each(key, Some(value))),
        }
        self.assume_saved();
    }

    #[inline]
    pub fn assume_saved(&mut self) {
        if let Boxed(_, large) = self {
            large.changed = None;
            self.unbox_if_within(2);
        }
        self.status_mut().log = if matches!(self, Zero(_)) { Log::Empty } else { Log::Tracked };
    }

    /// Not counting what keys and values hold.
    pub fn heap_bytes(&self) -> usize {
        let Boxed(_, large) = self else { return 0 };
        let tracked = large.changed.as_ref().map_or(0, |it| size_of_val(&**it) + it.heap_bytes());
        size_of_val(&**large) + large.entries.heap_bytes() + tracked
    }
}
