//! Starts a store from something other than its newest checkpoint, once.
//!
//! A start changes no file that was there. It becomes durable with the next
//! commit, whose manifest records it, as does every later one. So until then a
//! restart makes it again, and from then on never.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Store;
use super::archive::{Archive, copy_log};
use super::history::History;
use super::manifest::Manifest;
use super::retention::Retention;
use crate::error::{Error, Result};
use crate::log::StateId;

/// How [`Store::open_with`] treats a directory.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What [`Store::prune`] keeps.
    pub retention: Retention,
    /// Whether a directory with no checkpoint is an error.
    pub requires_state: bool,
    /// What to start from in place of the newest checkpoint.
    pub start: Option<Start>,
}

/// A checkpoint to start from, in place of the state directory's newest.
///
/// A directory makes each start once. After its next checkpoint the same `Start` has no effect, and
/// what it names may be deleted.
///
/// ```
/// use swiftrill_state::Start;
///
/// let rewind = Start::checkpoint(42);
/// let rewind_again = Start::checkpoint(42).attempt(2);
/// let upgrade = Start::dir("savepoints/before-v2");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Start {
    pub(super) dir: Option<PathBuf>,
    checkpoint: Option<u64>,
    attempt: u64,
}

impl Start {
    /// A checkpoint that the state directory has retained.
    pub fn checkpoint(id: u64) -> Self {
        Self { dir: None, checkpoint: Some(id), attempt: 1 }
    }

    /// A savepoint, or the newest checkpoint in a backup or in another job's state directory. It
    /// is copied, and may be read-only.
    pub fn dir(dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), checkpoint: None, attempt: 1 }
    }

    /// As [`dir`](Self::dir), for any checkpoint there.
    pub fn checkpoint_in(dir: impl Into<PathBuf>, id: u64) -> Self {
        Self { checkpoint: Some(id), ..Self::dir(dir) }
    }

    /// Makes it another start than those with other numbers, so as to go back to the same place
    /// again. The default is 1.
    pub fn attempt(self, attempt: u64) -> Self {
        Self { attempt, ..self }
    }
}

/// A start that a directory has made, as manifests store it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Started {
    dir: Option<String>,
    checkpoint: Option<u64>,
    attempt: u64,
    /// The job and the id of the checkpoint that was found.
    source: (u64, u64),
    /// The lowest id that came after.
    first: u64,
}

impl Started {
    /// Whether this is a rewind to checkpoint `id` that retained history still reaches.
    pub(super) fn spares(&self, id: u64, oldest: u64) -> bool {
        self.dir.is_none() && self.checkpoint == Some(id) && oldest <= self.first
    }
}

impl Store {
    /// Makes `start`, unless this directory has before. `ids` are its checkpoints.
    pub(super) fn start(&mut self, start: &Start, ids: &[u64]) -> Result<()> {
        let own = self.newest_readable(ids)?;
        let mut starts = own.as_ref().map_or_else(Vec::new, |own| own.starts.clone());
        let Start { checkpoint, attempt, .. } = *start;
        let dir = start.dir.as_ref().map(|dir| dir.to_string_lossy().into_owned());
        let earlier = || starts.iter().filter(|it| it.attempt == attempt);
        // Before any look at the source, which may be gone or have moved on.
        if earlier().any(|it| it.dir == dir && it.checkpoint == checkpoint) {
            return Ok(());
        }
        let from = start.dir.as_ref().map_or_else(|| self.dir.clone(), |dir| self.dir.other(dir));
        let (mut manifest, newest) = Archive(from.clone()).find(checkpoint)?;
        let source = (manifest.job, manifest.summary.id);
        // A savepoint that was moved is still the one that was started from.
        if dir.is_some() && earlier().any(|it| it.dir.is_some() && it.source == source) {
            return Ok(());
        }

        // A directory's newest checkpoint has all the output that awaits its commit.
        if dir.is_none() {
            manifest.summary.drop_receipts(|_| true);
        } else if manifest.summary.id != newest {
            manifest.summary.drop_committed_receipts();
        }
        if let Some(own) = own.as_ref().filter(|own| own.summary.id == self.last_id) {
            let taken = manifest.summary.take_over_receipts(&own.summary);
            self.later_sinks =
                taken.map_err(|sink| Error::MixedReceipts { dir: self.dir.path().into(), sink })?;
        }
        if dir.is_some() {
            let segment = self.new_segment_id();
            manifest = copy_log(&from, manifest, &self.dir, segment)?;
            (self.copy, self.has_unsynced_names) = (Some(segment), true);
            self.foreign = Some(from);
        }
        self.last_id = self.last_id.max(newest);
        let first = self.last_id.saturating_add(1);
        starts.push(Started { dir, checkpoint, attempt, source, first });
        let incarnation = own.map_or(0, |own| own.incarnation).max(manifest.incarnation);
        let incarnation = incarnation.wrapping_add(1);
        self.history = History::of(&manifest);
        self.latest = Some(Manifest { job: self.job, incarnation, starts, ..manifest });
        self.has_new_start = true;
        Ok(())
    }

    fn newest_readable(&self, ids: &[u64]) -> Result<Option<Manifest>> {
        let mut manifests =
            ids.iter().rev().map(|&id| Manifest::read(&self.dir, Some(self.job), id));
        manifests.find(|read| !matches!(read, Err(Error::Damaged { .. }))).transpose()
    }

    /// Whether this open made a [`Start`] that no commit has recorded yet.
    pub fn has_new_start(&self) -> bool {
        self.has_new_start
    }

    /// The sinks that this open's [`Start`] added to its checkpoint, since they have receipts in
    /// the directory's newest.
    pub fn later_sinks(&self) -> &[StateId] {
        &self.later_sinks
    }

    /// The highest id that was committed here, or where a start came from. The next must be above it.
    pub fn last_id(&self) -> u64 {
        self.last_id
    }
}

/// A start that is refused or called off leaves no copy behind.
impl Drop for Store {
    fn drop(&mut self) {
        // A commit that failed may have published its manifest all the same.
        if let Some(copy) = self.copy.filter(|_| self.has_new_start && self.poison.is_none()) {
            // Failing that, the next open removes it.
            let _ = self.dir.remove(&copy.path(self.dir.path()));
        }
    }
}
