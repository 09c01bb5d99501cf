//! Gathers long runs of bytes into aligned buffers, for writes that go round the page cache.
//!
//! Those take a twentieth of the processor time of buffered ones, and leave the host's cache alone.
//! No page is written both ways at once: only whole pages are staged.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// A multiple of the sector size of any disk, and of any base page size.
pub(super) const ALIGNMENT: usize = 64 << 10;
const STAGE_BYTES: usize = 512 << 10;
/// Memory need only be aligned to a sector.
const MEMORY_ALIGNMENT: usize = 4 << 10;

/// The same file for direct writes, if its file system has them.
pub(super) fn reopen(path: &Path) -> Option<File> {
    OpenOptions::new().write(true).custom_flags(libc::O_DIRECT | libc::O_NOFOLLOW).open(path).ok()
}

/// Bytes that begin at an aligned address.
pub(super) struct Stage {
    /// Padding, and then the bytes. It never grows, so it never moves.
    buffer: Vec<u8>,
    start: usize,
}

impl Stage {
    pub fn new() -> Self {
        let mut buffer = Vec::<u8>::with_capacity(STAGE_BYTES + MEMORY_ALIGNMENT);
        let start = buffer.as_ptr().addr().wrapping_neg() % MEMORY_ALIGNMENT;
        buffer.resize(start, 0);
        Stage { buffer, start }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Takes what it has room for from the front of `bytes`, and says whether it is full.
    pub fn fill(&mut self, bytes: &mut &[u8]) -> bool {
        let room = STAGE_BYTES - self.bytes().len();
        let (taken, rest) = bytes.split_at(room.min(bytes.len()));
        self.buffer.extend_from_slice(taken);
        *bytes = rest;
        taken.len() == room
    }

    pub fn clear(&mut self) {
        self.buffer.truncate(self.start);
    }
}
