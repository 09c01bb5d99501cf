//! A running job's hold on an output directory, and the names of its files there.
//!
//! ```text
//! .part-JOB.lock                                            held while the job runs
//! .part-JOB-RUN-WORKER-N.tmp                                being written, or awaiting its commit
//! BUCKET/part-JOB-INCARNATION-CHECKPOINT-WORKER-N.jsonl     committed
//! ```
//!
//! A commit is one rename. `RUN` is random, so the hidden name in an old receipt can never come to
//! mean newer, uncommitted output. The sink removes only hidden files of its own job.

use super::error::{cannot, in_file};
use super::pool::Pool;
use crate::{BoxError, Host};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// What a checkpoint keeps of a file that is not committed yet.
#[derive(Serialize, Deserialize)]
pub struct PartReceipt {
    pub(super) hidden: String,
    pub(super) visible: String,
    pub(super) bytes: u64,
    /// It goes on growing, and is published under this name only if a run starts from here.
    pub(super) is_open: bool,
}

/// Shared by the sink and its writers.
pub(super) struct Claim {
    /// It has one thread, so writes happen in order. It is dropped before `files`, so that no
    /// write comes after the clearing up.
    pub pool: Pool,
    files: JobFiles,
    extension: String,
    run: u64,
    incarnation: u64,
}

/// The hidden files of one job.
struct JobFiles {
    dir: PathBuf,
    /// `part-JOB`.
    stem: String,
    is_durable: bool,
    _lock: File,
}

impl Claim {
    /// Publishes what is `pending`, and discards the job's other hidden files.
    pub fn recover(
        dir: &Path,
        extension: &str,
        pending: Vec<PartReceipt>,
        host: &Host,
    ) -> Result<Self, BoxError> {
        // After a rewind, the receipts may be for a directory that this run does not write to.
        if !pending.is_empty() && !host.is_rewound() && !dir.is_dir() {
            let cause = "the directory with this job's output is gone; put it back, or start over \
                         with a new state directory";
            return Err(in_file(dir, cause));
        }
        create_dir_durably(dir)?;
        let files = JobFiles::lock(dir, host)?;
        let is_ours = |it: &&PartReceipt| !it.is_open || !files.is_another_job_writing(it);
        // One that is not hidden any more was committed, and a consumer may have taken it.
        files.publish_all(pending.iter().filter(is_ours), |_| Ok(()))?;
        files.remove_unfinished()?;
        sync_dir(dir)?;
        Ok(Claim {
            pool: Pool::start(host, "file-writer", 1)?,
            files,
            extension: extension.to_owned(),
            run: RandomState::new().hash_one(()),
            incarnation: host.incarnation(),
        })
    }

    pub fn dir(&self) -> &Path {
        &self.files.dir
    }

    pub fn hidden_name(&self, worker: usize, number: u64) -> String {
        format!(".{}-{:016x}-{worker}-{number}.tmp", self.files.stem, self.run)
    }

    pub fn visible_name(
        &self,
        bucket: &str,
        checkpoint: u64,
        worker: usize,
        number: u64,
    ) -> String {
        let Claim { files: JobFiles { stem, .. }, incarnation, extension, .. } = self;
        format!("{bucket}{stem}-{incarnation}-{checkpoint:010}-{worker}-{number:06}.{extension}")
    }

    pub fn commit(&self, receipts: &[PartReceipt]) -> Result<(), BoxError> {
        self.files.publish_all(receipts.iter().filter(|it| !it.is_open), |receipt| {
            let cause = "the file was removed before it could be committed";
            let is_published = self.dir().join(&receipt.visible).exists();
            if is_published {
                Ok(())
            } else {
                Err(in_file(&self.dir().join(&receipt.hidden), cause))
            }
        })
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

    /// Whether the file is of the job that this one was started from, and that job is running.
    fn is_another_job_writing(&self, receipt: &PartReceipt) -> bool {
        let stem = receipt.hidden.get(1..=self.stem.len()).filter(|stem| *stem != self.stem);
        let lock = stem.and_then(|stem| File::open(lock_path(&self.dir, stem)).ok());
        lock.is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
    }

    fn publish_all<'r>(
        &self,
        receipts: impl Iterator<Item = &'r PartReceipt>,
        if_missing: impl Fn(&PartReceipt) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let mut changed = BTreeSet::new();
        for receipt in receipts {
            let bucket = self.dir.join(Path::new(&receipt.visible).with_file_name(""));
            if self.publish(receipt, &bucket)? {
                changed.extend([self.dir.clone(), bucket]);
            } else {
                if_missing(receipt)?;
            }
        }
        // Buckets first: a crash must not find a file under neither name.
        changed.iter().rev().try_for_each(|dir| sync_dir(dir))
    }

    /// Returns `false` if there is no hidden file to publish.
    fn publish(&self, receipt: &PartReceipt, bucket: &Path) -> Result<bool, BoxError> {
        let (hidden, visible) = (self.dir.join(&receipt.hidden), self.dir.join(&receipt.visible));
        let bytes = match fs::metadata(&hidden) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            other => other.map_err(cannot("commit", &hidden))?.len(),
        };
        if receipt.is_open && bytes > receipt.bytes {
            let file = File::options().write(true).open(&hidden);
            file.and_then(|file| file.set_len(receipt.bytes).and_then(|()| file.sync_data()))
                .map_err(cannot("commit", &hidden))?;
        } else if bytes != receipt.bytes {
            let cause = format!("it has {bytes} bytes, but {} were written to it", receipt.bytes);
            return Err(in_file(&hidden, cause));
        }
        create_dir_durably(bucket)?;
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

pub(super) fn sync_dir(dir: &Path) -> Result<(), BoxError> {
    File::open(dir).and_then(|dir| dir.sync_all()).map_err(cannot("sync", dir))
}
