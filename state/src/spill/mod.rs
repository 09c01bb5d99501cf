//! Where a worker keeps the entries that its tables have no memory for.
//!
//! It is an append log of mapped scratch files, and an index of fixed size in memory. A slot of the
//! index points at the newest frame with its hash, and each frame at the one before. So memory does
//! not grow with the number of keys; the chains do.
//!
//! A key is in its table or here, never in both. No checkpoint refers to these files: an entry's
//! changes are in the checkpoints' log before it comes here.

mod alarms;
mod chunks;
mod frame;
mod lookup;
mod writer;

pub use frame::Alarms;
pub(crate) use frame::Entry;
pub(crate) use lookup::Lookups;
pub use writer::Scratch;

use crate::error::Result;
use crate::table::{prefetch, random_access_vec};
use ahash::AHashMap;
use alarms::AlarmQueue;
use chunks::{Chunks, NOWHERE, Place};
use frame::Head;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use twox_hash::XxHash3_64;

/// Names the entries of one table.
pub(crate) type ShelfId = u32;

#[derive(Default)]
struct Shelf {
    /// The stretches of the log that hold its frames, in order.
    stretches: VecDeque<Range<Place>>,
    alarms: [AlarmQueue; 2],
}

/// A walk over the entries that a shelf had when it began. Nothing is moved while one lasts.
pub struct Scan {
    rest: Range<Place>,
    _pause: Rc<()>,
}

pub(crate) struct Spill {
    chunks: Chunks,
    /// It is allocated with the first entry.
    slots: Vec<Place>,
    slot_count: usize,
    seed: Option<u64>,
    shelves: AHashMap<ShelfId, Shelf>,
    last_shelf: ShelfId,
    /// The bodies of the frames to append next, and where each ends, with its hash.
    staged: Vec<u8>,
    staged_ends: Vec<(usize, u32)>,
    /// The bytes that have been spilled, less those that collecting has moved since.
    owed_bytes: usize,
    /// Whether lookups have been so slow that the pages must be coming from the disk.
    is_cold: bool,
    scans: Rc<()>,
}

impl Spill {
    pub fn new(scratch: Scratch, index_bytes: usize, chunk_bytes: usize) -> Self {
        Spill {
            chunks: Chunks::new(scratch, chunk_bytes),
            slots: Vec::new(),
            slot_count: (index_bytes / size_of::<Place>()).clamp(1, 1 << 30),
            seed: None,
            shelves: AHashMap::new(),
            last_shelf: 0,
            staged: Vec::new(),
            staged_ends: Vec::new(),
            owed_bytes: 0,
            is_cold: false,
            scans: Rc::new(()),
        }
    }

    pub fn open_shelf(&mut self) -> ShelfId {
        if self.seed.is_none() {
            self.seed = Some(self.chunks.scratch().disk.random());
            self.slots = random_access_vec(self.slot_count);
            self.slots.resize(self.slot_count, NOWHERE);
        }
        self.last_shelf = self.last_shelf.wrapping_add(1);
        self.shelves.insert(self.last_shelf, Shelf::default());
        self.last_shelf
    }

    /// Its entries must all have been taken.
    pub fn close_shelf(&mut self, shelf: ShelfId) {
        self.shelves.remove(&shelf);
    }

    pub fn total_bytes(&self) -> usize {
        self.chunks.total_bytes()
    }

    /// The memory that grows with the log.
    pub fn bookkeeping_bytes(&self) -> usize {
        self.chunks.bookkeeping_bytes()
    }

    #[inline]
    fn hash(&self, shelf: ShelfId, key: &[u8]) -> u32 {
        let salt = u64::from(shelf).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        XxHash3_64::oneshot_with_seed(self.seed.unwrap_or(0) ^ salt, key) as u32
    }

