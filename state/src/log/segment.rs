//! Segment files: their names, their extents, and appending to one.
//!
//! A segment is nothing but blocks, end to end. One writer creates it, and once
//! that writer is gone nothing is added.

use std::path::{Path, PathBuf};

use super::block::Block;
use crate::disk::{Appender, Disk};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SegmentId {
    /// Orders the segments of a directory, for whoever lists it.
    pub(crate) number: u64,
    /// Random, because a crash or a copy of the directory can reuse a number.
    pub(crate) stamp: u64,
}

impl SegmentId {
    fn file_name(self) -> String {
        format!("segment-{:010}-{:016x}.log", self.number, self.stamp)
    }

    pub(crate) fn path(self, dir: &Path) -> PathBuf {
        dir.join(self.file_name())
    }

    /// The segment with exactly this file name.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (number, stamp) =
            name.strip_prefix("segment-")?.strip_suffix(".log")?.split_once('-')?;
        let id = Self { number: number.parse().ok()?, stamp: u64::from_str_radix(stamp, 16).ok()? };
        (id.file_name() == name).then_some(id)
    }
}

/// A run of whole blocks in a segment, from byte `start` up to `end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) segment: SegmentId,
    pub(crate) start: u64,
    pub(crate) end: u64,
}

impl Extent {
    pub(crate) fn bytes(&self) -> u64 {
        self.end - self.start
    }
}

pub(crate) struct SegmentWriter {
    path: PathBuf,
    file: Box<dyn Appender>,
    /// What was appended since the last sync. It ends where the file does.
    unsynced: Extent,
}

impl SegmentWriter {
    pub(crate) fn create(disk: &dyn Disk, dir: &Path, segment: SegmentId) -> Result<Self> {
        let path = segment.path(dir);
        let file = disk.create(&path).map_err(Error::io("create", &path))?;
        Ok(Self { path, file, unsynced: Extent { segment, start: 0, end: 0 } })
    }

    pub(crate) fn unsynced(&self) -> Extent {
        self.unsynced
    }

    pub(crate) fn append(&mut self, mut block: Block) -> Result<()> {
        block.seal(self.unsynced.segment, self.unsynced.end);
        self.unsynced.end += block.len() as u64;
        self.file.append(block.bytes).map_err(Error::io("write", &self.path))
    }

    pub(crate) fn take_written(&mut self) -> Option<Block> {
        self.file.take_written().map(|bytes| Block { bytes })
    }

    /// Waits until the new blocks can be read.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.file.flush().map_err(Error::io("write", &self.path))
    }

    /// Makes the new blocks durable, though not the file's name, and returns them.
    pub(crate) fn sync(&mut self) -> Result<Extent> {
        self.file.sync().map_err(Error::io("write and sync", &self.path))?;
        let synced = self.unsynced;
        self.unsynced.start = synced.end;
        Ok(synced)
    }
}
