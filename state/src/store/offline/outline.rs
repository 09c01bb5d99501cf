//! A directory's checkpoints as their manifests describe them, and the maps of their logs.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::log::{Extent, LogReader};
use crate::store::directory::Directory;
use crate::store::history::{History, skip_bytes, total_bytes};
use crate::store::manifest::Manifest;
use crate::store::{Archive, StateInfo, Summary};

const WAY_OUT: &str =
    "put the file back, or choose a checkpoint that `swiftrill verify` lists as whole";

/// What the manifest of one checkpoint says.
pub struct Outline {
    /// Its states have been taken out.
    pub(super) manifest: Manifest,
    states: Arc<[StateInfo]>,
    manifest_bytes: u64,
}

impl Outline {
    /// All but the [`states`](Self::states).
    pub fn summary(&self) -> &Summary {
        &self.manifest.summary
    }

    /// The states by id, which are shared with the neighbours that have the same.
    pub fn states(&self) -> &Arc<[StateInfo]> {
        &self.states
    }

    /// The incarnation that took it.
    pub fn incarnation(&self) -> u64 {
        self.manifest.incarnation
    }

    /// The checkpoint that it built on, which after a start may be one of another directory.
    pub fn previous(&self) -> Option<u64> {
        self.manifest.previous
    }

    /// The size of its manifest and its log.
    pub fn bytes(&self) -> u64 {
        self.manifest_bytes + self.manifest.extents().map(|it| it.bytes()).sum::<u64>()
    }

    /// The size of its increment.
    pub fn added_bytes(&self) -> u64 {
        total_bytes(&self.manifest.increment)
    }

    /// For an `earlier` checkpoint of the same directory.
    fn since(&self, earlier: &Outline) -> Option<Vec<Extent>> {
        let (new, old) = (&self.manifest, &earlier.manifest);
        let [mut log, prefix] = [new, old].map(|it| Vec::from_iter(History::of(it).extents()));
        let begins_alike = |(place, old): (usize, &Extent)| {
            log.get(place).is_some_and(|new| {
                (new.segment, new.start) == (old.segment, old.start)
                    && (new.end == old.end || new.end > old.end && place + 1 == prefix.len())
            })
        };
        if prefix.iter().enumerate().all(begins_alike) {
            skip_bytes(&mut log, total_bytes(&prefix));
            return Some(log);
        }
        let builds_on = (new.job, new.incarnation, new.previous)
            == (old.job, old.incarnation, Some(old.summary.id));
        builds_on.then(|| new.increment.clone())
    }
}

/// A checkpoint whose log is mapped, and so stays readable after it is pruned.
#[derive(Clone)]
pub struct Mapped {
    pub(super) outline: Arc<Outline>,
    pub(super) log: Arc<LogReader>,
    dir: Directory,
}

impl Mapped {
    /// What its manifest says.
    pub fn outline(&self) -> &Arc<Outline> {
        &self.outline
    }

    /// The records that lead from the state of `earlier` to its own, if they are known.
    pub(super) fn since(&self, earlier: &Mapped) -> Option<Vec<Extent>> {
        // Simulated disks with one seed give the same names to different files.
        let is_beside = std::ptr::addr_eq(self.dir.disk(), earlier.dir.disk())
            && self.dir.path() == earlier.dir.path();
        self.outline.since(&earlier.outline).filter(|_| is_beside)
    }
}

impl Archive {
    /// The ids of the checkpoints that should be there, oldest first. There is at least one.
    ///
    /// # Errors
    ///
    /// [`Error::NoState`] or [`Error::Io`].
    pub fn ids(&self) -> Result<Vec<u64>> {
        let listing = self.0.list_checkpoints()?;
        let newest = listing.newest().filter(|id| Some(id) != listing.manifests.last());
        Ok(listing.manifests.into_iter().chain(newest).collect())
    }

    /// Reads the manifest of checkpoint `id`, unless it has been pruned. `neighbour` saves memory.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`], [`Error::NewerFormat`] or [`Error::Io`].
    pub fn outline(&self, id: u64, neighbour: Option<&Outline>) -> Result<Option<Outline>> {
        let mut manifest = match Manifest::read(&self.0, None, id) {
            Err(Error::Damaged { .. }) if !self.ids()?.contains(&id) => return Ok(None),
            Err(Error::Damaged { path, offset, cause, .. }) => {
                return Err(Error::Damaged { path, offset, cause, way_out: WAY_OUT.into() });
            }
            read => read?,
        };
        let manifest_bytes = manifest.encode().len() as u64;
        let states = std::mem::take(&mut manifest.summary.states);
        let shared = neighbour.map(Outline::states).filter(|it| it[..] == states[..]);
        let states = shared.cloned().unwrap_or_else(|| states.into());
        Ok(Some(Outline { manifest, states, manifest_bytes }))
    }

    /// Maps the logs of some of its checkpoints, and leaves out those that have been pruned.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if a segment is missing or cut short, or [`Error::Io`].
    pub fn map(&self, mut outlines: Vec<Arc<Outline>>) -> Result<Vec<Mapped>> {
        let log = loop {
            let extents = outlines.iter().flat_map(|it| it.manifest.extents()).collect();
            let error = match self.open_log(extents) {
                Ok(log) => break Arc::new(log),
                Err(error) => error,
            };
            // A manifest goes before its segments do.
            let (ids, count) = (self.ids()?, outlines.len());
            outlines.retain(|it| ids.binary_search(&it.summary().id).is_ok());
            if outlines.len() == count {
                return Err(error);
            }
        };
        let mapped = |outline| Mapped { outline, log: Arc::clone(&log), dir: self.0.clone() };
        Ok(outlines.into_iter().map(mapped).collect())
    }

    pub(super) fn open_log(&self, extents: Vec<Extent>) -> Result<LogReader> {
        LogReader::open(self.0.disk(), self.0.path(), extents, WAY_OUT.into())
    }
}
