//! Rewrites a log as one segment that holds only its live puts.
//!
//! A compaction covers the log from its very start, so no delete needs to be
//! kept. It writes one new file and changes nothing else: until a manifest lists
//! that file, it is garbage that any crash or prune may clear.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::directory::Directory;
use super::history::total_bytes;
use super::sieve::{Buckets, survivors};
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, Block, Extent, LogReader, SegmentId, SegmentWriter};

/// Each pass reads the new part of the log again, so a large log gets the memory
/// to finish in about this many, up to `MAX_PASS_BYTES`.
const TARGET_PASSES: u64 = 8;
const MAX_PASS_BYTES: u64 = 512 << 20;
/// Keeps a tiny floor from making a pass of every group.
const MIN_PASS_BYTES: u64 = 1 << 10;

/// Names the compaction under way. The store holds it weakly, and so learns when
/// one fails or is abandoned.
#[derive(Debug)]
pub(super) struct Ticket {
    pub(super) output: SegmentId,
    /// How much of the increments it covers.
    pub(super) covered_bytes: u64,
}

/// A compaction that [`Store::compaction`](crate::Store::compaction) offers, to
/// run on any thread while the store goes on.
///
/// ```
/// # use std::{path::Path, sync::Arc, sync::atomic::AtomicBool};
/// # use swiftrill_state::{SimDisk, Store};
/// # let mut store = Store::open(Arc::new(SimDisk::new(0)), Path::new("state"))?;
/// if let Some(compaction) = store.compaction() {
///     let thread = std::thread::spawn(|| compaction.run(&AtomicBool::new(false)));
///     // The store appends and commits in the meantime.
///     store.adopt(thread.join().unwrap()?);
/// }
/// # Ok::<(), swiftrill_state::Error>(())
/// ```
pub struct Compaction {
    pub(super) dir: Directory,
    pub(super) ticket: Arc<Ticket>,
    pub(super) inputs: Vec<Extent>,
    /// The checkpoint whose state the inputs hold.
    pub(super) checkpoint: u64,
    pub(super) floor_bytes: u64,
}

/// A finished compaction, for [`Store::adopt`](crate::Store::adopt).
#[derive(Debug)]
pub struct Compacted {
    pub(super) ticket: Arc<Ticket>,
    /// `None` if nothing survived.
    pub(super) extent: Option<Extent>,
}

impl Compaction {
    /// Writes and syncs the compacted segment. It blocks, and looks at `cancel`
    /// between blocks and between key groups.
    ///
    /// It holds the records of as many key groups at a time as fit in half the
    /// store's compaction floor or an eighth of the log, whichever is more, up to
    /// 512 MiB. A single group that is larger is held whole.
    ///
    /// # Errors
    ///
    /// [`Error::Cancelled`], [`Error::Damaged`] or [`Error::Io`]. The store is
    /// unharmed, and its next prune removes the unfinished file.
    pub fn run(self, cancel: &AtomicBool) -> Result<Compacted> {
        let Self { dir, ticket, inputs, checkpoint, floor_bytes } = self;
        let proceed = || match cancel.load(Ordering::Relaxed) {
            true => Err(Error::Cancelled { dir: dir.path().to_owned() }),
            false => Ok(()),
        };
        let log_bytes = total_bytes(&inputs);
        let pass_bytes =
            (log_bytes / TARGET_PASSES).max(floor_bytes / 2).clamp(MIN_PASS_BYTES, MAX_PASS_BYTES);
        // Right if the groups are even. If they are not, a pass narrows itself.
        let all = u64::from(ALL_GROUPS.end);
        let width = (all * pass_bytes / log_bytes.max(1)).clamp(1, all) as u16;

        let log = LogReader::open(dir.disk(), dir.path(), inputs, dir.way_out(checkpoint))?;
        let mut output = Output { dir: &dir, id: ticket.output, segment: None, block: None };
        let (mut next, mut expected) = (ALL_GROUPS.start, 0);
        while next < ALL_GROUPS.end {
            let groups = next..ALL_GROUPS.end.min(next + width);
            let buckets = Buckets::gather(&log, groups, pass_bytes as usize, proceed)?;
            next = buckets.groups().end;
            for (group, bucket) in buckets.into_buckets() {
                proceed()?;
                let records = survivors(&bucket, expected);
                expected = records.len();
                records.into_iter().try_for_each(|record| output.push(group, record))?;
            }
        }
        Ok(Compacted { extent: output.finish()?, ticket })
    }
}

impl fmt::Debug for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compaction").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}

/// The new segment, in order of key group. It is created with its first block.
struct Output<'a> {
    dir: &'a Directory,
    id: SegmentId,
    segment: Option<SegmentWriter>,
    block: Option<Block>,
}

impl Output<'_> {
    fn push(&mut self, group: u16, record: &[u8]) -> Result<()> {
        let block = self.block.get_or_insert_with(|| {
            let groups = group..group + 1;
            let Some(mut block) = self.segment.as_mut().and_then(SegmentWriter::take_written)
            else {
                return Block::new(&groups);
            };
            block.reset(&groups);
            block
        });
        block.push_encoded(group, record);
        if block.is_full() { self.write_block() } else { Ok(()) }
    }

    fn write_block(&mut self) -> Result<()> {
        let Some(block) = self.block.take() else { return Ok(()) };
        let segment = match &mut self.segment {
            Some(segment) => segment,
            none => none.insert(SegmentWriter::create(self.dir.disk(), self.dir.path(), self.id)?),
        };
        segment.append(block)
    }

    fn finish(mut self) -> Result<Option<Extent>> {
        self.write_block()?;
        self.segment.as_mut().map(SegmentWriter::sync).transpose()
    }
}
