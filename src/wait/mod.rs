//! The ways in which one thread waits for another. They know nothing of jobs.
//!
//! Each wait is a future, and [`block_on`] is its blocking form. `tests/loom` checks the very files
//! of the door, the level, the receipts, the slot and the parker.

mod blocking;
mod door;
mod level;
mod parker;
mod receipts;
mod slot;
mod timer;

pub(crate) use blocking::block_on;
pub(crate) use door::{Door, Refused};
pub(crate) use level::Level;
pub(crate) use parker::Parker;
pub(crate) use receipts::Receipts;
pub(crate) use slot::Slot;
pub(crate) use timer::{Due, Timer};

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::task::Wake;

/// What the protocols are built on. The model checker puts its own in this place.
mod sync {
    pub use futures_util::task::AtomicWaker;
    pub use std::sync::{Condvar, Mutex, atomic};
}

/// Locks even after a panic in user code, which has failed the job by other means.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The same for a worker, which must not wait.
pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark();
    }
}
