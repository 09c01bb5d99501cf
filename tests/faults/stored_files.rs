//! The files of a simulated state directory, to look at and to tamper with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use swiftrill::Disk;
use swiftrill::testing::SimDisk;

const DIR: &str = "state";

#[derive(Clone)]
pub struct StoredFiles(pub BTreeMap<PathBuf, Vec<u8>>);

impl StoredFiles {
    pub fn read(disk: &SimDisk) -> Self {
        let names = disk.list(Path::new(DIR)).unwrap_or_default();
        let files = names.into_iter().map(|name| {
            let path = Path::new(DIR).join(name);
            let map = disk.map(&path, u64::MAX).unwrap();
            (path, map.read(0..map.size()).unwrap().to_vec())
        });
        StoredFiles(files.collect())
    }

    /// Oldest first.
    pub fn with_extension(&self, extension: &str) -> Vec<PathBuf> {
        let paths = self.0.keys().filter(|path| path.extension() == Some(extension.as_ref()));
        paths.cloned().collect()
    }

    pub fn to_disk(&self) -> SimDisk {
        let disk = SimDisk::new(0);
        disk.create_dir(Path::new(DIR)).unwrap();
        self.0.iter().for_each(|(path, bytes)| disk.write(path, bytes).unwrap());
        disk
    }
}
