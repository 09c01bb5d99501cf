//! The queue between the workers and the one reader of an output. It outlives every run.

use crossbeam_queue::{ArrayQueue, SegQueue};
use futures_util::task::AtomicWaker;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

pub(crate) struct Outlet<T> {
    queue: ArrayQueue<T>,
    /// What came past the capacity while it could not wait. It follows all that is in `queue`.
    surplus: SegQueue<T>,
    drops_oldest: bool,
    dropped: AtomicU64,
    is_worker_waiting: AtomicBool,
    is_closed: AtomicBool,
    has_been_read: AtomicBool,
    pub reader: AtomicWaker,
}

impl<T> Outlet<T> {
    pub fn new(capacity: usize, drops_oldest: bool) -> Self {
        let (surplus, dropped, is_worker_waiting, is_closed, has_been_read, reader) =
            Default::default();
        let queue = ArrayQueue::new(capacity);
        Outlet {
            queue,
            surplus,
            drops_oldest,
            dropped,
            is_worker_waiting,
            is_closed,
            has_been_read,
            reader,
        }
    }

    /// Hands the record back if it must wait. The reader then wakes the workers in time.
    #[inline]
    pub fn offer(&self, record: T, may_wait: bool) -> Result<(), T> {
        if self.is_closed.load(SeqCst) {
            return Ok(());
        }
        if self.drops_oldest {
            if self.queue.force_push(record).is_some() {
                self.dropped.fetch_add(1, Relaxed);
            }
            return Ok(());
        }
        let push = |record| if self.has_surplus() { Err(record) } else { self.queue.push(record) };
        push(record).or_else(|record| {
            if !may_wait {
                self.surplus.push(record);
                return Ok(());
            }
            // The reader makes room and then looks at the flag, so one of the two sees the other.
            self.is_worker_waiting.store(true, SeqCst);
            push(record)
        })
    }

    #[inline]
    pub fn has_surplus(&self) -> bool {
        !self.surplus.is_empty()
    }

    pub(super) fn pop(&self) -> Option<T> {
        if !self.has_been_read() {
            self.has_been_read.store(true, Relaxed);
        }
        // In this order, since the queue may fill between the two looks.
        let has_surplus = self.has_surplus();
        self.queue.pop().or_else(|| has_surplus.then(|| self.surplus.pop())?)
    }

    /// Says so once for each wait, when there is room enough to be worth a wake-up.
    pub(super) fn should_wake_workers(&self) -> bool {
        self.is_worker_waiting.load(SeqCst)
            && self.queue.len() <= self.queue.capacity() / 2
            && !self.has_surplus()
            && self.is_worker_waiting.swap(false, SeqCst)
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, SeqCst);
        while self.pop().is_some() {}
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub fn has_been_read(&self) -> bool {
        self.has_been_read.load(Relaxed)
    }
}
