//! A job-wide value that any operator adds to, and that checkpoints cut with the barrier.
//!
//! An operator adds to one of two halves, and changes to the other as a barrier passes it. When a
//! checkpoint is complete, its half holds just what came before the barrier, and nobody adds to it.

use super::Restored;
use crate::error::{BoxError, Result};
use std::cell::Cell;
use swiftrill_state::{Layout, Progress, StateId};

thread_local! {
    static CURRENT: Cell<Share> = const { Cell::new(Share { worker: 0, half: 0 }) };
}

/// Where the operator that is running adds to.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub worker: usize,
    pub half: usize,
}

impl Share {
    #[inline]
    pub fn current() -> Share {
        CURRENT.get()
    }

    #[inline]
    pub fn enter(self) {
        CURRENT.set(self);
    }
}

pub(crate) trait Tally: Send + Sync {
    fn name(&self) -> &str;

    fn layout(&self) -> Layout;

    fn restore(&self, restored: &Restored, state: StateId) -> Result<()>;

    /// Moves every worker's `half` into the total, and returns that if there is any.
    fn close(&self, half: usize, state: StateId) -> Result<Option<Progress>, BoxError>;

    /// The encoded result, if anything was added.
    fn result(&self) -> Result<Option<Vec<u8>>, BoxError>;
}