    #[inline]
    fn slot(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slot_count as u64) >> 32) as usize
    }

    /// Readies an entry, whose key is not here, for [`append_staged`](Self::append_staged).
    #[inline]
    pub fn stage(&mut self, entry: &Entry<'_>) {
        let hash = self.hash(entry.shelf, entry.key);
        prefetch(&self.slots[self.slot(hash)]);
        let start = self.staged.len();
        entry.encode(&mut self.staged);
        self.owed_bytes += self.staged.len() - start;
        self.staged_ends.push((self.staged.len(), hash));
    }

    pub fn append_staged(&mut self) -> Result<()> {
        let (staged, mut ends) =
            (std::mem::take(&mut self.staged), std::mem::take(&mut self.staged_ends));
        let mut start = 0;
        for (end, hash) in ends.drain(..) {
            self.append(&staged[start..end], hash)?;
            start = end;
        }
        (self.staged, self.staged_ends) = (staged, ends);
        self.staged.clear();
        self.staged.shrink_to(1 << 20);
        Ok(())
    }

    #[inline]
    fn append(&mut self, body: &[u8], hash: u32) -> Result<()> {
        let slot = self.slot(hash);
        let frame = self.chunks.append(self.slots[slot], hash, body, true)?;
        self.slots[slot] = frame.start;
        let entry = Entry::decode(body).expect("it was just encoded");
        let shelf = self.shelves.get_mut(&entry.shelf).expect("a shelf with entries is open");
        for (queue, time) in shelf.alarms.iter_mut().zip(entry.alarms) {
            time.map_or(Ok(()), |time| queue.push(time, frame.start, &mut self.chunks))?;
        }
        match shelf.stretches.back_mut() {
            Some(last) if last.end == frame.start => last.end = frame.end,
            _ => {
                while shelf.stretches.pop_front_if(|it| it.end <= self.chunks.start()).is_some() {}
                shelf.stretches.push_back(frame);
            }
        }
        Ok(())
    }

    /// Shows `each` the entry at `place`, unless it has been taken.
    #[inline]
    pub fn read<R>(
        &self,
        place: Place,
        each: impl FnOnce(Entry<'_>) -> Result<R, String>,
    ) -> Result<Option<(Head, R)>> {
        if !self.chunks.is_live(place) {
            return Ok(None);
        }
        let (head, body) = self.chunks.frame(place)?;
        let entry =
            Entry::decode(body).ok_or_else(|| self.chunks.damaged(place, "malformed entry"));
        let shown = each(entry?).map_err(|cause| self.chunks.undecodable(place, &cause))?;
        Ok(Some((head, shown)))
    }

    /// The same, and removes it.
    #[inline]
    pub fn take<R>(
        &mut self,
        place: Place,
        each: impl FnOnce(Entry<'_>) -> Result<R, String>,
    ) -> Result<Option<R>> {
        let Some((head, taken)) = self.read(place, each)? else { return Ok(None) };
        let slot = self.slot(head.hash);
        if self.slots[slot] == place {
            self.slots[slot] = head.previous;
        }
        self.chunks.kill(place, head.body_bytes);
        Ok(Some(taken))
    }

    /// No entry of the shelf has an alarm in that queue before this.
    pub fn next_alarm(&self, shelf: ShelfId, queue: usize) -> Option<i64> {
        self.shelves[&shelf].alarms[queue].earliest()
    }

    /// Lists the places of up to `limit` entries with the earliest alarms, as far as `until`.
    pub fn pop_alarms(
        &mut self,
        (shelf, queue): (ShelfId, usize),
        until: i64,
        limit: usize,
        places: &mut Vec<Place>,
    ) -> Result<()> {
        let alarms = &mut self.shelves.get_mut(&shelf).expect("it is open").alarms[queue];
        for _ in 0..limit {
            if alarms.earliest().is_none_or(|time| time > until) {
                break;
            }
            places.push(alarms.pop(&self.chunks)?);
        }
        places.retain(|place| self.chunks.is_live(*place));
        self.chunks.read_ahead(places.iter().copied(), self.is_cold)
    }

    pub fn begin_scan(&self) -> Scan {
        Scan { rest: self.chunks.start()..self.chunks.end(), _pause: Rc::clone(&self.scans) }
    }

    /// Lists the places of up to `limit` more entries of a shelf, and says whether that was all.
    pub fn scan_some(
        &self,
        shelf: ShelfId,
        Scan { rest, .. }: &mut Scan,
        limit: usize,
        places: &mut Vec<Place>,
    ) -> Result<bool> {
        let stretches = &self.shelves[&shelf].stretches;
        let first = stretches.partition_point(|stretch| stretch.end <= rest.start);
        let left = stretches.range(first..).take_while(|stretch| stretch.start < rest.end);
        let left = left.map(|stretch| stretch.start.max(rest.start)..stretch.end.min(rest.end));
        places.extend(left.flat_map(|stretch| self.chunks.live_within(stretch)).take(limit));
        rest.start = places.last().filter(|_| places.len() >= limit).map_or(rest.end, |it| it + 1);
        self.chunks.read_ahead(places.iter().copied(), self.is_cold)?;
        Ok(rest.is_empty())
    }

    /// While over half the log is dead, moves entries out of its oldest chunks and drops those.
    /// It moves a batch of up to `limit`, and more until that matches the bytes spilled meanwhile,
    /// so that it keeps up whatever their sizes. Says whether there was anything to do.
    pub fn collect_some(&mut self, limit: usize) -> Result<bool> {
        let (mut has_dropped, mut has_moved) = (false, false);
        while self.chunks.is_wasteful() {
            let places: Vec<Place> =
                self.chunks.live_within(self.chunks.oldest()).take(limit.max(1)).collect();
            if places.is_empty() {
                self.chunks.drop_oldest();
                has_dropped = true;
            } else if Rc::strong_count(&self.scans) > 1 || has_moved && self.owed_bytes == 0 {
                return Ok(has_dropped || has_moved);
            } else {
                self.move_to_end(&places)?;
                has_moved = true;
            }
        }
        self.owed_bytes = 0;
        Ok(has_dropped || has_moved)
    }

    fn move_to_end(&mut self, places: &[Place]) -> Result<()> {
        self.chunks.read_ahead(places.iter().copied(), self.is_cold)?;
        for &place in places {
            let (head, body) = self.chunks.frame(place)?;
            prefetch(&self.slots[self.slot(head.hash)]);
            self.staged.extend_from_slice(body);
            self.staged_ends.push((self.staged.len(), head.hash));
            self.chunks.kill(place, head.body_bytes);
        }
        self.owed_bytes = self.owed_bytes.saturating_sub(self.staged.len());
        self.append_staged()
    }
}
