//! Knows which checkpoints a directory holds, and which segments they still need.
//!
//! A segment is garbage only when every retained checkpoint is known not to
//! need it. An older manifest is read at most once, and no call but the first
//! reads or removes more than a slice of them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use super::directory::Directory;
use super::journal::JournalMark;
use super::manifest::Manifest;
use super::retention::{FEWEST_CHECKPOINTS, Retention};
use crate::error::{Error, Result};
use crate::log::SegmentId;

const MANIFESTS_PER_PRUNE: usize = 128;
/// What a file system spends on a small file.
const PAGE_BYTES: u64 = 4 << 10;

struct Entry {
    id: u64,
    /// `None` if its manifest is unread or unreadable, and so may need any segment.
    facts: Option<Facts>,
    holds: Weak<()>,
}

struct Facts {
    time: i64,
    journal: JournalMark,
    manifest_bytes: u64,
    segments: BTreeSet<SegmentId>,
}

#[derive(Default)]
struct Usage {
    checkpoints: usize,
    bytes: u64,
}

pub(super) struct Ledger {
    job: u64,
    retention: Retention,
    /// Oldest first.
    kept: VecDeque<Entry>,
    /// Those that only a hold or a rewind keeps. They count toward no limit.
    overdue: Vec<Entry>,
    unread: BTreeSet<u64>,
    /// The next three sum up `kept`.
    without_facts: usize,
    manifest_bytes: u64,
    segments: BTreeMap<SegmentId, Usage>,
}

impl Ledger {
    pub(super) fn new(job: u64, retention: Retention, ids: &[u64]) -> Self {
        Self {
            job,
            retention,
            kept: ids.iter().map(|&id| Entry { id, facts: None, holds: Weak::new() }).collect(),
            overdue: Vec::new(),
            unread: ids.iter().copied().collect(),
            without_facts: ids.len(),
            manifest_bytes: 0,
            segments: BTreeMap::new(),
        }
    }

    /// Reads manifests until each of `segments` is known to be needed, or all are read. A segment
    /// serves a long run of checkpoints, so halving the gaps soon finds one of them.
    pub(super) fn survey(&mut self, dir: &Directory, segments: &BTreeSet<SegmentId>) -> Result<()> {
        let ids: Vec<u64> = self.kept.iter().rev().map(|entry| entry.id).collect();
        let mut stride = ids.len().next_power_of_two();
        while stride > 0 && !segments.iter().all(|segment| self.segments.contains_key(segment)) {
            let mut sample = ids.iter().step_by(stride).chain(ids.last());
            sample.try_for_each(|&id| self.read(dir, id))?;
            stride /= 2;
        }
        Ok(())
    }

    fn read(&mut self, dir: &Directory, id: u64) -> Result<()> {
        if !self.unread.contains(&id) {
            return Ok(());
        }
        match Manifest::read(dir, Some(self.job), id) {
            Ok(manifest) => self.learn(&manifest),
            // That need not stop a job that will never restore it.
            Err(Error::Damaged { .. } | Error::NewerFormat { .. }) => {}
            Err(error) => return Err(error),
        }
        self.unread.remove(&id);
        Ok(())
    }

    fn learn(&mut self, manifest: &Manifest) {
        let segments = manifest.segments();
        for (&segment, &end) in &segments {
            let usage = self.segments.entry(segment).or_default();
            usage.checkpoints += 1;
            usage.bytes = usage.bytes.max(end);
        }
        let manifest_bytes = manifest.encode().len().next_multiple_of(PAGE_BYTES as usize) as u64;
        self.manifest_bytes += manifest_bytes;
        self.without_facts -= 1;
        let (time, segments) = (manifest.summary.time, segments.into_keys().collect());
        let place = self.kept.partition_point(|entry| entry.id < manifest.summary.id);
        self.kept[place].facts =
            Some(Facts { time, journal: manifest.summary.journal, manifest_bytes, segments });
    }

