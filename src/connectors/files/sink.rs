//! The sink that publishes files together with checkpoints.
//!
//! ```text
//! .part-JOB.lock                                   held while the job runs
//! .part-JOB-RUN-WORKER-N.tmp                       being written, or awaiting its commit
//! part-JOB-INCARNATION-CHECKPOINT-WORKER.jsonl     committed
//! ```
//!
//! A commit is one rename. `RUN` is random, so the hidden name in an old receipt can never come to
//! mean newer, uncommitted output. The sink removes only hidden files of its own job.

use super::error::{cannot, in_file};
use super::pool::Pool;
use super::spool::{Part, Spool};
use crate::{BoxError, Host, Sink};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Writes records to a directory, each exactly once. Made by
/// [`JsonLines::to_dir`](super::JsonLines::to_dir).
///
/// Every checkpoint adds a `*.jsonl` file for each worker that had records. Until then the file is
/// hidden, and afterwards it never changes. Jobs may share a directory, but two sinks of one job
/// may not.
pub struct FileSink {
    dir: PathBuf,
    claim: Option<Arc<Claim>>,
}

/// What a checkpoint keeps of a prepared file.
#[derive(Serialize, Deserialize)]
pub struct FileReceipt {
    hidden: String,
    visible: String,
    bytes: u64,
}

/// A running job's hold on the directory, shared by the sink and its writers.
pub(super) struct Claim {
    /// It has one thread, so writes happen in order. It is dropped before `files`, so that no
    /// write comes after the clearing up.
    pub pool: Pool,
    files: JobFiles,
    run: u64,
    incarnation: u64,
}

impl Claim {
    pub fn dir(&self) -> &Path {
        &self.files.dir
    }

    pub fn hidden_name(&self, worker: usize, number: u64) -> String {
        format!(".{}-{:016x}-{worker}-{number}.tmp", self.files.stem, self.run)
    }
}

/// The hidden files of one job.
struct JobFiles {
    dir: PathBuf,
    /// `part-JOB`.
    stem: String,
    is_durable: bool,
    _lock: File,
}

impl FileSink {
    pub(super) fn new(dir: PathBuf) -> Self {
        FileSink { dir, claim: None }
    }

    fn claim(&self) -> Result<&Arc<Claim>, BoxError> {
        self.claim.as_ref().ok_or_else(|| in_file(&self.dir, "the sink has not been recovered"))
    }

    /// Publishes a file. Returns `false` if there is no hidden file to publish.
    fn publish(&self, receipt: &FileReceipt) -> Result<bool, BoxError> {
        let (hidden, visible) = (self.dir.join(&receipt.hidden), self.dir.join(&receipt.visible));
        let bytes = match fs::metadata(&hidden) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            other => other.map_err(cannot("commit", &hidden))?.len(),
        };
        if bytes != receipt.bytes {
            let cause = format!("it has {bytes} bytes, but {} were written to it", receipt.bytes);
            return Err(in_file(&hidden, cause));
        }
        let published = if visible.try_exists().map_err(cannot("commit", &visible))? {
            let cause = "the file exists, and output is never overwritten; move it away";
            Err(in_file(&visible, cause))
        } else {
            fs::rename(&hidden, &visible).map_err(cannot("commit", &hidden))
        };
        match published {
            // A job that starts from this one's directory has the same receipt, and came first.
            Err(_) if matches!(hidden.try_exists(), Ok(false)) => Ok(false),
            published => published.map(|()| true),
        }
    }
}

impl<T: Serialize> Sink<T> for FileSink {
    type Writer = Spool;
    type Receipt = FileReceipt;

