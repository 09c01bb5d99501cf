//! The spill's log: frames in chunks, each of which is filled in memory and then mapped from a file.
//!
//! Frames point back at older ones, so chunks are dropped only from the oldest end.

use super::frame::{HEAD_BYTES, Head};
use super::writer::{Scratch, Writer};
use crate::disk::Mapping;
use crate::error::{Error, Result};
use crate::table::prefetch;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// A chunk's number, and below that the unit in it at which a frame starts.
pub(crate) type Place = u64;

pub(super) const NOWHERE: Place = 0;
const UNIT_BYTES: usize = 32;
const UNIT_BITS: u32 = 20;
/// No frame starts past this in its chunk.
const MAX_CHUNK_BYTES: usize = UNIT_BYTES << (UNIT_BITS - 1);
/// Chunks grow to one part in this many of the log. Each is a mapping, and a process that has run
/// out of those, at about 65,000, cannot even allocate.
const LOG_PARTS: usize = 512;
/// This many chunks of dead frames are not worth moving anything for.
const TOLERATED_CHUNKS: usize = 4;

enum Contents {
    Filling(Vec<u8>),
    Writing(Arc<Vec<u8>>),
    Mapped(Box<dyn Mapping>),
}

struct Chunk {
    contents: Contents,
    /// A bit for each unit at which an entry starts that has not been taken.
    live: Vec<u64>,
}

impl Chunk {
    #[inline]
    fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Filling(bytes) => bytes,
            Contents::Writing(bytes) => bytes,
            Contents::Mapped(map) => map.bytes(),
        }
    }
}

pub(super) struct Chunks {
    /// The number of the oldest chunk. The newest is being filled.
    first: u64,
    chunks: VecDeque<Chunk>,
    chunk_bytes: usize,
    least_chunk_bytes: usize,
    total_bytes: usize,
    live_bytes: usize,
    writer: Writer,
}

#[inline]
fn unit(place: Place) -> usize {
    (place & ((1 << UNIT_BITS) - 1)) as usize
}

#[inline]
fn frame_bytes(body_bytes: u32) -> usize {
    (HEAD_BYTES + body_bytes as usize).next_multiple_of(UNIT_BYTES)
}

/// Whole huge pages, where the file system has them, spare a lookup most TLB misses.
fn rounded(chunk_bytes: usize) -> usize {
    1 << chunk_bytes.clamp(UNIT_BYTES, MAX_CHUNK_BYTES).ilog2()
}

impl Chunks {
    pub fn new(scratch: Scratch, chunk_bytes: usize) -> Self {
        let chunk_bytes = rounded(chunk_bytes);
        Chunks {
            first: 1,
            chunks: [Chunk { contents: Contents::Filling(Vec::new()), live: Vec::new() }].into(),
            chunk_bytes,
            least_chunk_bytes: chunk_bytes,
            total_bytes: 0,
            live_bytes: 0,
            writer: Writer::new(scratch),
        }
    }

    pub fn scratch(&self) -> &Scratch {
        &self.writer.scratch
    }

    pub fn chunk_bytes(&self) -> usize {
        self.chunk_bytes
    }

    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    /// The bitmaps, and what the two buffers have grown by.
    pub fn bookkeeping_bytes(&self) -> usize {
        self.total_bytes / UNIT_BYTES / 8 + 2 * (self.chunk_bytes - self.least_chunk_bytes)
    }

    /// Every place before this has gone.
    #[inline]
    pub fn start(&self) -> Place {
        self.first << UNIT_BITS
    }

    pub fn end(&self) -> Place {
        (self.first + self.chunks.len() as u64 - 1) << UNIT_BITS
            | (self.filled_bytes().min(MAX_CHUNK_BYTES) / UNIT_BYTES) as u64
    }

    pub fn oldest(&self) -> Range<Place> {
        self.start()..(self.first + 1) << UNIT_BITS
    }

    #[inline]
    fn filled_bytes(&self) -> usize {
        self.chunks.back().map_or(0, |chunk| chunk.bytes().len())
    }

    #[inline]
    fn chunk(&self, place: Place) -> Option<&Chunk> {
        self.chunks.get((place >> UNIT_BITS).checked_sub(self.first)? as usize)
    }

    /// Returns the places that the frame takes up.
    #[inline]
    pub fn append(
        &mut self,
        previous: Place,
        hash: u32,
        body: &[u8],
        is_entry: bool,
    ) -> Result<Range<Place>> {
        let head = Head::of(previous, hash, body).ok_or_else(|| self.too_large())?;
        let bytes = frame_bytes(head.body_bytes);
        if self.filled_bytes() + bytes > self.chunk_bytes && self.filled_bytes() > 0 {
            self.seal()?;
        }
        let start = self.end();
        let Some(Chunk { contents: Contents::Filling(filling), live }) = self.chunks.back_mut()
        else {
            unreachable!("the newest chunk is being filled");
        };
        let end = filling.len() + bytes;
        filling.reserve_exact(end.max(self.chunk_bytes) - filling.len());
        filling.extend_from_slice(&head.encode());
        filling.extend_from_slice(body);
        filling.resize(end, 0);
        self.total_bytes += bytes;
        if is_entry {
            live.resize(live.len().max(self.chunk_bytes.div_ceil(UNIT_BYTES * 64)), 0);
            live[unit(start) / 64] |= 1 << (start % 64);
            self.live_bytes += bytes;
        }
        Ok(start..self.end())
    }

