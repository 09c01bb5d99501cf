//! Writes a segment whose records are in order of key group, with a bounded number of buffers.

use super::directory::Directory;
use crate::error::Result;
use crate::log::{Block, Extent, SegmentId, SegmentWriter};

/// The file is created with its first block.
pub(super) struct SortedWriter<'a> {
    dir: &'a Directory,
    id: SegmentId,
    segment: Option<SegmentWriter>,
    block: Option<Block>,
    /// How many more buffers it may allocate.
    buffers_left: usize,
}

impl<'a> SortedWriter<'a> {
    pub(super) fn new(dir: &'a Directory, id: SegmentId, memory_bytes: usize) -> Self {
        let buffers_left = (memory_bytes / Block::CAPACITY_BYTES).max(1);
        Self { dir, id, segment: None, block: None, buffers_left }
    }

    /// Adds whole encoded records of `group`.
    #[inline]
    pub(super) fn push(&mut self, group: u16, records: &[u8]) -> Result<()> {
        let block = match &mut self.block {
            Some(block) => block,
            None => self.begin_block(group)?,
        };
        block.push_encoded(group, records);
        if block.is_full() { self.end_block().map(drop) } else { Ok(()) }
    }

    fn begin_block(&mut self, group: u16) -> Result<&mut Block> {
        let groups = group..group + 1;
        let mut spare = self.segment.as_mut().and_then(SegmentWriter::take_written);
        if let (None, 0, Some(segment)) = (&spare, self.buffers_left, &mut self.segment) {
            segment.flush()?;
            spare = segment.take_written();
        }
        let block = self.block.insert(spare.unwrap_or_else(|| {
            self.buffers_left = self.buffers_left.saturating_sub(1);
            Block::new(&groups)
        }));
        block.reset(&groups);
        Ok(block)
    }

    /// Writes the open block, after which the groups may start over. Returns the file's length.
    pub(super) fn end_block(&mut self) -> Result<u64> {
        if let Some(block) = self.block.take() {
            let Self { dir, id, .. } = *self;
            match &mut self.segment {
                Some(segment) => segment,
                none => none.insert(SegmentWriter::create(dir.disk(), dir.path(), id)?),
            }
            .append(block)?;
        }
        Ok(self.segment.as_ref().map_or(0, |segment| segment.unsynced().end))
    }

    /// Makes the segment readable, but not durable. There is none if nothing was pushed.
    pub(super) fn flush(mut self) -> Result<Option<Extent>> {
        self.end_block()?;
        self.segment.as_mut().map(|it| it.flush().map(|()| it.unsynced())).transpose()
    }

    /// Makes the segment durable, though not its name.
    pub(super) fn sync(mut self) -> Result<Option<Extent>> {
        self.end_block()?;
        self.segment.as_mut().map(SegmentWriter::sync).transpose()
    }
}
