//! Blocks: the unit that is written, checksummed and skipped.
//!
//! The header has a checksum of its own, so a reader can trust it and pass over
//! the payload unread. That checksum also covers the segment and the offset:
//! a block verifies only where it was written.

use std::fmt;
use std::ops::Range;

use super::segment::SegmentId;

pub(super) const HEADER_BYTES: usize = 24;
const KIND: usize = 0;
const GROUPS_START: usize = 4;
const GROUPS_END: usize = 6;
const PAYLOAD_LEN: usize = 8;
const PAYLOAD_CRC: usize = 16;
const HEADER_CRC: usize = 20;

/// The kind of a block of state records.
pub(super) const RECORDS: u32 = 1;
/// Set in the kinds that a restore does not need, and may skip unknown.
pub(super) const AUXILIARY: u32 = 1 << 31;

const FULL_BYTES: usize = 256 << 10;

/// Encoded records on their way from a [`LogWriter`](crate::LogWriter) to a
/// [`Store`](crate::Store), or their buffer on its way back.
pub struct Block {
    /// The header, then the payload.
    pub(super) bytes: Vec<u8>,
}

impl Block {
    /// Room for what arrives between two checks for a full block.
    pub(crate) const SLACK_BYTES: usize = 64 << 10;
    pub(crate) const CAPACITY_BYTES: usize = FULL_BYTES + Self::SLACK_BYTES;

    pub(crate) fn new(groups: &Range<u16>) -> Self {
        let mut block = Self { bytes: Vec::with_capacity(Self::CAPACITY_BYTES) };
        block.reset(groups);
        block
    }

    /// The bytes that it takes on disk.
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether it holds no record.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.len() == HEADER_BYTES
    }

    /// The key groups of the writer that filled it.
    pub fn groups(&self) -> Range<u16> {
        groups(&self.bytes)
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES
    }

    /// Whether an unusually large record has stretched the buffer.
    pub(super) fn is_oversized(&self) -> bool {
        self.bytes.capacity() > 4 * Self::CAPACITY_BYTES
    }

    pub(crate) fn reset(&mut self, groups: &Range<u16>) {
        self.bytes.clear();
        self.bytes.resize(HEADER_BYTES, 0);
        self.set(KIND, RECORDS.to_le_bytes());
        self.set(GROUPS_START, groups.start.to_le_bytes());
        self.set(GROUPS_END, groups.end.to_le_bytes());
    }

    /// Adds an encoded record of `group`, and widens the block's groups to end
    /// with it. Groups must come in ascending order.
    #[inline]
    pub(crate) fn push_encoded(&mut self, group: u16, record: &[u8]) {
        self.set(GROUPS_END, (group + 1).to_le_bytes());
        self.bytes.extend_from_slice(record);
    }

    /// The buffer, to append encoded records of the block's groups to.
    pub(crate) fn payload_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    /// Completes the header for a write at `offset` of `segment`.
    pub(super) fn seal(&mut self, segment: SegmentId, offset: u64) {
        let payload = &self.bytes[HEADER_BYTES..];
        let (len, crc) = (payload.len() as u64, crc32fast::hash(payload));
        self.set(PAYLOAD_LEN, len.to_le_bytes());
        self.set(PAYLOAD_CRC, crc.to_le_bytes());
        self.set(HEADER_CRC, header_crc(&self.bytes, segment, offset).to_le_bytes());
    }

    fn set<const N: usize>(&mut self, at: usize, field: [u8; N]) {
        self.bytes[at..at + N].copy_from_slice(&field);
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Block").field("groups", &self.groups()).field("len", &self.len()).finish()
    }
}

/// A header whose checksum holds.
#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) kind: u32,
    pub(super) groups: Range<u16>,
    pub(super) payload_len: u64,
    pub(super) payload_crc: u32,
}

impl Header {
    /// Checks the [`HEADER_BYTES`] that were read at `offset` of `segment`.
    pub(super) fn verify(bytes: &[u8], segment: SegmentId, offset: u64) -> Option<Self> {
        let crc = u32::from_le_bytes(field(bytes, HEADER_CRC));
        (crc == header_crc(bytes, segment, offset)).then(|| Self {
            kind: u32::from_le_bytes(field(bytes, KIND)),
            groups: groups(bytes),
            payload_len: u64::from_le_bytes(field(bytes, PAYLOAD_LEN)),
            payload_crc: u32::from_le_bytes(field(bytes, PAYLOAD_CRC)),
        })
    }
}

/// Where the payload lies, if a whole block of records begins at `offset` of a segment's `bytes`.
#[inline]
pub(crate) fn payload_at(bytes: &[u8], segment: SegmentId, offset: usize) -> Option<Range<usize>> {
    let start = offset + HEADER_BYTES;
    let header = bytes.get(offset..start).filter(|it| field(it, KIND) == RECORDS.to_le_bytes())?;
    let header = Header::verify(header, segment, offset as u64)?;
    let payload = start..start.checked_add(header.payload_len.try_into().ok()?)?;
    (crc32fast::hash(bytes.get(payload.clone())?) == header.payload_crc).then_some(payload)
}

fn field<const N: usize>(header: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|i| header[at + i])
}

fn groups(header: &[u8]) -> Range<u16> {
    u16::from_le_bytes(field(header, GROUPS_START))..u16::from_le_bytes(field(header, GROUPS_END))
}

fn header_crc(header: &[u8], segment: SegmentId, offset: u64) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update([segment.number, segment.stamp, offset].map(u64::to_le_bytes).as_flattened());
    crc.update(&header[..HEADER_CRC]);
    crc.finalize()
}
