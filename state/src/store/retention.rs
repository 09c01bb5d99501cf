//! Decides which checkpoints and segments are still needed.
//!
//! A segment is garbage only when every retained checkpoint is known not to
//! need it.

use std::collections::{BTreeSet, VecDeque};

use super::directory::Directory;
use super::manifest::Manifest;
use crate::error::{Error, Result};
use crate::log::SegmentId;

const KEPT_CHECKPOINTS: usize = 2;

struct Retained {
    id: u64,
    /// `None` if its manifest cannot be understood, and so may need any segment.
    segments: Option<BTreeSet<SegmentId>>,
}

/// The checkpoints in the directory, oldest first.
pub(super) struct Retention(VecDeque<Retained>);

impl Retention {
    /// Reads checkpoints that are not the newest. Damage to one of them need not
    /// stop a job that will never restore it.
    pub(super) fn read(dir: &Directory, job: u64, ids: &[u64]) -> Result<Self> {
        let read = |&id| match Manifest::read(dir, job, id) {
            Ok(manifest) => Ok(Retained { id, segments: Some(manifest.segments()) }),
            Err(Error::Damaged { .. }) => Ok(Retained { id, segments: None }),
            Err(error) => Err(error),
        };
        ids.iter().map(read).collect::<Result<_>>().map(Self)
    }

    pub(super) fn add(&mut self, manifest: &Manifest) {
        self.0.push_back(Retained { id: manifest.summary.id, segments: Some(manifest.segments()) });
    }

    /// Removes the manifests of all but the newest checkpoints.
    pub(super) fn expire(&mut self, dir: &Directory) -> Result<()> {
        while self.0.len() > KEPT_CHECKPOINTS {
            dir.remove(&dir.manifest_path(self.0[0].id))?;
            self.0.pop_front();
        }
        Ok(())
    }

    pub(super) fn needs(&self, segment: SegmentId) -> bool {
        self.0.iter().any(|kept| kept.segments.as_ref().is_none_or(|all| all.contains(&segment)))
    }
}
