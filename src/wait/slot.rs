//! Hands one value to one waiter. The first to fill it wins, and a filler never waits.

use super::sync::atomic::{AtomicU8, Ordering};
use super::sync::{AtomicWaker, Mutex};
use std::sync::PoisonError;
use std::task::Poll;

const EMPTY: u8 = 0;
const CLAIMED: u8 = 1;
const FILLED: u8 = 2;

pub(crate) struct Slot<V> {
    state: AtomicU8,
    /// Never contended: the winner has it before `FILLED`, and the waiter after.
    value: Mutex<Option<V>>,
    waiter: AtomicWaker,
}

impl<V> Default for Slot<V> {
    fn default() -> Self {
        Slot { state: AtomicU8::new(EMPTY), value: Mutex::new(None), waiter: AtomicWaker::new() }
    }
}

impl<V> Slot<V> {
    pub fn is_empty(&self) -> bool {
        self.state.load(Ordering::Relaxed) == EMPTY
    }

    pub fn fill(&self, value: V) {
        let claim =
            self.state.compare_exchange(EMPTY, CLAIMED, Ordering::Relaxed, Ordering::Relaxed);
        if claim.is_ok() {
            *self.value.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
            self.state.store(FILLED, Ordering::Release);
            self.waiter.wake();
        }
    }

    /// It gives the value once, and after that waits for ever.
    pub async fn take(&self) -> V {
        std::future::poll_fn(|cx| {
            self.waiter.register(cx.waker());
            if self.state.load(Ordering::Acquire) != FILLED {
                return Poll::Pending;
            }
            let value = self.value.lock().unwrap_or_else(PoisonError::into_inner).take();
            value.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
