//! A state directory, open for writing: appends, commits and cleans up.
//!
//! Whenever the power fails, the newest manifest in the directory is whole and
//! so is everything that it lists. Nothing is written after a failed write or
//! sync, and no segment is added to once it has been closed.

mod archive;
mod checkpoint;
mod claim;
mod compaction;
mod conversion;
mod directory;
mod envelope;
mod history;
mod hold;
mod journal;
mod ledger;
mod manifest;
mod merge;
mod offline;
mod open;
mod retention;
mod sieve;
mod sorted_writer;
mod sorter;
mod start;
mod summary;
mod survey;
mod upkeep;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::{fmt, iter, mem};

pub use archive::{Archive, Listed};
pub use checkpoint::{Checkpoint, Picked, Spot};
pub use compaction::{Compacted, Compaction};
pub use hold::Hold;
pub use journal::{
    JournalEntry, JournalMark, JournalReader, JournalWriter, MAX_EVENT_BYTES, Pushed, Trail,
    TrailMark,
};
pub use offline::{
    Buckets, Damage, Draft, Lifetime, Live, Mapped, Meter, Outline, Route, Step, Sweep, Verdict,
    Visit,
};
pub use retention::Retention;
pub use start::{Options, Start};
pub use summary::{Progress, StateInfo, Summary};

use crate::disk::DiskLock;
use crate::error::{Error, Result};
use crate::log::{Block, Extent, SegmentId, SegmentWriter, StateId};
use directory::Directory;
use history::History;
use ledger::Ledger;
use manifest::Manifest;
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
    last_id: u64,
    /// Whether `latest` is a start that only memory knows of.
    has_new_start: bool,
    /// The segment into which that start copied another directory's log.
    copy: Option<SegmentId>,
    /// That other directory.
    foreign: Option<Directory>,
    later_sinks: Vec<StateId>,
    /// The id in the name of the marker file.
    marker: Option<u64>,
    history: History,
    ledger: Ledger,
    journal: journal::Shelf,
    /// Every segment that may exist, so that a prune need not list the directory.
    segments: BTreeSet<SegmentId>,
    active: Option<SegmentWriter>,
    /// The parts of the next increment that lie in segments which a hold has closed.
    synced: Vec<Extent>,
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
    lock: Arc<DiskLock>,
}

impl Store {
    /// A random number that names this directory's job, durable since the first open.
    pub fn job_id(&self) -> u64 {
        self.job
    }

    /// Tells apart the histories of one job. It is 0 at first, and grows with each [`Start`].
    pub fn incarnation(&self) -> u64 {
        self.latest.as_ref().map_or(0, |manifest| manifest.incarnation)
    }

    /// The newest committed checkpoint, if there is one, or that of a new [`Start`].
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

    /// The log that a start from the newest checkpoint would read.
    pub fn stored_bytes(&self) -> u64 {
        self.latest.iter().flat_map(Manifest::extents).map(|extent| extent.bytes()).sum()
    }

    /// Whether any block was appended since the last commit.
    pub fn has_increment(&self) -> bool {
        !self.synced.is_empty()
            || self.active.as_ref().is_some_and(|active| active.unsynced().bytes() > 0)
    }

    /// Makes `summary` and the blocks appended so far a durable checkpoint.
    ///
    /// # Errors
    ///
    /// [`Error::StaleCheckpoint`] changes nothing. After [`Error::Io`] the store is
    /// poisoned, and the next open finds either this checkpoint or the one before.
    pub fn commit(&mut self, summary: Summary) -> Result<()> {
        let previous = self.latest.as_ref().map(|manifest| manifest.summary.id);
        if let Some(latest) = previous.map(|_| self.last_id).filter(|&latest| summary.id <= latest)
        {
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
                starts: store.latest.as_ref().map_or_else(Vec::new, |it| it.starts.clone()),
                previous,
                summary,
                compacted: store.history.compacted.clone(),
                earlier: store.history.increments.clone(),
                increment: store.synced.drain(..).chain(increment).collect(),
            };
            manifest.publish(&store.dir)?;
            store.history = History::of(&manifest);
            store.ledger.add(&manifest);
            (store.last_id, store.has_new_start) = (manifest.summary.id, false);
            store.latest = Some(manifest);
            store.dir.mark_newest(store.marker.replace(store.last_id), store.last_id)
        })
    }

    /// Deletes the checkpoints that are past the [`Retention`] and not held, and the
    /// segments that no other needs. Call it once the sinks have committed.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] or [`Error::Poisoned`]. The kept checkpoints stay whole.
    pub fn prune(&mut self) -> Result<()> {
        self.check_poison()?;
        let starts = self.latest.as_ref().map_or(&[][..], |manifest| &manifest.starts);
        self.ledger
            .expire(&self.dir, |id, oldest| starts.iter().any(|it| it.spares(id, oldest)))?;
        self.prune_journal()?;
        self.remove_garbage()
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
        let id = SegmentId { number, stamp: self.dir.disk().random() };
        self.segments.insert(id);
        id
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

    /// Removes the segments that no checkpoint needs, past or future.
    fn remove_garbage(&mut self) -> Result<()> {
        let upcoming: Vec<SegmentId> = (self.history.extents())
            .chain(self.synced.iter().copied())
            .chain(self.active.as_ref().map(SegmentWriter::unsynced))
            .map(|extent| extent.segment)
            .chain(self.upkeep.segments())
            .collect();
        let is_garbage = |it: &SegmentId| !self.ledger.needs(*it) && !upcoming.contains(it);
        let garbage: Vec<SegmentId> = self.segments.iter().copied().filter(is_garbage).collect();
        if !garbage.is_empty() {
            // Or a power cut could bring a manifest back without its segments.
            self.writing(|store| store.dir.sync())?;
        }
        for segment in garbage {
            self.dir.remove(&segment.path(self.dir.path()))?;
            self.segments.remove(&segment);
        }
        Ok(())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("dir", &self.dir.path()).finish_non_exhaustive()
    }
}
