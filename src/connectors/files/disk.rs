//! The bytes of one file, which may grow, move or be cut short while they are read.
//!
//! A file is known by its identity, not its name.

use super::progress::Progress;
use crate::connectors::background::lock;
use serde::{Deserialize, Serialize};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How many files a source keeps open. The others are opened for each read, so it may have any
/// number.
pub(super) const MOST_HELD_OPEN: usize = 32;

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

/// What a followed file is known by while none of it has been read.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Beginning {
    Empty,
    /// The length and the CRC-32 of its first bytes.
    Bytes(usize, u32),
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
    is_cut: AtomicBool,
    /// The watcher has dropped it, and has taken up whatever came in its place.
    pub is_dropped: AtomicBool,
    place: Mutex<Place>,
    furthest_read: AtomicU64,
    progress: Progress,
}

struct Place {
    path: PathBuf,
    held: Option<File>,
    /// How a followed file began when the watcher last saw it.
    head: Option<Vec<u8>>,
    /// How far it may be read for now, if that is limited.
    limit: Option<u64>,
    seen_at: SystemTime,
    /// The copy that was made as it was cut short or removed, if the watcher has found it.
    copy: Option<Identity>,
}

impl DiskFile {
    pub fn new(path: &Path, metadata: &Metadata, is_followed: bool, progress: &Progress) -> Self {
        DiskFile {
            identity: Identity::of(metadata),
            first_version: Version::of(metadata),
            is_followed,
            changes: AtomicU64::new(0),
            is_retired: AtomicBool::new(false),
            is_cut: AtomicBool::new(false),
            is_dropped: AtomicBool::new(false),
            place: Mutex::new(Place {
                path: path.to_owned(),
                held: None,
                head: None,
                limit: None,
                seen_at: UNIX_EPOCH,
                copy: None,
            }),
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

    /// Says whether that is news to the reader. It stops at `limit`, so that it never takes
    /// another generation that begins the same for this file than the watcher does.
    pub fn expect_head(&self, head: Option<&[u8]>, limit: Option<u64>) -> bool {
        let Place { head: own, limit: own_limit, seen_at, .. } = &mut *lock(&self.place);
        *seen_at = SystemTime::now();
        let differs = own.as_deref() != head && (head.is_some() || own.as_deref() == Some(&[]));
        if differs {
            *own = head.map(<[u8]>::to_vec);
        }
        let is_news = std::mem::replace(own_limit, limit) != limit || differs;
        if is_news {
            self.note_change();
        }
        is_news
    }

    /// What the file holds from now on is another generation.
    pub fn note_cut(&self) {
        self.is_cut.store(true, SeqCst);
        self.retire();
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut.load(SeqCst)
    }

    pub fn note_copy(&self, copy: Identity) {
        lock(&self.place).copy = Some(copy);
    }

    pub fn copy(&self) -> Option<Identity> {
        lock(&self.place).copy
    }

    /// When the watcher last looked at it.
    pub fn seen_at(&self) -> SystemTime {
        lock(&self.place).seen_at
    }

    pub fn note_read(&self, offset: u64) {
        let before = self.furthest_read.fetch_max(offset, SeqCst);
        self.progress.add_read(offset.saturating_sub(before));
    }

    pub fn path(&self) -> PathBuf {
        lock(&self.place).path.clone()
    }

    pub fn beginning(&self) -> Option<Beginning> {
        let place = lock(&self.place);
        Some(match place.head.as_deref()? {
            [] => Beginning::Empty,
            head => Beginning::Bytes(head.len(), crc32fast::hash(head)),
        })
    }

    /// What it was last told to [expect](Self::expect_head).
    pub fn head_and_limit(&self) -> (Option<Vec<u8>>, Option<u64>) {
        let place = lock(&self.place);
        (place.head.clone(), place.limit)
    }

    pub fn with_file<R>(&self, work: impl FnOnce(&File) -> io::Result<R>) -> io::Result<R> {
        let place = lock(&self.place);
        match &place.held {
            Some(file) => work(file),
            None => work(&self.identity.open(&place.path)?),
        }
    }
}
