//! Decides when the log is measured and when it is rewritten, and takes in the results.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use super::Store;
use super::compaction::{Compacted, Compaction, Rewrite, Ticket};
use super::history::total_bytes;
use super::merge::Merge;
use super::survey::Survey;
use crate::error::Result;
use crate::log::{SegmentId, StateId};

/// A log is rewritten when less of it than this seems live. The margin over a half is more than
/// four standard errors of the survey.
const LEAST_LIVE_PERCENT: u128 = 55;
/// Each run adds a segment, however little it writes. Past this many, a rewrite is due anyway.
const MAX_RUNS: usize = 64;
/// After this many runs with no rewrite, they may all be too short for one.
const SHORT_RUNS: usize = 3;
/// A log up to this size is rewritten in a few hundredths of a second.
const QUICK_BYTES: u64 = 32 << 20;
/// What a log may grow by, past twice its live bytes, while there is no time to compact it.
const SLACK_BYTES: u64 = 512 << 20;

pub(super) struct Upkeep {
    ticket: Weak<Ticket>,
    /// Away while a compaction has it, and lost if that fails.
    survey: Option<Box<Survey>>,
    floor_bytes: u64,
    memory_bytes: usize,
}

impl Default for Upkeep {
    fn default() -> Self {
        Self { ticket: Weak::new(), survey: None, floor_bytes: 4 << 20, memory_bytes: 64 << 20 }
    }
}

impl Upkeep {
    pub(super) fn is_eager(&self) -> bool {
        self.floor_bytes == 0
    }

    /// The files that a compaction is writing.
    pub(super) fn segments(&self) -> impl Iterator<Item = SegmentId> {
        let files = |ticket: Arc<Ticket>| ticket.rewrite.as_ref().map(|it| [it.output, it.scratch]);
        self.ticket.upgrade().and_then(files).into_iter().flatten()
    }
}

impl Store {
    /// Sets the size up to which a log keeps its garbage: 4 MiB by default. At zero, every commit
    /// that adds to the log is followed by a rewrite.
    pub fn set_compaction_floor(&mut self, bytes: u64) {
        self.upkeep.floor_bytes = bytes;
    }

    /// Sets how much memory a compaction takes: 64 MiB by default. What does not fit goes through
    /// a scratch file. It takes about 1 MiB at least, and holds any one record whole.
    pub fn set_compaction_memory(&mut self, bytes: usize) {
        self.upkeep.memory_bytes = bytes;
    }

    /// For tests: has a rewrite, through a scratch file, follow every commit that adds to the log.
    /// Each block of the journal then has a segment of its own.
    pub fn compact_eagerly(&mut self) {
        self.set_compaction_floor(0);
        self.set_compaction_memory(0);
    }

    /// The next step of compaction, if one is due. Past the floor, what is new in the log is
    /// measured. The log is rewritten when about 45% of it is garbage, or when it holds records
    /// of a [dropped](crate::StateInfo::DROPPED) state.
    ///
    /// No other is offered until this one is adopted, fails or is dropped.
    pub fn compaction(&mut self) -> Option<Compaction> {
        if self.poison.is_some() || self.upkeep.ticket.strong_count() > 0 {
            return None;
        }
        let dropped = self.latest.as_ref()?.summary.dropped_states();
        let rewrite = self.needs_rewrite(&dropped)?.then(|| {
            // A segment that went on growing could not be deleted afterwards.
            if self.has_increment() {
                self.close_at_commit = true;
            } else {
                self.close_segment();
            }
            let covered_bytes = total_bytes(&self.history.increments);
            Rewrite { output: self.new_segment_id(), scratch: self.new_segment_id(), covered_bytes }
        });
        let ticket = Arc::new(Ticket { rewrite });
        self.upkeep.ticket = Arc::downgrade(&ticket);
        let survey = self.upkeep.survey.take();
        let survey = survey.unwrap_or_else(|| Box::new(Survey::new(dropped.clone(), 0)));
        Some(Compaction { ticket, survey, log: self.merge(dropped)? })
    }

