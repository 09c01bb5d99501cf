//! Workers, the queues and rings between their operators, and the threads that run them.
//!
//! This module knows no particular operator. Nothing in a worker's step blocks: an operator with
//! no room for its output returns, and the worker goes on with the others.

mod announcer;
mod batch;
mod budget;
mod confluence;
mod crew;
mod edge;
mod exchange;
mod gate;
mod host;
mod instance;
mod launch;
mod loader;
mod meeting;
mod operator;
mod placement;
mod plan;
mod requests;
mod simulation;
mod stage;
mod threads;
mod worker;

pub(crate) use batch::{BATCH_RECORDS, Batch, Mark, PartitionLink, Signal, Stamped};
pub(crate) use crew::ChainId;
pub use crew::Workers;
pub(crate) use edge::{Input, Next, Output, Outputs};
pub(crate) use exchange::Outbox;
pub(crate) use gate::Gate;
pub use host::Host;
pub(crate) use launch::Setup;
pub(crate) use operator::{Agenda, Operator, Stateful, Step, StepContext};
pub(crate) use plan::{Build, Exchange, Node, Plan, Port, Settings};
pub use simulation::Simulation;
pub(crate) use stage::{Stage, Verdict, staged};
pub use threads::Running;
pub(crate) use worker::owner_of;

pub(crate) use crate::wait::lock;

use std::sync::{Mutex, MutexGuard, TryLockError};

/// Like [`lock`], for a worker, which must not wait.
pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}
