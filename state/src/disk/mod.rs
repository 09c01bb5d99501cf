//! The one way to a file: the [`Disk`] trait, with a real and a simulated form.
//!
//! Files are written once, front to back, and never reopened for writing.
//! Nothing is durable until it is synced, and a file's name is synced apart
//! from its bytes. This module knows nothing of what the files hold.

#[cfg(target_os = "linux")]
mod direct;
#[allow(unsafe_code)]
mod map;
mod os;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod ring;
mod sim;

use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::Path;

pub use os::OsDisk;
pub use sim::SimDisk;

/// Holds a lock from [`Disk::lock`] until it is dropped.
pub type DiskLock = Box<dyn Send + Sync>;

/// A file system, as far as a [`Store`](crate::Store) needs one.
///
/// A call that creates, renames or removes an entry survives a power cut only
/// after [`sync_dir`](Self::sync_dir) on the directory that holds the entry.
pub trait Disk: Send + Sync {
    /// Creates one directory, for its owner alone. Fails with `AlreadyExists`
    /// if the name is taken, and with `NotFound` if the parent is missing.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;

    /// The names in a directory, in no particular order.
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;

    /// Makes a directory's entries durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// Locks a file, creating it if need be. `None` means that it is held.
    fn lock(&self, path: &Path) -> io::Result<Option<DiskLock>>;

    /// Creates a new file, for its owner alone, to append to.
    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>>;

    /// Creates a new file, for its owner alone, with `bytes`, and syncs them.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;

    /// Maps a file's first `limit` bytes, or all of a shorter one. Writes to
    /// those bytes must have finished. The map outlives the file's removal.
    fn map(&self, path: &Path, limit: u64) -> io::Result<Box<dyn Mapping>>;

    /// Maps `bytes` from a file that need not survive a crash, and goes with the map. It has the
    /// name `path` for a moment, which may still be taken from before a crash.
    fn scratch(&self, path: &Path, bytes: &[u8]) -> io::Result<Box<dyn Mapping>>;

    /// Renames a file within its directory, atomically.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// A random number, for names that must never repeat. It comes from the
    /// disk so that a simulation's seed decides it.
    fn random(&self) -> u64;
}

/// The end of a file that is being written. After an error, drop it.
pub trait Appender: Send {
    /// Adds `buffer` after the earlier ones, and waits only if a few megabytes
    /// are already in flight. The last bytes may be held back until a flush, and
    /// are lost by a drop. An error may be that of an earlier write.
    fn append(&mut self, buffer: Vec<u8>) -> io::Result<()>;

    /// A buffer that is no longer needed, unchanged. Never waits.
    fn take_written(&mut self) -> Option<Vec<u8>>;

    /// Waits for every write. The bytes can then be mapped, but need not be durable.
    fn flush(&mut self) -> io::Result<()>;

    /// Waits for every write, then makes the bytes durable.
    fn sync(&mut self) -> io::Result<()>;
}

/// A read-only view of the start of a file.
pub trait Mapping: Send + Sync {
    /// How many bytes are mapped.
    fn size(&self) -> u64;

    /// The bytes in `range`, read from the disk first if need be. Fails with
    /// `UnexpectedEof` if the range passes the end.
    fn read(&self, range: Range<u64>) -> io::Result<&[u8]>;

    /// All the bytes, with no system call. Touching one that the disk fails to read raises a signal.
    fn bytes(&self) -> &[u8];

    /// Starts to read `range` from the disk, and does not wait for it.
    fn will_need(&self, _range: Range<u64>) {}

    /// Stops counting `range` as this process's memory. It can still be read.
    fn release(&self, _range: Range<u64>) {}
}

fn slice(bytes: &[u8], range: Range<u64>) -> io::Result<&[u8]> {
    let within = || bytes.get(range.start.try_into().ok()?..range.end.try_into().ok()?);
    within().ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
