//! Notes which entries a replay is processing, so that the next knows where this one died.
//!
//! It is never synced: it must outlive the process, and a power cut is no event's fault.

use std::fmt;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::PathBuf;

use crate::disk::Appender;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::store::directory::Directory;

const TRAIL_FILE: &str = ".replay";
const MARK_BYTES: usize = 32;
/// Past this many marks the file is begun anew.
const MOST_MARKS: usize = 1 << 15;

/// The entries that were being processed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrailMark {
    /// Their numbers.
    pub entries: Range<u64>,
    /// How many processes have died at just these, if this mark is the last.
    pub deaths: u64,
}

impl TrailMark {
    fn encode(&self) -> Vec<u8> {
        let mut bytes =
            [self.entries.start, self.entries.end, self.deaths].map(u64::to_le_bytes).concat();
        bytes.extend(u64::from(crc32fast::hash(&bytes)).to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8; MARK_BYTES]) -> Option<Self> {
        let field = |place: usize| u64::from_le_bytes(bytes.as_chunks().0[place]);
        let mark = TrailMark { entries: field(0)..field(1), deaths: field(2) };
        (mark.encode() == bytes).then_some(mark)
    }
}

/// The trail of one replay.
pub struct Trail {
    dir: Directory,
    path: PathBuf,
    file: Option<Box<dyn Appender>>,
    marks: usize,
}

impl Store {
    /// A new trail, and the last mark of a replay that did not finish.
    ///
    /// # Errors
    ///
    /// [`Error::Io`].
    pub fn open_trail(&self) -> Result<(Trail, Option<TrailMark>)> {
        let path = self.dir.path().join(TRAIL_FILE);
        let last = match self.dir.disk().map(&path, u64::MAX) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            map => {
                let map = map.map_err(Error::io("map", &path))?;
                let bytes = map.read(0..map.size()).map_err(Error::io("read", &path))?;
                bytes.as_chunks().0.last().and_then(TrailMark::decode)
            }
        };
        Ok((Trail { dir: self.dir.clone(), path, file: None, marks: 0 }, last))
    }
}

impl Trail {
    /// When it returns, the mark outlives this process.
    ///
    /// # Errors
    ///
    /// [`Error::Io`].
    pub fn mark(&mut self, mark: &TrailMark) -> Result<()> {
        let mut file = match self.file.take().filter(|_| !self.marks.is_multiple_of(MOST_MARKS)) {
            Some(file) => file,
            None => {
                self.erase()?;
                self.dir.disk().create(&self.path).map_err(Error::io("create", &self.path))?
            }
        };
        let written = file.append(mark.encode()).and_then(|()| file.flush());
        while file.take_written().is_some() {}
        (self.file, self.marks) = (Some(file), self.marks + 1);
        written.map_err(Error::io("write", &self.path))
    }

    /// Says that the replay has finished.
    ///
    /// # Errors
    ///
    /// [`Error::Io`].
    pub fn erase(&mut self) -> Result<()> {
        self.file = None;
        self.dir.remove(&self.path)
    }
}

impl fmt::Debug for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trail").field(&self.path).finish()
    }
}
