//! Keeps a checkpoint from being pruned, and its files from changing.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::Store;
use super::manifest::Manifest;
use crate::disk::DiskLock;
use crate::error::{Error, Result};

/// A checkpoint whose files are neither changed nor deleted until this is dropped.
///
/// It keeps the state directory locked even after its job has ended, since a later run would know
/// nothing of it.
#[must_use = "the checkpoint is released when this is dropped"]
pub struct Hold {
    id: u64,
    files: Vec<PathBuf>,
    _pin: Arc<()>,
    _lock: Arc<DiskLock>,
}

impl Hold {
    /// The checkpoint's id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// All that a start from the checkpoint needs. In one state directory a name never comes to
    /// mean other bytes, so a backup can skip the files that it has. Copy them in this order: the
    /// manifest is last.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hold").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Store {
    /// Holds checkpoint `id`, or else the newest.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchCheckpoint`], [`Error::Damaged`], [`Error::Io`] or [`Error::Poisoned`].
    pub fn hold(&mut self, id: Option<u64>) -> Result<Hold> {
        let dir = self.dir.path().to_owned();
        let id = id.or(self.ledger.newest()).ok_or_else(|| Error::NoState { dir: dir.clone() })?;
        let pin =
            self.ledger.hold(id).ok_or_else(|| Error::NoSuchCheckpoint { dir: dir.clone(), id })?;
        let segments = Manifest::read(&self.dir, Some(self.job), id)?.segments();
        if self.active.as_ref().is_some_and(|it| segments.contains_key(&it.unsynced().segment)) {
            self.writing(|store| {
                let synced = store.sync_increment()?;
                store.synced.extend(synced);
                store.close_segment();
                Ok(())
            })?;
        }
        let segments = segments.keys().map(|segment| segment.path(&dir));
        let files = segments.chain([self.dir.manifest_path(id)]).collect();
        Ok(Hold { id, files, _pin: pin, _lock: Arc::clone(&self.lock) })
    }
}
