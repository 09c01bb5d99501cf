//! Puts an idle worker to sleep without losing a wake-up.
//!
//! The sleeper raises a flag and then looks for work once more. A waker publishes work and then
//! looks at the flag. A fence on each side makes sure that one of them sees the other, so waking
//! a worker that is awake costs no write to shared memory.

use super::sync::atomic::{AtomicBool, Ordering, fence};
use super::sync::{Condvar, Mutex};
use std::sync::PoisonError;
use std::time::Duration;

#[derive(Default)]
pub(crate) struct Parker {
    is_drowsy: AtomicBool,
    is_woken: Mutex<bool>,
    wake_up: Condvar,
}

impl Parker {
    /// Sleeps until [`unpark`](Self::unpark), for at most as long as `last_look` says once it has
    /// looked for work. It may also return for no reason. Only one thread parks.
    pub fn park(&self, last_look: impl FnOnce() -> Duration) {
        // A store would do, but loom cannot order one against a waker's swap.
        self.is_drowsy.swap(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        let patience = last_look();
        if !patience.is_zero() {
            let mut is_woken = self.is_woken.lock().unwrap_or_else(PoisonError::into_inner);
            if !*is_woken {
                let waited = self.wake_up.wait_timeout(is_woken, patience);
                (is_woken, _) = waited.unwrap_or_else(PoisonError::into_inner);
            }
            *is_woken = false;
        }
        self.is_drowsy.swap(false, Ordering::Relaxed);
    }

    /// Call this after making work visible.
    pub fn unpark(&self) {
        fence(Ordering::SeqCst);
        // Only the first of many wakers pays for the system call.
        if self.is_drowsy.load(Ordering::Relaxed) && self.is_drowsy.swap(false, Ordering::Relaxed) {
            *self.is_woken.lock().unwrap_or_else(PoisonError::into_inner) = true;
            self.wake_up.notify_one();
        }
    }
}
