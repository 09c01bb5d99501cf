//! Reads the bytes of a [`DiskFile`], and goes on in its rotated copy if they have moved there.
//!
//! Whenever the file has changed, the bytes last read are looked at again, so no read goes on from
//! an offset that has come to mean something else.

use super::decoded::Bytes;
use super::disk::{DiskFile, Identity, Version};
use super::paths::{Siblings, unpacked};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

const TAIL_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    CutShort,
    Removed,
}

/// Reads a file from its start. At the end of one that is still followed it gives `WouldBlock`.
pub(super) struct DiskReader {
    file: Arc<DiskFile>,
    /// Where the rest of the bytes are, once the file was cut short by a rotation.
    copy: Option<Bytes>,
    version: Version,
    offset: u64,
    /// The length and the CRC-32 of some bytes just before `offset`.
    tail: (usize, u32),
}

impl DiskReader {
    pub fn new(file: Arc<DiskFile>) -> Self {
        DiskReader { version: file.first_version, file, copy: None, offset: 0, tail: (0, 0) }
    }

    fn tail_start(&self) -> u64 {
        self.offset - self.tail.0 as u64
    }

    fn reads_tail(&self, mut bytes: impl Read) -> bool {
        let mut tail = vec![0; self.tail.0];
        bytes.read_exact(&mut tail).is_ok() && crc32fast::hash(&tail) == self.tail.1
    }

    fn has_tail(&self, mut file: &File) -> bool {
        file.seek(SeekFrom::Start(self.tail_start())).is_ok() && self.reads_tail(file)
    }

    /// What follows the bytes that were read, in the first copy made since that has them.
    fn rest_in_copy(&self) -> Option<Bytes> {
        let (path, head) = (self.file.path(), self.file.head_and_limit().0.unwrap_or_default());
        if self.offset == 0 && head.is_empty() {
            return None;
        }
        let rest_in = |(path, metadata): &(PathBuf, Metadata)| {
            let open = || Some(unpacked(path, Identity::of(metadata).open(path).ok()?));
            let mut bytes = open().filter(|_| open().is_some_and(|it| begins_with(it, &head)))?;
            io::copy(&mut bytes.by_ref().take(self.tail_start()), &mut io::sink()).ok()?;
            self.reads_tail(&mut bytes).then_some(bytes)
        };
        // Every generation may begin with the same header, so the watcher's word comes first, even
        // if that copy is being renamed.
        let named = self.file.copy().and_then(|copy| {
            Siblings::search_copies(&path, |copies| {
                copies.iter().find(|(_, it)| Identity::of(it) == copy).and_then(rest_in)
            })
        });
        if named.is_some() {
            return named;
        }
        Siblings::search_copies(&path, |copies| {
            let recent =
                copies.partition_point(|(_, it)| it.modified().ok() >= self.version.modified);
            // The log may have been written to between the copying and the cut.
            let (recent, older) = copies.split_at(recent);
            let older = older.first().filter(|_| self.version.bytes > self.offset);
            recent.iter().rev().chain(older).find_map(rest_in)
        })
    }

    /// The watcher stops tracking a file that has rested, and later rotations may still rename it.
    fn hold_under_new_name(&self) -> bool {
        let found = Siblings::search_copies(&self.file.path(), |copies| {
            let (path, _) = copies.iter().find(|(_, it)| Identity::of(it) == self.file.identity)?;
            self.file.moved_to(path);
            self.file.hold_open(true);
            self.file.version().ok()
        });
        found.is_some()
    }

