//! Lists and copies the checkpoints of a directory, without a lock and without changing it.
//!
//! A savepoint is one segment and one manifest, which is written last. It has no
//! job file, so no store will take it for its own directory.

use std::fmt;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use super::claim::{create_all, sync_ancestors};
use super::directory::Directory;
use super::history::total_bytes;
use super::manifest::Manifest;
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, Extent, LogReader, SegmentId, SegmentWriter};

/// A state directory, a backup or a savepoint, for reading. A store may be writing to it.
#[derive(Clone)]
pub struct Archive(pub(super) Directory);

/// One checkpoint in an [`Archive`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Its id.
    pub id: u64,
    /// The incarnation that took it.
    pub incarnation: u64,
    /// When it was taken, in nanoseconds since the Unix epoch.
    pub time: i64,
    /// The size of its manifest and its log.
    pub bytes: u64,
}

impl Archive {
    /// It does not touch the disk yet.
    pub fn new(disk: Arc<dyn Disk>, dir: &Path) -> Self {
        Self(Directory::new(disk, dir))
    }

    /// The checkpoints whose manifests are whole, oldest first.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] or [`Error::NewerFormat`].
    pub fn checkpoints(&self) -> Result<Vec<Listed>> {
        let describe = |id| match Manifest::read(&self.0, None, id) {
            Ok(manifest) => {
                let log_bytes: u64 = manifest.extents().map(|extent| extent.bytes()).sum();
                let bytes = log_bytes + manifest.encode().len() as u64;
                let (incarnation, time) = (manifest.incarnation, manifest.summary.time);
                Some(Ok(Listed { id, incarnation, time, bytes }))
            }
            // That includes one that was pruned a moment ago.
            Err(Error::Damaged { .. }) => None,
            Err(error) => Some(Err(error)),
        };
        self.0.list()?.manifests.into_iter().filter_map(describe).collect()
    }

    /// Copies checkpoint `id`, whose output is committed, to the new directory `to`.
    ///
    /// # Errors
    ///
    /// [`Error::SavepointExists`], [`Error::NoSuchCheckpoint`], [`Error::Damaged`] or
    /// [`Error::Io`]. What is left at `to` is either whole or refused as a start.
    pub fn save(&self, id: u64, to: &Path) -> Result<()> {
        let (mut manifest, _) = self.find(Some(id))?;
        manifest.summary.drop_committed_receipts();
        let target = self.0.other(to);
        let segment = begin_savepoint(&target)?;
        end_savepoint(&target, &copy_log(&self.0, manifest, &target, segment)?)
    }

    /// Checkpoint `id` or else the newest, and the id of the newest.
    pub(super) fn find(&self, id: Option<u64>) -> Result<(Manifest, u64)> {
        let listing = self.0.list_checkpoints()?;
        let newest = listing.newest().expect("the listing has a checkpoint");
        if let Some(id) = id.filter(|id| !listing.manifests.contains(id)) {
            return Err(Error::NoSuchCheckpoint { dir: self.0.path().to_owned(), id });
        }
        Ok((Manifest::read(&self.0, None, id.unwrap_or(newest))?, newest))
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Archive").field(&self.0.path()).finish()
    }
}

/// Creates a savepoint's directory, and names its segment.
pub(super) fn begin_savepoint(dir: &Directory) -> Result<SegmentId> {
    let (disk, path) = (dir.disk(), dir.path());
    if let Some(parent) = path.parent().filter(|parent| !parent.as_os_str().is_empty()) {
        create_all(disk, parent).map_err(Error::io("create directory", parent))?;
    }
    disk.create_dir(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::SavepointExists { dir: path.to_owned() },
        _ => Error::io("create directory", path)(error),
    })?;
    Ok(SegmentId { number: 1, stamp: disk.random() })
}

/// Completes a savepoint whose segment is synced.
pub(super) fn end_savepoint(dir: &Directory, manifest: &Manifest) -> Result<()> {
    sync_ancestors(dir.disk(), dir.path())?;
    dir.sync()?;
    manifest.publish(dir)
}

/// Verifies the log of `manifest` as it copies it into one synced segment, and returns the manifest
/// of the copy. The segment has a name of its own, since `to` may hold another part of the original.
pub(super) fn copy_log(
    from: &Directory,
    manifest: Manifest,
    to: &Directory,
    segment: SegmentId,
) -> Result<Manifest> {
    let open = |extents: Vec<Extent>| {
        let is_empty = total_bytes(&extents) == 0;
        let way_out = from.way_out(manifest.summary.id);
        (!is_empty).then(|| LogReader::open(from.disk(), from.path(), extents, way_out)).transpose()
    };
    // Both are mapped first, so that a prune of the original does no harm from here on.
    let compacted = open(manifest.compacted.clone())?;
    let increments = open([&manifest.earlier[..], &manifest.increment].concat())?;
    let mut writer = SegmentWriter::create(to.disk(), to.path(), segment)?;
    let mut copy = |log: Option<LogReader>| {
        let Some(log) = log else { return Ok(Vec::new()) };
        for block in log.blocks(&ALL_GROUPS)? {
            writer.append(log.copy(&block)?)?;
            while writer.take_written().is_some() {}
        }
        writer.sync().map(|extent| vec![extent])
    };
    match copy(compacted).and_then(|compacted| Ok((compacted, copy(increments)?))) {
        Ok((compacted, earlier)) => {
            Ok(Manifest { previous: None, compacted, earlier, increment: Vec::new(), ..manifest })
        }
        Err(error) => {
            // The disk may be full. If this fails too, the first error is the one to tell.
            let _ = to.remove(&segment.path(to.path()));
            Err(error)
        }
    }
}
