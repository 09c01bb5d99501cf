//! What an input's handles share with its reader. It outlives the job's runs.

use super::{Codec, Lane};
use crate::checkpoint::{Entrance, Journal, Place};
use crate::error::Error;
use crate::hub::Hub;
use crate::time::Timestamp;
use crate::wait::lock;
use crossbeam_queue::{ArrayQueue, SegQueue};
use rtrb::{Consumer, RingBuffer};
use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// What can be pushed.
pub(crate) enum Item<T> {
    Record(T),
    Watermark(Timestamp),
}

/// What is in the shared queue. A volatile input leaves the place and the arrival blank.
pub(crate) struct Queued<T> {
    pub item: Item<T>,
    pub place: Place,
    pub arrived: Timestamp,
}

pub(crate) struct Ingress<T> {
    pub queue: ArrayQueue<Queued<T>>,
    pub lane: Arc<Lane>,
    /// The rings of producers, while no reader has them.
    pub unread_rings: SegQueue<(Consumer<T>, Arc<Lane>)>,
    /// It is locked to close them, so that none is added meanwhile.
    producers: Mutex<Vec<Weak<Lane>>>,
    pub journal: Arc<Journal>,
    /// Its place among the journal's inputs and its codec, unless it is volatile.
    pub journalled: Option<(u32, Codec<T>)>,
    pub hub: Arc<Hub>,
    /// The reader's worker.
    pub worker: AtomicUsize,
    pub is_caught_up: AtomicBool,
    pub(super) handles: AtomicUsize,
    /// Whether it is closed for later runs too.
    is_ended: AtomicBool,
    pub(super) failure: OnceLock<Error>,
}

impl<T> Ingress<T> {
    pub fn new(
        capacity: usize,
        journal: &Arc<Journal>,
        journalled: Option<(u32, Codec<T>)>,
    ) -> Self {
        let hub = Arc::clone(&journal.issuer.hub);
        Ingress {
            queue: ArrayQueue::new(capacity),
            lane: Arc::new(Lane::new(capacity, &hub, journal.is_stored)),
            unread_rings: SegQueue::new(),
            producers: Mutex::default(),
            journal: Arc::clone(journal),
            journalled,
            hub,
            worker: 0.into(),
            is_caught_up: true.into(),
            handles: 0.into(),
            is_ended: false.into(),
            failure: OnceLock::new(),
        }
    }

    #[inline]
    pub(super) fn wake_reader(&self) {
        if let Some(waker) = self.hub.wakers().get(self.worker.load(Relaxed)) {
            waker.wake_by_ref();
        }
    }

    pub(super) fn add_ring(&self) -> (rtrb::Producer<T>, Arc<Lane>) {
        let (capacity, mut producers) = (self.queue.capacity(), lock(&self.producers));
        let lane = Arc::new(Lane::new(capacity, &self.hub, self.journal.is_stored));
        let (producer, consumer) = RingBuffer::new(capacity);
        if self.is_shut() {
            lane.close();
        } else {
            producers.retain(|lane| lane.strong_count() > 0);
            producers.push(Arc::downgrade(&lane));
            self.unread_rings.push((consumer, Arc::clone(&lane)));
        }
        (producer, lane)
    }

    /// The shared queue's is the last, so a reader that finds it closed knows of all the rings.
    fn each_lane(&self, act: impl Fn(&Lane)) {
        let producers = lock(&self.producers);
        producers.iter().filter_map(Weak::upgrade).for_each(|lane| act(&lane));
        act(&self.lane);
    }

    pub fn is_shut(&self) -> bool {
        self.lane.door.0.admitted().1
    }

    pub fn end(&self) {
        self.is_ended.store(true, Release);
        self.each_lane(Lane::close);
        self.wake_reader();
    }

    #[inline]
    pub fn is_ended(&self) -> bool {
        self.is_ended.load(Acquire)
    }

    pub fn has_handles(&self) -> bool {
        self.handles.load(Acquire) > 0
    }
}

impl<T: Send + 'static> Entrance for Ingress<T> {
    fn shut(&self, cause: Option<&Error>) {
        cause.into_iter().for_each(|cause| _ = self.failure.set(cause.clone()));
        self.each_lane(Lane::close);
    }

    fn purge(&self, cause: &Error) -> Box<dyn Any> {
        let mut purged = Vec::new();
        self.lane.purge(|| self.queue.pop().map(|it| purged.push(it.item)), cause);
        for _ in 0..self.unread_rings.len() {
            let Some((mut ring, lane)) = self.unread_rings.pop() else { break };
            lane.purge(|| ring.pop().ok().map(|record| purged.push(Item::Record(record))), cause);
            self.unread_rings.push((ring, lane));
        }
        Box::new(purged)
    }

    fn void(&self, cause: &Error) {
        self.each_lane(|lane| lane.issuer.receipts.void(u64::MAX, cause.clone()));
    }
}