    /// Gives nothing if the file is no longer a continuation of what was read.
    fn read_on(
        &self,
        mut file: &File,
        head: &[u8],
        is_vouched: bool,
        buffer: &mut [u8],
    ) -> io::Result<Option<(usize, Version)>> {
        file.seek(SeekFrom::Start(self.offset))?;
        let read = file.read(buffer)?;
        // After the read, so that it covers those bytes too.
        let version = Version::of(&file.metadata()?);
        let has_head =
            |mut file: &File| head.is_empty() || file.rewind().is_ok() && begins_with(file, head);
        let is_intact = match self.offset {
            _ if is_vouched => has_head(file),
            0 if !head.is_empty() => has_head(file),
            _ if version == self.version => true,
            _ => version.bytes >= self.version.bytes && self.has_tail(file) && has_head(file),
        };
        Ok((is_intact && !self.file.is_cut()).then_some((read, version)))
    }

    /// Goes on in the copy that a rotation has made, or else ends if nothing is known to be lost.
    fn read_after_loss(&mut self, buffer: &mut [u8], how: Loss) -> io::Result<usize> {
        self.file.retire();
        // The watcher itself takes up the copies of a log that it last saw empty.
        if self.file.is_cut()
            && self.offset == 0
            && self.file.head_and_limit().0.is_some_and(|it| it.is_empty())
        {
            return Ok(0);
        }
        let unread = self.version.bytes.saturating_sub(self.offset);
        let Some(copy) = self.rest_in_copy() else {
            let how = if how == Loss::Removed { "removed" } else { "cut short" };
            let error = || io::Error::other(format!("it was {how} with {unread} bytes unread"));
            return if unread == 0 { Ok(0) } else { Err(error()) };
        };
        self.copy.insert(copy).read(buffer)
    }
}

impl Read for DiskReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(copy) = &mut self.copy {
            return copy.read(buffer);
        }
        // Before the read, or what is written between the two would be missed.
        let is_followed = self.file.is_followed;
        let is_complete = !is_followed || self.file.is_retired();
        let (head, limit) = self.file.head_and_limit();
        if head.as_deref() == Some(&[]) && self.offset == 0 && !is_complete {
            return Err(ErrorKind::WouldBlock.into());
        }
        let head = head.unwrap_or_default();
        let limit = limit.filter(|_| !is_complete);
        // All that was read, and that may be read now, is in `head`.
        let is_vouched = limit.is_some_and(|it| self.offset <= it);
        let room = limit.map(|it| it.saturating_sub(self.offset) as usize);
        let room = room.unwrap_or(usize::MAX).min(buffer.len());
        let mut outcome =
            self.file.with_file(|file| self.read_on(file, &head, is_vouched, &mut buffer[..room]));
        if is_followed && is_complete && outcome.is_err() && self.hold_under_new_name() {
            outcome = self.file.with_file(|file| self.read_on(file, &head, is_vouched, buffer));
        }
        let (read, version) = match outcome {
            Ok(Some(found)) => found,
            // Only the watcher can tell its copy from an older one with the same header.
            Ok(None) if is_vouched => (0, self.version),
            Ok(None) if is_followed => return self.read_after_loss(buffer, Loss::CutShort),
            Ok(None) => return Err(io::Error::other(OVERWRITTEN)),
            Err(error) if !is_followed || error.kind() != ErrorKind::NotFound => return Err(error),
            Err(_) if is_complete => return self.read_after_loss(buffer, Loss::Removed),
            // The watcher has yet to say where it went.
            Err(_) => (0, self.version),
        };
        self.version = version;
        if read == 0 {
            return if is_complete { Ok(0) } else { Err(ErrorKind::WouldBlock.into()) };
        }
        let tail = &buffer[read.saturating_sub(TAIL_BYTES)..read];
        self.tail = (tail.len(), crc32fast::hash(tail));
        self.offset += read as u64;
        self.file.note_read(self.offset);
        Ok(read)
    }
}

fn begins_with(mut bytes: impl Read, head: &[u8]) -> bool {
    let mut first = vec![0; head.len()];
    bytes.read_exact(&mut first).is_ok() && first == head
}

pub(super) const OVERWRITTEN: &str =
    "it changed while being read, other than by growing; wait until it is complete, or read a copy";
