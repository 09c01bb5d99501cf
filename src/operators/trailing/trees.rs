//! Partial aggregates for any range of times, while entries come in any order.
//!
//! Time is cut into stretches of one span, each with a tree that halves it until few entries are
//! left. Halving time needs no rebalancing, and bounds the depth by 63. A range takes a few merges
//! for each level. Nodes are made, and their totals computed, only when a range needs them.
//!
//! A total may include expired entries, but no range that is asked for covers such a node.

use super::{Entries, FEW, Times, merge_each};
use crate::operators::Aggregate;
use crate::time::Timestamp;
use std::collections::BTreeMap;

pub(super) struct Trees<Accumulator> {
    span_ticks: i64,
    /// By the last instant of their stretch.
    roots: BTreeMap<Timestamp, Node<Accumulator>>,
}

struct Node<Accumulator> {
    total: Option<Accumulator>,
    halves: Option<Box<[Node<Accumulator>; 2]>>,
}

fn halve(times: &Times) -> [Times; 2] {
    let (start, end) = (*times.start(), *times.end());
    let middle = start.plus((end.as_nanos() - start.as_nanos()) / 2);
    [start..=middle, middle.plus(1)..=end]
}

impl<Accumulator> Trees<Accumulator> {
    pub fn new(span_ticks: i64) -> Self {
        Trees { span_ticks, roots: BTreeMap::new() }
    }

    fn stretch_of(&self, time: Timestamp) -> Times {
        let offset = time.as_nanos().rem_euclid(self.span_ticks);
        time.plus(-offset)..=time.plus(self.span_ticks - 1 - offset)
    }

    /// Forgets the totals that the entry at `time` is part of.
    #[inline]
    pub fn invalidate(&mut self, time: Timestamp) {
        if self.roots.is_empty() {
            return;
        }
        let mut times = self.stretch_of(time);
        let mut next = self.roots.get_mut(times.end());
        while let Some(node) = next {
            node.total = None;
            let halves = halve(&times);
            let side = usize::from(time > *halves[0].end());
            times = halves[side].clone();
            next = node.halves.as_mut().map(|halves| &mut halves[side]);
        }
    }

    pub fn discard_before(&mut self, time: Timestamp) {
        while let Some(root) = self.roots.first_entry().filter(|root| *root.key() < time) {
            root.remove();
        }
    }

    /// Merges the entries within `wanted`, which is at most a span, into `whole`.
    pub fn merge_into<T, A: Aggregate<T, Accumulator = Accumulator>>(
        &mut self,
        aggregate: &A,
        entries: &Entries<Accumulator>,
        wanted: Times,
        whole: &mut Accumulator,
    ) {
        let (first, last) = (self.stretch_of(*wanted.start()), self.stretch_of(*wanted.end()));
        for stretch in (first != last).then_some(first).into_iter().chain([last]) {
            let root = self.roots.entry(*stretch.end()).or_insert(Node::UNKNOWN);
            Query { aggregate, entries, wanted: &wanted }.visit(root, stretch, whole);
        }
    }
}

impl<Accumulator> Node<Accumulator> {
    const UNKNOWN: Self = Node { total: None, halves: None };
}

struct Query<'a, A, Accumulator> {
    aggregate: &'a A,
    entries: &'a Entries<Accumulator>,
    wanted: &'a Times,
}

impl<A, Accumulator> Query<'_, A, Accumulator> {
    /// Merges what is wanted of the node for `times` into `whole`.
    fn visit<T>(&self, node: &mut Node<Accumulator>, times: Times, whole: &mut Accumulator)
    where
        A: Aggregate<T, Accumulator = Accumulator>,
    {
        let shared = self.wanted_of(&times);
        if shared == times {
            let total = node.total.take().unwrap_or_else(|| {
                let mut total = self.aggregate.empty();
                self.descend(node, times, &mut total);
                total
            });
            self.aggregate.merge(whole, node.total.insert(total));
        } else if !shared.is_empty() {
            self.descend(node, times, whole);
        }
    }

    fn descend<T>(&self, node: &mut Node<Accumulator>, times: Times, whole: &mut Accumulator)
    where
        A: Aggregate<T, Accumulator = Accumulator>,
    {
        if node.halves.is_none() && self.entries.range(times.clone()).nth(FEW).is_none() {
            return merge_each(self.aggregate, self.entries, self.wanted_of(&times), whole);
        }
        let halves = node.halves.get_or_insert_with(|| Box::new([Node::UNKNOWN; 2]));
        for (half, times) in halves.iter_mut().zip(halve(&times)) {
            self.visit(half, times, whole);
        }
    }

    fn wanted_of(&self, times: &Times) -> Times {
        *times.start().max(self.wanted.start())..=*times.end().min(self.wanted.end())
    }
}
