//! What the engine offers to a source, a sink or a function.

use super::crew::Crew;
use super::placement::Cpus;
use crate::checkpoint::{Control, Origin};
use crate::hub::Hub;
use crate::time::{Clock, Timestamp};
use std::sync::Arc;
use std::task::Waker;
use std::thread::JoinHandle;

/// The worker and the job that a source, a sink or a function is running in.
#[derive(Clone)]
pub struct Host {
    pub(super) rank: usize,
    pub(super) crew: Crew,
    pub(crate) clock: Arc<dyn Clock>,
    pub(super) origin: Origin,
    pub(super) background: Cpus,
    pub(crate) control: Arc<Control>,
    pub(crate) hub: Arc<Hub>,
}

impl Host {
    /// This worker's number among [`workers`](Self::workers), from 0.
    pub fn worker(&self) -> usize {
        self.rank
    }

    /// How many workers run this operator: all of this run's, unless its chain is
    /// [confined](crate::Stream::confine).
    pub fn workers(&self) -> usize {
        self.crew.len()
    }

    /// This worker's number among all of the job's.
    pub(crate) fn job_wide_worker(&self) -> usize {
        self.crew[self.rank]
    }

    /// The processing time. It never runs backwards, also across a restart.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Whether this run goes on from a checkpoint.
    pub fn is_restored(&self) -> bool {
        self.origin.is_restored
    }

    /// Whether this run goes on from what [`Config::start_from`](crate::Config::start_from) names,
    /// rather than from its directory's newest checkpoint. It then has a new incarnation.
    pub fn is_rewound(&self) -> bool {
        self.origin.is_rewound
    }

    /// Wakes this worker if it has parked. Call it after the change that the worker should see.
    pub fn waker(&self) -> Waker {
        self.control.wakers[self.job_wide_worker()].clone()
    }

    /// Starts a thread for blocking work. Unlike one from [`std::thread::spawn`], it does not
    /// inherit this worker's pinning. Join it when its reader or writer is dropped.
    pub fn spawn<R: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> std::io::Result<JoinHandle<R>> {
        self.background.spawn(name, work)
    }

    /// A random number that stays the same for all runs on one state directory.
    pub fn job_id(&self) -> u64 {
        self.origin.job_id
    }

    /// With the job id and a checkpoint id, this names a checkpoint for good. It grows with each
    /// [rewind](Self::is_rewound).
    pub fn incarnation(&self) -> u64 {
        self.origin.incarnation
    }

    /// Whether the job has a state directory.
    pub fn is_durable(&self) -> bool {
        self.origin.is_durable
    }
}
