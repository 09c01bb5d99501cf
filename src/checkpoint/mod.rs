//! Barriers, the coordinator that commits what they cut, and restore.
//!
//! One checkpoint is in flight at a time. Operators outlive their input and keep passing
//! barriers on, so a finished input is always aligned, and a job ends with one last checkpoint.

mod catalog;
mod changes;
mod control;
mod coordinator;
mod journal;
mod message;
mod migration;
mod policy;
mod refusal;
mod report;
mod restore;
mod snapshot;
mod tally;

pub(crate) use catalog::{Catalog, StateSpec};
pub(crate) use changes::{Change, Changes, Migration};
pub(crate) use control::{Barrier, Control, Phase};
pub(crate) use coordinator::{Coordinator, Schedule};
pub use journal::Ticket;
pub(crate) use journal::{
    Applicants, Declared, Denied, Entrance, Finish, Inputs, Isolated, Issuer, Journal, Place,
    Recovery, Replay, ReplayBookmark, Role, Scribe, Spans,
};
pub(crate) use message::{Message, Reply};
pub use policy::CheckpointInfo;
pub(crate) use policy::Policy;
pub use report::Report;
pub(crate) use restore::{Origin, Restored};
pub(crate) use snapshot::{Prepared, Snapshot};
pub(crate) use tally::{Share, Tally};
