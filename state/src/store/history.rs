//! The committed log that the next checkpoint builds on, as a list of extents.
//!
//! Adjacent extents are always merged, so the list grows with the number of
//! segments and not with the number of checkpoints.

use super::manifest::Manifest;
use crate::log::Extent;

/// Each restart adds an extent, however little it writes. Past this many, a
/// compaction is due whatever their size.
const MAX_EXTENTS: usize = 64;

#[derive(Default)]
pub(super) struct History {
    pub(super) compacted: Vec<Extent>,
    /// The increments that follow `compacted`.
    pub(super) increments: Vec<Extent>,
}

pub(super) fn total_bytes(extents: &[Extent]) -> u64 {
    extents.iter().map(Extent::bytes).sum()
}

impl History {
    pub(super) fn of(manifest: &Manifest) -> Self {
        let mut history = Self { compacted: manifest.compacted.clone(), increments: Vec::new() };
        manifest.earlier.iter().chain(&manifest.increment).for_each(|&extent| history.push(extent));
        history
    }

    pub(super) fn extents(&self) -> impl Iterator<Item = Extent> {
        self.compacted.iter().chain(&self.increments).copied()
    }

    pub(super) fn push(&mut self, extent: Extent) {
        match self.increments.last_mut() {
            Some(last) if last.segment == extent.segment && last.end == extent.start => {
                last.end = extent.end;
            }
            _ => self.increments.push(extent),
        }
    }

    /// Waiting for the log to double means that a compaction reads at most two
    /// bytes for each new one.
    pub(super) fn is_due_for_compaction(&self, floor_bytes: u64) -> bool {
        total_bytes(&self.increments) > floor_bytes.max(total_bytes(&self.compacted))
            || floor_bytes == 0 && !self.increments.is_empty()
            || self.increments.len() > MAX_EXTENTS
    }

    /// Puts `compacted` in place of the old compacted extents and of the first
    /// `covered_bytes` of the increments.
    pub(super) fn replace(&mut self, compacted: Vec<Extent>, mut covered_bytes: u64) {
        self.compacted = compacted;
        self.increments.retain_mut(|extent| {
            let cut = covered_bytes.min(extent.bytes());
            covered_bytes -= cut;
            extent.start += cut;
            extent.bytes() > 0
        });
    }
}
