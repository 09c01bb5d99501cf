//! Reads a list of extents through maps.
//!
//! No byte is believed before its checksum holds, and no length on disk sizes
//! an allocation. Blocks of other key groups are passed over unread.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::block::{AUXILIARY, Block, HEADER_BYTES, Header, RECORDS};
use super::encoding::{Encoded, decode};
use super::record::{ALL_GROUPS, overlap};
use super::segment::{Extent, SegmentId};
use crate::disk::{Disk, Mapping};
use crate::error::{Error, Result};

/// How far a single pass goes before it lets go of what it has read.
const RESIDENT_BYTES: u64 = 16 << 20;

pub(crate) struct LogReader {
    dir: PathBuf,
    extents: Vec<Extent>,
    maps: BTreeMap<SegmentId, Box<dyn Mapping>>,
    /// What an error about damage tells the operator to do.
    way_out: String,
}

/// A block of records whose header holds, and whose payload is still unread.
#[derive(Clone, Debug)]
pub struct BlockRef {
    segment: SegmentId,
    offset: u64,
    header: Header,
}

impl BlockRef {
    /// The key groups that its records may touch. There is at least one.
    pub fn groups(&self) -> Range<u16> {
        self.header.groups.clone()
    }

    /// The size of its records.
    pub fn bytes(&self) -> u64 {
        self.header.payload_len
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn end(&self) -> u64 {
        self.offset + HEADER_BYTES as u64 + self.header.payload_len
    }

    /// Whether it may have records of `groups`.
    pub(crate) fn may_hold(&self, groups: &Range<u16>) -> bool {
        self.header.kind == RECORDS && overlap(&self.header.groups, groups).is_some()
    }
}

impl LogReader {
    /// Maps the segments of `extents`, and checks that each is long enough.
    pub(crate) fn open(
        disk: &dyn Disk,
        dir: &Path,
        extents: Vec<Extent>,
        way_out: String,
    ) -> Result<Self> {
        let mut ends = BTreeMap::new();
        for extent in &extents {
            let end = ends.entry(extent.segment).or_default();
            *end = extent.end.max(*end);
        }
        let mut reader = Self { dir: dir.to_owned(), extents, maps: BTreeMap::new(), way_out };
        for (segment, end) in ends {
            let path = segment.path(dir);
            let map = disk.map(&path, end).map_err(|error| match error.kind() {
                ErrorKind::NotFound => reader.damaged(segment, 0, "the file is missing"),
                _ => Error::io("map", &path)(error),
            })?;
            if map.size() < end {
                let cause = format!("the file ends there, and should reach byte {end}");
                return Err(reader.damaged(segment, map.size(), &cause));
            }
            reader.maps.insert(segment, map);
        }
        Ok(reader)
    }

    /// The blocks that may hold records of `groups`, oldest first.
    pub(crate) fn blocks(&self, groups: &Range<u16>) -> Result<Vec<BlockRef>> {
        let blocks = self.extents.iter().flat_map(|extent| self.walk(*extent));
        blocks.filter(|block| block.as_ref().map_or(true, |it| it.may_hold(groups))).collect()
    }

    /// Every block of an extent that lies within the mapped ones, up to the first bad header.
    fn walk(&self, extent: Extent) -> impl Iterator<Item = Result<BlockRef>> {
        let Extent { segment, start: mut offset, end } = extent;
        std::iter::from_fn(move || {
            let header = (offset < end).then(|| self.header(segment, offset, end))?;
            let block = header.map(|header| BlockRef { segment, offset, header });
            offset = block.as_ref().map_or(end, BlockRef::end);
            Some(block)
        })
    }

    /// As `walk`, for one pass: what it has left behind does not stay resident.
    pub(crate) fn pass(&self, extent: Extent) -> impl Iterator<Item = Result<BlockRef>> {
        let (mut blocks, mut released) = (self.walk(extent), extent.start);
        std::iter::from_fn(move || {
            let block = blocks.next();
            let behind = block.iter().flatten().next().map_or(extent.end, |it| it.offset);
            if block.is_none() || behind - released >= RESIDENT_BYTES {
                self.maps[&extent.segment]
                    .release(std::mem::replace(&mut released, behind)..behind);
            }
            block
        })
    }

