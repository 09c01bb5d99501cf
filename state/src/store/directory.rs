//! The names in a state directory, and the ways to change them durably.
//!
//! A file is ours only if its name is exactly one that we would write. No other
//! file is ever opened or removed.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::log::SegmentId;

pub(super) const JOB_FILE: &str = "swiftrill.job";
pub(super) const LOCK_FILE: &str = "swiftrill.lock";
/// Where a job file or a manifest is written before it gets its name.
pub(super) const DRAFT_FILE: &str = "swiftrill.tmp";

#[derive(Clone)]
pub(super) struct Directory {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

/// A directory's entries, sorted by kind.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) has_job: bool,
    pub(super) has_draft: bool,
    /// Checkpoint ids, ascending.
    pub(super) manifests: Vec<u64>,
    /// The id in the name of the marker file.
    pub(super) marker: Option<u64>,
    pub(super) segments: Vec<SegmentId>,
    /// What is neither ours nor usual on an empty volume.
    pub(super) foreign: Vec<OsString>,
}

impl Listing {
    /// The newest checkpoint that was committed, whether or not its manifest is there.
    pub(super) fn newest(&self) -> Option<u64> {
        self.manifests.last().copied().max(self.marker)
    }
}

fn marker_name(id: u64) -> String {
    format!("newest-{id:010}")
}

fn parse_marker_name(name: &str) -> Option<u64> {
    let id = name.strip_prefix("newest-")?.parse().ok()?;
    (marker_name(id) == name).then_some(id)
}

fn manifest_name(id: u64) -> String {
    format!("checkpoint-{id:010}.manifest")
}

fn parse_manifest_name(name: &str) -> Option<u64> {
    let id = name.strip_prefix("checkpoint-")?.strip_suffix(".manifest")?.parse().ok()?;
    (manifest_name(id) == name).then_some(id)
}

impl Directory {
    pub(super) fn new(disk: Arc<dyn Disk>, path: &Path) -> Self {
        Self { disk, path: path.to_owned() }
    }

    /// Another directory on the same disk.
    pub(super) fn other(&self, path: &Path) -> Self {
        Self::new(Arc::clone(&self.disk), path)
    }

    pub(super) fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn manifest_path(&self, id: u64) -> PathBuf {
        self.path.join(manifest_name(id))
    }

    /// What an operator can do when checkpoint `id` cannot be read.
    pub(super) fn way_out(&self, id: u64) -> String {
        format!(
            "put the file back, or name a checkpoint before {id}, a savepoint or a backup in \
             `Config::start_from`, which repeats the output that was committed since"
        )
    }

    pub(super) fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        let mut entries = self.disk.list(&self.path).map_err(Error::io("list", &self.path))?;
        entries.sort();
        for entry in entries {
            match &*entry.to_string_lossy() {
                JOB_FILE => listing.has_job = true,
                DRAFT_FILE => listing.has_draft = true,
                LOCK_FILE | "lost+found" => {}
                name if name.starts_with('.') => {}
                name if parse_marker_name(name).is_some() => {
                    listing.marker = listing.marker.max(parse_marker_name(name));
                }
                name => match (parse_manifest_name(name), SegmentId::parse(name)) {
                    (Some(id), _) => listing.manifests.push(id),
                    (_, Some(segment)) => listing.segments.push(segment),
                    _ => listing.foreign.push(entry.clone()),
                },
            }
        }
        listing.manifests.sort_unstable();
        Ok(listing)
    }

    /// The listing of a directory that must hold a checkpoint.
    pub(super) fn list_checkpoints(&self) -> Result<Listing> {
        let listing = match self.list() {
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => None,
            listing => Some(listing?).filter(|listing| listing.newest().is_some()),
        };
        listing.ok_or_else(|| Error::NoState { dir: self.path.clone() })
    }

    /// Notes that checkpoint `id` is durable, so that the loss of its manifest will be noticed. It
    /// needs no sync: a marker that lags behind claims nothing false.
    pub(super) fn mark_newest(&self, old: Option<u64>, id: u64) -> Result<()> {
        let path = self.path.join(marker_name(id));
        let renamed = old.map(|old| self.disk.rename(&self.path.join(marker_name(old)), &path));
        match renamed.unwrap_or(Err(ErrorKind::NotFound.into())) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.disk.write(&path, &[]),
            renamed => renamed,
        }
        .map_err(Error::io("create", &path))
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.disk.sync_dir(&self.path).map_err(Error::io("sync", &self.path))
    }

    /// Creates a file that, whenever the power fails, is either whole or absent.
    pub(super) fn publish(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let draft = self.path.join(DRAFT_FILE);
        self.disk.write(&draft, bytes).map_err(Error::io("write", &draft))?;
        self.disk.rename(&draft, path).map_err(Error::io("create", path))?;
        self.sync()
    }

    /// Removes a file, if it is there.
    pub(super) fn remove(&self, path: &Path) -> Result<()> {
        match self.disk.remove(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map_err(Error::io("remove", path)),
        }
    }
}
