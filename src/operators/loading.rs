//! Counts the functions that wait for a broadcast to be loaded first.
//!
//! The broadcasts' sources hold their barriers back until there is none. A barrier can overtake
//! requests and records in a loop, and would then stand between a function and what it waits for.

use crate::checkpoint::Control;
use crate::error::BoxError;
use crate::runtime::Setup;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

pub(super) struct Loading {
    waiting: AtomicUsize,
    control: Arc<Control>,
}

impl Loading {
    pub fn of_job(setup: &Setup<'_>) -> Result<Arc<Self>, BoxError> {
        setup.group("", || Loading { waiting: 0.into(), control: Arc::clone(&setup.host.control) })
    }

    pub fn begin(setup: &Setup<'_>) -> Result<Arc<Self>, BoxError> {
        Self::of_job(setup).inspect(|it| _ = it.waiting.fetch_add(1, SeqCst))
    }

    pub fn end(self: Arc<Self>) {
        if self.waiting.fetch_sub(1, SeqCst) == 1 {
            self.control.wake_all();
        }
    }

    pub fn is_done(&self) -> bool {
        self.waiting.load(SeqCst) == 0
    }
}
