//! Finds the live puts of a log, in a given amount of memory.
//!
//! The increments are sorted by key group, a stretch at a time. Stretches that do not fit in
//! memory go to a scratch file, which is named as a segment and never listed or synced, so that
//! it is garbage after any crash. The compacted segment is in order already, and is read where
//! it lies. Each group is then sifted from all these runs.

use std::sync::atomic::{AtomicBool, Ordering};

use super::directory::Directory;
use super::sieve::Sieve;
use super::sorted_writer::SortedWriter;
use super::sorter::{Dropped, Part, Sorted};
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, BlockRef, Encoded, Extent, LogReader, Record, SegmentId, StateId};
use crate::log::{Block, decode};

/// With more runs than this in the scratch file, the sieve makes better use of the last one's
/// memory.
const FEW_RUNS: usize = 4;

/// A committed log, and the means to go through it.
pub(super) struct Merge {
    pub(super) dir: Directory,
    pub(super) compacted: Vec<Extent>,
    pub(super) increments: Vec<Extent>,
    pub(super) way_out: String,
    /// The states whose records are left out.
    pub(super) dropped: Vec<StateId>,
    pub(super) memory_bytes: usize,
}

impl Merge {
    /// What the buffers of a file that is being written may take.
    pub(super) fn buffer_bytes(&self) -> usize {
        self.memory_bytes / 8
    }

    pub(super) fn open(&self, extents: Vec<Extent>) -> Result<LogReader> {
        LogReader::open(self.dir.disk(), self.dir.path(), extents, self.way_out.clone())
    }

    pub(super) fn proceed(&self, cancel: &AtomicBool) -> Result<()> {
        // Where the CPUs are all busy, this keeps the pauses of the other threads short.
        std::thread::yield_now();
        match cancel.load(Ordering::Relaxed) {
            true => Err(Error::Cancelled { dir: self.dir.path().to_owned() }),
            false => Ok(()),
        }
    }

    /// Yields each live put with its group: by group, and oldest first within one.
    pub(super) fn run<E: From<Error>>(
        &self,
        scratch: SegmentId,
        cancel: &AtomicBool,
        mut each: impl FnMut(u16, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut dropped = Dropped::new(&self.dropped);
        let mut writer = SortedWriter::new(&self.dir, scratch, self.buffer_bytes());
        let (oldest, ends) = self.sort(&mut dropped, &mut writer, cancel)?;
        let spilled = writer.flush()?;
        let way_out = "check the disk, then restart the job".to_owned();
        let (disk, dir) = (self.dir.disk(), self.dir.path());
        let scratch_log = LogReader::open(disk, dir, Vec::from_iter(spilled), way_out)?;
        if spilled.is_some() {
            // The map outlives the name.
            self.dir.remove(&scratch.path(dir))?;
        }
        let scratch_blocks = scratch_log.blocks(&ALL_GROUPS)?;
        let base_log = self.open(self.compacted.clone())?;
        let base_blocks = base_log.blocks(&ALL_GROUPS)?;

        // Oldest first. The second has no blocks, and is given each group of `oldest` in turn.
        let mut runs = vec![Run::new(&base_log, &base_blocks), Run::new(&base_log, &[])];
        let place = |offset| scratch_blocks.partition_point(|block| block.offset() < offset);
        let run = |it: &[u64]| Run::new(&scratch_log, &scratch_blocks[place(it[0])..place(it[1])]);
        runs.extend(ends.windows(2).rev().map(run));

        let taken = self.buffer_bytes() + oldest.memory_bytes();
        let mut sieve = Sieve::new(self.memory_bytes.saturating_sub(taken));
        for group in ALL_GROUPS {
            runs[1].rest = oldest.group(group);
            let mut at = 0;
            while at < runs.len() {
                self.proceed(cancel)?;
                while at < runs.len() && !sieve.is_full() {
                    match runs[at].next(group)? {
                        Some(Encoded { record: Record::Put { address, .. }, .. })
                            if at == 0 && dropped.covers(&address, (0, 0)) => {}
                        Some(encoded) => sieve.add(&encoded),
                        None => at += 1,
                    }
                }
                // A group that overflows the sieve is read again for each further filling.
                for mut run in runs[at..].iter().cloned() {
                    self.proceed(cancel)?;
                    while let Some(encoded) = run.next(group)? {
                        sieve.strike(&encoded);
                    }
                }
                sieve.drain(|put| each(group, put))?;
            }
        }
        Ok(())
    }

    /// Returns the run that stays in memory, and the bounds of the others in the scratch file.
    fn sort(
        &self,
        dropped: &mut Dropped<'_>,
        scratch: &mut SortedWriter<'_>,
        cancel: &AtomicBool,
    ) -> Result<(Sorted, Vec<u64>)> {
        let log = self.open(self.increments.clone())?;
        let blocks = log.blocks(&ALL_GROUPS)?;
        let room = self.memory_bytes / 8 * 5;
        let (mut sorted, mut ends) = (Sorted::default(), vec![0]);
        let (mut parts, mut bytes) = (Vec::new(), 0);
        for (index, block) in blocks.iter().enumerate().rev() {
            self.proceed(cancel)?;
            for part in Part::of(&log, block, index + 1)?.into_iter().rev() {
                if bytes > 0 && bytes + part.len() > room {
                    sorted.fill(&log, &parts, dropped)?;
                    ends.push(spill(&sorted, scratch)?);
                    (parts, bytes) = (Vec::new(), 0);
                }
                bytes += part.len();
                parts.push(part);
            }
        }
        sorted.fill(&log, &parts, dropped)?;
        if bytes > room || ends.len() > FEW_RUNS {
            ends.push(spill(&std::mem::take(&mut sorted), scratch)?);
        }
        Ok((sorted, ends))
    }
}

/// Writes a run, and returns where it ends.
fn spill(sorted: &Sorted, scratch: &mut SortedWriter<'_>) -> Result<u64> {
    for group in ALL_GROUPS {
        let mut rest = sorted.group(group);
        while !rest.is_empty() {
            // Only what would stretch a block is taken apart.
            let first = (rest.len() > Block::SLACK_BYTES).then(|| decode(rest)).flatten();
            let records = first.map_or(rest, |encoded| encoded.bytes);
            scratch.push(group, records)?;
            rest = &rest[records.len()..];
        }
    }
    scratch.end_block()
}

/// A place in records that are in order of key group.
#[derive(Clone)]
struct Run<'a> {
    log: &'a LogReader,
    blocks: std::slice::Iter<'a, BlockRef>,
    block: Option<&'a BlockRef>,
    rest: &'a [u8],
}

impl<'a> Run<'a> {
    fn new(log: &'a LogReader, blocks: &'a [BlockRef]) -> Self {
        Self { log, blocks: blocks.iter(), block: None, rest: &[] }
    }

    /// The next record, if it is of `group`.
    #[inline(always)]
    fn next(&mut self, group: u16) -> Result<Option<Encoded<'a>>> {
        while self.rest.is_empty() {
            let Some(block) = self.blocks.next() else { return Ok(None) };
            (self.block, self.rest) = (Some(block), self.log.payload(block)?);
        }
        if let Some(encoded) = decode(self.rest)
            && let Record::Put { address, .. } | Record::Delete { address } = &encoded.record
            && (group..ALL_GROUPS.end).contains(&address.group)
        {
            if address.group > group {
                return Ok(None);
            }
            self.rest = &self.rest[encoded.bytes.len()..];
            return Ok(Some(encoded));
        }
        let block = self.block.expect("what was sorted in memory is sound");
        Err(self.log.malformed(block, self.rest.len()))
    }
}
