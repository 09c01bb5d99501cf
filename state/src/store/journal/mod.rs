//! The journal: what was pushed into a job, in order, in segments of its own.
//!
//! Entries are numbered from 0 over a directory's whole life. A segment is named by the number of
//! its first entry, and takes over from the one before at that number. Each block is synced before
//! the next is written, so only the very last can be torn.

mod aside;
mod entry;
mod reader;
mod scan;
mod trail;
mod writer;

pub use entry::{JournalEntry, MAX_EVENT_BYTES, Pushed};
pub use reader::JournalReader;
pub use trail::{Trail, TrailMark};
pub use writer::JournalWriter;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex, PoisonError};

use super::directory::Directory;
use super::{Archive, Store};
use crate::error::{Error, Result};
use crate::log::SegmentId;

const JOURNAL_DIR: &str = "journal";

/// How far into the journal a checkpoint reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JournalMark {
    /// The number of the first entry that the checkpoint does not cover.
    pub position: u64,
    /// About how many bytes the journal had ever taken by then.
    pub bytes: u64,
}

/// The journal's segments, which its writer adds to and its store removes from.
#[derive(Clone, Default)]
pub(super) struct Shelf(Arc<Mutex<BTreeSet<SegmentId>>>);

impl Shelf {
    fn with<R>(&self, act: impl FnOnce(&mut BTreeSet<SegmentId>) -> R) -> R {
        act(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Directory {
    pub(super) fn journal(&self) -> Directory {
        self.other(&self.path().join(JOURNAL_DIR))
    }

    /// A directory that is not there has none.
    fn names(&self) -> Result<Vec<String>> {
        match self.disk().list(self.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            listed => {
                let names = listed.map_err(Error::io("list", self.path()))?;
                Ok(names.iter().map(|name| name.to_string_lossy().into_owned()).collect())
            }
        }
    }
}

impl Archive {
    /// The journal from entry `from` on, as far as it reaches now. A savepoint or a backup has
    /// none, and then it ends where it begins.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if it no longer reaches back that far or is damaged, or [`Error::Io`].
    pub fn journal(&self, from: u64) -> Result<JournalReader> {
        JournalReader::open(self.0.journal(), Some(from))
    }

    /// The journal as far back as it is retained.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] or [`Error::Io`].
    pub fn retained_journal(&self) -> Result<JournalReader> {
        JournalReader::open(self.0.journal(), None)
    }
}

impl Store {
    /// The other directory, if this open has made a [`Start`](super::Start) from one. The entries
    /// that its checkpoint does not cover are then in that one's journal.
    pub fn foreign_start(&self) -> Option<&std::path::Path> {
        self.foreign.as_ref().filter(|_| self.has_new_start).map(Directory::path)
    }

    /// The entries that the checkpoint to go on from does not cover.
    ///
    /// # Errors
    ///
    /// Those of [`Archive::journal`].
    pub fn uncovered_journal(&self) -> Result<JournalReader> {
        let dir = self.foreign.as_ref().filter(|_| self.has_new_start).unwrap_or(&self.dir);
        let covered = self.latest.as_ref().map_or(0, |it| it.summary.journal.position);
        JournalReader::open(dir.journal(), Some(covered))
    }

    /// Removes the segments of the journal that every retained checkpoint covers.
    pub(super) fn prune_journal(&mut self) -> Result<()> {
        let Some(needed) = self.ledger.oldest_journal_position() else { return Ok(()) };
        let spent: Vec<SegmentId> = self.journal.with(|shelf| {
            let pairs = shelf.iter().zip(shelf.iter().skip(1));
            pairs.take_while(|(_, next)| next.number <= needed).map(|(it, _)| *it).collect()
        });
        if !spent.is_empty() {
            // Or a power cut could bring a manifest back without its journal.
            self.writing(|store| store.dir.sync())?;
        }
        for segment in spent {
            self.dir.remove(&segment.path(self.dir.journal().path()))?;
            self.journal.with(|shelf| shelf.remove(&segment));
        }
        Ok(())
    }
}
