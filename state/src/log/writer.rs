//! A worker's end of the log: it packs records into blocks.
//!
//! It makes no system call and computes no checksum. Once blocks come back to
//! it, it allocates nothing.

use std::mem;
use std::ops::Range;

use super::block::Block;
use super::encoding::encode;
use super::record::{ALL_GROUPS, Address, MAX_RECORD_BYTES, Record, StateId};
use crate::error::{Error, Result};

/// Buffers past this many are freed, so that a burst does not keep its memory.
const MAX_SPARE_BLOCKS: usize = 64;

/// Packs the records of a range of key groups into [`Block`]s.
///
/// ```
/// use swiftrill_state::{Address, LogWriter, Record, StateId};
///
/// let mut writer = LogWriter::new(0..512);
/// let address =
///     Address { state: StateId(0), group: 7, key: b"books", namespace: None, element: None };
/// writer.append(&Record::Put { address, value: b"42", expires: None })?;
///
/// assert!(writer.take_full().is_none());
/// let block = writer.flush().unwrap();
/// // A store writes the block and hands it back.
/// writer.recycle(block);
/// # Ok::<(), swiftrill_state::Error>(())
/// ```
#[derive(Debug)]
pub struct LogWriter {
    groups: Range<u16>,
    block: Block,
    spare: Vec<Block>,
}

impl LogWriter {
    /// A writer for `groups`. No group lies past [`UNKEYED_GROUP`](crate::UNKEYED_GROUP).
    pub fn new(groups: Range<u16>) -> Self {
        let groups = groups.start..groups.end.min(ALL_GROUPS.end);
        Self { block: Block::new(&groups), groups, spare: Vec::with_capacity(MAX_SPARE_BLOCKS) }
    }

    /// Adds a record to the current block.
    ///
    /// # Errors
    ///
    /// [`Error::RecordTooLarge`], or [`Error::ForeignGroup`] if the record reaches
    /// outside this writer's groups. Nothing is added then.
    #[inline]
    pub fn append(&mut self, record: &Record<'_>) -> Result<()> {
        match record {
            Record::Put { address, value, .. } => check_size(address, value.len())?,
            Record::Delete { address } => check_size(address, 0)?,
            Record::DropNamespace { .. } => {}
        }
        if !record.is_within(&self.groups) {
            return self.refuse(record.state(), record.groups());
        }
        encode(record, &mut self.block.bytes);
        Ok(())
    }

    /// The current block's buffer, for records that the caller checks as `append` would.
    #[inline]
    pub(crate) fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.block.bytes
    }

    #[cold]
    fn refuse(&self, state: StateId, groups: Range<u16>) -> Result<()> {
        if groups.is_empty() && groups.start < ALL_GROUPS.end {
            // A drop over no groups changes nothing, so it needs no record.
            Ok(())
        } else {
            Err(Error::ForeignGroup { state, groups, owned: self.groups.clone() })
        }
    }

    /// The current block, once it holds about 256 KiB. Until it is taken, it grows.
    #[inline]
    pub fn take_full(&mut self) -> Option<Block> {
        if self.block.is_full() { self.flush() } else { None }
    }

    /// The current block, unless it is empty.
    pub fn flush(&mut self) -> Option<Block> {
        if self.block.is_empty() {
            return None;
        }
        let next = self.spare.pop().unwrap_or_else(|| Block::new(&self.groups));
        Some(mem::replace(&mut self.block, next))
    }

    /// Keeps the buffer of a block, from any writer, for a later one.
    pub fn recycle(&mut self, mut block: Block) {
        if self.spare.len() < MAX_SPARE_BLOCKS && !block.is_oversized() {
            block.reset(&self.groups);
            self.spare.push(block);
        }
    }
}

#[inline]
pub(crate) fn check_size(address: &Address<'_>, value_bytes: usize) -> Result<()> {
    let &Address { state, key, element, .. } = address;
    let bytes = (key.len() + element.map_or(0, <[u8]>::len)).saturating_add(value_bytes);
    if bytes > MAX_RECORD_BYTES { Err(Error::RecordTooLarge { state, bytes }) } else { Ok(()) }
}
