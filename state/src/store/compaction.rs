//! Measures a log's garbage, and rewrites the log as one segment that holds only its live puts.
//!
//! A rewrite covers the log from its very start, so no delete needs to be
//! kept. It writes one new file and changes nothing else: until a manifest lists
//! that file, it is garbage that any crash or prune may clear.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::history::{skip_bytes, total_bytes};
use super::merge::Merge;
use super::sorted_writer::SortedWriter;
use super::survey::Survey;
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, Extent, SegmentId};

/// Names the work under way. The store holds it weakly, and so learns when
/// that fails or is abandoned.
#[derive(Debug)]
pub(super) struct Ticket {
    /// There is none if the log is only measured.
    pub(super) rewrite: Option<Rewrite>,
}

#[derive(Debug)]
pub(super) struct Rewrite {
    pub(super) output: SegmentId,
    pub(super) scratch: SegmentId,
    /// How much of the increments it covers.
    pub(super) covered_bytes: u64,
}

/// A step of compaction that [`Store::compaction`](crate::Store::compaction) offers, to
/// run on any thread while the store goes on. It either measures the garbage among what is new
/// in the log, or rewrites the log.
///
/// ```
/// # use std::{path::Path, sync::Arc, sync::atomic::AtomicBool};
/// # use swiftrill_state::{SimDisk, Store};
/// # let mut store = Store::open(Arc::new(SimDisk::new(0)), Path::new("state"))?;
/// while let Some(compaction) = store.compaction() {
///     let thread = std::thread::spawn(|| compaction.run(&AtomicBool::new(false)));
///     // The store appends and commits in the meantime.
///     store.adopt(thread.join().unwrap()?);
/// }
/// # Ok::<(), swiftrill_state::Error>(())
/// ```
pub struct Compaction {
    pub(super) ticket: Arc<Ticket>,
    pub(super) log: Merge,
    pub(super) survey: Box<Survey>,
}

/// A finished step of compaction, for [`Store::adopt`](crate::Store::adopt).
pub struct Compacted {
    pub(super) ticket: Arc<Ticket>,
    /// `None` if nothing was rewritten, or nothing survived.
    pub(super) extent: Option<Extent>,
    pub(super) survey: Box<Survey>,
}

impl Compaction {
    /// Whether it rewrites the log, and does not just measure it.
    pub fn rewrites(&self) -> bool {
        self.ticket.rewrite.is_some()
    }

    /// Does the work, and syncs what it writes. It blocks, and looks at `cancel`
    /// between blocks and between key groups.
    ///
    /// # Errors
    ///
    /// [`Error::Cancelled`], [`Error::Damaged`] or [`Error::Io`]. The store is
    /// unharmed, and its next prune removes the unfinished files.
    pub fn run(self, cancel: &AtomicBool) -> Result<Compacted> {
        let Self { ticket, log, mut survey } = self;
        let extent = match &ticket.rewrite {
            Some(files) => rewrite(&log, files, &mut survey, cancel)?,
            None => measure(&log, &mut survey, cancel).map(|()| None)?,
        };
        Ok(Compacted { ticket, extent, survey })
    }
}

/// Brings the survey up to the end of the log.
fn measure(log: &Merge, survey: &mut Survey, cancel: &AtomicBool) -> Result<()> {
    let mut unseen = [&log.compacted[..], &log.increments].concat();
    survey.expected_bytes = total_bytes(&unseen);
    skip_bytes(&mut unseen, survey.log_bytes);
    let reader = log.open(unseen)?;
    for block in reader.blocks(&ALL_GROUPS)? {
        log.proceed(cancel)?;
        reader.records(&block, |encoded| {
            survey.see(&encoded);
            Ok::<_, Error>(())
        })?;
    }
    survey.log_bytes = survey.expected_bytes;
    Ok(())
}

/// Leaves a survey of the new segment.
fn rewrite(
    log: &Merge,
    files: &Rewrite,
    survey: &mut Survey,
    cancel: &AtomicBool,
) -> Result<Option<Extent>> {
    *survey = Survey::new(log.dropped.clone(), survey.live_bytes);
    let mut output = SortedWriter::new(&log.dir, files.output, log.buffer_bytes());
    log.run(files.scratch, cancel, |group, put| {
        survey.see_new_put(put);
        output.push(group, put)
    })?;
    let extent = output.sync()?;
    survey.log_bytes = extent.as_ref().map_or(0, Extent::bytes);
    Ok(extent)
}

impl fmt::Debug for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compaction").field("ticket", &self.ticket).finish_non_exhaustive()
    }
}

impl fmt::Debug for Compacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compacted").field("extent", &self.extent).finish_non_exhaustive()
    }
}
