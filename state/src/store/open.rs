//! Opens a state directory, finds the checkpoint to go on from, and clears what a crash left.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use super::Store;
use super::claim::{Claim, claim};
use super::directory::Directory;
use super::history::History;
use super::ledger::Ledger;
use super::manifest::Manifest;
use super::start::Options;
use super::upkeep::Upkeep;
use crate::disk::Disk;
use crate::error::Result;

impl Store {
    /// Opens `dir`, creating it if need be, and clears what a crash left there.
    ///
    /// No other program may change or truncate the files while the store or one
    /// of its checkpoints is open: they are mapped into memory.
    ///
    /// # Errors
    ///
    /// If the directory is locked, foreign or out of reach, or if its newest manifest is missing,
    /// damaged or in a newer format. An older checkpoint is never taken in its place.
    pub fn open(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self> {
        Self::open_with(disk, dir, &Options::default())
    }

    /// As [`open`](Self::open), with other than the default options.
    ///
    /// # Errors
    ///
    /// Also if the state that `options` require, or name as the start, is not there or not whole.
    pub fn open_with(disk: Arc<dyn Disk>, dir: &Path, options: &Options) -> Result<Self> {
        let dir = Directory::new(disk, dir);
        if options.requires_state || options.start.as_ref().is_some_and(|it| it.dir.is_none()) {
            dir.list_checkpoints()?;
        }
        let Claim { lock, job, listing } = claim(&dir)?;
        let newest = listing.newest();
        let mut ids = listing.manifests;
        // One that has gone missing may be put back, so its segments must stay.
        ids.extend(newest.filter(|newest| Some(newest) != ids.last()));
        let last_segment = listing.segments.iter().map(|segment| segment.number).max();
        let mut store = Self {
            dir,
            job,
            latest: None,
            last_id: newest.unwrap_or(0),
            has_new_start: false,
            copy: None,
            foreign: None,
            later_sinks: Vec::new(),
            marker: listing.marker,
            history: History::default(),
            ledger: Ledger::new(job, options.retention, &ids),
            journal: Default::default(),
            segments: listing.segments.into_iter().collect(),
            active: None,
            synced: Vec::new(),
            close_at_commit: false,
            has_unsynced_names: false,
            next_segment: last_segment.unwrap_or(0).wrapping_add(1),
            written: VecDeque::new(),
            upkeep: Upkeep::default(),
            poison: None,
            lock: Arc::new(lock),
        };
        store.ledger.survey(&store.dir, &store.segments)?;
        if let Some(start) = &options.start {
            // A copy that a crash cut short may hold the space that this one needs.
            store.remove_garbage()?;
            store.start(start, &ids)?;
        }
        if let Some(newest) = newest.filter(|_| !store.has_new_start) {
            let manifest = Manifest::read(&store.dir, Some(job), newest)?;
            store.history = History::of(&manifest);
            store.latest = Some(manifest);
        }
        store.remove_garbage()?;
        Ok(store)
    }
}
