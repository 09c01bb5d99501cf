//! An input as UTF-8 text, cut into blocks of whole records.
//!
//! Offsets and checksums are those of the decoded text, so resuming reads the input again from its
//! start. That is also what proves that the part already consumed has not changed.

use super::cells::Splitter;
use super::decoded::{Bytes, Decoded, Supply};
use super::disk::DiskFile;
use super::disk_reader::{DiskReader, OVERWRITTEN};
use super::error::{cannot, in_file};
use super::scan::{self, Chunk};
use super::survey::{OPENING_BYTES, Rereading};
use crate::BoxError;
use crate::connectors::background::lock;
use encoding_rs::Encoding;
use memchr::{memchr, memchr_iter, memrchr2};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// How much to read at once when the text is only scanned.
pub(super) const SCAN_BYTES: usize = 64 << 10;

/// In files that were joined, each one's is left in the middle of the text.
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// How much is kept of a record that is too long.
pub(super) const SAMPLE_BYTES: usize = 1 << 10;

/// A place between two records of a file, with what is needed to recognise the file again.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct FilePosition {
    pub offset: u64,
    /// The CRC-32 of the text before `offset`.
    checksum: u32,
    /// The rest of this line belongs to a record that was refused for its length.
    skipping: bool,
    pub ended: bool,
}

