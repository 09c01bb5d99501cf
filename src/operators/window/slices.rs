//! The tables of a sliced window, and their place in checkpoints. Each slice is a namespace.

use super::Window;
use super::slice_map::SliceMap;
use crate::time::Timestamp;
use std::collections::BTreeSet;
use std::sync::Arc;
use swiftrill_state::{
    CodecError, EntryWriter, Key, KeyMap, Prober, Record, Save, Saver, StateId, Stored, Table,
    decode_key, decode_value,
};

/// A key's accumulator in one slice. It goes only when the slice does.
pub(super) struct Held<A>(pub A);

impl<A: Stored> Save for Held<A> {
    #[inline]
    fn save(&mut self, out: &mut EntryWriter<'_>) {
        out.put(&self.0);
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        false
    }
}

struct Slice<K, A> {
    table: Table<K, Held<A>>,
    /// Whether a checkpoint has entries of it.
    is_logged: bool,
}

pub(super) struct Slices<K, A> {
    slices: SliceMap<Slice<K, A>>,
    /// The last table discarded: the next slice will likely need as much room.
    spare: Option<Table<K, Held<A>>>,
    /// Since the last barrier: the starts of the slices that changed, and the logged ones that went.
    changed: BTreeSet<Timestamp>,
    dropped: Vec<Window>,
    /// The same up to that barrier, as far as the log still lacks them.
    unsaved: BTreeSet<Timestamp>,
    unsaved_drops: Vec<Window>,
    states: Arc<[StateId]>,
}

impl<K: Key, A: Stored> Slices<K, A> {
    pub fn new(state: StateId) -> Self {
        let (slices, spare, changed, dropped, unsaved, unsaved_drops) = Default::default();
        Slices { slices, spare, changed, dropped, unsaved, unsaved_drops, states: [state].into() }
    }

    pub fn first(&self) -> Option<Window> {
        self.slices.first()
    }

    #[inline(always)]
    pub fn entries_at(&self, time: Timestamp) -> Option<&KeyMap<K, Held<A>>> {
        self.slices.at(time).map(|slice| slice.table.entries())
    }

    /// The slices that start inside `span`, in order.
    pub fn within(&self, span: Window) -> impl Iterator<Item = (Window, &KeyMap<K, Held<A>>)> {
        let slices = self.slices.from(span.start).take_while(move |(it, _)| it.start < span.end);
        slices.map(|(window, slice)| (*window, slice.table.entries()))
    }

    /// Makes sure that there is this slice, and says whether it is new.
    pub fn open(&mut self, slice: Window) -> bool {
        let is_new = self.slices.at(slice.start).is_none();
        if is_new {
            let new_table = || Table::new(Arc::clone(&self.states));
            let mut table = self.spare.take().unwrap_or_else(new_table);
            table.reuse_for(slice.namespace());
            self.slices.insert(slice, Slice { table, is_logged: false });
        }
        is_new
    }

    /// The slice at `time` and its table, to change that.
    #[inline]
    pub fn table_at(&mut self, time: Timestamp) -> Option<(Window, &mut Table<K, Held<A>>)> {
        let (slice, Slice { table, .. }) = self.slices.entry_at(time)?;
        if !table.has_changes() {
            self.changed.insert(slice.start);
        }
        Some((*slice, table))
    }

    /// Works on getting rid of the first slice. Nothing else may use it until it has gone.
    pub fn discard_first(&mut self, limit: usize, saver: &mut Saver) {
        let Some(window) = self.first() else { return };
        if self.slices.at_mut(window.start).is_some_and(|it| it.table.discard_some(limit, saver))
            && let Some(Slice { table, is_logged }) = self.slices.remove(window.start)
        {
            self.changed.remove(&window.start);
            self.dropped.extend(is_logged.then_some(window));
            self.spare = Some(table);
        }
    }

    pub fn begin_snapshot(&mut self) {
        self.unsaved = std::mem::take(&mut self.changed);
        self.unsaved_drops = std::mem::take(&mut self.dropped);
        for start in &self.unsaved {
            let slice = self.slices.at_mut(*start).expect("a slice that goes is no longer changed");
            slice.table.begin_snapshot();
            slice.is_logged = true;
        }
    }

    pub fn save_some(&mut self, limit: usize, saver: &mut Saver) -> bool {
        let kept = self.unsaved_drops.len().saturating_sub(limit);
        for window in self.unsaved_drops.drain(kept..) {
            saver.drop_namespace(self.states[0], window.namespace());
        }
        // Small slices share the limit, so that a step over many of them still gets somewhere.
        let mut left = limit;
        while left > 0
            && let Some(&start) = self.unsaved.first()
        {
            // One that has gone was saved on its way out.
            if let Some(Slice { table, .. }) = self.slices.at_mut(start) {
                if !table.save_some(left, saver) {
                    break;
                }
                left = left.saturating_sub(table.entries().len());
            }
            left = left.saturating_sub(1);
            self.unsaved.pop_first();
        }
        self.unsaved.is_empty() && self.unsaved_drops.is_empty()
    }

    pub fn load(&mut self, record: &Record<'_>, prober: &Prober) -> Result<(), CodecError> {
        match *record {
            Record::Put { address, value, .. } => {
                let Some(window) = address.namespace.map(Window::of_namespace) else {
                    return Ok(());
                };
                let (key, value): (K, A) = (decode_key(address.key)?, decode_value(value)?);
                self.open(window);
                let slice = self.slices.at_mut(window.start).expect("it was just opened");
                slice.is_logged = true;
                slice.table.load(prober.probe(&key), key, Held(value));
            }
            Record::DropNamespace { namespace, .. } => {
                self.slices.remove(Window::of_namespace(namespace).start);
            }
            Record::Delete { .. } => {}
        }
        Ok(())
    }
}