    pub(super) fn add(&mut self, manifest: &Manifest) {
        self.kept.push_back(Entry { id: manifest.summary.id, facts: None, holds: Weak::new() });
        self.without_facts += 1;
        self.learn(manifest);
    }

    pub(super) fn newest(&self) -> Option<u64> {
        self.kept.back().map(|entry| entry.id)
    }

    /// Keeps checkpoint `id`, if it is there, until the answer is dropped.
    pub(super) fn hold(&mut self, id: u64) -> Option<Arc<()>> {
        let entry = self.kept.iter_mut().rev().chain(&mut self.overdue).find(|it| it.id == id)?;
        let hold = entry.holds.upgrade().unwrap_or_default();
        entry.holds = Arc::downgrade(&hold);
        Some(hold)
    }

    /// Removes the manifests that are past a limit, unless they are held or `is_spared`, which is
    /// given one's id and that of the oldest checkpoint within the limits.
    pub(super) fn expire(
        &mut self,
        dir: &Directory,
        is_spared: impl Fn(u64, u64) -> bool,
    ) -> Result<()> {
        for _ in 0..MANIFESTS_PER_PRUNE {
            self.unread.first().copied().map_or(Ok(()), |id| self.read(dir, id))?;
            if self.is_over_a_limit() {
                self.retire_oldest();
            }
        }
        let oldest = self.kept.front().map_or(0, |entry| entry.id);
        for place in (0..self.overdue.len()).rev() {
            let Entry { id, holds, .. } = &self.overdue[place];
            if holds.strong_count() == 0 && !is_spared(*id, oldest) {
                dir.remove(&dir.manifest_path(*id))?;
                self.overdue.swap_remove(place);
            }
        }
        Ok(())
    }

    fn is_over_a_limit(&self) -> bool {
        let Retention { count, age, bytes } = self.retention;
        if self.kept.len() <= FEWEST_CHECKPOINTS {
            return false;
        }
        let Some(newest) = self.kept.back().and_then(|it| it.facts.as_ref()) else { return false };
        // The oldest stands for all the time until the next was taken.
        let next = self.kept.iter().skip(1).find_map(|it| it.facts.as_ref()).unwrap_or(newest);
        let reach = newest.time.saturating_sub(next.time).max(0) as u128;
        let older = self.segments.iter().filter(|(id, _)| !newest.segments.contains(id));
        let oldest = self.kept.iter().find_map(|it| it.facts.as_ref()).unwrap_or(newest);
        let journal_bytes = newest.journal.bytes.saturating_sub(oldest.journal.bytes);
        let other_bytes = journal_bytes.saturating_add(self.manifest_bytes - newest.manifest_bytes);
        let history_bytes = older.fold(other_bytes, |sum, (_, it)| sum.saturating_add(it.bytes));
        self.kept.len() > count || reach >= age.as_nanos() || history_bytes > bytes
    }

    fn retire_oldest(&mut self) {
        let Some(entry) = self.kept.pop_front() else { return };
        match &entry.facts {
            None => self.without_facts -= 1,
            Some(facts) => {
                self.manifest_bytes -= facts.manifest_bytes;
                self.segments.retain(|segment, usage| {
                    usage.checkpoints -= usize::from(facts.segments.contains(segment));
                    usage.checkpoints > 0
                });
            }
        }
        self.overdue.push(entry);
    }

    /// The first entry of the journal that some checkpoint does not cover, if that is known.
    pub(super) fn oldest_journal_position(&self) -> Option<u64> {
        let position = |it: &Entry| it.facts.as_ref().map(|facts| facts.journal.position);
        self.kept.front().into_iter().chain(&self.overdue).map(position).min()?
    }

    pub(super) fn needs(&self, segment: SegmentId) -> bool {
        let lists = |it: &Entry| it.facts.as_ref().is_none_or(|it| it.segments.contains(&segment));
        self.without_facts > 0
            || self.segments.contains_key(&segment)
            || self.overdue.iter().any(lists)
    }
}
