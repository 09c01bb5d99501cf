//! The tables of a sliced window, and their place in checkpoints. Each slice is a namespace.

use super::Window;
use super::slice_map::SliceMap;
use crate::error::Result;
use crate::time::Timestamp;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use swiftrill_state::{
    Change, CodecError, EntryWriter, Key, KeyMap, Memory, Prober, Record, Relief, Revive, Save,
    Saver, StateId, Stored, Table, TableSize, decode_key, decode_value, heap_bytes,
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

    fn dump(&self, out: &mut EntryWriter<'_>) {
        out.put(&self.0);
    }

    fn heap_bytes(&self) -> usize {
        heap_bytes(&self.0)
    }
}

impl<A: Stored> Revive for Held<A> {
    #[inline]
    fn from_changes<'a>(mut changes: impl Iterator<Item = Change<'a>>) -> Result<Self, CodecError> {
        decode_value(changes.next().and_then(|change| change.value).unwrap_or_default()).map(Held)
    }
}

struct Slice<K, A> {
    table: Table<K, Held<A>>,
    /// Whether the log may have entries of it.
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
    /// Tables that a restore has found to be dropped, and that may have entries in the spill.
    doomed: Vec<Table<K, Held<A>>>,
    /// The start of the slice whose turn it is to give up entries.
    hand: Timestamp,
    memory: Option<Rc<Memory>>,
    states: Arc<[StateId]>,
}

impl<K: Key, A: Stored> Slices<K, A> {
    pub fn new(state: StateId, memory: Option<&Rc<Memory>>) -> Self {
        let (slices, spare, changed, dropped, unsaved, unsaved_drops, doomed) = Default::default();
        let (hand, memory, states) = (Timestamp::MIN, memory.cloned(), [state].into());
        Slices {
            slices,
            spare,
            changed,
            dropped,
            unsaved,
            unsaved_drops,
            doomed,
            hand,
            memory,
            states,
        }
    }

    /// Whether any table of this worker has ever spilled.
    #[inline]
    pub fn may_be_cold(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.has_spilled())
    }

    /// The table of a slice that is there.
    pub fn table(&mut self, slice: Window) -> &mut Table<K, Held<A>> {
        &mut self.slices.at_mut(slice.start).expect("the slice is there").table
    }

    /// The slices of a window, if any of them has entries in the spill.
    pub fn if_cold(&mut self, window: Window) -> Option<Vec<Window>> {
        let all = self.may_be_cold().then(|| self.within(window).map(|(slice, _)| slice));
        let all: Vec<Window> = all?.collect();
        all.iter().any(|slice| self.table(*slice).has_cold()).then_some(all)
    }

    /// Brings back each key in the slice at its time.
    pub fn warm<'k>(&mut self, keys: impl Iterator<Item = (Timestamp, &'k K)>) -> Result<()> {
        let mut keys: Vec<_> = keys.collect();
        keys.sort_unstable_by_key(|(time, _)| *time);
        let mut rest = &keys[..];
        while let Some((time, _)) = rest.first() {
            let Some((slice, Slice { table, .. })) = self.slices.entry_at(*time) else {
                rest = &rest[1..];
                continue;
            };
            let (own, later) = rest.split_at(rest.partition_point(|(time, _)| *time < slice.end));
            table.warm(own.iter().map(|(_, key)| *key), &mut ())?;
            rest = later;
        }
        Ok(())
    }

    /// Lets the next slice give up some entries. It has lapped when the last slice has.
    pub fn relieve(&mut self, saver: &mut Saver, may_log_changes: bool) -> Result<Relief> {
        self.spare = None;
        self.clear_doomed(saver)?;
        let next = self.slices.from(self.hand).next().map(|(slice, _)| slice.start);
        let Some((slice, Slice { table, is_logged })) =
            next.and_then(|it| self.slices.entry_at(it))
        else {
            self.hand = Timestamp::MIN;
            return Ok(Relief::NONE);
        };
        let relief = table.relieve(Some(saver), may_log_changes, &mut ())?;
        *is_logged |= relief.entries > 0;
        self.hand = if relief.has_lapped { slice.end } else { slice.start };
        Ok(Relief { has_lapped: false, ..relief })
    }

    fn clear_doomed(&mut self, saver: &mut Saver) -> Result<()> {
        for mut table in std::mem::take(&mut self.doomed) {
            while !table.discard_some(usize::from(u16::MAX), saver)? {}
        }
        Ok(())
    }

    /// With many slices it is an estimate from some, so that it stays quick.
    pub fn size(&self) -> TableSize {
        const MEASURED: usize = 256;
        let sample = self.slices.every(self.slices.len().div_ceil(MEASURED).max(1));
        let scale = self.slices.len() as f64 / sample.len().max(1) as f64;
        let add = |sum: usize, more: usize| sum + (more as f64 * scale).round() as usize;
        sample.map(|it| it.table.size()).fold(TableSize::default(), |sum, it| TableSize {
            keys: add(sum.keys, it.keys),
            spilled_keys: add(sum.spilled_keys, it.spilled_keys),
            bytes: add(sum.bytes, it.bytes),
        })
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
            let new_table = || Table::new(Arc::clone(&self.states)).within(self.memory.as_ref());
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
    pub fn discard_first(&mut self, limit: usize, saver: &mut Saver) -> Result<()> {
        self.clear_doomed(saver)?;
        let Some(window) = self.first() else { return Ok(()) };
        if self.table(window).discard_some(limit, saver)?
            && let Some(Slice { table, is_logged }) = self.slices.remove(window.start)
        {
            self.changed.remove(&window.start);
            self.dropped.extend(is_logged.then_some(window));
            // What an emptied table keeps is not counted, so it can be afforded only within the budget.
            self.spare = (!self.may_be_cold()).then_some(table);
        }
        Ok(())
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
                let probe = prober.probe(&key);
                slice.table.load(probe, key, Held(value));
                slice.table.account(&[probe]);
            }
            Record::DropNamespace { namespace, .. } => {
                let dropped = self.slices.remove(Window::of_namespace(namespace).start);
                self.doomed.extend(dropped.map(|it| it.table).filter(Table::has_cold));
            }
            Record::Delete { .. } => {}
        }
        Ok(())
    }
}