impl FilePosition {
    pub fn after(self, bytes: &[u8]) -> Self {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        let offset = self.offset + bytes.len() as u64;
        FilePosition { offset, checksum: hasher.finalize(), ..FilePosition::default() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct TextOptions {
    /// The encoding of a file with no byte-order mark.
    pub encoding: &'static Encoding,
    pub max_record_bytes: usize,
}

/// Some whole records.
pub(super) struct Block {
    pub text: String,
    /// Where `text` has U+FFFD in place of malformed bytes, in ascending order.
    pub malformed: Vec<usize>,
    /// The text is instead the start of one record that is over the limit.
    pub is_oversized: bool,
    pub start: FilePosition,
    pub end: FilePosition,
    pub first_line: u64,
}

impl Block {
    pub fn line_at(&self, at: usize) -> u64 {
        self.first_line + count_lines(&self.text.as_bytes()[..at])
    }
}

pub(super) struct Text {
    pub path: PathBuf,
    /// `None` for a pipe.
    pub file: Option<Arc<DiskFile>>,
    pub rereading: Rereading,
    pub keeps_opening: bool,
    options: TextOptions,
    /// Read, but not yet handed out. It starts at `position`, on `line`.
    unread: Decoded,
    position: FilePosition,
    line: u64,
}

impl Text {
    pub fn of_pipe(path: &Path, bytes: Bytes, options: TextOptions) -> Self {
        let (unread, position) = (Decoded::new(bytes, options.encoding), FilePosition::default());
        let (rereading, keeps_opening) = (Rereading::Opening(Arc::default()), false);
        Text {
            path: path.to_owned(),
            file: None,
            rereading,
            keeps_opening,
            options,
            unread,
            position,
            line: 1,
        }
    }

    pub fn of_file(path: &Path, file: &Arc<DiskFile>, options: TextOptions) -> Self {
        let bytes = Box::new(DiskReader::new(Arc::clone(file)));
        let mut text = Text { file: Some(Arc::clone(file)), ..Text::of_pipe(path, bytes, options) };
        if !file.is_followed {
            text.rereading = Rereading::Whole(Arc::clone(file));
        }
        text
    }

    /// The same text from its beginning, unless it is a pipe's.
    pub fn reopened(&self) -> Option<Self> {
        Some(Text::of_file(&self.path, self.file.as_ref()?, self.options))
    }

    pub fn position(&self) -> FilePosition {
        self.position
    }

    /// A copy of the first lines, and whether they are all that there is so far.
    pub fn head(&mut self) -> Result<(Block, Supply), BoxError> {
        let (mut wanted, most) = (SCAN_BYTES, self.options.max_record_bytes);
        let (len, supply) = loop {
            match (self.fill(wanted)?, self.whole_records(None)) {
                (Supply::Enough, 0) if wanted <= most => wanted *= 2,
                (Supply::Enough, 0) => break (self.unread.text.len(), Supply::Enough),
                (Supply::Ended, _) => break (self.unread.text.len(), Supply::Ended),
                (supply, len) => break (len, supply),
            }
        };
        let head = Block {
            text: self.unread.text[..len].to_owned(),
            malformed: self.unread.malformed_before(len).to_vec(),
            is_oversized: wanted > most && self.whole_records(None) == 0 && len > most,
            start: self.position,
            end: self.position,
            first_line: self.line,
        };
        Ok((head, supply))
    }

    /// Moves to a checkpointed position, or says how the text differs from what it was taken in.
    pub fn resume(&mut self, at: FilePosition) -> Result<Result<(), &'static str>, BoxError> {
        let supply = self.skip_to(at.offset)?;
        Ok(if self.position.offset < at.offset && supply != Supply::Enough {
            Err("it is shorter than what was already read")
        } else if (self.position.offset, self.position.checksum) != (at.offset, at.checksum) {
            Err("the part that was already read is different now")
        } else if at.ended && self.wait_for(1)? == Supply::Enough {
            Err("it has grown since it was read to its end")
        } else {
            self.position = at;
            Ok(())
        })
    }

    /// Moves forward to `offset`, or as near to it as there is text.
    pub fn skip_to(&mut self, offset: u64) -> Result<Supply, BoxError> {
        while self.position.offset < offset {
            let wanted = (offset - self.position.offset).min(SCAN_BYTES as u64) as usize;
            let supply = self.wait_for(wanted)?;
            // One byte more would tell a CR from a CRLF, so a piece ends before its last CR.
            let piece = &self.unread.text[..self.unread.text.floor_char_boundary(wanted)];
            match piece.strip_suffix('\r').filter(|rest| !rest.is_empty()).unwrap_or(piece).len() {
                0 => return Ok(supply),
                len => drop(self.take(len)),
            }
        }
        Ok(Supply::Enough)
    }

    /// Reads about `bytes` of whole records. Gives nothing if there is none yet, or after the block
    /// that ends the text.
    ///
    /// With a `delimiter`, records are CSV, where a quoted line break does not end one.
    pub fn next_block(
        &mut self,
        bytes: usize,
        delimiter: Option<u8>,
    ) -> Result<Option<Block>, BoxError> {
        if self.position.ended {
            return Ok(None);
        }
        let most = self.options.max_record_bytes.saturating_add(2);
        let mut wanted = self.unread.text.len() + bytes;
        loop {
            let supply = self.fill(wanted)?;
            let len = self.unread.text.len();
            if self.position.skipping && len > 0 {
                return Ok(Some(self.cut_long_line(false)));
            }
            match self.whole_records(delimiter) {
                whole if supply == Supply::Ended => return self.last_block(whole).map(Some),
                0 if len > most => return Ok(Some(self.cut_long_line(true))),
                0 if supply == Supply::Dry => return Ok(None),
                0 => wanted = (2 * len).min(most.saturating_add(1)),
                whole => return Ok(Some(self.take(whole))),
            }
        }
    }

    /// A file that was written to during the run may end in half a record, which is left out.
    fn last_block(&mut self, whole: usize) -> Result<Block, BoxError> {
        let is_written_to = |file: &Arc<DiskFile>| {
            !file.is_followed && file.version().is_ok_and(|now| now != file.first_version)
        };
        let again = self.reopened().filter(|it| it.file.as_ref().is_some_and(is_written_to));
        let mut block = self.take(if again.is_some() { whole } else { self.unread.text.len() });
        if let Some(mut again) = again {
            again.resume(self.position)?.map_err(|_| in_file(&self.path, OVERWRITTEN))?;
        }
        (self.position.ended, block.end.ended) = (true, true);
        Ok(block)
    }

    /// Passes over what there is of a line that is too long. Only its start is kept, to be shown.
    fn cut_long_line(&mut self, is_its_start: bool) -> Block {
        let mut block = self.take(line_len(self.unread.text.as_bytes()));
        self.position.skipping = !block.text.ends_with(['\n', '\r']);
        let shown = if is_its_start { block.text.floor_char_boundary(SAMPLE_BYTES) } else { 0 };
        (block.text, block.malformed) = (block.text[..shown].to_owned(), Vec::new());
        Block { is_oversized: is_its_start, end: self.position, ..block }
    }

    fn fill(&mut self, len: usize) -> Result<Supply, BoxError> {
        self.unread.fill(len).map_err(cannot("read", &self.path))
    }

    /// Like `fill`, but waits for a pipe. Only a start has to: it may block, and nothing wakes it.
    fn wait_for(&mut self, len: usize) -> Result<Supply, BoxError> {
        loop {
            match self.fill(len)? {
                Supply::Dry if self.file.is_none() => std::thread::sleep(Duration::from_millis(1)),
                _ if self.unread.text.len() >= len => return Ok(Supply::Enough),
                supply => return Ok(supply),
            }
        }
    }

    fn take(&mut self, len: usize) -> Block {
        let (start, first_line) = (self.position, self.line);
        let (text, malformed) = self.unread.take(len);
        if let Rereading::Opening(opening) = &self.rereading
            && self.keeps_opening
            && let Some(room) = (OPENING_BYTES as u64).checked_sub(start.offset)
        {
            lock(opening).push_str(&text[..text.ceil_char_boundary(room as usize)]);
        }
        let splits_crlf = text.ends_with('\r') && self.unread.text.starts_with('\n');
        self.line += count_lines(text.as_bytes()) - u64::from(splits_crlf);
        self.position = start.after(text.as_bytes());
        Block { text, malformed, is_oversized: false, start, end: self.position, first_line }
    }

    /// How many of the unread bytes make up whole records.
    fn whole_records(&self, delimiter: Option<u8>) -> usize {
        // A final CR may be the first half of a CRLF.
        let text = self.unread.text.strip_suffix('\r').unwrap_or(&self.unread.text);
        let lines = &text[..memrchr2(b'\n', b'\r', text.as_bytes()).map_or(0, |at| at + 1)];
        match delimiter.filter(|_| memchr(b'"', lines.as_bytes()).is_some()) {
            Some(delimiter) => Splitter::new(delimiter).whole_records(lines),
            None => lines.len(),
        }
    }
}

/// The length of the first line of `bytes`, with its line break.
#[inline]
pub(super) fn line_len(bytes: &[u8]) -> usize {
    after_line_break(bytes, scan::find(bytes, 0, Chunk::line_breaks)).min(bytes.len())
}

/// Steps over the LF, CRLF or CR at `at`.
#[inline]
pub(super) fn after_line_break(bytes: &[u8], at: usize) -> usize {
    at + 1 + usize::from(matches!(bytes[at..], [b'\r', b'\n', ..]))
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_crs = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_crs.count()) as u64
}
