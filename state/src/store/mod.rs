//! A state directory, open for writing: appends, commits and cleans up.
//!
//! Whenever the power fails, the newest manifest in the directory is whole and
//! so is everything that it lists. Nothing is written after a failed write or
//! sync, and no segment is added to once it has been closed.

mod checkpoint;
mod claim;
mod compaction;
mod conversion;
mod directory;
mod envelope;
mod history;
mod manifest;
mod merge;
mod retention;
mod sieve;
mod sorted_writer;
mod sorter;
mod summary;
mod survey;
mod upkeep;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, iter, mem};

pub use checkpoint::{Checkpoint, Picked, Spot};
pub use compaction::{Compacted, Compaction};
pub use summary::{Progress, StateInfo, Summary};

use crate::disk::{Disk, DiskLock};
use crate::error::{Error, Result};
use crate::log::{Block, Extent, SegmentId, SegmentWriter};
use claim::{Claim, claim};
use directory::Directory;
use history::History;
use manifest::Manifest;
use retention::Retention;
use upkeep::Upkeep;

/// A segment is closed by the first commit that finds it this long.
const SEGMENT_BYTES: u64 = 256 << 20;

/// The one writer of a state directory.
///
/// Its calls block, so it belongs on a thread that does not process events.
///
/// ```
/// use std::{path::Path, sync::Arc};
/// use swiftrill_state::{Address, Error, LogWriter, Record, SimDisk, StateId, Store, Summary};
///
/// let disk = SimDisk::new(1);
/// let mut store = Store::open(Arc::new(disk.clone()), Path::new("var/sales"))?;
///
/// let address =
///     Address { state: StateId(0), group: 7, key: b"books", namespace: None, element: None };
/// let put = Record::Put { address, value: b"42", expires: None };
/// let mut writer = LogWriter::new(0..1024);
/// writer.append(&put)?;
/// store.append(writer.flush().unwrap())?;
/// store.commit(Summary { id: 1, ..Summary::default() })?;
///
/// disk.power_cut();
///
/// let store = Store::open(Arc::new(disk), Path::new("var/sales"))?;
/// let checkpoint = store.latest()?.unwrap();
/// assert_eq!(checkpoint.summary().id, 1);
/// checkpoint.replay(0..1024, |record| {
///     assert_eq!(record, put);
///     Ok::<_, Error>(())
/// })?;
/// # Ok::<(), Error>(())
/// ```
pub struct Store {
    dir: Directory,
    job: u64,
    latest: Option<Manifest>,
    history: History,
    retention: Retention,
    active: Option<SegmentWriter>,
    /// Whether the next commit closes the active segment, whatever its length.
    close_at_commit: bool,
    /// Whether the next manifest may list a segment whose name is not durable.
    has_unsynced_names: bool,
    next_segment: u64,
    /// Blocks that were still in a segment's hands when it was closed.
    written: VecDeque<Block>,
    upkeep: Upkeep,
    /// The message of the write or sync that failed.
    poison: Option<String>,
    /// Last, so that writes in flight have ended before it is released.
    _lock: DiskLock,
}

