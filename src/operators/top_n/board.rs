//! One window's keys in the order of their scores.

use crate::operators::window::Window;
use crate::time::Timestamp;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use swiftrill_state::MapState;

/// Sorts the greatest score first, and NaN last.
struct Score<S>(S);

impl<S: PartialOrd> Ord for Score<S> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let is_nan = |score: &S| score.partial_cmp(score).is_none();
        other.0.partial_cmp(&self.0).unwrap_or_else(|| is_nan(&self.0).cmp(&is_nan(&other.0)))
    }
}

impl<S: PartialOrd> PartialOrd for Score<S> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<S: PartialOrd> PartialEq for Score<S> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<S: PartialOrd> Eq for Score<S> {}

/// An index of a window's values, the best key first.
pub(crate) struct Order<S, K>(BTreeSet<(Score<S>, K)>);

impl<S, K> Default for Order<S, K> {
    fn default() -> Self {
        Order(BTreeSet::new())
    }
}

#[derive(Clone)]
pub(crate) struct Rules<F> {
    pub n: usize,
    pub score: F,
    /// Where a result can take the place of its key's earlier one, every key is kept, and for this
    /// many ticks after the window has fired.
    pub corrections_ticks: Option<i64>,
}

impl<F> Rules<F> {
    pub(super) fn cleanup_time(&self, window: Window) -> Timestamp {
        window.max_time().plus(self.corrections_ticks.unwrap_or(0))
    }

    pub(super) fn enter<K: Ord + Clone, V, S: PartialOrd>(
        &self,
        order: &mut Order<S, K>,
        values: &mut MapState<K, V>,
        key: K,
        value: V,
    ) where
        F: Fn(&V) -> S,
    {
        let (order, is_bounded) = (self.indexed(order, values), self.corrections_ticks.is_none());
        let place = (Score((self.score)(&value)), key);
        if is_bounded && order.len() >= self.n && order.last().is_some_and(|worst| place > *worst) {
            return;
        }
        if let Some(held) = values.get(&place.1) {
            let held = (Score((self.score)(held)), place.1.clone());
            // The keys that it once pushed out are gone, so none could take its place.
            if is_bounded && place > held {
                return;
            }
            order.remove(&held);
        }
        values.insert(place.1.clone(), value);
        order.insert(place);
        if is_bounded
            && order.len() > self.n
            && let Some((_, worst)) = order.pop_last()
        {
            values.remove(&worst);
        }
    }

    pub(super) fn is_ranked<K: Ord + Clone, V, S: PartialOrd>(
        &self,
        order: &mut Order<S, K>,
        values: &MapState<K, V>,
        key: &K,
    ) -> bool
    where
        F: Fn(&V) -> S,
    {
        self.indexed(order, values).iter().take(self.n).any(|(_, ranked)| ranked == key)
    }

    pub(super) fn ranking<K: Ord + Clone, V: Clone, S: PartialOrd>(
        &self,
        order: &mut Order<S, K>,
        values: &MapState<K, V>,
    ) -> Vec<(K, V)>
    where
        F: Fn(&V) -> S,
    {
        let best = self.indexed(order, values).iter().take(self.n);
        best.filter_map(|(_, key)| Some((key.clone(), values.get(key)?.clone()))).collect()
    }

    /// The index, which is rebuilt first if a restore has left it empty.
    #[inline]
    fn indexed<'o, K: Ord + Clone, V, S: PartialOrd>(
        &self,
        Order(order): &'o mut Order<S, K>,
        values: &MapState<K, V>,
    ) -> &'o mut BTreeSet<(Score<S>, K)>
    where
        F: Fn(&V) -> S,
    {
        if order.is_empty() {
            order.extend(values.iter().map(|(key, it)| (Score((self.score)(it)), key.clone())));
        }
        order
    }
}
