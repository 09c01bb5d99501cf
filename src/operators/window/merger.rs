//! Merges a sliding window's slices into one accumulator for each key, a batch at a time.
//!
//! Successive windows share most of their slices. So the part that the next √n windows have in
//! common, their core, is merged once, and a window of n slices costs about 2√n merges a key.

use super::slices::{Held, Slices};
use super::{Grid, Window};
use crate::operators::Aggregate;
use crate::operators::lookahead::Lookahead;
use crate::runtime::BATCH_RECORDS;
use crate::time::Timestamp;
use std::collections::VecDeque;
use swiftrill_state::{EntryId, Key, KeyMap};

enum Task {
    ClearCore,
    /// Merges the slices that start in the span.
    SlicesIntoCore(Window),
    CoreIntoWhole,
    SlicesIntoWhole(Window),
}

pub(super) struct Merger<K, A> {
    /// The result. Its user drains it before the next window.
    pub whole: KeyMap<K, Held<A>>,
    core: KeyMap<K, Held<A>>,
    /// What `core` covers, while it is up to date.
    core_span: Option<Window>,
    tasks: VecDeque<Task>,
    /// The next entry of the map that the first task is reading.
    cursor: EntryId,
    lookahead: Lookahead,
    most_bytes: usize,
}

impl<K: Key, A: swiftrill_state::Stored> Merger<K, A> {
    pub fn new() -> Self {
        let (whole, core, core_span, tasks, cursor, lookahead) = Default::default();
        Merger { whole, core, core_span, tasks, cursor, lookahead, most_bytes: 0 }
    }

    /// The most memory that its maps have taken, which they keep.
    pub fn bytes(&self) -> usize {
        self.most_bytes
    }

    /// Notes that a late record has changed the slice at `time`.
    pub fn invalidate(&mut self, time: Timestamp) {
        self.core_span.take_if(|span| span.holds(time));
    }

    pub fn begin(&mut self, window: Window, grid: &Grid) {
        let is_inside = |core: &Window| window.start <= core.start && core.end <= window.end;
        let Some(core) = self.core_span.filter(is_inside).or_else(|| {
            self.core_span = grid.shared_with_next(window);
            self.tasks.push_back(Task::ClearCore);
            self.core_span.inspect(|core| self.tasks.push_back(Task::SlicesIntoCore(*core)))
        }) else {
            return self.tasks.push_back(Task::SlicesIntoWhole(window));
        };
        self.tasks.extend([
            Task::SlicesIntoWhole(Window { end: core.start, ..window }),
            Task::CoreIntoWhole,
            Task::SlicesIntoWhole(Window { start: core.end, ..window }),
        ]);
    }

    /// Does a batch of the work, and says whether `whole` is complete.
    pub fn merge_some<T>(
        &mut self,
        slices: &Slices<K, A>,
        aggregate: &impl Aggregate<T, Accumulator = A>,
    ) -> bool {
        let Merger { whole, core, tasks, cursor, lookahead, .. } = self;
        let mut merge = |from: &KeyMap<K, Held<A>>, into: &mut KeyMap<K, Held<A>>| {
            merge_batch(aggregate, from, cursor, into, lookahead)
        };
        let mut merge_slices = |span: &mut Window, into| {
            let Some((slice, entries)) = slices.within(*span).next() else { return true };
            span.start = if merge(entries, into) { slice.end } else { slice.start };
            false
        };
        let is_done = match tasks.front_mut() {
            Some(Task::ClearCore) => core.drain_some(4 * BATCH_RECORDS, |_, _| ()),
            Some(Task::SlicesIntoCore(span)) => merge_slices(span, core),
            Some(Task::SlicesIntoWhole(span)) => merge_slices(span, whole),
            Some(Task::CoreIntoWhole) => merge(core, whole),
            None => true,
        };
        tasks.pop_front_if(|_| is_done);
        self.most_bytes = self.most_bytes.max(whole.usage().used + core.usage().used);
        tasks.is_empty()
    }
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
    let parts = next_batch(from, cursor);
    lookahead.begin(parts.clone().map(|(key, _)| key));
    for (key, Held(part)) in parts {
        let probe = lookahead.advance(Some(into));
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
