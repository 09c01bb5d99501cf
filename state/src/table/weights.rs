//! What a table's entries hold on the heap, from weighing some of those that are touched.

use super::EntryId;
use super::id_set::IdSet;

const UNIT_BYTES: usize = 16;
/// Weighing an entry can take time in proportion to it, so a larger one sits out some turns.
const BYTES_PER_TURN: usize = 16 << 10;
/// The estimate for unweighed entries follows about this many of the last first weighings.
const MEMORY: usize = 256;

#[derive(Default)]
pub(super) struct Weights {
    /// By id, for the entries in `weighed`, in units.
    weights: Vec<u32>,
    weighed: IdSet,
    count: usize,
    total: usize,
    /// The sum and the number of recent first weighings.
    recent: (usize, usize),
    /// How many bytes may be weighed now.
    credit: usize,
    /// How many touches go by before the next weighing.
    pub wait: usize,
}

impl Weights {
    /// The heap bytes of a table of `len` entries, and those that this takes itself.
    #[inline]
    pub fn bytes(&self, len: usize) -> usize {
        let unweighed = (len - self.count) * (self.recent.0 / self.recent.1.max(1));
        self.total * UNIT_BYTES
            + unweighed
            + size_of_val(&self.weights[..len.min(self.weights.len())])
    }

    /// Takes an entry's turn to be weighed.
    #[inline]
    pub fn update(&mut self, id: EntryId, weigh: impl FnOnce() -> usize) {
        self.credit += BYTES_PER_TURN;
        let Some(rest) = self.credit.checked_sub(self.get(id).unwrap_or(0)) else { return };
        self.credit = rest.min(BYTES_PER_TURN);
        let bytes = weigh();
        if self.forget(id).is_none() {
            let (sum, count) = self.recent;
            let (sum, count) = if count >= MEMORY { (sum / 2, count / 2) } else { (sum, count) };
            self.recent = (sum + bytes, count + 1);
        }
        self.put(id, bytes);
    }

    pub fn put(&mut self, id: EntryId, bytes: usize) {
        let weight = bytes.div_ceil(UNIT_BYTES).try_into().unwrap_or(u32::MAX);
        self.weights.resize(self.weights.len().max(id as usize + 1), 0);
        self.weights[id as usize] = weight;
        self.weighed.insert(id);
        (self.count, self.total) = (self.count + 1, self.total + weight as usize);
    }

    #[inline]
    pub fn get(&self, id: EntryId) -> Option<usize> {
        self.weighed.contains(id).then(|| self.weights[id as usize] as usize * UNIT_BYTES)
    }

    #[inline]
    pub fn forget(&mut self, id: EntryId) -> Option<usize> {
        let bytes = self.get(id)?;
        self.weighed.remove(id);
        (self.count, self.total) = (self.count - 1, self.total - bytes / UNIT_BYTES);
        Some(bytes)
    }
}
