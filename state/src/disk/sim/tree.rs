//! The simulated disk's files and directories, as seen and as durable.
//!
//! The visible entries are always the durable ones with every unsynced change
//! applied in order. A power cut applies only some.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// SplitMix64. It is spelled out so that a seed means the same in every build.
pub(super) struct Rng(pub(super) u64);

impl Rng {
    pub(super) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }
}

pub(super) type FileId = u64;

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Dir,
    File(FileId),
}

type Entries = BTreeMap<PathBuf, Node>;

/// One atomic change to a directory. A rename both unlinks and links.
struct Change {
    unlink: Option<PathBuf>,
    link: Option<(PathBuf, Node)>,
}

impl Change {
    fn apply(&self, entries: &mut Entries) {
        if let Some(path) = &self.unlink {
            entries.remove(path);
        }
        entries.extend(self.link.clone());
    }

    fn is_in(&self, dir: &Path) -> bool {
        let linked = self.link.iter().map(|(path, _)| path);
        linked.chain(&self.unlink).any(|path| path.parent() == Some(dir))
    }
}

#[derive(Default)]
struct File {
    bytes: Arc<Vec<u8>>,
    synced_len: usize,
}

impl File {
    fn tear(&mut self, rng: &mut Rng) {
        let unsynced = self.bytes.len() - self.synced_len;
        if unsynced == 0 {
            return;
        }
        let bytes = Arc::make_mut(&mut self.bytes);
        let kept = [0, unsynced, rng.below(unsynced)][rng.below(3)];
        bytes.truncate(self.synced_len + kept);
        // Pieces land in any order, so a later one may outlive an earlier one.
        for piece in bytes[self.synced_len..].chunks_mut(1 + rng.below(unsynced)) {
            match rng.below(4) {
                0 => piece.fill(0),
                1 => piece.fill(rng.next() as u8),
                _ => {}
            }
        }
        self.synced_len = bytes.len();
    }
}

#[derive(Default)]
pub(super) struct Tree {
    visible: Entries,
    durable: Entries,
    unsynced: Vec<Change>,
    files: BTreeMap<FileId, File>,
    next_file: FileId,
}

impl Tree {
    pub(super) fn create_dir(&mut self, dir: PathBuf) -> io::Result<()> {
        self.link(dir, Node::Dir)
    }

    pub(super) fn create_file(&mut self, path: PathBuf) -> io::Result<FileId> {
        let id = self.next_file;
        self.link(path, Node::File(id))?;
        self.files.insert(id, File::default());
        self.next_file += 1;
        Ok(id)
    }

    pub(super) fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.require_dir(dir)?;
        let children = self.visible.keys().filter(|path| path.parent() == Some(dir));
        Ok(children.filter_map(|path| path.file_name()).map(Into::into).collect())
    }

    pub(super) fn contents(&self, path: &Path) -> io::Result<Arc<Vec<u8>>> {
        Ok(Arc::clone(&self.files[&self.file_at(path)?].bytes))
    }

    pub(super) fn append(&mut self, file: FileId, bytes: &[u8]) {
        // A file that was removed while open still takes writes, to no effect.
        if let Some(file) = self.files.get_mut(&file) {
            Arc::make_mut(&mut file.bytes).extend_from_slice(bytes);
        }
    }

    pub(super) fn sync_file(&mut self, file: FileId) {
        if let Some(file) = self.files.get_mut(&file) {
            file.synced_len = file.bytes.len();
        }
    }

    pub(super) fn rename(&mut self, from: PathBuf, to: PathBuf) -> io::Result<()> {
        let file = self.file_at(&from)?;
        if from.parent() != to.parent() {
            return Err(ErrorKind::CrossesDevices.into());
        }
        self.change(Change { unlink: Some(from), link: Some((to, Node::File(file))) });
        Ok(())
    }

    pub(super) fn remove(&mut self, path: PathBuf) -> io::Result<()> {
        self.file_at(&path)?;
        self.change(Change { unlink: Some(path), link: None });
        Ok(())
    }

    pub(super) fn sync_dir(&mut self, dir: &Path) -> io::Result<()> {
        self.require_dir(dir)?;
        for change in self.unsynced.extract_if(.., |change| change.is_in(dir)) {
            change.apply(&mut self.durable);
        }
        self.free_unreachable_files();
        Ok(())
    }

    pub(super) fn power_cut(&mut self, rng: &mut Rng) {
        for change in self.unsynced.drain(..).filter(|_| rng.below(2) == 0) {
            change.apply(&mut self.durable);
        }
        // Parents sort first, so a lost directory takes all it held with it.
        self.visible.clear();
        for (path, node) in mem::take(&mut self.durable) {
            if path.parent().is_some_and(|dir| self.require_dir(dir).is_ok()) {
                self.visible.insert(path, node);
            }
        }
        self.durable = self.visible.clone();
        self.free_unreachable_files();
        self.files.values_mut().for_each(|file| file.tear(rng));
    }

    pub(super) fn bytes_stored(&self) -> u64 {
        let files = self.visible.keys().filter_map(|path| self.contents(path).ok());
        files.map(|bytes| bytes.len() as u64).sum()
    }

    fn link(&mut self, path: PathBuf, node: Node) -> io::Result<()> {
        self.require_dir(path.parent().ok_or(ErrorKind::AlreadyExists)?)?;
        if self.visible.contains_key(&path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.change(Change { unlink: None, link: Some((path, node)) });
        Ok(())
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    fn require_dir(&self, dir: &Path) -> io::Result<()> {
        match self.visible.get(dir) {
            Some(Node::Dir) => Ok(()),
            Some(Node::File(_)) => Err(ErrorKind::NotADirectory.into()),
            None if dir.as_os_str().is_empty() => Ok(()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    fn file_at(&self, path: &Path) -> io::Result<FileId> {
        match self.visible.get(path) {
            Some(&Node::File(id)) => Ok(id),
            Some(Node::Dir) => Err(ErrorKind::IsADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    fn free_unreachable_files(&mut self) {
        let linked = self.unsynced.iter().filter_map(|change| Some(&change.link.as_ref()?.1));
        let reachable: BTreeSet<FileId> = linked
            .chain(self.durable.values())
            .filter_map(|node| if let Node::File(id) = node { Some(*id) } else { None })
            .collect();
        self.files.retain(|id, _| reachable.contains(id));
    }
}
