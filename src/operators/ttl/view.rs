//! How a query sees a key's state: by shared reference, and without what has expired.

use super::expiring::{Expirable, Expiring, UNDATED};
use crate::error::BoxError;
use crate::operators::Aggregate;
use crate::operators::folding_state::{AggregatingState, ReducingState};
use crate::operators::state::State;
use crate::time::{ProcessingTimers, Timers, Timestamp};
use std::ops::RangeBounds;
use swiftrill_state::{Key, ListState, MapState, Stored, ValueState};

/// A [`State`] as a [`StateQuery`](crate::StateQuery) shows it. Every kind of state is one.
pub trait Viewable: State {
    /// A reference to the state, an [`Unexpired`] if it expires, or a tuple of those.
    type View<'a>;

    /// The view, and whether it shows anything. Each expiring part takes its latest expired stamp.
    #[doc(hidden)]
    fn view<'a>(&'a self, expired: &mut std::slice::Iter<'_, Timestamp>) -> (Self::View<'a>, bool);
}

/// What has not expired of an [`Expiring`] state. Reading it refreshes nothing.
pub struct Unexpired<'a, S: Expirable> {
    state: &'a S,
    stamps: &'a S::Stamps,
    expired: Timestamp,
}

impl<S: Expirable> Unexpired<'_, S> {
    fn is_alive(&self, stamp: Option<&Timestamp>) -> bool {
        stamp.is_none_or(|stamp| *stamp == UNDATED || *stamp > self.expired)
    }
}

impl<'a, S: Expirable<Stamps = ValueState<Timestamp>>> Unexpired<'a, S> {
    fn whole(&self) -> Option<&'a S> {
        (self.is_alive(self.stamps.get()) && !self.state.is_clear()).then_some(self.state)
    }
}

impl<'a, T: Stored> Unexpired<'a, ValueState<T>> {
    /// The value.
    pub fn get(&self) -> Option<&'a T> {
        self.whole()?.get()
    }
}

impl<'a, T: Stored> Unexpired<'a, ReducingState<T>> {
    /// The reduction.
    pub fn get(&self) -> Option<&'a T> {
        self.whole()?.get()
    }
}

impl<Accumulator: Stored> Unexpired<'_, AggregatingState<Accumulator>> {
    /// As [`AggregatingState::get`].
    pub fn get<T, A>(&self, aggregate: &A) -> Result<Option<A::Output>, BoxError>
    where
        A: Aggregate<T, Accumulator = Accumulator>,
    {
        self.whole().map_or(Ok(None), |state| state.get(aggregate))
    }
}

impl<'a, T: Stored> Unexpired<'a, ListState<T>> {
    /// The elements, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &'a T> + ExactSizeIterator + use<'a, T> {
        let runs = self.stamps.iter().take_while(|(stamp, _)| !self.is_alive(Some(stamp)));
        let expired: usize = runs.map(|(_, count)| count).sum();
        // Stamps that do not add up to the list say nothing about it.
        let is_undated = expired > 0 && self.state.index(self.stamps);
        self.state.iter().skip(if is_undated { 0 } else { expired })
    }
}

impl<'a, K: Key + Ord, V: Stored> Unexpired<'a, MapState<K, V>> {
    /// The value of `key`.
    pub fn get(&self, key: &K) -> Option<&'a V> {
        self.state.get(key).filter(|_| self.is_alive(self.stamps.get(key)))
    }

    /// The entries, in the order of their keys.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    /// The entries whose keys are in `range`, in order.
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.state.range(range).filter(|(key, _)| self.is_alive(self.stamps.get(key)))
    }
}

macro_rules! expiring_view {
    ($([$($bounds:tt)*] $state:ty, |$view:ident| $shows:expr;)+) => {$(
        impl<$($bounds)*> Viewable for Expiring<$state> {
            type View<'a> = Unexpired<'a, $state>;

            fn view(&self, expired: &mut std::slice::Iter<'_, Timestamp>) -> (Self::View<'_>, bool) {
                let ((state, stamps), expired) = (&self.stored, expired.next());
                let expired = *expired.expect("every part has a TTL");
                let $view: Self::View<'_> = Unexpired { state, stamps, expired };
                let shows = $shows;
                ($view, shows)
            }
        }
    )+};
}

expiring_view! {
    [T: Stored] ValueState<T>, |view| view.whole().is_some();
    [T: Stored] ReducingState<T>, |view| view.whole().is_some();
    [T: Stored] AggregatingState<T>, |view| view.whole().is_some();
    [T: Stored] ListState<T>, |view| view.iter().len() > 0;
    [K: Key + Ord, V: Stored] MapState<K, V>, |view| view.iter().next().is_some();
}

macro_rules! plain_view {
    ($([$($bounds:tt)*] $state:ty;)+) => {$(
        impl<$($bounds)*> Viewable for $state {
            type View<'a> = &'a Self;

            fn view(&self, _: &mut std::slice::Iter<'_, Timestamp>) -> (&Self, bool) {
                (self, !self.is_clear())
            }
        }
    )+};
}

plain_view! {
    [T: Stored] ValueState<T>;
    [T: Stored] ReducingState<T>;
    [T: Stored] AggregatingState<T>;
    [T: Stored] ListState<T>;
    [K: Key + Ord, V: Stored] MapState<K, V>;
    [] Timers;
    [] ProcessingTimers;
}

macro_rules! tuple_view {
    ($(($($part:ident $place:tt),+))+) => {$(
        impl<$($part: Viewable),+> Viewable for ($($part,)+) {
            type View<'a> = ($($part::View<'a>,)+);

            fn view(&self, expired: &mut std::slice::Iter<'_, Timestamp>) -> (Self::View<'_>, bool) {
                let parts = ($(self.$place.view(expired),)+);
                (($(parts.$place.0,)+), $(parts.$place.1)||+)
            }
        }
    )+};
}

tuple_view! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
