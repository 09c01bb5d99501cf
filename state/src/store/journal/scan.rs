//! One segment of the journal, mapped, and where its whole blocks end.

use std::ops::Range;
use std::path::PathBuf;

use super::entry::{Heading, decode_inputs};
use crate::disk::Mapping;
use crate::error::{Error, Result};
use crate::log::{SegmentId, payload_at};
use crate::store::StateInfo;
use crate::store::directory::Directory;

const WAY_OUT: &str = "put the journal's file back, or give up the events after the \
    newest checkpoint: make a savepoint of it with `swiftrill savepoint`, and name that in \
    `Config::start_from` with a new state directory";

pub(super) fn damaged(path: PathBuf, offset: usize, cause: &str) -> Error {
    Error::Damaged { path, offset: offset as u64, cause: cause.into(), way_out: WAY_OUT.into() }
}

pub(super) struct Segment {
    pub(super) id: SegmentId,
    pub(super) path: PathBuf,
    map: Box<dyn Mapping>,
}

/// A block whose checksums hold.
#[derive(Clone)]
pub(super) struct Whole {
    pub(super) numbers: Range<u64>,
    /// Where its entries lie in the segment. The next block begins at the end.
    pub(super) entries: Range<usize>,
}

impl Segment {
    pub(super) fn map(dir: &Directory, id: SegmentId) -> Result<Self> {
        let path = id.path(dir.path());
        let map = dir.disk().map(&path, u64::MAX).map_err(Error::io("map", &path))?;
        Ok(Segment { id, path, map })
    }

    /// It comes before any use of the bytes, so that a failing disk gives an error.
    pub(super) fn fault_in(&self) -> Result<()> {
        self.map.read(0..self.map.size()).map(drop).map_err(Error::io("read", &self.path))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        self.map.bytes()
    }

    fn heading_at(&self, offset: usize) -> Option<(Heading<'_>, Range<usize>)> {
        let payload = payload_at(self.bytes(), self.id, offset)?;
        let mut rest = &self.bytes()[payload.clone()];
        Some((Heading::take(&mut rest)?, payload.end - rest.len()..payload.end))
    }

    /// The block at `offset`, if it is whole and begins with entry `first`.
    pub(super) fn block_at(&self, offset: usize, first: u64) -> Option<Whole> {
        let (heading, entries) = self.heading_at(offset).filter(|it| it.0.first == first)?;
        Some(Whole { numbers: first..first + heading.count, entries })
    }

    pub(super) fn encoded_inputs(&self) -> &[u8] {
        self.heading_at(0).map_or(&[], |(heading, _)| heading.inputs)
    }

    pub(super) fn inputs(&self) -> Result<Vec<StateInfo>> {
        let inputs = decode_inputs(self.encoded_inputs());
        inputs.ok_or_else(|| damaged(self.path.clone(), 0, "its first block is not whole"))
    }

    /// The last block before a torn one or the end.
    pub(super) fn last_block(&self) -> Result<Option<Whole>> {
        self.fault_in()?;
        let next = |block: &Whole| self.block_at(block.entries.end, block.numbers.end);
        let last = std::iter::successors(self.block_at(0, self.id.number), next).last();
        let end = last.as_ref().map_or(0, |block| block.entries.end);
        // A later block proves that this one was synced. It may also have landed just now.
        let has_later = (end + 1..self.bytes().len()).any(|at| self.heading_at(at).is_some());
        if has_later && self.heading_at(end).is_none() {
            return Err(damaged(self.path.clone(), end, "block checksum mismatch"));
        }
        Ok(last)
    }
}
