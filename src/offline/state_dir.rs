//! A directory of checkpoints, and the ways to choose among them.

use super::{Checkpoint, Overview, Verdict, missing, storage};
use crate::error::{Error, Result};
use crate::time::Timestamp;
use std::fmt;
use std::io::ErrorKind::NotADirectory;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use swiftrill_state::{Archive, Disk, Error as StorageError, OsDisk};

/// Chooses a checkpoint. An id or a [`Timestamp`] converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// The newest.
    Latest,
    /// The one with this id.
    Id(u64),
    /// The newest that was taken at or before this processing time.
    Time(Timestamp),
}

impl From<u64> for At {
    fn from(id: u64) -> Self {
        At::Id(id)
    }
}

impl From<Timestamp> for At {
    fn from(time: Timestamp) -> Self {
        At::Time(time)
    }
}

/// A state directory, a backup or a savepoint, for reading. Each call looks at it anew.
#[derive(Clone)]
pub struct StateDir {
    pub(crate) archive: Archive,
    pub(crate) path: PathBuf,
    pub(super) meter: Arc<dyn Fn(f64) + Send + Sync>,
}

impl StateDir {
    /// Opens a directory that has a checkpoint, or journalled events.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`](crate::ErrorKind::NotFound), with a list of what is there instead.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::on(OsDisk::new(), path)
    }

    /// As [`open`](Self::open), on another disk.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn on(disk: impl Disk + 'static, path: impl AsRef<Path>) -> Result<Self> {
        Self::sharing(Arc::new(disk), path.as_ref())
    }

    pub(crate) fn sharing(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        let archive = Archive::new(Arc::clone(&disk), path);
        let is_found = match archive.ids() {
            Ok(_) => true,
            Err(StorageError::Io { source, .. }) if source.kind() == NotADirectory => false,
            Err(StorageError::NoState { .. }) => {
                archive.retained_journal().map_err(storage)?.end() > 0
            }
            Err(error) => return Err(storage(error)),
        };
        let dir = StateDir { archive, path: path.into(), meter: Arc::new(drop) };
        is_found.then_some(dir).ok_or_else(|| missing::directory(&disk, path))
    }

    /// Has each long read tell `meter` what share of it is done, from 0 to 1.
    #[must_use]
    pub fn on_progress(self, meter: impl Fn(f64) + Send + Sync + 'static) -> Self {
        StateDir { meter: Arc::new(meter), ..self }
    }

    /// The ids of its checkpoints, whole or not, oldest first.
    ///
    /// # Errors
    ///
    /// If it cannot be listed, or has none.
    pub fn ids(&self) -> Result<Vec<u64>> {
        self.archive.ids().map_err(|error| self.explain(error))
    }

    /// A job that fails before its first checkpoint leaves only a journal.
    fn explain(&self, error: StorageError) -> Error {
        let has_events = || self.archive.retained_journal().is_ok_and(|it| it.end() > 0);
        match error {
            StorageError::NoState { .. } if has_events() => missing::first_checkpoint(&self.path),
            error => storage(error),
        }
    }

    /// The checkpoints whose manifests are whole, oldest first. It reads no log.
    ///
    /// # Errors
    ///
    /// If the directory cannot be read, or is in a newer format.
    pub fn checkpoints(&self) -> Result<Vec<Overview>> {
        self.overviews(self.ids()?, true)
    }

    /// Those of `ids` that have not been pruned.
    pub(super) fn overviews(&self, ids: Vec<u64>, skips_damage: bool) -> Result<Vec<Overview>> {
        let mut found: Vec<Overview> = Vec::new();
        for id in ids {
            match self.archive.outline(id, found.last().map(|it| &*it.outline)) {
                Ok(Some(outline)) => found.push(Overview::new(outline.into(), found.last())),
                Ok(None) => {}
                Err(StorageError::Damaged { .. }) if skips_damage => {}
                Err(error) => return Err(storage(error)),
            }
        }
        Ok(found)
    }

    /// What the manifest of one checkpoint says.
    ///
    /// # Errors
    ///
    /// If there is no such checkpoint, or its manifest is damaged. Another never stands in for it.
    pub fn overview(&self, at: impl Into<At>) -> Result<Overview> {
        let at = at.into();
        loop {
            let (ids, mut oldest) = (self.ids()?, None);
            for &id in ids.iter().rev().filter(|id| !matches!(at, At::Id(it) if it != **id)) {
                let Some(outline) = self.archive.outline(id, None).map_err(storage)? else { break };
                let time = Timestamp::from_nanos(outline.summary().time);
                if !matches!(at, At::Time(limit) if time > limit) {
                    return Ok(Overview::new(outline.into(), None));
                }
                oldest = Some(time);
            }
            let wanted = match (at, oldest) {
                (At::Id(id), _) => id.to_string(),
                (At::Time(time), Some(oldest)) => {
                    format!("by {time}, as the oldest is of {oldest}")
                }
                // A running job has pruned even the newest since the listing.
                _ => continue,
            };
            return Err(missing::checkpoint(&self.path, &wanted, &self.ids()?));
        }
    }

    /// Opens one checkpoint.
    ///
    /// # Errors
    ///
    /// Those of [`overview`](Self::overview). Also if a file of its log is missing or cut short.
    pub fn at(&self, at: impl Into<At>) -> Result<Checkpoint> {
        let at = at.into();
        loop {
            if let Some(checkpoint) = self.open_all(vec![self.overview(at)?])?.pop() {
                return Ok(checkpoint);
            }
        }
    }

    /// Opens those of `overviews`, which are oldest first, that have not been pruned.
    pub(super) fn open_all(&self, overviews: Vec<Overview>) -> Result<Vec<Checkpoint>> {
        let outlines = overviews.iter().map(|it| Arc::clone(&it.outline)).collect();
        let mut all = self.archive.map(outlines).map_err(storage)?.into_iter().peekable();
        let open = |overview: Overview| {
            let mapped = all.next_if(|it| Arc::ptr_eq(it.outline(), &overview.outline))?;
            Some(Checkpoint { overview, mapped, dir: self.clone() })
        };
        Ok(overviews.into_iter().filter_map(open).collect())
    }

    /// Checks every byte that a retained checkpoint needs, on all CPUs.
    ///
    /// # Errors
    ///
    /// If a file cannot be opened or is in a newer format. Damage is part of the verdict.
    pub fn verify(&self) -> Result<Verdict> {
        self.archive.verify(&*self.meter).map_err(|error| self.explain(error))
    }
}

impl fmt::Debug for StateDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateDir").field(&self.path).finish()
    }
}
