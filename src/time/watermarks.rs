//! How watermarks are made, and how those of several inputs combine.

use super::{Timestamp, ticks};
use std::sync::Arc;
use std::time::Duration;

/// How a stream's watermark follows its events. It is updated after every event, for each source
/// partition by itself, and never moves back.
///
/// A watermark says that no more events at or before it are expected. It closes windows and
/// fires timers. At the end of input it becomes [`Timestamp::MAX`].
pub struct Watermarks<T>(pub(crate) Strategy<T>);

type Punctuation<T> = Arc<dyn Fn(&T) -> Option<Timestamp> + Send + Sync>;

pub(crate) enum Strategy<T> {
    /// This many ticks behind the greatest time so far.
    Trailing(i64),
    Explicit(Punctuation<T>),
    AtEnd,
}

impl<T> Watermarks<T> {
    /// Events come at most `delay` after a later one: the watermark is the greatest time so far,
    /// less `delay`, less a nanosecond.
    pub fn out_of_order(delay: Duration) -> Self {
        Watermarks(Strategy::Trailing(ticks(delay).saturating_add(1)))
    }

    /// The events say where the watermark is. It takes effect just after the event that gave it.
    pub fn punctuated(watermark: impl Fn(&T) -> Option<Timestamp> + Send + Sync + 'static) -> Self {
        Watermarks(Strategy::Explicit(Arc::new(watermark)))
    }

    /// Events come in any order: nothing is late, and no window closes before the input ends.
    pub fn at_end() -> Self {
        Watermarks(Strategy::AtEnd)
    }
}

impl<T> Clone for Watermarks<T> {
    fn clone(&self) -> Self {
        Watermarks(match &self.0 {
            Strategy::Trailing(lag) => Strategy::Trailing(*lag),
            Strategy::Explicit(watermark) => Strategy::Explicit(Arc::clone(watermark)),
            Strategy::AtEnd => Strategy::AtEnd,
        })
    }
}

/// The lowest of several inputs' watermarks, where one input at a time is being read.
pub(crate) struct Lowest {
    /// The inputs are the second half, and node `n` before that is the lower of `2n` and `2n + 1`.
    /// Those above the input being read catch up at the next switch.
    tree: Vec<Timestamp>,
    /// The node of the input being read.
    reading: usize,
    /// The lowest of the inputs that are not being read.
    others: Timestamp,
    reported: Timestamp,
}

impl Lowest {
    /// There must be an input, and the first is being read.
    pub fn new(inputs: Vec<Timestamp>) -> Self {
        let (mut tree, reading) = (inputs.repeat(2), inputs.len());
        (1..reading).rev().for_each(|node| tree[node] = tree[2 * node].min(tree[2 * node + 1]));
        Lowest { others: lowest_but(&tree, reading), tree, reading, reported: Timestamp::MIN }
    }

    pub fn inputs(&self) -> &[Timestamp] {
        &self.tree[self.tree.len() / 2..]
    }

    pub fn lowest(&self) -> Timestamp {
        self.reported
    }

    /// The watermark of the input being read.
    pub fn current(&self) -> Timestamp {
        self.tree[self.reading]
    }

    pub fn switch_to(&mut self, input: usize) {
        let leaf = self.tree.len() / 2 + input;
        if leaf != self.reading {
            for node in path_up(self.reading) {
                self.tree[node / 2] = self.tree[node].min(self.tree[node ^ 1]);
            }
            (self.reading, self.others) = (leaf, lowest_but(&self.tree, leaf));
        }
    }

    /// Raises every input to the end of time, and says whether that is news.
    pub fn end_all(&mut self) -> bool {
        self.tree.fill(Timestamp::MAX);
        self.others = Timestamp::MAX;
        self.raise(Timestamp::MAX).is_some()
    }

    /// Raises the input being read, and returns the lowest watermark if that is news.
    #[inline]
    pub fn raise(&mut self, watermark: Timestamp) -> Option<Timestamp> {
        let input = &mut self.tree[self.reading];
        *input = watermark.max(*input);
        let lowest = self.others.min(*input);
        (lowest > self.reported).then(|| {
            self.reported = lowest;
            lowest
        })
    }
}

/// The nodes from `leaf` up, without the root.
fn path_up(leaf: usize) -> impl Iterator<Item = usize> {
    (0..leaf.ilog2()).map(move |level| leaf >> level)
}

fn lowest_but(tree: &[Timestamp], leaf: usize) -> Timestamp {
    path_up(leaf).map(|node| tree[node ^ 1]).min().unwrap_or(Timestamp::MAX)
}