    fn recover(&mut self, pending: Vec<FileReceipt>, host: &Host) -> Result<(), BoxError> {
        // After a rewind, the receipts may be for a directory that this run does not write to.
        if !pending.is_empty() && !host.is_rewound() && !self.dir.is_dir() {
            let cause = "the directory with this job's output is gone; put it back, or start over \
                         with a new state directory";
            return Err(in_file(&self.dir, cause));
        }
        create_dir_durably(&self.dir)?;
        let files = JobFiles::lock(&self.dir, host)?;
        for receipt in &pending {
            // One that is not hidden any more was committed, and a consumer may have taken it.
            self.publish(receipt)?;
        }
        files.remove_unfinished()?;
        sync_dir(&self.dir)?;
        let pool = Pool::start(host, "file-writer", 1)?;
        let run = RandomState::new().hash_one(());
        self.claim = Some(Arc::new(Claim { pool, files, run, incarnation: host.incarnation() }));
        Ok(())
    }

    fn open(&mut self, host: &Host) -> Result<Spool, BoxError> {
        Ok(Spool::new(Arc::clone(self.claim()?), host))
    }

    fn prepare(&mut self, part: Part) -> Result<FileReceipt, BoxError> {
        part.wait()?;
        let path = self.dir.join(&part.name);
        let file = File::options().append(true).open(&path);
        file.and_then(|file| file.sync_data()).map_err(cannot("sync", &path))?;
        sync_dir(&self.dir)?;
        let Claim { files, incarnation, .. } = &**self.claim()?;
        let visible =
            format!("{}-{incarnation}-{:010}-{}.jsonl", files.stem, part.checkpoint, part.worker);
        Ok(FileReceipt { hidden: part.name, visible, bytes: part.bytes })
    }

    fn commit(&mut self, receipt: FileReceipt) -> Result<(), BoxError> {
        if !self.publish(&receipt)? && !self.dir.join(&receipt.visible).exists() {
            let cause = "the file was removed before it could be committed";
            return Err(in_file(&self.dir.join(&receipt.hidden), cause));
        }
        sync_dir(&self.dir)
    }
}

impl JobFiles {
    fn lock(dir: &Path, host: &Host) -> Result<Self, BoxError> {
        let stem = format!("part-{:016x}", host.job_id());
        let path = lock_path(dir, &stem);
        let lock = File::create(&path).map_err(cannot("write to", dir))?;
        match lock.try_lock() {
            Ok(()) => Ok(JobFiles {
                dir: dir.to_owned(),
                stem,
                is_durable: host.is_durable(),
                _lock: lock,
            }),
            Err(TryLockError::WouldBlock) => Err(in_file(
                dir,
                "another sink of this job writes here; give each its own directory",
            )),
            Err(TryLockError::Error(error)) => Err(cannot("lock", &path)(error)),
        }
    }

    fn remove_unfinished(&self) -> Result<(), BoxError> {
        let prefix = format!(".{}-", self.stem);
        for entry in fs::read_dir(&self.dir).map_err(cannot("list", &self.dir))? {
            let entry = entry.map_err(cannot("list", &self.dir))?;
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                let path = entry.path();
                fs::remove_file(&path).map_err(cannot("remove", &path))?;
            }
        }
        Ok(())
    }
}

impl Drop for JobFiles {
    fn drop(&mut self) {
        // With a state directory, only the next start knows which files a checkpoint has claimed.
        // Errors have nobody to go to here, and leave nothing worse than a hidden file.
        if !self.is_durable {
            let _ = self.remove_unfinished();
        }
        let _ = fs::remove_file(lock_path(&self.dir, &self.stem));
    }
}

fn lock_path(dir: &Path, stem: &str) -> PathBuf {
    dir.join(format!(".{stem}.lock"))
}

fn create_dir_durably(dir: &Path) -> Result<(), BoxError> {
    let absolute = std::path::absolute(dir).map_err(cannot("create", dir))?;
    let missing = absolute.ancestors().take_while(|dir| !dir.exists()).count();
    fs::create_dir_all(dir).map_err(cannot("create", dir))?;
    absolute.ancestors().skip(1).take(missing).try_for_each(sync_dir)
}

fn sync_dir(dir: &Path) -> Result<(), BoxError> {
    File::open(dir).and_then(|dir| dir.sync_all()).map_err(cannot("sync", dir))
}
