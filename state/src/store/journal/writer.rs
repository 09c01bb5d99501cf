//! Appends to the journal, one synced block at a time.

use std::fmt;
use std::sync::Arc;

use super::Shelf;
use super::entry::{Heading, encode_inputs};
use super::reader::Stock;
use super::scan::damaged;
use crate::disk::DiskLock;
use crate::error::{Error, Result};
use crate::log::{Block, SegmentId, SegmentWriter, UNKEYED_GROUP};
use crate::store::claim::create_all;
use crate::store::directory::Directory;
use crate::store::{StateInfo, Store};

/// A segment is closed by the first block that finds it this long. It is the unit of pruning.
const SEGMENT_BYTES: u64 = 32 << 20;

/// The one writer of a directory's journal. Its calls block. After an error, drop it.
pub struct JournalWriter {
    state_dir: Directory,
    shelf: Shelf,
    inputs: Vec<u8>,
    active: Option<SegmentWriter>,
    segment_bytes: u64,
    position: u64,
    bytes_written: u64,
    /// Last, so that writes in flight have ended before it is released.
    _lock: Arc<DiskLock>,
}

impl Store {
    /// Opens the journal to add the entries of `inputs`, and makes all that it holds durable.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] or [`Error::Io`].
    pub fn open_journal(&mut self, inputs: &[StateInfo]) -> Result<JournalWriter> {
        let dir = self.dir.journal();
        let mut stock = Stock::take(&dir)?;
        let own = self.latest.as_ref().filter(|_| self.foreign_start().is_none());
        let covered = own.map_or(0, |manifest| manifest.summary.journal.position);
        let position = stock.end().unwrap_or(0);
        if position < covered {
            let cause = format!("it ends at entry {position}, and the checkpoint at {covered}");
            return Err(damaged(dir.path().into(), 0, &cause));
        }
        self.journal.with(|shelf| shelf.extend(&stock.segments));
        let mut writer = JournalWriter {
            state_dir: self.dir.clone(),
            shelf: self.journal.clone(),
            inputs: Vec::new(),
            active: None,
            segment_bytes: if self.upkeep.is_eager() { 1 } else { SEGMENT_BYTES },
            position,
            bytes_written: 0,
            _lock: Arc::clone(&self.lock),
        };
        // The last run may have died before it synced this block, or its sync may have failed and
        // left pages that only look written. So it is written again.
        if let Some((segment, block)) = stock.last.filter(|_| position > covered) {
            (writer.inputs, writer.position) =
                (segment.encoded_inputs().into(), block.numbers.start);
            writer.append(&segment.bytes()[block.entries], position - block.numbers.start)?;
            writer.active = None;
            stock.torn.extend(Some(segment.id).filter(|id| id.number == block.numbers.start));
        }
        for torn in &stock.torn {
            dir.remove(&torn.path(dir.path()))?;
            self.journal.with(|shelf| shelf.remove(torn));
            // It must not come back beside a successor with the same number.
            dir.sync()?;
        }
        writer.inputs = encode_inputs(inputs);
        Ok(writer)
    }
}

impl JournalWriter {
    /// The number of the next entry.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The bytes that this writer has written.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written
    }

    /// Makes `count` entries durable, which [`Pushed::encode`](crate::Pushed::encode) has made.
    ///
    /// # Errors
    ///
    /// [`Error::Io`]. A later run finds all of the entries, or none.
    pub fn append(&mut self, entries: &[u8], count: u64) -> Result<()> {
        let open = self.active.take().filter(|it| it.unsynced().end < self.segment_bytes);
        let is_new = open.is_none();
        let mut segment = open.map_or_else(|| self.create_segment(), Ok)?;
        let groups = UNKEYED_GROUP..UNKEYED_GROUP + 1;
        let mut block = segment.take_written().unwrap_or_else(|| Block::new(&groups));
        block.reset(&groups);
        let inputs = if is_new { &self.inputs[..] } else { &[] };
        Heading { first: self.position, count, inputs }.encode(block.payload_mut());
        block.payload_mut().extend_from_slice(entries);
        segment.append(block)?;
        let synced = segment.sync()?;
        if is_new {
            self.state_dir.journal().sync()?;
            self.shelf.with(|shelf| shelf.insert(synced.segment));
        }
        self.position += count;
        self.bytes_written += synced.bytes();
        self.active = Some(segment);
        Ok(())
    }

    fn create_segment(&self) -> Result<SegmentWriter> {
        let (disk, dir) = (self.state_dir.disk(), self.state_dir.journal());
        if self.bytes_written == 0 {
            create_all(disk, dir.path()).map_err(Error::io("create directory", dir.path()))?;
            self.state_dir.sync()?;
        }
        let id = SegmentId { number: self.position, stamp: disk.random() };
        SegmentWriter::create(disk, dir.path(), id)
    }
}

impl fmt::Debug for JournalWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JournalWriter").field("position", &self.position).finish_non_exhaustive()
    }
}
