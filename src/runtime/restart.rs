//! Whether, and when, a job that has failed goes on from its last checkpoint.

use crate::error::{Error, ErrorKind};
use std::time::Duration;

/// How a job [restarts](crate::Config::restart) within its process.
///
/// Attempts count, and the delay grows, until a run has committed a checkpoint.
///
/// ```
/// use swiftrill::{Restart, millis, secs};
///
/// let for_ever = Restart::after(millis(100)).backing_off_to(secs(30));
/// let thrice = Restart::after(secs(1)).at_most(3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Restart {
    delay: Duration,
    longest_delay: Duration,
    attempts: u32,
}

impl Restart {
    /// Restarts `delay` after each failure, however often.
    pub fn after(delay: Duration) -> Self {
        Restart { delay, longest_delay: delay, attempts: u32::MAX }
    }

    /// Doubles the delay with each attempt, up to `longest`.
    pub fn backing_off_to(self, longest: Duration) -> Self {
        Restart { longest_delay: longest.max(self.delay), ..self }
    }

    /// Lets the job end with its error after that many attempts in a row.
    pub fn at_most(self, attempts: u32) -> Self {
        Restart { attempts, ..self }
    }

    /// The delay before another attempt, after `made` in a row. There is none if it gives up.
    pub(super) fn delay(self, error: &Error, made: u32) -> Option<Duration> {
        let is_hopeless =
            matches!(error.kind(), ErrorKind::InvalidJob | ErrorKind::IncompatibleState);
        let delay = self.delay.saturating_mul(2_u32.saturating_pow(made)).min(self.longest_delay);
        (!is_hopeless && (made < self.attempts || self.attempts == u32::MAX)).then_some(delay)
    }
}
