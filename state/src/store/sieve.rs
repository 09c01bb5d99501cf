//! Finds the puts that nothing later overwrites or deletes, among the records of one key group.
//!
//! One group's table fits the cache, where one table for all keys would miss on every record.
//! It copies no record, and knows nothing of dropped namespaces.

use ahash::{AHashMap, RandomState};

use crate::log::{Encoded, Record};

/// An entry, its share of the slots, and room for both to grow.
const BYTES_PER_ENTRY: usize = 48;
/// What a scope with elements takes, in entries.
const ENTRIES_PER_SCOPE: usize = 2;
const MIN_ENTRIES: usize = 256;
const VACANT: u32 = u32::MAX;

struct Entry<'a> {
    /// The whole record, or nothing once it is struck.
    bytes: &'a [u8],
    hash: u32,
    /// Its place in `cleared_before`, if it is an element.
    scope: u32,
}

pub(super) struct Sieve<'a> {
    /// The puts, oldest first.
    entries: Vec<Entry<'a>>,
    /// An open-addressed index of the entries, by address.
    slots: Vec<u32>,
    scopes: AHashMap<&'a [u8], u32>,
    /// For each scope, how many entries there were when it was last deleted whole.
    cleared_before: Vec<u32>,
    hasher: RandomState,
    capacity: usize,
}

impl<'a> Sieve<'a> {
    pub(super) fn new(memory_bytes: usize) -> Self {
        Self {
            entries: Vec::new(),
            slots: vec![VACANT; MIN_ENTRIES],
            scopes: AHashMap::new(),
            cleared_before: Vec::new(),
            hasher: RandomState::new(),
            capacity: (memory_bytes / BYTES_PER_ENTRY).clamp(MIN_ENTRIES, 1 << 30),
        }
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.entries.len() + ENTRIES_PER_SCOPE * self.scopes.len() >= self.capacity
    }

    /// Applies the next record, and holds it if it is a put.
    #[inline(always)]
    pub(super) fn add(&mut self, encoded: &Encoded<'a>) {
        let (slot, hash) = self.strike(encoded);
        let Record::Put { address, .. } = &encoded.record else { return };
        let scope = if address.element.is_some() { self.scope(encoded.scope) } else { VACANT };
        self.slots[slot] = self.entries.len() as u32;
        self.entries.push(Entry { bytes: encoded.bytes, hash, scope });
        if 2 * self.entries.len() > self.slots.len() {
            self.grow();
        }
    }

    /// Strikes what a later record replaces or deletes. Returns its address's slot and hash.
    #[inline(always)]
    pub(super) fn strike(&mut self, encoded: &Encoded<'_>) -> (usize, u32) {
        if matches!(&encoded.record, Record::Delete { address } if address.element.is_none())
            && let Some(&scope) = self.scopes.get(encoded.scope)
        {
            self.cleared_before[scope as usize] = self.entries.len() as u32;
        }
        let hash = encoded.hash_address(&self.hasher) as u32;
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        while let Some(entry) = self.entries.get_mut(self.slots[slot] as usize) {
            if entry.hash == hash && encoded.has_address_of(entry.bytes) {
                entry.bytes = &[];
                break;
            }
            slot = (slot + 1) & mask;
        }
        (slot, hash)
    }

    /// Hands over the survivors, oldest first, and starts afresh.
    pub(super) fn drain<E>(
        &mut self,
        mut each: impl FnMut(&'a [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        // The next group is likely to be as large.
        let slots = (2 * self.entries.len()).next_power_of_two().max(MIN_ENTRIES);
        for (place, Entry { bytes, scope, .. }) in (0..).zip(self.entries.drain(..)) {
            let is_cleared = self.cleared_before.get(scope as usize).is_some_and(|it| place < *it);
            if !bytes.is_empty() && !is_cleared {
                each(bytes)?;
            }
        }
        self.slots.clear();
        self.slots.resize(slots, VACANT);
        self.scopes.clear();
        self.cleared_before.clear();
        Ok(())
    }

    fn scope(&mut self, scope: &'a [u8]) -> u32 {
        *self.scopes.entry(scope).or_insert_with(|| {
            self.cleared_before.push(0);
            self.cleared_before.len() as u32 - 1
        })
    }

    #[cold]
    fn grow(&mut self) {
        let mask = 2 * self.slots.len() - 1;
        self.slots.clear();
        self.slots.resize(mask + 1, VACANT);
        for (place, entry) in (0..).zip(&self.entries).filter(|(_, it)| !it.bytes.is_empty()) {
            let mut slot = entry.hash as usize & mask;
            while self.slots[slot] != VACANT {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = place;
        }
    }
}