impl Store {
    /// Opens `dir`, creating it if need be, and clears what a crash left there.
    ///
    /// No other program may change or truncate the files while the store or one
    /// of its checkpoints is open: they are mapped into memory.
    ///
    /// # Errors
    ///
    /// [`Error::Locked`], [`Error::ForeignDirectory`] or [`Error::Io`]; and
    /// [`Error::Damaged`] or [`Error::NewerFormat`] if the newest manifest cannot
    /// be read. An older checkpoint is never taken in its place.
    pub fn open(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self> {
        let dir = Directory::new(disk, dir);
        let Claim { lock, job, mut listing } = claim(&dir)?;
        let latest = listing.manifests.pop().map(|id| Manifest::read(&dir, job, id)).transpose()?;
        let mut retention = Retention::read(&dir, job, &listing.manifests)?;
        if let Some(latest) = &latest {
            retention.add(latest);
        }
        let last_segment = listing.segments.iter().map(|segment| segment.number).max();
        let mut store = Self {
            dir,
            job,
            history: latest.as_ref().map(History::of).unwrap_or_default(),
            latest,
            retention,
            active: None,
            close_at_commit: false,
            has_unsynced_names: false,
            next_segment: last_segment.unwrap_or(0).wrapping_add(1),
            written: VecDeque::new(),
            upkeep: Upkeep::default(),
            poison: None,
            _lock: lock,
        };
        store.remove_garbage(listing.segments)?;
        Ok(store)
    }

    /// A random number that names this directory's job, durable since the first open.
    pub fn job_id(&self) -> u64 {
        self.job
    }

    /// Tells apart histories of one job that reuse checkpoint ids. It starts at 0.
    pub fn incarnation(&self) -> u64 {
        self.latest.as_ref().map_or(0, |manifest| manifest.incarnation)
    }

    /// The newest committed checkpoint, if there is one.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if a segment is missing or cut short, or [`Error::Io`].
    pub fn latest(&self) -> Result<Option<Checkpoint>> {
        self.latest.as_ref().map(|manifest| Checkpoint::open(&self.dir, manifest)).transpose()
    }

    /// Makes `block` part of the next checkpoint, and starts to write it. It waits
    /// only when a few megabytes are already in flight.
    ///
    /// # Errors
    ///
    /// [`Error::Io`], perhaps of an earlier block, and [`Error::Poisoned`] from then on.
    pub fn append(&mut self, block: Block) -> Result<()> {
        self.writing(|store| {
            if let Some(active) = &mut store.active {
                return active.append(block);
            }
            let id = store.new_segment_id();
            let segment = SegmentWriter::create(store.dir.disk(), store.dir.path(), id)?;
            store.has_unsynced_names = true;
            store.active.insert(segment).append(block)
        })
    }

    /// An appended block whose buffer is free again, for
    /// [`LogWriter::recycle`](crate::LogWriter::recycle). After a commit, all are.
    /// The store keeps each block until it is taken.
    pub fn take_written(&mut self) -> Option<Block> {
        self.written.pop_front().or_else(|| self.active.as_mut()?.take_written())
    }

    /// Whether any block was appended since the last commit.
    pub fn has_increment(&self) -> bool {
        self.active.as_ref().is_some_and(|active| active.unsynced().bytes() > 0)
    }

    /// Makes `summary` and the blocks appended so far a durable checkpoint.
    ///
    /// # Errors
    ///
    /// [`Error::StaleCheckpoint`] changes nothing. After [`Error::Io`] the store is
    /// poisoned, and the next open finds either this checkpoint or the one before.
    pub fn commit(&mut self, summary: Summary) -> Result<()> {
        let previous = self.latest.as_ref().map(|manifest| manifest.summary.id);
        if let Some(latest) = previous.filter(|&latest| summary.id <= latest) {
            let dir = self.dir.path().to_owned();
            return Err(Error::StaleCheckpoint { dir, id: summary.id, latest });
        }
        self.writing(|store| {
            let increment = store.sync_increment()?;
            if mem::take(&mut store.has_unsynced_names) {
                store.dir.sync()?;
            }
            let manifest = Manifest {
                job: store.job,
                incarnation: store.incarnation(),
                previous,
                summary,
                compacted: store.history.compacted.clone(),
                earlier: store.history.increments.clone(),
                increment: increment.into_iter().collect(),
            };
            manifest.publish(&store.dir)?;
            store.history = History::of(&manifest);
            store.retention.add(&manifest);
            store.latest = Some(manifest);
            Ok(())
        })
    }

    /// Keeps the newest two checkpoints, and deletes the manifests and segments
    /// that they do not need. Call it once the sinks have committed.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] or [`Error::Poisoned`]. The kept checkpoints stay whole.
    pub fn prune(&mut self) -> Result<()> {
        self.check_poison()?;
        self.retention.expire(&self.dir)?;
        self.remove_garbage(self.dir.list()?.segments)
    }

    fn check_poison(&self) -> Result<()> {
        let Some(cause) = &self.poison else { return Ok(()) };
        Err(Error::Poisoned { dir: self.dir.path().to_owned(), cause: cause.clone() })
    }

    /// Runs `write` unless the store is poisoned, and poisons it on failure.
    fn writing(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.check_poison()?;
        // No retry: after a failed sync the kernel may treat the lost pages as
        // clean, and a second sync would report success.
        write(self).inspect_err(|error| self.poison = Some(error.to_string()))
    }

    fn new_segment_id(&mut self) -> SegmentId {
        let number = self.next_segment;
        self.next_segment = number.wrapping_add(1);
        SegmentId { number, stamp: self.dir.disk().random() }
    }

    fn sync_increment(&mut self) -> Result<Option<Extent>> {
        let active = self.active.as_mut().filter(|active| active.unsynced().bytes() > 0);
        let increment = active.map(SegmentWriter::sync).transpose()?;
        if self.close_at_commit || increment.is_some_and(|extent| extent.end >= SEGMENT_BYTES) {
            self.close_segment();
        }
        Ok(increment)
    }

    /// Closes the active segment, all of which has been synced.
    fn close_segment(&mut self) {
        self.close_at_commit = false;
        if let Some(mut segment) = self.active.take() {
            self.written.extend(iter::from_fn(|| segment.take_written()));
        }
    }

    /// Removes those of `segments` that no checkpoint needs, past or future.
    fn remove_garbage(&mut self, mut segments: Vec<SegmentId>) -> Result<()> {
        let upcoming: Vec<SegmentId> = (self.history.extents())
            .chain(self.active.as_ref().map(SegmentWriter::unsynced))
            .map(|extent| extent.segment)
            .chain(self.upkeep.segments())
            .collect();
        segments.retain(|segment| !upcoming.contains(segment) && !self.retention.needs(*segment));
        if !segments.is_empty() {
            // Or a power cut could bring a manifest back without its segments.
            self.writing(|store| store.dir.sync())?;
        }
        segments.iter().try_for_each(|segment| self.dir.remove(&segment.path(self.dir.path())))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("dir", &self.dir.path()).finish_non_exhaustive()
    }
}
