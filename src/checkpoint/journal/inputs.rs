//! A job's pushed inputs, as its runs see them.

use super::{Journal, Role};
use crate::checkpoint::StateSpec;
use crate::error::{Error, Result};
use crate::hub::Hub;
use std::any::Any;
use std::sync::Arc;

/// The queues of one input.
pub(crate) trait Entrance: Send + Sync {
    /// Refuses all further pushes, with the job's error if it has one.
    fn shut(&self, cause: Option<&Error>);

    /// Takes out all that is queued, and fails the tickets that a checkpoint was to settle. No
    /// worker is reading.
    fn purge(&self, cause: &Error) -> Box<dyn Any>;

    /// Fails all such tickets, now and later.
    fn void(&self, cause: &Error);
}

pub(crate) struct Declared {
    pub entrance: Arc<dyn Entrance>,
    /// How its events are stored, unless it is volatile.
    pub events: Option<StateSpec>,
    pub role: Role,
}

impl Declared {
    /// Follows an input's name in that of its events, which is what a migration names.
    pub const EVENTS: &str = ".events";
}

pub(crate) struct Inputs {
    pub journal: Arc<Journal>,
    pub declared: Vec<Declared>,
}

impl Inputs {
    pub fn hub(&self) -> &Arc<Hub> {
        &self.journal.issuer.hub
    }

    /// In the order of their numbers in the journal.
    pub fn journalled(&self) -> impl Iterator<Item = (&Declared, &StateSpec)> {
        self.declared.iter().filter_map(|it| Some((it, it.events.as_ref()?)))
    }

    pub(super) fn roles(&self) -> Vec<Role> {
        self.journalled().map(|(it, _)| it.role).collect()
    }

    /// Whether the order of pushes into different inputs must be kept.
    pub fn is_ordered(&self) -> bool {
        self.declared.iter().any(|it| it.role != Role::Plain)
    }

    /// Empties the queues of the journalled inputs, or of the others, and returns their records.
    pub fn purge(&self, journalled: bool, cause: &Error) -> Vec<Box<dyn Any>> {
        let chosen = self.declared.iter().filter(|it| it.events.is_some() == journalled);
        chosen.map(|it| it.entrance.purge(cause)).collect()
    }

    pub fn shut(&self, cause: Option<&Error>) {
        self.declared.iter().for_each(|it| it.entrance.shut(cause));
    }

    /// Ends the job for every handle. Only the first call counts.
    pub fn end(&self, outcome: Result<()>) {
        self.shut(outcome.as_ref().err());
        self.hub().end(outcome);
        let cause = self.hub().error();
        self.journal.issuer.receipts.void(u64::MAX, cause.clone());
        self.declared.iter().for_each(|it| it.entrance.void(&cause));
    }
}

/// Handles that outlive their job do not keep its records.
impl Drop for Inputs {
    fn drop(&mut self) {
        self.end(Ok(()));
        self.declared.iter().for_each(|it| drop(it.entrance.purge(&self.hub().error())));
        self.journal.take(&mut Vec::new(), || ());
    }
}
