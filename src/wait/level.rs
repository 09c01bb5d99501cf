//! A number that only grows, and the tasks that wait for it to reach theirs.
//!
//! A waiter publishes its target and then looks at the number once more. A raiser publishes the
//! number and then looks at the lowest target. A fence on each side makes sure that one of them
//! sees the other, so a raise that satisfies nobody takes no lock.

use super::sync::Mutex;
use super::sync::atomic::{AtomicU64, Ordering, fence};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::PoisonError;
use std::task::{Context, Poll, Waker};

pub(crate) struct Level {
    reached: AtomicU64,
    /// The lowest target, or `u64::MAX`.
    wanted: AtomicU64,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    by_target: BTreeMap<(u64, u64), Waker>,
    next_id: u64,
}

impl Default for Level {
    fn default() -> Self {
        let (reached, wanted) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
        Level { reached, wanted, waiters: Mutex::default() }
    }
}

impl Level {
    #[inline]
    pub fn get(&self) -> u64 {
        self.reached.load(Ordering::Acquire)
    }

    /// The lowest target that anyone waits for, or `u64::MAX`.
    pub fn wanted(&self) -> u64 {
        self.wanted.load(Ordering::Relaxed)
    }

    /// A lower number than it has reached changes nothing.
    pub fn raise(&self, to: u64) {
        self.reached.fetch_max(to, Ordering::Release);
        fence(Ordering::SeqCst);
        while self.wanted() <= to {
            let due = self.edit(|waiters| {
                Some(waiters.by_target.first_entry().filter(|it| it.key().0 <= to)?.remove())
            });
            // Outside the lock, since a waker is the host's code.
            let Some(waker) = due else { return };
            waker.wake();
        }
    }

    pub fn reach(&self, target: u64) -> Reach<'_> {
        Reach { level: self, target, id: None }
    }

    fn edit<R>(&self, edit: impl FnOnce(&mut Waiters) -> R) -> R {
        let mut waiters = self.waiters.lock().unwrap_or_else(PoisonError::into_inner);
        let result = edit(&mut waiters);
        let lowest = waiters.by_target.first_key_value().map_or(u64::MAX, |(key, _)| key.0);
        self.wanted.store(lowest, Ordering::Relaxed);
        result
    }
}

/// Dropping it leaves nothing behind in the level.
pub(crate) struct Reach<'a> {
    level: &'a Level,
    target: u64,
    id: Option<u64>,
}

impl Future for Reach<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Reach { level, target, id } = &mut *self;
        if level.get() < *target {
            drop(level.edit(|waiters| {
                waiters.next_id += 1;
                let id = *id.get_or_insert(waiters.next_id);
                waiters.by_target.insert((*target, id), cx.waker().clone())
            }));
            fence(Ordering::SeqCst);
        }
        if level.get() < *target { Poll::Pending } else { Poll::Ready(()) }
    }
}

impl Drop for Reach<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            drop(self.level.edit(|waiters| waiters.by_target.remove(&(self.target, id))));
        }
    }
}
