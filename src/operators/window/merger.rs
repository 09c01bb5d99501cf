//! Merges a sliding window's slices into one accumulator for each key, a batch at a time.
//!
//! Successive windows share most of their slices. So the part that the next few have in common, a
//! core, is merged once, and from a smaller core that lasts a few times longer. A window of n slices
//! then costs a number of merges for each key that grows as log n: about 20 for 3,600.

use super::slices::{Held, Slices};
use super::{Grid, Window};
use crate::operators::Aggregate;
use crate::operators::lookahead::Lookahead;
use crate::runtime::BATCH_RECORDS;
use crate::time::Timestamp;
use std::collections::VecDeque;
use swiftrill_state::{EntryId, Key, KeyMap};

/// A core lasts at most this many times as long as the next. Fewer would save merges, but each
/// core can take as much memory as the result.
const MOST_STRIDE_RATIO: f64 = 6.0;
/// A map of this many keys stays in cache, where a prefetch only costs.
const CACHED_KEYS: usize = 2048;

/// Work on the core of some number, or past the last of them on the whole.
enum Task {
    Clear,
    /// Merges the slices that start in the span.
    MergeSlices(Window),
    MergeCoreBefore,
}

struct Core<K, A> {
    merged: KeyMap<K, Held<A>>,
    /// What it covers, while it is up to date. That includes the span of the core before it.
    span: Option<Window>,
    /// How many windows it serves.
    stride: i64,
}

pub(super) struct Merger<K, A> {
    /// The result. Its user drains it before the next window.
    pub whole: KeyMap<K, Held<A>>,
    /// The longest-lived is first.
    cores: Vec<Core<K, A>>,
    tasks: VecDeque<(usize, Task)>,
    /// The next entry of the map that the first task is reading.
    cursor: EntryId,
    lookahead: Lookahead,
    most_bytes: usize,
}

/// The strides of the cores for windows of so many slides, which fall in even ratios.
fn strides(slides: i64) -> impl Iterator<Item = i64> {
    let slides = slides as f64;
    let levels = slides.log(MOST_STRIDE_RATIO).ceil();
    (1..levels as i32).rev().map(move |level| slides.powf(f64::from(level) / levels).round() as i64)
}

impl<K: Key, A: swiftrill_state::Stored> Merger<K, A> {
    pub fn new() -> Self {
        let (whole, cores, tasks, cursor, lookahead) = Default::default();
        Merger { whole, cores, tasks, cursor, lookahead, most_bytes: 0 }
    }

    /// The most memory that its maps have taken, which they keep.
    pub fn bytes(&self) -> usize {
        self.most_bytes
    }

    /// Notes that a late record has changed the slice at `time`.
    pub fn invalidate(&mut self, time: Timestamp) {
        self.cores.iter_mut().for_each(|core| _ = core.span.take_if(|span| span.holds(time)));
    }

    pub fn begin(&mut self, window: Window, grid: &Grid) {
        if self.cores.is_empty() {
            let core = |stride| Core { merged: KeyMap::new(), span: None, stride };
            self.cores.extend(strides(grid.slides()).map(core));
        }
        let is_inside = |span: &Window| window.start <= span.start && span.end <= window.end;
        let mut inner: Option<Window> = None;
        for (number, core) in self.cores.iter_mut().enumerate() {
            if core.span.filter(is_inside).is_none() {
                let start = window.start.plus((core.stride - 1) * grid.slide());
                let start = inner.map_or(start, |inner| inner.start.min(start));
                let span = *core.span.insert(Window { start, ..window });
                self.tasks.push_back((number, Task::Clear));
                plan(&mut self.tasks, number, span, inner);
            }
            inner = core.span;
        }
        plan(&mut self.tasks, self.cores.len(), window, inner);
    }

    /// Does a batch of the work, and says whether `whole` is complete.
    pub fn merge_some<T>(
        &mut self,
        slices: &Slices<K, A>,
        aggregate: &impl Aggregate<T, Accumulator = A>,
    ) -> bool {
        let Merger { whole, cores, tasks, cursor, lookahead, .. } = self;
        let mut spent = 0;
        while spent < BATCH_RECORDS
            && let Some((number, task)) = tasks.front_mut()
        {
            let (before, rest) = cores.split_at_mut(*number);
            let into = rest.first_mut().map_or(&mut *whole, |core| &mut core.merged);
            let mut merge = |from: &KeyMap<K, Held<A>>| {
                spent += 1 + from.len();
                merge_batch(aggregate, from, cursor, into, lookahead)
            };
            let is_done = match task {
                Task::MergeSlices(span) => {
                    slices.within(*span).next().is_none_or(|(slice, entries)| {
                        span.start = if merge(entries) { slice.end } else { slice.start };
                        span.start >= span.end
                    })
                }
                Task::MergeCoreBefore => before.last().is_none_or(|core| merge(&core.merged)),
                Task::Clear => {
                    spent += into.len() / 4;
                    into.drain_some(4 * BATCH_RECORDS, |_, _| ())
                }
            };
            tasks.pop_front_if(|_| is_done);
        }
        let in_cores: usize = cores.iter().map(|core| core.merged.usage().used).sum();
        self.most_bytes = self.most_bytes.max(whole.usage().used + in_cores);
        tasks.is_empty()
    }
}

/// Plans to merge `span`, of which the core before covers `inner`.
fn plan(tasks: &mut VecDeque<(usize, Task)>, number: usize, span: Window, inner: Option<Window>) {
    let Some(inner) = inner else { return tasks.push_back((number, Task::MergeSlices(span))) };
    tasks.extend([
        (number, Task::MergeSlices(Window { end: inner.start, ..span })),
        (number, Task::MergeCoreBefore),
        (number, Task::MergeSlices(Window { start: inner.end, ..span })),
    ]);
}

/// The entries of a batch of ids from `cursor` on. The cursor goes back to zero after the last.
pub(super) fn next_batch<'a, K: Key, V>(
    map: &'a KeyMap<K, V>,
    cursor: &mut EntryId,
) -> impl Iterator<Item = (&'a K, &'a V)> + Clone + use<'a, K, V> {
    let end = cursor.saturating_add(BATCH_RECORDS as EntryId).min(map.id_bound());
    let first = std::mem::replace(cursor, if end < map.id_bound() { end } else { 0 });
    (first..end).filter_map(|id| map.get(id))
}

/// Says whether that was the last of `from`.
#[inline(never)]
fn merge_batch<K: Key, T, A: Aggregate<T>>(
    aggregate: &A,
    from: &KeyMap<K, Held<A::Accumulator>>,
    cursor: &mut EntryId,
    into: &mut KeyMap<K, Held<A::Accumulator>>,
    lookahead: &mut Lookahead,
) -> bool {
    let (parts, is_large) = (next_batch(from, cursor), into.len() > CACHED_KEYS);
    lookahead.begin(parts.clone().map(|(key, _)| key));
    for (key, Held(part)) in parts {
        let probe = lookahead.advance(is_large.then_some(&*into));
        if let Some(Held(whole)) = into.find_mut(probe, key) {
            aggregate.merge(whole, part);
        } else {
            let mut whole = aggregate.empty();
            aggregate.merge(&mut whole, part);
            into.insert(probe, key.clone(), Held(whole));
        }
    }
    *cursor == 0
}