    /// Whether the log is short enough for a busy job to leave it as it is: within 512 MiB of twice
    /// the live bytes that were last measured, or of twice the last increment if that is more.
    /// A log that may have records of a dropped state, or has too many segments, cannot wait.
    pub fn can_put_off_compaction(&self) -> bool {
        let survey = self.upkeep.survey.as_deref();
        let measured = survey.map_or(0, |it| it.live_bytes);
        let increment = self.latest.as_ref().map_or(0, |it| total_bytes(&it.increment));
        let dropped = self.latest.as_ref().map_or_default(|it| it.summary.dropped_states());
        let has_none_dropped = dropped.is_empty()
            || survey.is_some_and(|it| it.dropped == dropped && !it.has_dropped_records);
        has_none_dropped
            && !self.upkeep.is_eager()
            && self.history.runs() <= MAX_RUNS
            && self.history.bytes() < 2 * measured.max(increment) + SLACK_BYTES
    }

    /// Whether the log is to be rewritten or only measured, if either.
    fn needs_rewrite(&mut self, dropped: &[StateId]) -> Option<bool> {
        let Upkeep { survey, floor_bytes, .. } = &mut self.upkeep;
        survey.take_if(|survey| survey.dropped != dropped);
        let (log_bytes, has_news) = (self.history.bytes(), !self.history.increments.is_empty());
        let is_wasteful = |it: &Survey| {
            let least_live = u128::from(it.log_bytes) * LEAST_LIVE_PERCENT / 100;
            has_news && it.log_bytes > *floor_bytes && u128::from(it.live_bytes) < least_live
        };
        if survey.as_deref().is_some_and(|it| it.has_dropped_records || is_wasteful(it))
            || has_news && *floor_bytes == 0
            || self.history.runs() > MAX_RUNS
        {
            return Some(true);
        }
        let may_be_due = has_news && log_bytes > *floor_bytes || !dropped.is_empty();
        (may_be_due && survey.as_ref().map_or(0, |it| it.log_bytes) < log_bytes).then_some(false)
    }

    /// The committed log without the `dropped` states, if anything has been committed.
    pub(super) fn merge(&self, dropped: Vec<StateId>) -> Option<Merge> {
        Some(Merge {
            dir: self.dir.clone(),
            compacted: self.history.compacted.clone(),
            increments: self.history.increments.clone(),
            way_out: self.dir.way_out(self.latest.as_ref()?.summary.id),
            dropped,
            memory_bytes: self.upkeep.memory_bytes,
        })
    }

    /// Takes in a step of compaction. After a rewrite, the next commit refers to the new segment in
    /// place of the extents that it covers. A step that another store offered is discarded.
    pub fn adopt(&mut self, compacted: Compacted) {
        let Compacted { ticket, extent, survey } = compacted;
        if self.upkeep.ticket.ptr_eq(&Arc::downgrade(&ticket)) {
            self.upkeep.survey = Some(survey);
            if let Some(rewrite) = &ticket.rewrite {
                self.history.replace(extent.into_iter().collect(), rewrite.covered_bytes);
                self.has_unsynced_names = true;
            }
        }
    }

    /// Whether a rewrite has been adopted, and waits for a commit.
    pub fn has_compacted(&self) -> bool {
        self.history.is_rewritten
    }

    /// Does the compaction that is due on this thread, if the log is small or the last few runs
    /// ended with no rewrite. Call it at a start, for jobs that stop before the background is done.
    ///
    /// # Errors
    ///
    /// Those of [`Compaction::run`].
    pub fn catch_up(&mut self) -> Result<()> {
        if self.history.bytes() <= QUICK_BYTES || self.history.runs() >= SHORT_RUNS {
            while let Some(compaction) = self.compaction() {
                self.adopt(compaction.run(&AtomicBool::new(false))?);
            }
        }
        Ok(())
    }
}
