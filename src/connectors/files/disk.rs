//! The bytes of one file, which may grow, move or be cut short while they are read.
//!
//! A file is known by its identity, not its name. Whenever it has changed, the bytes last read are
//! looked at again, so no read goes on from an offset that has come to mean something else.

use super::decoded::Bytes;
use super::paths::{Siblings, unpacked};
use super::pool::lock;
use super::progress::Progress;
use serde::{Deserialize, Serialize};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How many files a source keeps open. The others are opened for each read, so it may have any
/// number.
pub(super) const MOST_HELD_OPEN: usize = 32;
const TAIL_BYTES: usize = 4 << 10;

/// What stays the same when a file is renamed. Inode numbers are reused, hence the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Identity {
    device: u64,
    inode: u64,
    created: Option<Duration>,
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (device, inode) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.dev(), metadata.ino())
        };
        #[cfg(not(unix))]
        let (device, inode) = (0, 0);
        let created = metadata.created().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        Identity { device, inode, created }
    }

    /// Opens `path`, if that is still this file.
    pub fn open(self, path: &Path) -> io::Result<File> {
        let file = File::open(path)?;
        if Identity::of(&file.metadata()?) != self {
            return Err(io::Error::new(ErrorKind::NotFound, "it was replaced while being read"));
        }
        Ok(file)
    }
}

/// What differs once a file has been written to.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version {
    pub modified: Option<SystemTime>,
    pub bytes: u64,
}

impl Version {
    pub fn of(metadata: &Metadata) -> Self {
        Version { modified: metadata.modified().ok(), bytes: metadata.len() }
    }
}

/// One file, shared by whoever reads it and whoever watches it.
pub(super) struct DiskFile {
    pub identity: Identity,
    pub first_version: Version,
    pub is_followed: bool,
    /// Counts the times that a reader which had run dry was given a reason to try again.
    pub changes: AtomicU64,
    /// It is followed no longer: its end is final, and it may be forgotten once it has been read.
    is_retired: AtomicBool,
    place: Mutex<Place>,
    furthest_read: AtomicU64,
    progress: Progress,
}

struct Place {
    path: PathBuf,
    held: Option<File>,
}

impl DiskFile {
    pub fn new(path: &Path, metadata: &Metadata, is_followed: bool, progress: &Progress) -> Self {
        DiskFile {
            identity: Identity::of(metadata),
            first_version: Version::of(metadata),
            is_followed,
            changes: AtomicU64::new(0),
            is_retired: AtomicBool::new(false),
            place: Mutex::new(Place { path: path.to_owned(), held: None }),
            furthest_read: AtomicU64::new(0),
            progress: progress.clone(),
        }
    }

    /// A file that is held open can be read even after it has been removed.
    pub fn hold_open(&self, holds: bool) {
        let mut place = lock(&self.place);
        if holds != place.held.is_some() {
            // A failure to open it comes again, to the reader.
            place.held = holds.then(|| self.identity.open(&place.path).ok()).flatten();
        }
    }

    pub fn moved_to(&self, path: &Path) {
        path.clone_into(&mut lock(&self.place).path);
    }

    pub fn note_change(&self) {
        self.changes.fetch_add(1, SeqCst);
    }

    pub fn retire(&self) {
        self.is_retired.store(true, SeqCst);
        self.note_change();
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(SeqCst)
    }

    pub fn version(&self) -> io::Result<Version> {
        self.with_file(|file| Ok(Version::of(&file.metadata()?)))
    }

    pub fn was_read(&self) -> bool {
        self.furthest_read.load(SeqCst) > 0
    }

