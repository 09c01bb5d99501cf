//! Keeps one worker's event time from running away from another's.
//!
//! Windows close by the lowest watermark, so a lead buys nothing and holds state open. A worker
//! that is far ahead of one with a backlog goes at half that one's rate. It never waits for one
//! that has no input, nor while a barrier is on its way, so it cannot starve or deadlock.

use crate::checkpoint::Control;
use crate::runtime::Host;
use crate::time::Timestamp;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

/// Workers compare notes after this many records without a break.
const ROUND_RECORDS: usize = 1 << 14;
/// A lead of up to this many rounds is let be.
const LEAD_ROUNDS: usize = 4;

/// What one worker shows the others, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Post {
    watermark: AtomicI64,
    rounds: AtomicU64,
    has_backlog: AtomicBool,
}

pub(crate) struct Pace {
    posts: Arc<[Post]>,
    worker: usize,
    records: usize,
    /// This worker's watermark after each of its last rounds.
    history: VecDeque<Timestamp>,
    /// Where fences make workers wait for each other, it must not do so as well.
    is_on: bool,
    /// The worker being waited for, and the round that it must reach.
    awaited: Option<(usize, u64)>,
    last_barrier: u64,
    control: Arc<Control>,
}

impl Pace {
    pub fn posts(workers: usize) -> Arc<[Post]> {
        (0..workers).map(|_| Post::default()).collect()
    }

    pub fn new(posts: Arc<[Post]>, host: &Host, is_on: bool) -> Self {
        let (worker, control) = (host.worker(), Arc::clone(&host.control));
        let history = VecDeque::new();
        Pace { posts, worker, records: 0, history, is_on, awaited: None, last_barrier: 0, control }
    }

    #[inline]
    pub fn must_wait(&mut self) -> bool {
        self.awaited = self.awaited.filter(|(worker, round)| {
            let post = &self.posts[*worker];
            post.has_backlog.load(Acquire)
                && post.rounds.load(Relaxed) < *round
                && self.control.barrier_after(self.last_barrier).is_none()
        });
        self.awaited.is_some()
    }

    pub fn barrier_passed(&mut self, id: u64) {
        self.last_barrier = id;
    }

    #[inline]
    pub fn count(&mut self, records: usize, watermark: Timestamp) {
        self.records += records;
        if self.records >= ROUND_RECORDS && self.is_on {
            self.end_round(watermark);
        }
    }

    #[inline]
    pub fn ran_dry(&mut self) {
        self.records = 0;
        if self.posts[self.worker].has_backlog.load(Relaxed) {
            self.announce(false);
        }
    }

    fn end_round(&mut self, watermark: Timestamp) {
        self.records = 0;
        self.posts[self.worker].watermark.store(watermark.as_nanos(), Relaxed);
        self.posts[self.worker].rounds.fetch_add(1, Relaxed);
        self.announce(true);

        self.history.push_back(watermark);
        let is_old = self.history.len() > LEAD_ROUNDS;
        let Some(long_ago) = self.history.pop_front_if(|_| is_old) else { return };
        let is_behind = |post: &Post| {
            post.has_backlog.load(Acquire) && post.watermark.load(Relaxed) < long_ago.as_nanos()
        };
        let behind = self.posts.iter().position(is_behind);
        self.awaited = behind.map(|worker| (worker, self.posts[worker].rounds.load(Relaxed) + 2));
    }

    fn announce(&self, has_backlog: bool) {
        self.posts[self.worker].has_backlog.store(has_backlog, Release);
        self.control.wake_all();
    }
}
