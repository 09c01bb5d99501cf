//! A file as UTF-8 text, cut into blocks of whole records.
//!
//! Offsets and checksums are those of the decoded text, so resuming reads the file again from its
//! start. That is also what proves that the part already consumed has not changed.
//!
//! No file stays open between two reads, so a job may have any number of them.

use super::cells::Splitter;
use super::error::{at_line, cannot, changed, in_file};
use crate::BoxError;
use encoding_rs::Encoding;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr, memchr_iter, memchr2, memrchr2};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// How much to read at once when the text is only scanned.
pub(super) const SCAN_BYTES: usize = 64 << 10;

/// A place between two records of a file, with what is needed to recognise the file again.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FilePosition {
    pub(super) offset: u64,
    /// The CRC-32 of the text before `offset`.
    checksum: u32,
    pub(super) ended: bool,
}

impl FilePosition {
    pub(super) fn after(self, bytes: &[u8]) -> Self {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        let offset = self.offset + bytes.len() as u64;
        FilePosition { offset, checksum: hasher.finalize(), ended: false }
    }
}

#[derive(Clone, Copy)]
pub(super) struct TextOptions {
    /// The encoding of a file with no byte-order mark, unless it is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub max_record_bytes: usize,
}

impl TextOptions {
    pub fn too_long(&self) -> String {
        format!(
            "the record is longer than the limit of {} bytes; is a line break or a closing quote \
             missing?",
            self.max_record_bytes
        )
    }
}

/// Some whole records.
pub(super) struct Block {
    pub text: String,
    pub start: FilePosition,
    pub end: FilePosition,
    first_line: u64,
}

impl Block {
    pub fn line_at(&self, at: usize) -> u64 {
        self.first_line + count_lines(&self.text.as_bytes()[..at])
    }
}

pub(super) struct Text {
    path: PathBuf,
    options: TextOptions,
    decoder: DecodeReaderBytes<Reopened, Vec<u8>>,
    /// Read, but not yet handed out. It starts at `position`, on `line`.
    unread: Vec<u8>,
    position: FilePosition,
    line: u64,
}

impl Text {
    pub fn open(path: &Path, options: TextOptions) -> Result<Self, BoxError> {
        let metadata = fs::metadata(path).map_err(cannot("read", path))?;
        if !metadata.is_file() {
            return Err(in_file(path, "it is a directory, a pipe or a device, not a file"));
        }
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(options.encoding)
            .bom_override(true)
            .strip_bom(true)
            // Passing through would leave a named encoding in force after a UTF-8 mark.
            .utf8_passthru(options.encoding.is_none())
            .build(Reopened { path: path.to_owned(), version: Version::of(&metadata), offset: 0 });
        let position = FilePosition::default();
        Ok(Text { path: path.to_owned(), options, decoder, unread: Vec::new(), position, line: 1 })
    }

    pub fn position(&self) -> FilePosition {
        self.position
    }

    /// Moves to a checkpointed position, provided that the file is still the one it was taken in.
    pub fn resume(&mut self, at: FilePosition) -> Result<(), BoxError> {
        self.skip_to(at.offset)?;
        let change = if self.position.offset < at.offset {
            "it is shorter than what was already read"
        } else if self.position.checksum != at.checksum {
            "the part that was already read is different now"
        } else if at.ended && !self.fill(1)? {
            "it has grown since it was read to its end"
        } else {
            self.position = at;
            return Ok(());
        };
        Err(changed(&self.path, change))
    }

    /// Moves forward to `offset`, or as far as there is text.
    pub fn skip_to(&mut self, offset: u64) -> Result<(), BoxError> {
        while self.position.offset < offset {
            let wanted = (offset - self.position.offset).min(SCAN_BYTES as u64) as usize;
            self.fill(wanted + 1)?;
            if self.unread.is_empty() {
                break;
            }
            let len = wanted.min(self.unread.len());
            self.advance(len);
            self.unread.drain(..len);
        }
        self.unread.shrink_to_fit();
        Ok(())
    }