    /// Starts to write the newest chunk, once the one before is written.
    #[cold]
    fn seal(&mut self) -> Result<()> {
        self.chunk_bytes = rounded(self.total_bytes / LOG_PARTS).max(self.least_chunk_bytes);
        let mut spare = Vec::new();
        if let Some(before) = self.chunks.iter_mut().nth_back(1)
            && let Contents::Writing(_) = before.contents
            && let Contents::Writing(written) =
                std::mem::replace(&mut before.contents, Contents::Mapped(self.writer.finish()?))
        {
            spare = Arc::into_inner(written).unwrap_or_default();
            spare.clear();
            spare.shrink_to(self.chunk_bytes);
        }
        if let Some(newest) = self.chunks.back_mut()
            && let Contents::Filling(bytes) = &mut newest.contents
        {
            let bytes = Arc::new(std::mem::take(bytes));
            newest.contents = Contents::Writing(Arc::clone(&bytes));
            self.writer.begin(bytes)?;
        }
        self.chunks.push_back(Chunk { contents: Contents::Filling(spare), live: Vec::new() });
        Ok(())
    }

    #[inline]
    fn bytes_from(&self, place: Place) -> &[u8] {
        let rest = self.chunk(place).and_then(|it| it.bytes().get(unit(place) * UNIT_BYTES..));
        rest.unwrap_or_default()
    }

    #[inline]
    pub fn head(&self, place: Place) -> Result<Head> {
        Head::decode(self.bytes_from(place)).ok_or_else(|| self.damaged(place, "checksum mismatch"))
    }

    #[inline]
    pub fn frame(&self, place: Place) -> Result<(Head, &[u8])> {
        let head = self.head(place)?;
        let body = head.body(self.bytes_from(place));
        Ok((head, body.ok_or_else(|| self.damaged(place, "checksum mismatch"))?))
    }

    /// The body of a frame whose head is whole, unchecked, and whatever follows it.
    #[inline]
    pub fn after_head(&self, place: Place) -> &[u8] {
        &self.bytes_from(place)[HEAD_BYTES..]
    }

    /// Starts to load the frames at all these places. If the log `is_cold`, their pages are read
    /// from the disk together, and a read that fails is an error rather than a signal.
    #[inline]
    pub fn read_ahead(
        &self,
        places: impl Iterator<Item = Place> + Clone,
        is_cold: bool,
    ) -> Result<()> {
        if is_cold {
            let mapped = places.clone().filter_map(|place| match &self.chunk(place)?.contents {
                Contents::Mapped(map) => {
                    let start = (unit(place) * UNIT_BYTES) as u64;
                    Some((map, start..(start + 8 * UNIT_BYTES as u64).min(map.size())))
                }
                _ => None,
            });
            mapped.clone().for_each(|(map, range)| map.will_need(range));
            for (map, range) in mapped {
                map.read(range).map_err(Error::io("read", &self.scratch().path))?;
            }
        }
        places.filter_map(|it| self.bytes_from(it).first()).for_each(prefetch);
        Ok(())
    }

    #[inline]
    fn live_word(&self, place: Place) -> Option<&u64> {
        self.chunk(place)?.live.get(unit(place) / 64)
    }

    #[inline]
    pub fn prefetch_liveness(&self, places: impl Iterator<Item = Place>) {
        places.filter_map(|place| self.live_word(place)).for_each(prefetch);
    }

    #[inline]
    pub fn is_live(&self, place: Place) -> bool {
        self.live_word(place).is_some_and(|word| word >> (place % 64) & 1 == 1)
    }

    #[inline]
    pub fn kill(&mut self, place: Place, body_bytes: u32) {
        let chunk = &mut self.chunks[((place >> UNIT_BITS) - self.first) as usize];
        chunk.live[unit(place) / 64] &= !(1 << (place % 64));
        self.live_bytes -= frame_bytes(body_bytes);
    }

    /// The places of the entries in a stretch of one chunk.
    pub fn live_within(&self, stretch: Range<Place>) -> impl Iterator<Item = Place> {
        let base = stretch.start >> UNIT_BITS << UNIT_BITS;
        let words = self.chunk(stretch.start).map_or(&[][..], |chunk| &chunk.live);
        let words = (base..stretch.end).step_by(64).zip(words).skip(unit(stretch.start) / 64);
        let places = words.flat_map(|(first, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|rest| *rest != 0)
                .map(move |it| first + u64::from(it.trailing_zeros()))
        });
        places.filter(move |place| stretch.contains(place))
    }

    pub fn is_wasteful(&self) -> bool {
        self.chunks.len() > 2
            && self.total_bytes > 2 * self.live_bytes + TOLERATED_CHUNKS * self.chunk_bytes
    }

    /// The oldest chunk must have no entries left.
    pub fn drop_oldest(&mut self) {
        let Some(chunk) = self.chunks.pop_front() else { return };
        self.first += 1;
        self.total_bytes -= chunk.bytes().len();
        if let Contents::Mapped(map) = chunk.contents {
            self.writer.free(map);
        }
    }

    #[cold]
    pub fn damaged(&self, place: Place, cause: &str) -> Error {
        let way_out = "it is a scratch file that no checkpoint needs, so start the job again";
        self.unusable(place, cause, way_out)
    }

    /// For a frame that is whole, so that starting again would not help.
    #[cold]
    pub fn undecodable(&self, place: Place, cause: &str) -> Error {
        let way_out = "the disk is not at fault: make the type's `Deserialize` mirror `Serialize`";
        self.unusable(place, cause, way_out)
    }

    fn unusable(&self, place: Place, cause: &str, way_out: &str) -> Error {
        Error::Damaged {
            path: self.scratch().path.clone(),
            offset: (unit(place) * UNIT_BYTES) as u64,
            cause: cause.into(),
            way_out: way_out.into(),
        }
    }

    #[cold]
    fn too_large(&self) -> Error {
        Error::io("write", &self.scratch().path)(std::io::Error::other(
            "one key has 4 GiB of state or more",
        ))
    }
}
