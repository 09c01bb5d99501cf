//! The committed log that the next checkpoint builds on, as a list of extents.
//!
//! Adjacent extents are always merged, so the list grows with the number of
//! segments and not with the number of checkpoints.

use super::SEGMENT_BYTES;
use super::manifest::Manifest;
use crate::log::Extent;

#[derive(Default)]
pub(super) struct History {
    pub(super) compacted: Vec<Extent>,
    /// The increments that follow `compacted`.
    pub(super) increments: Vec<Extent>,
    /// Whether no manifest lists `compacted` yet.
    pub(super) is_rewritten: bool,
}

pub(super) fn total_bytes(extents: &[Extent]) -> u64 {
    extents.iter().map(Extent::bytes).sum()
}

impl History {
    pub(super) fn of(manifest: &Manifest) -> Self {
        let mut history = Self { compacted: manifest.compacted.clone(), ..Self::default() };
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

    pub(super) fn bytes(&self) -> u64 {
        total_bytes(&self.compacted) + total_bytes(&self.increments)
    }

    /// How many runs have added to the log since its last rewrite: each leaves a segment unfilled.
    pub(super) fn runs(&self) -> usize {
        self.increments.iter().filter(|extent| extent.end < SEGMENT_BYTES).count()
    }

    /// Puts `compacted` in place of the old compacted extents and of the first
    /// `covered_bytes` of the increments.
    pub(super) fn replace(&mut self, compacted: Vec<Extent>, covered_bytes: u64) {
        (self.compacted, self.is_rewritten) = (compacted, true);
        skip_bytes(&mut self.increments, covered_bytes);
    }
}

/// Cuts the first `bytes` off a list of extents.
pub(super) fn skip_bytes(extents: &mut Vec<Extent>, mut bytes: u64) {
    extents.retain_mut(|extent| {
        let cut = bytes.min(extent.bytes());
        bytes -= cut;
        extent.start += cut;
        extent.bytes() > 0
    });
}
