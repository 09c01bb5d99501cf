//! Where encoded bytes go, and how MessagePack spells integers and lengths.
//!
//! A length always takes its shortest form, so it has exactly one spelling.

use rmp::Marker;

use super::error::{Cause, CodecError};

/// The kinds of item that begin with their length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Header {
    Str,
    Bin,
    Array,
    Map,
}

/// A buffer that the encoder appends to.
pub(super) trait Output {
    fn put(&mut self, bytes: &[u8]);

    /// How many bytes have been put.
    fn position(&self) -> usize;

    /// Moves the last `count` bytes back to `start`, ahead of what was there.
    fn move_back(&mut self, count: usize, start: usize);

    #[inline(always)]
    fn put_marker(&mut self, marker: Marker) {
        self.put(&[marker.to_u8()]);
    }

    /// Puts a marker and up to eight bytes, with one check for room.
    #[inline(always)]
    fn put_marked<const N: usize>(&mut self, marker: Marker, payload: [u8; N]) {
        let mut item = [marker.to_u8(); 9];
        item[1..=N].copy_from_slice(&payload);
        self.put(&item[..=N]);
    }

    #[inline]
    fn put_shortest_unsigned(&mut self, n: u64) {
        match n {
            0..0x80 => self.put_marker(Marker::FixPos(n as u8)),
            0x80..0x100 => self.put_marked(Marker::U8, [n as u8]),
            0x100..0x1_0000 => self.put_marked(Marker::U16, (n as u16).to_be_bytes()),
            0x1_0000..0x1_0000_0000 => self.put_marked(Marker::U32, (n as u32).to_be_bytes()),
            _ => self.put_marked(Marker::U64, n.to_be_bytes()),
        }
    }

    #[inline]
    fn put_shortest_signed(&mut self, n: i64) {
        match n {
            0.. => self.put_shortest_unsigned(n as u64),
            -0x20..0 => self.put_marker(Marker::FixNeg(n as i8)),
            -0x80..-0x20 => self.put_marked(Marker::I8, [n as u8]),
            -0x8000..-0x80 => self.put_marked(Marker::I16, (n as i16).to_be_bytes()),
            -0x8000_0000..-0x8000 => self.put_marked(Marker::I32, (n as i32).to_be_bytes()),
            _ => self.put_marked(Marker::I64, n.to_be_bytes()),
        }
    }

    #[inline(always)]
    fn put_header(&mut self, header: Header, len: usize) -> Result<(), CodecError> {
        use Header::{Array, Bin, Map, Str};

        let len = u32::try_from(len).map_err(|_| CodecError::new(Cause::TooLong))?;
        let (one, two, four) = (len as u8, (len as u16).to_be_bytes(), len.to_be_bytes());
        match (header, len) {
            (Str, 0..32) => self.put_marker(Marker::FixStr(one)),
            (Str, 32..0x100) => self.put_marked(Marker::Str8, [one]),
            (Str, 0x100..0x1_0000) => self.put_marked(Marker::Str16, two),
            (Str, _) => self.put_marked(Marker::Str32, four),
            (Bin, 0..0x100) => self.put_marked(Marker::Bin8, [one]),
            (Bin, 0x100..0x1_0000) => self.put_marked(Marker::Bin16, two),
            (Bin, _) => self.put_marked(Marker::Bin32, four),
            (Array, 0..16) => self.put_marker(Marker::FixArray(one)),
            (Array, 16..0x1_0000) => self.put_marked(Marker::Array16, two),
            (Array, _) => self.put_marked(Marker::Array32, four),
            (Map, 0..16) => self.put_marker(Marker::FixMap(one)),
            (Map, 16..0x1_0000) => self.put_marked(Marker::Map16, two),
            (Map, _) => self.put_marked(Marker::Map32, four),
        }
        Ok(())
    }

    /// Puts a header before the bytes from `start` on, whose length was not known ahead.
    fn insert_header(
        &mut self,
        start: usize,
        header: Header,
        len: usize,
    ) -> Result<(), CodecError> {
        let end = self.position();
        self.put_header(header, len)?;
        self.move_back(self.position() - end, start);
        Ok(())
    }

    #[inline(always)]
    fn put_str(&mut self, text: &str) -> Result<(), CodecError> {
        // Only the common case is inline, which keeps callers small enough to inline too.
        if text.len() < 32 {
            self.put_marker(Marker::FixStr(text.len() as u8));
        } else {
            self.put_long_str_header(text.len())?;
        }
        self.put(text.as_bytes());
        Ok(())
    }

    #[inline(never)]
    fn put_long_str_header(&mut self, len: usize) -> Result<(), CodecError> {
        self.put_header(Header::Str, len)
    }
}

impl Output for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn position(&self) -> usize {
        self.len()
    }

    fn move_back(&mut self, count: usize, start: usize) {
        self[start..].rotate_right(count);
    }
}

/// A borrowed buffer that only counts once it is full, so that filling it cannot fail.
pub(super) struct Bounded<'a> {
    buffer: &'a mut [u8],
    position: usize,
}

impl<'a> Bounded<'a> {
    #[inline(always)]
    pub(super) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, position: 0 }
    }

    /// Everything that was put, unless it did not fit.
    #[inline(always)]
    pub(super) fn complete(&self) -> Option<&[u8]> {
        self.buffer.get(..self.position)
    }
}

impl Output for Bounded<'_> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        let end = self.position.saturating_add(bytes.len());
        if let Some(room) = self.buffer.get_mut(self.position..end) {
            room.copy_from_slice(bytes);
        }
        self.position = end;
    }

    #[inline]
    fn position(&self) -> usize {
        self.position
    }

    fn move_back(&mut self, count: usize, start: usize) {
        if let Some(tail) = self.buffer.get_mut(start..self.position) {
            tail.rotate_right(count);
        }
    }
}
