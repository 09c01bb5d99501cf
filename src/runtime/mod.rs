//! Workers, the queues and rings between their operators, and the threads that run them.
//!
//! This module knows no particular operator. Nothing in a worker's step blocks: an operator with
//! no room for its output returns, and the worker goes on with the others.

mod announcer;
mod batch;
mod budget;
mod confluence;
mod crew;
#[cfg(feature = "dashboard")]
mod dashboard;
mod edge;
mod errands;
mod exchange;
mod gate;
mod headroom;
mod host;
mod inline;
mod instance;
mod launch;
mod loader;
mod meeting;
mod operator;
mod placement;
mod plan;
mod player;
mod profiler;
mod requests;
mod restart;
mod run;
mod running;
mod simulation;
mod stage;
mod stopwatch;
mod supervisor;
mod tap;
mod threads;
mod worker;

pub(crate) use batch::{
    BATCH_BYTES, BATCH_RECORDS, Batch, LARGE_RECORD_BYTES, Mark, PartitionLink, Signal, Stamped,
    is_ahead,
};
pub(crate) use crew::ChainId;
pub use crew::Workers;
pub(crate) use edge::{Input, Next, Output, Outputs};
pub(crate) use errands::{Errands, Inbox, addressee};
pub(crate) use exchange::Outbox;
pub(crate) use gate::Gate;
pub use host::Host;
pub use inline::Inline;
pub(crate) use launch::Setup;
pub(crate) use operator::{Agenda, Operator, Pressure, Reading, Stateful, Step, StepContext};
pub(crate) use plan::{Build, Exchange, Node, Plan, Port, Settings};
pub(crate) use player::Player;
pub use restart::Restart;
pub use running::Running;
pub(crate) use running::Staffing;
pub use simulation::Simulation;
pub(crate) use stage::{Stage, Verdict, staged};
pub use stopwatch::LongestStep;
pub(crate) use worker::owner_of;

pub(crate) use crate::wait::{lock, try_lock};
