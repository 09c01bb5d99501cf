//! One worker's share of the memory budget, and what its tables have taken of it.

use crate::error::Result;
use crate::spill::{Scratch, Spill};
use crate::{KEY_GROUPS, Saver};
use std::cell::{Cell, RefCell};

/// The spill's index gets one part in this many of the share, and each of its two buffers one in
/// that many. With less for the index, chains get long. The tables get what is left.
const INDEX_PARTS: usize = 4;
const CHUNK_PARTS: usize = 32;
/// Vacant slots may take the tables this part over their limit before they are given back.
const SLACK_PARTS: usize = 16;

/// One worker's share of the memory budget. Its [`Table`](crate::Table)s report to it, and spill
/// through it when their owner tells them to.
pub struct Memory {
    table_bytes: usize,
    used: Cell<usize>,
    vacant: Cell<usize>,
    pub(crate) spill: RefCell<Spill>,
    /// Encodes the cells that are spilled.
    pub(crate) dumper: RefCell<Saver>,
    has_spilled: Cell<bool>,
    spill_bytes: Cell<usize>,
}

/// What a table, or something beside one, has told its [`Memory`].
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The bytes that hold something.
    pub used: usize,
    /// The bytes that are kept for later entries.
    pub vacant: usize,
}

impl Memory {
    /// A share of `bytes`. It allocates next to nothing until a table spills.
    pub fn new(bytes: usize, scratch: Scratch) -> Self {
        let (index_bytes, chunk_bytes) = (bytes / INDEX_PARTS, bytes / CHUNK_PARTS);
        let table_bytes = bytes - index_bytes - 2 * chunk_bytes;
        Memory {
            table_bytes: table_bytes - table_bytes / SLACK_PARTS,
            used: Cell::new(0),
            vacant: Cell::new(0),
            spill: RefCell::new(Spill::new(scratch, index_bytes, chunk_bytes)),
            dumper: RefCell::new(Saver::for_images(0..KEY_GROUPS)),
            has_spilled: Cell::new(false),
            spill_bytes: Cell::new(0),
        }
    }

    /// Replaces what was `reported`.
    #[inline]
    pub fn report(&self, reported: &mut Usage, now: Usage) {
        let before = std::mem::replace(reported, now);
        self.used.set(self.used.get() + now.used - before.used);
        self.vacant.set(self.vacant.get() + now.vacant - before.vacant);
    }

    /// Whether entries must leave the tables.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        // However large the spill's bookkeeping gets, it leaves the tables half their room.
        self.used.get() + self.spill_bytes.get().min(self.table_bytes / 2) > self.table_bytes
    }

    /// Whether the tables must give vacant slots back.
    #[inline]
    pub(crate) fn is_slack(&self) -> bool {
        let (vacant, allowed) = (self.vacant.get(), self.table_bytes / SLACK_PARTS);
        vacant > allowed && self.used.get() + vacant > self.table_bytes + allowed
    }

    /// Whether the tables should be [relieved](crate::Table::relieve).
    #[inline]
    pub fn is_short(&self) -> bool {
        self.is_full() || self.is_slack()
    }

    /// Whether the tables are so far past their limit that they should take nothing more first.
    #[inline]
    pub fn is_overrun(&self) -> bool {
        self.used.get() > self.table_bytes + self.table_bytes / SLACK_PARTS
    }

    /// Whether any entry has ever been spilled.
    #[inline]
    pub fn has_spilled(&self) -> bool {
        self.has_spilled.get()
    }

    /// The size of the spill's files.
    pub fn spilled_bytes(&self) -> usize {
        self.spill.borrow().total_bytes()
    }

    pub(crate) fn note_spilling(&self) {
        self.has_spilled.set(true);
    }

    /// A larger entry stays in memory. It would have to leave and come back for every record.
    pub(crate) fn largest_spilled(&self) -> usize {
        (self.table_bytes / 2).max(1 << 20)
    }

    /// One in how many touched entries must be weighed. The nearer the limit, the more it matters.
    #[inline]
    pub(crate) fn weighing_stride(&self) -> usize {
        match self.table_bytes / self.used.get().max(1) {
            0..2 => 1,
            2..8 => 8,
            _ => 64,
        }
    }

    /// Gets some of the spill's disk space back, moving about `limit` entries for it, or as many
    /// bytes as have been spilled since the last call. Says whether there was anything to do.
    ///
    /// # Errors
    ///
    /// [`Error::Io`](crate::Error::Io) or [`Error::Damaged`](crate::Error::Damaged).
    #[inline]
    pub fn collect_some(&self, limit: usize) -> Result<bool> {
        if !self.has_spilled() {
            return Ok(false);
        }
        let mut spill = self.spill.borrow_mut();
        self.spill_bytes.set(spill.bookkeeping_bytes());
        spill.collect_some(limit)
    }
}
