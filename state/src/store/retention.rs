//! How much history a state directory keeps.

use std::time::Duration;

pub(super) const FEWEST_CHECKPOINTS: usize = 2;

/// How many checkpoints are kept: by default an hour's, in at most 1 GiB.
///
/// The oldest is deleted as soon as any limit says so, but the newest two always stay.
///
/// ```
/// use std::time::Duration;
/// use swiftrill_state::Retention;
///
/// let a_day = Retention::default().age(Duration::from_secs(86_400)).bytes(50 << 30);
/// let the_least = Retention::default().count(2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retention {
    pub(super) count: usize,
    pub(super) age: Duration,
    pub(super) bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { count: usize::MAX, age: Duration::from_secs(3_600), bytes: 1 << 30 }
    }
}

impl Retention {
    /// Keeps at most this many checkpoints, or two if that is more. By default there is no limit.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Keeps what it takes to go back this far from the newest checkpoint: those that are younger,
    /// and the one before them.
    pub fn age(self, age: Duration) -> Self {
        Self { age, ..self }
    }

    /// Caps the files that the newest checkpoint does not need: the older manifests, each rounded
    /// up to 4 KiB, the segments that only they list, and the journal between them.
    pub fn bytes(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }
}
