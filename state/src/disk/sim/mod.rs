//! A disk in memory that fails on request.
//!
//! The seed and the order of calls decide everything, so a failure replays.
//! This file owns calls, faults and locks; `tree` owns what survives a cut.

mod tree;

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Appender, Disk, DiskLock, Mapping, slice};
use tree::{FileId, Rng, Tree};

/// A simulated disk, which keeps only the promises that [`Disk`] makes.
///
/// Clones share one disk.
///
/// ```
/// use std::path::Path;
/// use swiftrill_state::{Disk, SimDisk};
///
/// let disk = SimDisk::new(7);
/// disk.write(Path::new("kept"), b"bytes")?;
/// disk.sync_dir(Path::new("."))?;
///
/// disk.fail_after(0);
/// assert!(disk.remove(Path::new("kept")).is_err());
///
/// disk.power_cut();
/// assert_eq!(disk.list(Path::new("."))?, ["kept"]);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<Machine>>);

struct Machine {
    rng: Rng,
    tree: Tree,
    locks: BTreeSet<PathBuf>,
    /// Counts power cuts. Open files and locks from an earlier boot are dead.
    boot: u64,
    calls_left: u64,
    bytes_written: u64,
}

impl SimDisk {
    /// An empty disk whose random choices follow `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Machine {
            rng: Rng(seed),
            tree: Tree::default(),
            locks: BTreeSet::new(),
            boot: 0,
            calls_left: u64::MAX,
            bytes_written: 0,
        })))
    }

    /// Cuts the power and boots again.
    ///
    /// Unsynced bytes are lost, torn or kept, piece by piece, and any subset of
    /// the unsynced changes to directories survives. Locks are released, files
    /// that were open take no more writes, and [`fail_after`](Self::fail_after)
    /// is lifted.
    pub fn power_cut(&self) {
        let machine = &mut *self.machine();
        machine.tree.power_cut(&mut machine.rng);
        machine.locks.clear();
        machine.boot += 1;
        machine.calls_left = u64::MAX;
    }

    /// Lets `n_calls` more calls succeed, then fails every one until a power cut.
    ///
    /// It replaces an earlier limit, so `u64::MAX` mends the disk with nothing
    /// lost, as when only the process died.
    pub fn fail_after(&self, n_calls: u64) {
        self.machine().calls_left = n_calls;
    }

    /// All the bytes ever written.
    pub fn bytes_written(&self) -> u64 {
        self.machine().bytes_written
    }

    /// The size of the files that exist now.
    pub fn bytes_stored(&self) -> u64 {
        self.machine().tree.bytes_stored()
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The machine, for one call that may fail.
    fn call(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.machine();
        let left = machine.calls_left.checked_sub(1);
        machine.calls_left = left.ok_or_else(|| io::Error::other("simulated disk failure"))?;
        Ok(machine)
    }
}

/// One spelling for each path. The root and the current directory are both "".
fn normal(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

impl Disk for SimDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.call()?.tree.create_dir(normal(dir))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.call()?.tree.list(&normal(dir))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.call()?.tree.sync_dir(&normal(dir))
    }

    fn lock(&self, path: &Path) -> io::Result<Option<DiskLock>> {
        let (mut machine, path) = (self.call()?, normal(path));
        if machine.tree.contents(&path).is_err() {
            machine.tree.create_file(path.clone())?;
        }
        if !machine.locks.insert(path.clone()) {
            return Ok(None);
        }
        Ok(Some(Box::new(SimLock { disk: self.clone(), boot: machine.boot, path })))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>> {
        let mut machine = self.call()?;
        let file = machine.tree.create_file(normal(path))?;
        let (disk, boot) = (self.clone(), machine.boot);
        Ok(Box::new(SimAppender { disk, boot, file, written: VecDeque::new() }))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // Three calls, so that a failure can fall between them.
        let mut file = self.create(path)?;
        file.append(bytes.to_vec())?;
        file.sync()
    }

    fn map(&self, path: &Path, limit: u64) -> io::Result<Box<dyn Mapping>> {
        let bytes = self.call()?.tree.contents(&normal(path))?;
        let len = limit.min(bytes.len() as u64) as usize;
        Ok(Box::new(SimMapping { disk: self.clone(), bytes, len }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call()?.tree.rename(normal(from), normal(to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call()?.tree.remove(normal(path))
    }

    fn random(&self) -> u64 {
        self.machine().rng.next()
    }
}

struct SimLock {
    disk: SimDisk,
    boot: u64,
    path: PathBuf,
}

impl Drop for SimLock {
    fn drop(&mut self) {
        let mut machine = self.disk.machine();
        if machine.boot == self.boot {
            machine.locks.remove(&self.path);
        }
    }
}

struct SimAppender {
    disk: SimDisk,
    boot: u64,
    file: FileId,
    written: VecDeque<Vec<u8>>,
}

impl SimAppender {
    fn call(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.disk.call()?;
        if machine.boot != self.boot {
            return Err(io::Error::other("the file was opened before a power cut"));
        }
        Ok(machine)
    }
}

impl Appender for SimAppender {
    fn append(&mut self, buffer: Vec<u8>) -> io::Result<()> {
        let result = self.call().map(|mut machine| {
            machine.bytes_written += buffer.len() as u64;
            machine.tree.append(self.file, &buffer);
        });
        self.written.push_back(buffer);
        result
    }

    fn take_written(&mut self) -> Option<Vec<u8>> {
        self.written.pop_front()
    }

    fn sync(&mut self) -> io::Result<()> {
        self.call()?.tree.sync_file(self.file);
        Ok(())
    }
}

struct SimMapping {
    disk: SimDisk,
    bytes: Arc<Vec<u8>>,
    len: usize,
}

impl Mapping for SimMapping {
    fn size(&self) -> u64 {
        self.len as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<&[u8]> {
        drop(self.disk.call()?);
        slice(&self.bytes[..self.len], range)
    }
}
