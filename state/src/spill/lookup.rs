//! Finds a batch of keys in the spill. Their chains are walked side by side, so that the waits for
//! memory, or for the disk, overlap.

use super::chunks::{NOWHERE, Place};
use super::{Entry, ShelfId, Spill};
use crate::error::Result;
use crate::table::prefetch;
use crate::{Key, encode_key};
use std::ops::Range;
use std::time::{Duration, Instant};

/// A frame that is in memory takes far less than this, and one from a disk far more.
const COLD_READ: Duration = Duration::from_micros(4);

struct Walk {
    label: usize,
    key: Range<usize>,
    hash: u32,
    place: Place,
    /// The frame just passed, if it has the hash.
    candidate: Option<Place>,
}

#[derive(Default)]
pub(crate) struct Lookups {
    keys: Vec<u8>,
    walks: Vec<Walk>,
    /// The label and the place of each key that is there.
    pub found: Vec<(usize, Place)>,
}

impl Spill {
    /// Starts to look for `key`. What is found for it will have that `label`.
    #[inline]
    pub fn look_for(&self, shelf: ShelfId, key: &impl Key, label: usize, lookups: &mut Lookups) {
        let start = lookups.keys.len();
        // A key that cannot be encoded has never been spilled.
        if encode_key(key, &mut lookups.keys).is_ok() {
            let hash = self.hash(shelf, &lookups.keys[start..]);
            prefetch(&self.slots[self.slot(hash)]);
            lookups.walks.push(Walk {
                label,
                key: start..lookups.keys.len(),
                hash,
                place: NOWHERE,
                candidate: None,
            });
        }
    }

    /// A frame that matches is checked when it is read. One that does not may be a damaged match.
    #[inline]
    fn holds(&self, place: Place, shelf: ShelfId, key: &[u8]) -> Result<bool> {
        let is_it = |entry: Entry<'_>| entry.shelf == shelf && entry.key == key;
        if self.chunks.is_live(place)
            && Entry::decode(self.chunks.after_head(place)).is_some_and(is_it)
        {
            return Ok(true);
        }
        self.read(place, |_| Ok(())).map(|_| false)
    }

    /// Ends the lookups that were started.
    pub fn find(&mut self, shelf: ShelfId, lookups: &mut Lookups) -> Result<()> {
        let Lookups { keys, walks, found } = lookups;
        found.clear();
        walks.iter_mut().for_each(|walk| walk.place = self.slots[self.slot(walk.hash)]);
        // A simulation must not depend on timing.
        let began = (self.chunks.scratch().spawn.is_some() && !walks.is_empty()).then(Instant::now);
        let mut reads = 0;
        while !walks.is_empty() {
            walks.retain(|walk| walk.place >= self.chunks.start());
            self.chunks.read_ahead(walks.iter().map(|walk| walk.place), self.is_cold)?;
            reads += walks.len() as u32;
            for walk in walks.iter_mut() {
                let head = self.chunks.head(walk.place)?;
                let place = std::mem::replace(&mut walk.place, head.previous);
                walk.candidate = (head.hash == walk.hash).then_some(place);
            }
            self.chunks.prefetch_liveness(walks.iter().filter_map(|walk| walk.candidate));
            for walk in walks.iter_mut() {
                if let Some(place) = walk.candidate
                    && self.holds(place, shelf, &keys[walk.key.clone()])?
                {
                    found.push((walk.label, place));
                    walk.place = NOWHERE;
                }
            }
        }
        keys.clear();
        if let Some(began) = began.filter(|_| reads > 0) {
            self.is_cold = began.elapsed() > COLD_READ * reads;
        }
        Ok(())
    }
}
