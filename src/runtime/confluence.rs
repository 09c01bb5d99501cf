//! What several inputs together say about progress: the watermark, idleness, being caught up, and
//! how far probes and fences have come.

use super::{Mark, Outputs, Signal, is_ahead};
use crate::time::{Lowest, Timestamp};

pub(super) struct Confluence {
    pub watermarks: Lowest,
    is_idle: bool,
    /// Whether any input has been idle since the last barrier.
    pub has_idled: bool,
    /// When each input was last caught up, or `MAX` once it has ended.
    quiet: Least<Timestamp>,
    probes: Least<u64>,
    fences: Least<u64>,
}

/// The least of several values that only grow.
struct Least<V> {
    values: Vec<V>,
    reported: V,
}

impl<V: Ord + Copy> Least<V> {
    /// Sets one of them, and returns the least if that is news.
    fn set(&mut self, input: usize, value: V) -> Option<V> {
        self.values[input] = value.max(self.values[input]);
        let least = self.values.iter().copied().min().filter(|least| *least > self.reported)?;
        self.reported = least;
        Some(least)
    }
}

impl Confluence {
    pub fn new(inputs: usize) -> Self {
        let start = vec![Timestamp::MIN; inputs];
        Confluence {
            watermarks: Lowest::new(start.clone()),
            is_idle: false,
            has_idled: false,
            quiet: Least { values: start, reported: Timestamp::MIN },
            probes: Least { values: vec![0; inputs], reported: 0 },
            fences: Least { values: vec![0; inputs], reported: 0 },
        }
    }

    /// Turns an input's marks into the combined ones, and says whether the input has ended.
    #[inline]
    pub fn combine(&mut self, input: usize, marks: &mut Vec<Mark>) -> bool {
        let Some(last) = marks.last() else { return false };
        let has_ended = last.watermark == Timestamp::MAX;
        self.watermarks.switch_to(input);
        marks.retain_mut(|mark| {
            self.watermarks.raise(mark.watermark).map(|lowest| mark.watermark = lowest).is_some()
        });
        has_ended
    }

    pub fn end(&mut self, input: usize, out: &mut impl Outputs) {
        self.announce_idleness(out);
        self.set_quiet(input, Timestamp::MAX, out);
    }

    pub fn set_idle(&mut self, input: usize, is_idle: bool, out: &mut impl Outputs) {
        self.has_idled = true;
        self.watermarks.switch_to(input);
        if let Some(watermark) = self.watermarks.set_idle(is_idle) {
            out.mark(watermark);
        }
        self.announce_idleness(out);
    }

    pub fn set_quiet(&mut self, input: usize, at: Timestamp, out: &mut impl Outputs) {
        if let Some(at) = self.quiet.set(input, at).filter(|at| *at < Timestamp::MAX) {
            out.signal(Signal::Quiet(at));
        }
    }

    pub fn set_probe(&mut self, input: usize, round: u64, out: &mut impl Outputs) {
        if let Some(round) = self.probes.set(input, round) {
            out.signal(Signal::Probe(round));
        }
    }

    pub fn set_fence(&mut self, input: usize, fence: u64, out: &mut impl Outputs) {
        if let Some(fence) = self.fences.set(input, fence) {
            out.signal(Signal::Fence(fence));
        }
    }

    /// Whether the input is in a later epoch than another, and must wait for that one.
    #[inline]
    pub fn is_ahead(&self, input: usize) -> bool {
        is_ahead(self.fences.values[input], self.fences.reported)
    }

    pub fn barrier_passed(&mut self) {
        self.has_idled = !self.watermarks.inputs().eq(self.watermarks.counted().iter().copied());
    }

    fn announce_idleness(&mut self, out: &mut impl Outputs) {
        if self.is_idle != self.watermarks.is_idle() {
            self.is_idle = !self.is_idle;
            out.signal(Signal::Idle(self.is_idle));
        }
    }
}
