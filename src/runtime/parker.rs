//! Puts an idle worker to sleep without losing a wake-up.
//!
//! The sleeper raises a flag and then looks for work once more. A waker publishes work and then
//! looks at the flag. A fence on each side makes sure that one of them sees the other, so waking
//! a worker that is awake costs no write to shared memory.

use super::sync::atomic::{AtomicBool, Ordering, fence};
use super::sync::{Condvar, Mutex};
use std::sync::PoisonError;

#[derive(Default)]
pub(super) struct Parker {
    is_drowsy: AtomicBool,
    is_woken: Mutex<bool>,
    wake_up: Condvar,
}

impl Parker {
    /// Sleeps until [`unpark`](Self::unpark), unless `find_work` finds some. It may also return
    /// for no reason. Only one thread parks.
    pub fn park_unless(&self, find_work: impl FnOnce() -> bool) {
        // A store would do, but loom cannot order one against a waker's swap.
        self.is_drowsy.swap(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        if !find_work() {
            let mut is_woken = self.is_woken.lock().unwrap_or_else(PoisonError::into_inner);
            while !*is_woken {
                is_woken = self.wake_up.wait(is_woken).unwrap_or_else(PoisonError::into_inner);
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
