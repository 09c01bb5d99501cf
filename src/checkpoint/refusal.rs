//! Why a job cannot go on from state that is sound, and the way out.

use crate::error::{Error, ErrorKind};
use std::path::Path;

pub(super) struct Refusal(String);

impl Refusal {
    pub fn of_job(problem: &str) -> Self {
        Refusal(format!(
            "{problem}; run the job that wrote it, or give this one a new state directory"
        ))
    }

    pub fn unclaimed(states: &[&str]) -> Self {
        Refusal(format!(
            "it holds state `{}`, which no operator of this job claims; give an operator that \
             name again, or name the state in `Job::keep_dormant` or `Job::drop_state`",
            states.join("`, `")
        ))
    }

    pub fn unclaimed_events(name: &str) -> Self {
        Refusal(format!(
            "its journal holds `{name}` that no checkpoint covers, and this job has no journalled \
             input of that name; run and stop the job that has one, or give them up by naming \
             `{name}` in `Job::drop_state`"
        ))
    }

    pub fn dormant_stamps(name: &str) -> Self {
        Refusal(format!(
            "state `{name}` cannot be dormant while the state that it dates is in use, as it would \
             later expire newer values; keep the TTL, or name `{name}` in `Job::drop_state`"
        ))
    }

    /// `way_out` is the one that keeps the state.
    pub fn of_state(name: &str, problem: &str, way_out: &str) -> Self {
        Refusal(format!(
            "state `{name}` {problem}; {way_out}, or start it empty under a new name and name the \
             old one in `Job::keep_dormant` or `Job::drop_state`"
        ))
    }

    pub fn of_type(name: &str, problem: &str) -> Self {
        Self::of_state(name, problem, "convert it with `Job::migrate`")
    }

    pub fn at(self, dir: &Path) -> Error {
        let message = format!("cannot go on from the state in {}: {}", dir.display(), self.0);
        Error::new(ErrorKind::IncompatibleState, message)
    }
}
