//! Reads one committed checkpoint. It never writes.

use std::fmt;
use std::ops::Range;

use super::directory::Directory;
use super::manifest::Manifest;
use super::summary::Summary;
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, BlockRef, LogReader, Record, decode};

/// A committed checkpoint, open for reading from any number of threads.
///
/// It holds maps of its segments, so it stays readable after the store prunes
/// them, and their space comes back only when it is dropped.
pub struct Checkpoint {
    pub(super) summary: Summary,
    pub(super) log: LogReader,
}

impl Checkpoint {
    pub(super) fn open(dir: &Directory, manifest: &Manifest) -> Result<Self> {
        let way_out = dir.way_out(manifest.summary.id);
        let log = LogReader::open(dir.disk(), dir.path(), manifest.extents().collect(), way_out)?;
        Ok(Self { summary: manifest.summary.clone(), log })
    }

    /// What was given to [`Store::commit`](crate::Store::commit).
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Yields the records of `groups`, oldest first. Applied in that order, they
    /// give the state at this checkpoint. A [`Record::DropNamespace`] comes with
    /// its range clipped to `groups`.
    ///
    /// Compaction keeps the order within a group, but not between groups.
    ///
    /// # Errors
    ///
    /// The first error of `each`, [`Error::Damaged`] or [`Error::Io`]. Records
    /// that came before the error are genuine, but not the whole state.
    pub fn replay<E: From<Error>>(
        &self,
        groups: Range<u16>,
        mut each: impl FnMut(Record<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        for block in self.log.blocks(&groups)? {
            self.log.records(&block, |encoded| {
                encoded.record.clip(&groups).map_or(Ok(()), &mut each)
            })?;
        }
        Ok(())
    }

    /// The blocks of the log, oldest first, to [`verify`](Self::verify) on any thread.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] or [`Error::Io`].
    pub fn blocks(&self) -> Result<Vec<BlockRef>> {
        self.log.blocks(&ALL_GROUPS)
    }

    /// Reads and checks one of this checkpoint's blocks, and shows each record with its place.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] or [`Error::Io`].
    #[inline]
    pub fn verify(
        &self,
        block: &BlockRef,
        mut each: impl FnMut(Record<'_>, Spot<'_>),
    ) -> Result<()> {
        let mut start = 0;
        self.log.records(block, |encoded| {
            each(encoded.record, Spot { block, start });
            start += encoded.bytes.len();
            Ok(())
        })
    }

    /// The records that were picked from one of this checkpoint's blocks, with no second check.
    ///
    /// # Errors
    ///
    /// [`Error::Io`].
    #[inline]
    pub fn records<'a>(&'a self, picked: &Picked) -> Result<impl Iterator<Item = Record<'a>>> {
        let payload = self.log.unchecked_payload(&picked.block)?;
        let record = |start: &usize| decode(&payload[*start..]).expect("it was verified").record;
        Ok(picked.starts.iter().map(record))
    }
}

/// Where a verified record lies.
#[derive(Clone, Copy, Debug)]
pub struct Spot<'a> {
    block: &'a BlockRef,
    start: usize,
}

/// Some records of one verified block. It borrows nothing, so it can go to any thread.
#[derive(Debug)]
pub struct Picked {
    block: BlockRef,
    starts: Vec<usize>,
}

impl Picked {
    /// None yet of the block that `spot` is in.
    pub fn beside(spot: Spot<'_>) -> Self {
        Picked { block: spot.block.clone(), starts: Vec::new() }
    }

    /// Adds a record of the same block.
    #[inline]
    pub fn push(&mut self, spot: Spot<'_>) {
        self.starts.push(spot.start);
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("id", &self.summary.id).finish_non_exhaustive()
    }
}
