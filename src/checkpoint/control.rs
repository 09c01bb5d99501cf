//! What the coordinator tells the workers. They poll it, and are woken when it changes.

use crate::time::Timestamp;
use crossbeam_queue::ArrayQueue;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU64, AtomicUsize};
use std::task::Waker;
use swiftrill_state::Block;

/// One block is kept for reuse for so many bytes that may wait for the disk. A worker that must
/// allocate one takes its page faults.
const BYTES_PER_SPARE_BLOCK: usize = 512 << 10;

/// The cut between two checkpoints, which travels with the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Barrier {
    pub id: u64,
    /// Whether the job ends with this checkpoint, so that sources read no further.
    pub is_last: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Not every worker has restored its state, and one may yet fail to.
    Starting,
    Running,
    /// Sources end where they are.
    Draining,
    Exiting,
}

pub(crate) struct Control {
    phase: AtomicU8,
    /// The newest barrier: its id, and in the low bit whether it is the last.
    barrier: AtomicU64,
    /// When the next is due, by the clock that paces them.
    next_barrier: AtomicI64,
    is_replaying: AtomicBool,
    /// Log that waits for the disk. Past `most_bytes` of it, the workers wait too.
    unwritten_bytes: AtomicUsize,
    /// Log of the next checkpoint that waits for this one. Past `most_bytes` of it, the operators
    /// that its barrier has passed wait.
    deferred_bytes: AtomicUsize,
    most_bytes: usize,
    pub spare_blocks: ArrayQueue<Block>,
    pub wakers: Vec<Waker>,
}

impl Control {
    pub fn new(wakers: Vec<Waker>, most_bytes: usize) -> Self {
        Control {
            phase: AtomicU8::new(Phase::Starting as u8),
            barrier: AtomicU64::new(0),
            next_barrier: AtomicI64::new(i64::MAX),
            is_replaying: AtomicBool::new(false),
            unwritten_bytes: AtomicUsize::new(0),
            deferred_bytes: AtomicUsize::new(0),
            most_bytes,
            spare_blocks: ArrayQueue::new((most_bytes / BYTES_PER_SPARE_BLOCK).max(1)),
            wakers,
        }
    }

    pub fn wake_all(&self) {
        self.wakers.iter().for_each(Waker::wake_by_ref);
    }

    pub fn phase(&self) -> Phase {
        let phases = [Phase::Starting, Phase::Running, Phase::Draining, Phase::Exiting];
        phases[usize::from(self.phase.load(Acquire))]
    }

    /// Phases only move forward.
    pub fn enter(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, Release);
        self.wake_all();
    }

    /// The newest barrier, if its id is above `seen`.
    pub fn barrier_after(&self, seen: u64) -> Option<Barrier> {
        let bits = self.barrier.load(Acquire);
        (bits >> 1 > seen).then_some(Barrier { id: bits >> 1, is_last: bits & 1 == 1 })
    }

    pub(super) fn request(&self, barrier: Barrier) {
        self.barrier.store(barrier.id << 1 | u64::from(barrier.is_last), Release);
        self.wake_all();
    }

    pub fn next_barrier(&self) -> Timestamp {
        Timestamp::from_nanos(self.next_barrier.load(Relaxed))
    }

    pub(super) fn set_next_barrier(&self, due: Timestamp) {
        self.next_barrier.store(due.as_nanos(), Relaxed);
    }

    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.is_replaying.load(Acquire)
    }

    pub fn set_replaying(&self, is_replaying: bool) {
        self.is_replaying.store(is_replaying, Release);
    }

    pub fn is_disk_behind(&self) -> bool {
        self.unwritten_bytes.load(Relaxed) > self.most_bytes
    }

    pub fn is_commit_behind(&self) -> bool {
        self.deferred_bytes.load(Relaxed) > self.most_bytes
    }

    pub(super) fn defer(&self, bytes: usize) {
        self.deferred_bytes.fetch_add(bytes, Relaxed);
        self.remove_unwritten(bytes);
    }

    pub(super) fn end_deferral(&self) {
        let bytes = self.deferred_bytes.swap(0, Relaxed);
        self.add_unwritten(bytes);
        if bytes > self.most_bytes {
            self.wake_all();
        }
    }

    pub fn add_unwritten(&self, bytes: usize) {
        self.unwritten_bytes.fetch_add(bytes, Relaxed);
    }

    pub(super) fn remove_unwritten(&self, bytes: usize) {
        if self.unwritten_bytes.fetch_sub(bytes, Relaxed) > self.most_bytes {
            self.wake_all();
        }
    }
}
