//! The operating system's file system.
//!
//! Appends go through io_uring where a ring can be set up, and through plain
//! writes otherwise. The ring takes long runs round the page cache. Both leave the same bytes.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;

use super::map::FileMap;
use super::{Appender, Disk, DiskLock, Mapping};

/// The real disk.
///
/// It holds no ring itself: each appended file sets one up, on the thread that
/// writes to it.
#[derive(Clone, Debug)]
pub struct OsDisk {
    #[cfg(target_os = "linux")]
    try_ring: bool,
}

impl OsDisk {
    /// Appends through io_uring on Linux, and with plain writes where the ring
    /// is denied (as in many containers) or on other systems.
    pub fn new() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            try_ring: true,
        }
    }

    /// Always appends with plain, blocking writes.
    pub fn plain() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            try_ring: false,
        }
    }
}

impl Default for OsDisk {
    fn default() -> Self {
        Self::new()
    }
}

fn for_owner() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    options.mode(0o600);
    options
}

impl Disk for OsDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let builder = &mut DirBuilder::new();
        #[cfg(unix)]
        builder.mode(0o700);
        builder.create(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        // Only Unix lets a directory be opened like a file.
        if cfg!(unix) { File::open(dir)?.sync_all() } else { Ok(()) }
    }

    fn lock(&self, path: &Path) -> io::Result<Option<DiskLock>> {
        let file = for_owner().create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(FileLock(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>> {
        let file = for_owner().create_new(true).open(path)?;
        #[cfg(target_os = "linux")]
        if self.try_ring
            && let Some(ring) = super::ring::set_up()
        {
            return Ok(Box::new(super::ring::RingAppender::new(ring, file, path)));
        }
        Ok(Box::new(PlainAppender { file, written: VecDeque::new() }))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = for_owner().create_new(true).open(path)?;
        file.write_all(bytes)?;
        file.sync_data()
    }

    fn map(&self, path: &Path, limit: u64) -> io::Result<Box<dyn Mapping>> {
        Ok(Box::new(FileMap::open(path, limit)?))
    }

    fn scratch(&self, path: &Path, bytes: &[u8]) -> io::Result<Box<dyn Mapping>> {
        // A leftover is replaced, since to reuse it would follow a link or keep a wider mode.
        fs::remove_file(path).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        })?;
        let mut file = for_owner().read(true).create_new(true).open(path)?;
        fs::remove_file(path)?;
        file.write_all(bytes)?;
        Ok(Box::new(FileMap::of(&file, u64::MAX)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn random(&self) -> u64 {
        // The keys come from the system's generator, but a fork inherits them.
        RandomState::new().hash_one((std::process::id(), SystemTime::now()))
    }
}

struct FileLock(File);

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that the host has just forked
        // shares the descriptor. If this fails, closing is all that is left.
        let _ = self.0.unlock();
    }
}

struct PlainAppender {
    file: File,
    written: VecDeque<Vec<u8>>,
}

impl Appender for PlainAppender {
    fn append(&mut self, buffer: Vec<u8>) -> io::Result<()> {
        let result = self.file.write_all(&buffer);
        self.written.push_back(buffer);
        result
    }

    fn take_written(&mut self) -> Option<Vec<u8>> {
        self.written.pop_front()
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()
    }
}
