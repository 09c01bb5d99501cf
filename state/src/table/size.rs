//! How much a table holds, for metrics.

use super::Table;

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

impl<K: crate::Key, C> Table<K, C> {
    /// It takes constant time.
    pub fn size(&self) -> TableSize {
        let keys = self.entries.len();
        let (spilled_keys, heap_bytes) =
            self.tier.as_ref().map_or((0, 0), |tier| (tier.cold, tier.weights.bytes(keys)));
        TableSize { keys, spilled_keys, bytes: self.entries.usage().used + heap_bytes }
    }
}
