//! The bytes of one spilled entry. They last only as long as the process, so they have no version.

use super::ShelfId;
use super::chunks::Place;
use twox_hash::XxHash3_64;

pub(super) const HEAD_BYTES: usize = 24;

/// The times for which an entry's two alarms are set.
pub type Alarms = [Option<i64>; 2];

/// What a walk along a chain reads of a frame. It has a checksum of its own.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub(super) previous: Place,
    pub(super) hash: u32,
    pub(super) body_bytes: u32,
    body_check: u32,
}

#[inline]
fn check(bytes: &[u8]) -> u32 {
    XxHash3_64::oneshot(bytes) as u32
}

impl Head {
    /// There is none for a body of 4 GiB or more.
    #[inline]
    pub fn of(previous: Place, hash: u32, body: &[u8]) -> Option<Head> {
        Some(Head {
            previous,
            hash,
            body_bytes: body.len().try_into().ok()?,
            body_check: check(body),
        })
    }

    #[inline]
    pub fn encode(self) -> [u8; HEAD_BYTES] {
        let mut bytes = [0; HEAD_BYTES];
        bytes[..8].copy_from_slice(&self.previous.to_le_bytes());
        let words = [self.hash, self.body_bytes, self.body_check].map(u32::to_le_bytes);
        bytes[8..20].copy_from_slice(words.as_flattened());
        let own = check(&bytes[..20]);
        bytes[20..].copy_from_slice(&own.to_le_bytes());
        bytes
    }

    #[inline]
    pub fn decode(frame: &[u8]) -> Option<Head> {
        let bytes: &[u8; HEAD_BYTES] = frame.first_chunk()?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte]));
        (word(20) == check(&bytes[..20])).then(|| Head {
            previous: u64::from(word(0)) | u64::from(word(4)) << 32,
            hash: word(8),
            body_bytes: word(12),
            body_check: word(16),
        })
    }

    /// The body of the frame that it heads, if that is whole.
    #[inline]
    pub fn body(self, frame: &[u8]) -> Option<&[u8]> {
        let body = frame.get(HEAD_BYTES..)?.get(..self.body_bytes as usize)?;
        (check(body) == self.body_check).then_some(body)
    }
}

/// A frame's body.
pub(crate) struct Entry<'a> {
    pub shelf: ShelfId,
    pub key: &'a [u8],
    pub alarms: Alarms,
    /// The log records that build its cell, with their keys left empty.
    pub image: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let [first, second] = self.alarms.map(|alarm| u32::from(alarm.is_some()));
        // A key is at most a log record long, which leaves the top two bits free.
        let shape = self.key.len() as u32 | first << 30 | second << 31;
        out.extend_from_slice([self.shelf, shape].map(u32::to_le_bytes).as_flattened());
        self.alarms.iter().flatten().for_each(|time| out.extend_from_slice(&time.to_le_bytes()));
        out.extend_from_slice(self.key);
        out.extend_from_slice(self.image);
    }

    #[inline]
    pub(super) fn decode(body: &'a [u8]) -> Option<Self> {
        let (shelf, rest) = body.split_first_chunk()?;
        let (shape, mut rest) = rest.split_first_chunk()?;
        let (shape, mut alarms) = (u32::from_le_bytes(*shape), [None; 2]);
        for (alarm, bit) in alarms.iter_mut().zip(30..) {
            if shape >> bit & 1 == 1 {
                *alarm = Some(i64::from_le_bytes(*rest.split_off(..8)?.first_chunk()?));
            }
        }
        let (key, image) = rest.split_at_checked((shape & ((1 << 30) - 1)) as usize)?;
        Some(Entry { shelf: u32::from_le_bytes(*shelf), key, alarms, image })
    }
}