    /// Reads about `bytes` of whole records, or `None` after the block that ends the file.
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
        let mut wanted = self.unread.len() + bytes;
        let (len, ended) = loop {
            if self.fill(wanted)? {
                break (self.unread.len(), true);
            }
            match self.whole_records(delimiter)? {
                0 if wanted > self.options.max_record_bytes.saturating_add(2) => {
                    return Err(at_line(&self.path, self.line, self.options.too_long()));
                }
                0 => wanted *= 2,
                len => break (len, false),
            }
        };
        let (start, first_line) = (self.position, self.line);
        self.advance(len);
        self.position.ended = ended;
        let rest = self.unread.split_off(len);
        let text = String::from_utf8(std::mem::replace(&mut self.unread, rest))
            .map_err(|e| self.not_utf8(first_line, e.as_bytes(), e.utf8_error()))?;
        Ok(Some(Block { text, start, end: self.position, first_line }))
    }

    /// Reads until `len` bytes are unread. Returns whether the file ended first.
    fn fill(&mut self, len: usize) -> Result<bool, BoxError> {
        let missing = len.saturating_sub(self.unread.len());
        self.unread.reserve(missing);
        let read = self.decoder.by_ref().take(missing as u64).read_to_end(&mut self.unread);
        Ok(read.map_err(|e| cannot("read", &self.path)(e))? < missing)
    }

    fn advance(&mut self, len: usize) {
        let (passed, rest) = self.unread.split_at(len);
        let splits_crlf = passed.ends_with(b"\r") && rest.starts_with(b"\n");
        self.line += count_lines(passed) - u64::from(splits_crlf);
        self.position = self.position.after(passed);
    }

    /// How many of the unread bytes make up whole records.
    fn whole_records(&self, delimiter: Option<u8>) -> Result<usize, BoxError> {
        // A final CR may be the first half of a CRLF.
        let bytes = self.unread.strip_suffix(b"\r").unwrap_or(&self.unread);
        let lines = &bytes[..memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1)];
        let (Some(delimiter), Some(_)) = (delimiter, memchr(b'"', lines)) else {
            return Ok(lines.len());
        };
        let text = str::from_utf8(lines).map_err(|e| self.not_utf8(self.line, lines, e))?;
        Ok(Splitter::new(delimiter).whole_records(text))
    }

    fn not_utf8(&self, first_line: u64, bytes: &[u8], error: std::str::Utf8Error) -> BoxError {
        let line = first_line + count_lines(&bytes[..error.valid_up_to()]);
        let cause = "this is not UTF-8 text; unpack the file, save it as UTF-8 CSV or JSON Lines, or name its \
                     encoding, such as windows-1252";
        at_line(&self.path, line, cause)
    }
}

/// The length of the first line of `bytes`, with its line break.
pub(super) fn line_len(bytes: &[u8]) -> usize {
    memchr2(b'\n', b'\r', bytes).map_or(bytes.len(), |at| after_line_break(bytes, at))
}

/// Steps over the LF, CRLF or CR at `at`.
#[inline]
pub(super) fn after_line_break(bytes: &[u8], at: usize) -> usize {
    at + 1 + usize::from(matches!(bytes[at..], [b'\r', b'\n', ..]))
}

fn count_lines(bytes: &[u8]) -> u64 {
    let lone_crs = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_crs.count()) as u64
}

/// A file that is opened anew for each read.
struct Reopened {
    path: PathBuf,
    version: Version,
    offset: u64,
}

/// What differs once a file has been written to or replaced.
#[derive(PartialEq)]
struct Version {
    identity: (u64, u64),
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Version {
    fn of(metadata: &Metadata) -> Self {
        Version {
            identity: identity(metadata),
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let read = file.read(buffer)?;
        // After the read, so that it covers those bytes too. Growth is refused as well: it cannot
        // be told from a longer rewrite, and may end in half a row.
        if Version::of(&file.metadata()?) != self.version {
            return Err(io::Error::other(
                "it changed while being read; wait until it is complete, or read a copy",
            ));
        }
        self.offset += read as u64;
        Ok(read)
    }
}

#[cfg(unix)]
fn identity(metadata: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(not(unix))]
fn identity(metadata: &Metadata) -> (u64, u64) {
    let created =
        metadata.created().ok().and_then(|t| t.duration_since(std::time::UNIX_EPOCH).ok());
    created.map_or((0, 0), |age| (age.as_secs(), age.subsec_nanos().into()))
}
