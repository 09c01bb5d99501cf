//! Reads one committed checkpoint. It never writes.

use std::fmt;
use std::ops::Range;

use super::directory::Directory;
use super::manifest::Manifest;
use super::summary::Summary;
use crate::error::{Error, Result};
use crate::log::{LogReader, Record};

/// A committed checkpoint, open for reading from any number of threads.
///
/// It holds maps of its segments, so it stays readable after the store prunes
/// them, and their space comes back only when it is dropped.
pub struct Checkpoint {
    summary: Summary,
    log: LogReader,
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
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("id", &self.summary.id).finish_non_exhaustive()
    }
}