    fn with_file<R>(&self, work: impl FnOnce(&File) -> io::Result<R>) -> io::Result<R> {
        let place = lock(&self.place);
        match &place.held {
            Some(file) => work(file),
            None => work(&self.identity.open(&place.path)?),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    CutShort,
    Removed,
}

/// Reads a file from its start. At the end of one that is still followed it gives `WouldBlock`.
pub(super) struct DiskReader {
    file: Arc<DiskFile>,
    /// Where the rest of the bytes are, once the file was cut short by a rotation.
    copy: Option<Bytes>,
    version: Version,
    offset: u64,
    /// The length and the CRC-32 of some bytes just before `offset`.
    tail: (usize, u32),
}

impl DiskReader {
    pub fn new(file: Arc<DiskFile>) -> Self {
        DiskReader { version: file.first_version, file, copy: None, offset: 0, tail: (0, 0) }
    }

    fn tail_start(&self) -> u64 {
        self.offset - self.tail.0 as u64
    }

    fn reads_tail(&self, mut bytes: impl Read) -> bool {
        let mut tail = vec![0; self.tail.0];
        bytes.read_exact(&mut tail).is_ok() && crc32fast::hash(&tail) == self.tail.1
    }

    fn has_tail(&self, mut file: &File) -> bool {
        file.seek(SeekFrom::Start(self.tail_start())).is_ok() && self.reads_tail(file)
    }

    /// What follows the bytes that were read, in the first copy made since that has them.
    fn rest_in_copy(&self) -> Option<Bytes> {
        let path = lock(&self.file.place).path.clone();
        let siblings = Siblings::of(&path);
        let copies: Vec<_> = siblings.copies_of(&path).collect();
        let recent = copies.partition_point(|(_, it)| it.modified().ok() >= self.version.modified);
        // The log may have been written to between the copying and the cut.
        let (recent, older) = copies.split_at(recent);
        recent.iter().rev().chain(older.first()).find_map(|(path, metadata)| {
            // A packed one may be half written, while the plain one is there.
            let is_plain_there = copies.iter().any(|it| path.with_extension("") == it.0);
            let file = Identity::of(metadata).open(path).ok().filter(|_| !is_plain_there)?;
            let mut bytes = unpacked(path, file);
            io::copy(&mut bytes.by_ref().take(self.tail_start()), &mut io::sink()).ok()?;
            self.reads_tail(&mut bytes).then_some(bytes)
        })
    }

    /// Gives nothing if the file is no longer a continuation of what was read.
    fn read_on(&self, mut file: &File, buffer: &mut [u8]) -> io::Result<Option<(usize, Version)>> {
        file.seek(SeekFrom::Start(self.offset))?;
        let read = file.read(buffer)?;
        // After the read, so that it covers those bytes too.
        let version = Version::of(&file.metadata()?);
        let is_intact =
            version == self.version || version.bytes >= self.version.bytes && self.has_tail(file);
        Ok(is_intact.then_some((read, version)))
    }

    /// Goes on in the copy that a rotation has made, or else ends if nothing is known to be lost.
    fn read_after_loss(&mut self, buffer: &mut [u8], how: Loss) -> io::Result<usize> {
        self.file.retire();
        let unread = self.version.bytes.saturating_sub(self.offset);
        if unread == 0 && how == Loss::Removed {
            return Ok(0);
        }
        let Some(copy) = (self.offset > 0).then(|| self.rest_in_copy()).flatten() else {
            let how = if how == Loss::Removed { "removed" } else { "cut short" };
            let error = || io::Error::other(format!("it was {how} with {unread} bytes unread"));
            return if unread == 0 { Ok(0) } else { Err(error()) };
        };
        self.copy.insert(copy).read(buffer)
    }
}

impl Read for DiskReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(copy) = &mut self.copy {
            return copy.read(buffer);
        }
        // Before the read, or what is written between the two would be missed.
        let is_followed = self.file.is_followed;
        let is_complete = !is_followed || self.file.is_retired();
        let (read, version) = match self.file.with_file(|file| self.read_on(file, buffer)) {
            Ok(Some(found)) => found,
            Ok(None) if is_followed => return self.read_after_loss(buffer, Loss::CutShort),
            Ok(None) => return Err(io::Error::other(OVERWRITTEN)),
            Err(error) if !is_followed || error.kind() != ErrorKind::NotFound => return Err(error),
            Err(_) if is_complete => return self.read_after_loss(buffer, Loss::Removed),
            // The watcher has yet to say where it went.
            Err(_) => (0, self.version),
        };
        self.version = version;
        if read == 0 {
            return if is_complete { Ok(0) } else { Err(ErrorKind::WouldBlock.into()) };
        }
        let tail = &buffer[read.saturating_sub(TAIL_BYTES)..read];
        self.tail = (tail.len(), crc32fast::hash(tail));
        self.offset += read as u64;
        let before = self.file.furthest_read.fetch_max(self.offset, SeqCst);
        self.file.progress.add_read(self.offset.saturating_sub(before));
        Ok(read)
    }
}

pub(super) const OVERWRITTEN: &str =
    "it changed while being read, other than by growing; wait until it is complete, or read a copy";
