//! Takes possession of a state directory: creates it, locks it, names its job.
//!
//! A directory that is refused is left exactly as it was found. The job file is
//! durable before any segment or manifest is written.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::directory::{DRAFT_FILE, Directory, JOB_FILE, LOCK_FILE, Listing};
use super::envelope::{self, Magic};
use crate::disk::{Disk, DiskLock};
use crate::error::{Error, Result};

const MAGIC: &Magic = b"SWRL_JOB";
const WAY_OUT: &str = "a savepoint, a backup or a directory that lost this file cannot be a state \
                       directory: give the job an empty one, and name this one in \
                       `Config::start_from(Start::dir(..))`";

#[derive(Serialize, Deserialize)]
struct StoredJob {
    job: u64,
}

pub(super) struct Claim {
    pub(super) lock: DiskLock,
    pub(super) job: u64,
    /// What was there. All of it is now durable.
    pub(super) listing: Listing,
}

pub(super) fn claim(dir: &Directory) -> Result<Claim> {
    let (disk, path) = (dir.disk(), dir.path());
    create_all(disk, path).map_err(Error::io("create directory", path))?;
    // Once before the lock, so that no lock file is left among a stranger's.
    list_if_ours(dir)?;
    let lock_path = path.join(LOCK_FILE);
    let lock = disk.lock(&lock_path).map_err(Error::io("lock", &lock_path))?;
    let lock = lock.ok_or_else(|| Error::Locked { dir: path.to_owned() })?;
    let listing = list_if_ours(dir)?;

    let job_path = path.join(JOB_FILE);
    let found = listing.has_job.then(|| read_job(dir)).transpose()?;
    if listing.has_draft {
        dir.remove(&path.join(DRAFT_FILE))?;
    }
    let job = found.unwrap_or_else(|| disk.random());
    if found.is_some() {
        // The last process may have died between a rename and its sync. Sinks
        // are about to act on what we see, so a power cut must not undo it.
        dir.sync()?;
    } else {
        sync_ancestors(disk, path)?;
        dir.publish(&job_path, &envelope::seal(MAGIC, &StoredJob { job }))?;
    }
    Ok(Claim { lock, job, listing })
}

pub(super) fn read_job(dir: &Directory) -> Result<u64> {
    let path = dir.path().join(JOB_FILE);
    envelope::read(dir.disk(), &path, MAGIC, WAY_OUT, |body: StoredJob| Ok(body.job))
}

fn list_if_ours(dir: &Directory) -> Result<Listing> {
    let listing = dir.list()?;
    if listing.has_job {
        return Ok(listing);
    }
    if listing.newest().is_some() || !listing.segments.is_empty() {
        return Err(Error::Damaged {
            path: dir.path().join(JOB_FILE),
            offset: 0,
            cause: "the file is missing".to_owned(),
            way_out: WAY_OUT.to_owned(),
        });
    }
    match listing.foreign.first() {
        Some(entry) => Err(Error::ForeignDirectory { dir: dir.path().into(), entry: entry.into() }),
        None => Ok(listing),
    }
}

pub(super) fn create_all(disk: &dyn Disk, dir: &Path) -> io::Result<()> {
    let create = || match disk.create_dir(dir) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result,
    };
    match (create(), dir.parent()) {
        (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
            create_all(disk, parent)?;
            create()
        }
        (result, _) => result,
    }
}

/// Syncs every ancestor, since an attempt that died may have created any of them.
pub(super) fn sync_ancestors(disk: &dyn Disk, dir: &Path) -> Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    for ancestor in dir.ancestors().skip(1) {
        let ancestor = if ancestor.as_os_str().is_empty() { Path::new(".") } else { ancestor };
        match disk.sync_dir(ancestor) {
            // One that we may not open, or on a read-only volume, is not our work.
            Err(error)
                if [PermissionDenied, ReadOnlyFilesystem, InvalidInput, Unsupported]
                    .contains(&error.kind()) => {}
            result => result.map_err(Error::io("sync", ancestor))?,
        }
    }
    Ok(())
}
