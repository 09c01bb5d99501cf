//! Finds bytes 32 at a time. Cells and lines are too short for a call to `memchr` each to pay.

use wide::u8x32;

pub(super) const WIDTH: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Chunk(u8x32);

impl Chunk {
    /// Past the end of `bytes` it has line feeds.
    #[inline(always)]
    pub fn at(bytes: &[u8], start: usize) -> Self {
        let rest = &bytes[start..];
        Chunk(u8x32::from_array(rest.first_chunk().copied().unwrap_or_else(|| padded(rest))))
    }

    /// A bit for each place that has `byte`, the lowest for the first.
    #[inline(always)]
    pub fn places_of(self, byte: u8) -> u32 {
        self.0.simd_eq(u8x32::splat(byte)).to_bitmask()
    }

    #[inline(always)]
    pub fn line_breaks(self) -> u32 {
        self.places_of(b'\n') | self.places_of(b'\r')
    }

    #[inline(always)]
    pub fn controls(self) -> u32 {
        Chunk(self.0 & u8x32::splat(!0x1f)).places_of(0)
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; WIDTH] {
    let mut chunk = [b'\n'; WIDTH];
    chunk[..bytes.len()].copy_from_slice(bytes);
    chunk
}

/// The first place from `start` on that is `wanted`, or the end. Line feeds must be wanted.
#[inline(always)]
pub(super) fn find(bytes: &[u8], mut start: usize, wanted: impl Fn(Chunk) -> u32) -> usize {
    loop {
        match wanted(Chunk::at(bytes, start)) {
            0 => start += WIDTH,
            places => return start + places.trailing_zeros() as usize,
        }
    }
}
