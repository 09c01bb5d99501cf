//! How the watermarks of several inputs combine.

use super::Timestamp;

/// The lowest of several inputs' watermarks, where one input at a time is being read.
///
/// An idle input does not count. If no other is left, the highest of the idle ones does, so the
/// outcome does not depend on which went idle last.
pub(crate) struct Lowest {
    /// The inputs are the second half, and node `n` before that is the lower of `2n` and `2n + 1`.
    /// Those above the input being read catch up at the next switch.
    tree: Vec<Timestamp>,
    /// The node of the input being read.
    reading: usize,
    /// The lowest of the inputs that are not being read.
    others: Timestamp,
    reported: Timestamp,
    /// The watermarks of the idle inputs, which stand in the tree as `MAX`.
    idle: Vec<Option<Timestamp>>,
    idle_count: usize,
}

impl Lowest {
    /// There must be an input, and the first is being read.
    pub fn new(inputs: Vec<Timestamp>) -> Self {
        let (mut tree, reading) = (inputs.repeat(2), inputs.len());
        (1..reading).rev().for_each(|node| tree[node] = tree[2 * node].min(tree[2 * node + 1]));
        let (others, idle) = (lowest_but(&tree, reading), vec![None; inputs.len()]);
        Lowest { others, tree, reading, reported: Timestamp::MIN, idle, idle_count: 0 }
    }

    /// The same with other inputs: each is one of the present ones, or else new. Only those that
    /// have ended can be left out.
    pub fn rearranged(&self, origins: &[Option<usize>]) -> Self {
        let counted =
            |origin: &Option<usize>| origin.map_or(Timestamp::MIN, |it| self.counted()[it]);
        let idle: Vec<_> = origins.iter().map(|origin| self.idle[(*origin)?]).collect();
        Lowest {
            idle,
            idle_count: self.idle_count,
            reported: self.reported,
            ..Lowest::new(origins.iter().map(counted).collect())
        }
    }

    /// One input's own watermark.
    pub fn of(&self, input: usize) -> Timestamp {
        self.idle[input].unwrap_or(self.counted()[input])
    }

    /// Each input's own watermark.
    pub fn inputs(&self) -> impl Iterator<Item = Timestamp> {
        self.counted().iter().zip(&self.idle).map(|(counted, idle)| idle.unwrap_or(*counted))
    }

    /// Each input's watermark, or `MAX` while it is idle.
    pub fn counted(&self) -> &[Timestamp] {
        &self.tree[self.idle.len()..]
    }

    /// The last watermark that was news.
    pub fn lowest(&self) -> Timestamp {
        self.reported
    }

    /// The lowest of the inputs that count now. One that is back from idling may be behind.
    pub fn lowest_counted(&self) -> Timestamp {
        self.others.min(self.current())
    }

    /// An input that has that watermark.
    pub fn slowest(&self) -> usize {
        let (tree, first_leaf) = (&self.tree, self.idle.len());
        let others = path_up(self.reading).map(|node| node ^ 1);
        let lower = |node: usize, other: usize| if tree[other] < tree[node] { other } else { node };
        let mut node = others.fold(self.reading, lower);
        while node < first_leaf {
            node = lower(2 * node, 2 * node + 1);
        }
        node - first_leaf
    }

    /// Whether every input that has not ended is idle, and there is one.
    pub fn is_idle(&self) -> bool {
        self.idle_count > 0 && self.lowest_counted() == Timestamp::MAX
    }

    /// The input being read.
    pub fn reading(&self) -> usize {
        self.reading - self.idle.len()
    }

    /// The watermark of the input being read, or `MAX` while it is idle.
    pub fn current(&self) -> Timestamp {
        self.tree[self.reading]
    }

    pub fn switch_to(&mut self, input: usize) {
        let leaf = self.idle.len() + input;
        if leaf != self.reading {
            for node in path_up(self.reading) {
                self.tree[node / 2] = self.tree[node].min(self.tree[node ^ 1]);
            }
            (self.reading, self.others) = (leaf, lowest_but(&self.tree, leaf));
        }
    }

    /// Raises every input to the end of time, and returns that.
    pub fn end_all(&mut self) -> Timestamp {
        self.tree.fill(Timestamp::MAX);
        self.idle.fill(None);
        (self.others, self.reported, self.idle_count) = (Timestamp::MAX, Timestamp::MAX, 0);
        self.reported
    }

    /// Raises the input being read, and returns the lowest watermark if that is news.
    #[inline]
    pub fn raise(&mut self, watermark: Timestamp) -> Option<Timestamp> {
        if self.idle_count > 0 {
            return self.raise_among_idle(watermark);
        }
        let input = &mut self.tree[self.reading];
        *input = watermark.max(*input);
        self.report(self.lowest_counted())
    }

    #[inline(never)]
    fn raise_among_idle(&mut self, watermark: Timestamp) -> Option<Timestamp> {
        let input = self.reading();
        let own = self.idle[input].as_mut().unwrap_or(&mut self.tree[self.reading]);
        *own = watermark.max(*own);
        // An input that has ended is no longer idle.
        self.set_idle(self.idle[input].is_some())
    }

    /// Sets the input being read aside or counts it again, and returns the lowest if that is news.
    pub fn set_idle(&mut self, is_idle: bool) -> Option<Timestamp> {
        let input = self.reading();
        let idle = self.idle[input].take();
        self.idle_count -= usize::from(idle.is_some());
        let own = idle.unwrap_or(self.current());
        self.tree[self.reading] = own;
        if is_idle && own < Timestamp::MAX {
            (self.idle[input], self.tree[self.reading]) = (Some(own), Timestamp::MAX);
            self.idle_count += 1;
        }
        let highest_idle = self.is_idle().then(|| self.idle.iter().flatten().copied().max());
        self.report(highest_idle.flatten().unwrap_or(self.lowest_counted()))
    }

    /// Takes `watermark` for the lowest if that is news, whatever the inputs say.
    #[inline]
    pub fn report(&mut self, watermark: Timestamp) -> Option<Timestamp> {
        (watermark > self.reported).then(|| {
            self.reported = watermark;
            watermark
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
