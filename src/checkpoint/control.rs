//! What the coordinator tells the workers. They poll it, and are woken when it changes.

use crossbeam_queue::ArrayQueue;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::task::Waker;
use swiftrill_state::Block;

/// One block is kept for reuse for so many bytes that may wait for the disk.
const BYTES_PER_SPARE_BLOCK: usize = 2 << 20;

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
    awaited: AtomicBool,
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
            awaited: AtomicBool::new(false),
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

    /// Whether the host has given up its handle and waits for the input to end.
    pub fn is_awaited(&self) -> bool {
        self.awaited.load(Acquire)
    }

    pub fn set_awaited(&self) {
        self.awaited.store(true, Release);
        self.wake_all();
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
