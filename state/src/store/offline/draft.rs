//! Writes savepoints with no store: from the live puts of a checkpoint, or from new records.

use std::path::Path;
use std::sync::Arc;

use super::{Mapped, Meter, Route, Step, Sweep};
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, Block, LogWriter, Record, SegmentId, SegmentWriter};
use crate::store::archive::{begin_savepoint, end_savepoint};
use crate::store::directory::Directory;
use crate::store::manifest::Manifest;
use crate::store::sorted_writer::SortedWriter;
use crate::store::{Archive, StateInfo, Summary};

const BUFFER_BYTES: usize = 8 << 20;

/// A new savepoint's directory. Unless it gets its manifest, its segment is removed again.
struct Target {
    dir: Directory,
    segment: SegmentId,
    is_complete: bool,
}

impl Target {
    fn create(dir: Directory) -> Result<Self> {
        Ok(Self { segment: begin_savepoint(&dir)?, dir, is_complete: false })
    }

    fn complete(mut self, manifest: &Manifest) -> Result<()> {
        // A commit that fails may have published its manifest all the same.
        self.is_complete = true;
        end_savepoint(&self.dir, manifest)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if !self.is_complete {
            // The disk may be full. If this fails too, the first error is the one to tell.
            let _ = self.dir.remove(&self.segment.path(self.dir.path()));
        }
    }
}

/// A manifest with no log, that builds on nothing.
fn bare_manifest(job: u64, incarnation: u64, summary: Summary) -> Manifest {
    let (starts, previous, compacted, earlier, increment) = Default::default();
    Manifest { job, incarnation, starts, previous, summary, compacted, earlier, increment }
}

impl Archive {
    /// Writes one of its checkpoints to the new directory `to`, with only the puts that are live.
    ///
    /// The newest keeps its receipts, since nothing here shows that its output was committed.
    ///
    /// # Errors
    ///
    /// [`Error::SavepointExists`], [`Error::Damaged`] or [`Error::Io`]. What is left at `to` is
    /// either whole or refused as a start.
    pub fn save_compact(&self, checkpoint: &Mapped, to: &Path, meter: Meter<'_>) -> Result<()> {
        let outline = checkpoint.outline();
        let mut summary =
            Summary { states: outline.states().to_vec(), ..outline.summary().clone() };
        if self.ids()?.last() != Some(&summary.id) {
            summary.drop_committed_receipts();
        }
        let route = |(part, state): (u32, &StateInfo)| {
            let route = Route { part, unit: 0, is_keyless: false, is_kept: false };
            (state.kind != StateInfo::DROPPED).then_some(route)
        };
        let routes = (0..).zip(&summary.states).map(route).collect();
        let steps = vec![Step { checkpoint: checkpoint.clone(), routes }];
        let sweep = Sweep::new(steps, None, false, &|share| meter(share / 2.0))?;

        let target = Target::create(self.0.other(to))?;
        let mut writer = SortedWriter::new(&target.dir, target.segment, BUFFER_BYTES);
        let mut puts = Vec::new();
        for group in ALL_GROUPS {
            sweep.group(group, |visit| {
                puts.extend(visit.live.iter().map(|it| (it.order, it.record)));
                Ok::<_, Error>(())
            })?;
            // A restore relies on the order of a group's records.
            puts.sort_unstable_by_key(|(order, _)| *order);
            puts.drain(..).try_for_each(|(_, put)| writer.push(group, put))?;
            meter(0.5 + f64::from(group + 1) / f64::from(ALL_GROUPS.end) / 2.0);
        }
        let compacted = Vec::from_iter(writer.sync()?);
        let bare = bare_manifest(outline.manifest.job, outline.incarnation(), summary);
        target.complete(&Manifest { compacted, ..bare })
    }
}

/// A savepoint that is being made from records, in any order of keys.
pub struct Draft {
    log: LogWriter,
    segment: SegmentWriter,
    target: Target,
}

impl Draft {
    /// Creates the directory `dir`.
    ///
    /// # Errors
    ///
    /// [`Error::SavepointExists`] or [`Error::Io`].
    pub fn create(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self> {
        let target = Target::create(Directory::new(disk, dir))?;
        let segment = SegmentWriter::create(target.dir.disk(), dir, target.segment)?;
        Ok(Self { log: LogWriter::new(ALL_GROUPS), segment, target })
    }

    /// Adds a record.
    ///
    /// # Errors
    ///
    /// [`Error::RecordTooLarge`] or [`Error::Io`]. After the second, drop it.
    pub fn append(&mut self, record: &Record<'_>) -> Result<()> {
        self.log.append(record)?;
        let full = self.log.take_full();
        self.write(full)
    }

    fn write(&mut self, block: Option<Block>) -> Result<()> {
        let Some(block) = block else { return Ok(()) };
        self.segment.append(block)?;
        while let Some(written) = self.segment.take_written() {
            self.log.recycle(written);
        }
        Ok(())
    }

    /// Makes it durable, and a place to start from.
    ///
    /// # Errors
    ///
    /// [`Error::Io`].
    pub fn finish(mut self, summary: Summary) -> Result<()> {
        let last = self.log.flush();
        self.write(last)?;
        let increment = vec![self.segment.sync()?];
        let bare = bare_manifest(self.target.dir.disk().random(), 0, summary);
        self.target.complete(&Manifest { increment, ..bare })
    }
}
