//! A disk in memory that fails on request.
//!
//! The seed and the order of calls decide everything, so a failure replays.
//! This file owns calls, faults and locks; `tree` owns what survives a cut.

mod tree;

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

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
    calls: u64,
    /// The numbers of the calls that fail.
    failing: Range<u64>,
    capacity_bytes: u64,
    /// While there is one, every call waits on it.
    stall: Option<Arc<Condvar>>,
    trace: DefaultHasher,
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
            calls: 0,
            failing: 0..0,
            capacity_bytes: u64::MAX,
            stall: None,
            trace: DefaultHasher::new(),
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
        machine.failing = 0..0;
    }

    /// Lets `n_calls` more calls succeed, then fails every one until a power cut.
    ///
    /// It replaces an earlier limit, so `u64::MAX` mends the disk with nothing
    /// lost, as when only the process died.
    pub fn fail_after(&self, n_calls: u64) {
        self.fail_calls(n_calls..u64::MAX);
    }

    /// Fails only these calls, where the next one is number 0. Like
    /// [`fail_after`](Self::fail_after), it replaces an earlier limit.
    pub fn fail_calls(&self, calls: Range<u64>) {
        let machine = &mut *self.machine();
        let from_now = |call| machine.calls.saturating_add(call);
        machine.failing = from_now(calls.start)..from_now(calls.end);
    }

    /// Limits the size of all files together. A write past it stores what fits,
    /// and fails with `StorageFull`.
    pub fn set_capacity(&self, bytes: u64) {
        self.machine().capacity_bytes = bytes;
    }

    /// While it is stalled, every call blocks until another thread ends the stall.
    pub fn set_stalled(&self, is_stalled: bool) {
        let stall = &mut self.machine().stall;
        if is_stalled {
            stall.get_or_insert_default();
        } else if let Some(stall) = stall.take() {
            stall.notify_all();
        }
    }

    /// How many calls were made, failed ones included.
    pub fn calls(&self) -> u64 {
        self.machine().calls
    }

    /// A hash of every call so far, in order, with its paths and bytes. It tells
    /// whether two runs of one build did the same.
    pub fn trace(&self) -> u64 {
        self.machine().trace.finish()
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
    fn call(&self, call: impl Hash) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.machine();
        while let Some(stall) = machine.stall.clone() {
            machine = stall.wait(machine).unwrap_or_else(PoisonError::into_inner);
        }
        call.hash(&mut machine.trace);
        let fails = machine.failing.contains(&machine.calls);
        machine.calls += 1;
        if fails { Err(io::Error::other("simulated disk failure")) } else { Ok(machine) }
    }
}

/// One spelling for each path. The root and the current directory are both "".
fn normal(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

impl Machine {
    fn room(&self) -> u64 {
        match self.capacity_bytes {
            u64::MAX => u64::MAX,
            capacity => capacity.saturating_sub(self.tree.bytes_stored()),
        }
    }
}

impl Disk for SimDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.call(("create_dir", dir))?.tree.create_dir(normal(dir))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.call(("list", dir))?.tree.list(&normal(dir))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.call(("sync_dir", dir))?.tree.sync_dir(&normal(dir))
    }

    fn lock(&self, path: &Path) -> io::Result<Option<DiskLock>> {
        let (mut machine, path) = (self.call(("lock", path))?, normal(path));
        if machine.tree.contents(&path).is_err() {
            machine.tree.create_file(path.clone())?;
        }
        if !machine.locks.insert(path.clone()) {
            return Ok(None);
        }
        Ok(Some(Box::new(SimLock { disk: self.clone(), boot: machine.boot, path })))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>> {
        let mut machine = self.call(("create", path))?;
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
        let bytes = self.call(("map", path))?.tree.contents(&normal(path))?;
        let len = limit.min(bytes.len() as u64) as usize;
        Ok(Box::new(SimMapping { disk: self.clone(), bytes, len }))
    }

    fn scratch(&self, path: &Path, bytes: &[u8]) -> io::Result<Box<dyn Mapping>> {
        if self.call(("scratch", path, bytes))?.room() < bytes.len() as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(Box::new(SimMapping {
            disk: self.clone(),
            bytes: Arc::new(bytes.into()),
            len: bytes.len(),
        }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(("rename", from, to))?.tree.rename(normal(from), normal(to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call(("remove", path))?.tree.remove(normal(path))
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
    fn call(&self, call: impl Hash) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.disk.call((self.file, call))?;
        if machine.boot != self.boot {
            return Err(io::Error::other("the file was opened before a power cut"));
        }
        Ok(machine)
    }
}

impl Appender for SimAppender {
    fn append(&mut self, buffer: Vec<u8>) -> io::Result<()> {
        let result = self.call(("append", &buffer)).and_then(|mut machine| {
            let fitting = machine.room().min(buffer.len() as u64) as usize;
            machine.bytes_written += fitting as u64;
            machine.tree.append(self.file, &buffer[..fitting]);
            if fitting < buffer.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        });
        self.written.push_back(buffer);
        result
    }

    fn take_written(&mut self) -> Option<Vec<u8>> {
        self.written.pop_front()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call("flush").map(drop)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.call("sync")?.tree.sync_file(self.file);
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
        drop(self.disk.call(("read", &range))?);
        slice(self.bytes(), range)
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
