//! How much a table holds, for metrics.

use super::{Save, Table};

/// How many of the idle entries are looked at, to tell what share of them is still empty.
const IDLE_SAMPLED: usize = 32;

/// The size of one table or of several.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableSize {
    /// Those in memory.
    pub keys: usize,
    /// Those in the spill.
    pub spilled_keys: usize,
    /// The memory of its entries. What they hold on the heap is weighed only within a budget.
    pub bytes: usize,
}

impl<K: crate::Key, C: Save> Table<K, C> {
    /// It takes constant time, and leaves out the empty entries that wait for their keys to come back.
    pub fn size(&self) -> TableSize {
        let (entries, used) = (self.entries.len(), self.entries.usage().used);
        let empty = self.empty_entries().min(entries);
        let (spilled_keys, heap_bytes) =
            self.tier.as_ref().map_or((0, 0), |tier| (tier.cold, tier.weights.bytes(entries)));
        let bytes = used - used / entries.max(1) * empty + heap_bytes;
        TableSize { keys: entries - empty, spilled_keys, bytes }
    }

    fn empty_entries(&self) -> usize {
        let listed = &self.idle.queue;
        let sample = listed.iter().step_by(listed.len().div_ceil(IDLE_SAMPLED).max(1));
        let sampled = sample.len().max(1);
        let cells = sample.filter_map(|id| self.entries.get(*id));
        listed.len() * cells.filter(|(_, cell)| cell.is_vacant()).count() / sampled
    }
}