    /// Verifies a block, then yields its records in order.
    #[inline]
    pub(crate) fn records<'a, E: From<Error>>(
        &'a self,
        block: &BlockRef,
        each: impl FnMut(Encoded<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.frame(block, self.payload(block)?, 0, each)
    }

    /// Faults a block in, and checks its checksum.
    pub(crate) fn payload(&self, block: &BlockRef) -> Result<&[u8]> {
        let payload = self.unchecked_payload(block)?;
        if crc32fast::hash(payload) != block.header.payload_crc {
            return Err(self.damaged(block.segment, block.offset, "block checksum mismatch"));
        }
        Ok(payload)
    }

    /// For a block whose checksum has been seen to hold.
    pub(crate) fn unchecked_payload(&self, block: &BlockRef) -> Result<&[u8]> {
        let start = block.offset + HEADER_BYTES as u64;
        self.read(block.segment, start..start + block.header.payload_len)
    }

    /// Yields the records from byte `start` on of a verified payload, or of a prefix of it.
    #[inline(always)]
    pub(crate) fn frame<'a, E: From<Error>>(
        &self,
        block: &BlockRef,
        payload: &'a [u8],
        start: usize,
        mut each: impl FnMut(Encoded<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut rest = &payload[start..];
        while !rest.is_empty() {
            match decode(rest) {
                Some(encoded) if encoded.record.is_within(&block.header.groups) => {
                    rest = &rest[encoded.bytes.len()..];
                    each(encoded)?;
                }
                _ => return Err(self.malformed(block, rest.len()).into()),
            }
        }
        Ok(())
    }

    /// A verified copy of a block, to append to another segment.
    pub(crate) fn copy(&self, block: &BlockRef) -> Result<Block> {
        let mut copy = Block::new(&block.header.groups);
        self.records(block, |encoded| {
            copy.bytes.extend_from_slice(encoded.bytes);
            Ok::<_, Error>(())
        })?;
        Ok(copy)
    }

    /// The error for a record that begins `bytes_left` before the end of its block.
    #[cold]
    pub(crate) fn malformed(&self, block: &BlockRef, bytes_left: usize) -> Error {
        self.damaged(block.segment, block.end() - bytes_left as u64, "malformed record")
    }

    /// The header at `offset`, of a block that must be over by `end`.
    fn header(&self, segment: SegmentId, offset: u64, end: u64) -> Result<Header> {
        let damaged = |cause| self.damaged(segment, offset, cause);
        let overrun = || damaged("the block runs past its extent");
        let room = (end - offset).checked_sub(HEADER_BYTES as u64).ok_or_else(overrun)?;
        let bytes = self.read(segment, offset..offset + HEADER_BYTES as u64)?;
        let header = Header::verify(bytes, segment, offset)
            .ok_or_else(|| damaged("block header checksum mismatch"))?;
        if header.payload_len > room {
            Err(overrun())
        } else if header.kind != RECORDS && header.kind & AUXILIARY == 0 {
            Err(damaged("unknown kind of block"))
        } else if header.groups.end > ALL_GROUPS.end {
            Err(damaged("unknown key group"))
        } else {
            Ok(header)
        }
    }

    fn read(&self, segment: SegmentId, range: Range<u64>) -> Result<&[u8]> {
        let offset = range.start;
        self.maps[&segment].read(range).map_err(|error| {
            let error = std::io::Error::new(error.kind(), format!("at byte {offset}: {error}"));
            Error::io("read", &segment.path(&self.dir))(error)
        })
    }

    #[cold]
    fn damaged(&self, segment: SegmentId, offset: u64, cause: &str) -> Error {
        let (path, way_out) = (segment.path(&self.dir), self.way_out.clone());
        Error::Damaged { path, offset, cause: cause.to_owned(), way_out }
    }
}
