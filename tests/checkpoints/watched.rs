//! A simulated disk that shows each call to a test first.

use std::ffi::OsString;
use std::io::Result;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use swiftrill::testing::SimDisk;
use swiftrill_state::{Appender, Disk, DiskLock, Mapping};

pub struct Watched<F>(pub SimDisk, pub F);

impl<F: Fn(&str, &Path)> Watched<F> {
    fn call(&self, name: &str, path: &Path) -> &SimDisk {
        (self.1)(name, path);
        &self.0
    }
}

impl<F: Fn(&str, &Path) + Send + Sync> Disk for Watched<F> {
    fn create_dir(&self, dir: &Path) -> Result<()> {
        self.call("create_dir", dir).create_dir(dir)
    }

    fn list(&self, dir: &Path) -> Result<Vec<OsString>> {
        self.call("list", dir).list(dir)
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        self.call("sync_dir", dir).sync_dir(dir)
    }

    fn lock(&self, path: &Path) -> Result<Option<DiskLock>> {
        self.call("lock", path).lock(path)
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Appender>> {
        self.call("create", path).create(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.call("write", path).write(path, bytes)
    }

    fn map(&self, path: &Path, limit: u64) -> Result<Box<dyn Mapping>> {
        self.call("map", path).map(path, limit)
    }

    fn scratch(&self, path: &Path, bytes: &[u8]) -> Result<Box<dyn Mapping>> {
        self.call("scratch", path).scratch(path, bytes)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.call("rename", to).rename(from, to)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        self.call("remove", path).remove(path)
    }

    fn random(&self) -> u64 {
        self.0.random()
    }
}

/// A call that tells of its arrival, and returns only once the sender is dropped.
pub fn gate() -> (impl Fn() + Send + Sync, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((arrive, arrived), (shut, opened)) = (mpsc::channel(), mpsc::channel());
    let opened = Mutex::new(opened);
    let pass = move || {
        let _ = arrive.send(());
        let _ = opened.lock().unwrap().recv();
    };
    (pass, arrived, shut)
}
