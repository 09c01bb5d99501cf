//! Moves batches between workers. Each exchange has a ring of its own for each pair of workers,
//! and another that carries the emptied batches back.

use super::gate::Channel;
use super::{BATCH_BYTES, BATCH_RECORDS, Batch, Output, Outputs, Signal, Stamped};
use crate::time::Timestamp;
use rtrb::{Consumer, Producer, PushError, RingBuffer};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Waker;
use swiftrill_state::prefetch_for_write;

/// How many batches may be on their way to one worker, over all senders.
const INBOUND_BATCHES: usize = 64;
/// The same for the bytes of large records. A ring that is below its share takes any batch.
const INBOUND_BYTES: usize = 16 * BATCH_BYTES;
const MIN_RING_BATCHES: usize = 4;
/// Under load a batch leaves at this size, which spreads the receiver's first cache misses thin.
const SEALED_RECORDS: usize = BATCH_RECORDS * 3 / 2;
/// More steps than any lane is held for.
const OVERDUE_STEPS: usize = 1 << 16;
const CLAIM_AHEAD_BYTES: usize = 2048;

/// The ends of an exchange's rings, until each worker takes its own.
pub(super) struct Mesh<T> {
    pub lanes: Vec<Vec<Lane<T>>>,
    pub inlets: Vec<Vec<Inlet<T>>>,
}

impl<T> Mesh<T> {
    /// `wakers` has those of all workers.
    pub fn new(senders: &[usize], receivers: &[usize], wakers: &[Waker]) -> Self {
        let capacity = (INBOUND_BATCHES / senders.len()).max(MIN_RING_BATCHES);
        let mut inlets: Vec<Vec<Inlet<T>>> = receivers.iter().map(|_| Vec::new()).collect();
        let mut all_lanes = Vec::new();
        for &sender in senders {
            let mut lanes = Vec::new();
            for (&receiver, inlets) in receivers.iter().zip(&mut inlets) {
                let (full_in, full_out) = RingBuffer::new(capacity);
                // The waiting batches come back too, and one that finds no room is freed.
                let (empty_in, empty_out) = RingBuffer::new(2 * capacity);
                // A worker that moves a batch to itself is awake.
                let remote = |worker: usize| (sender != receiver).then(|| wakers[worker].clone());
                let bytes = Arc::<AtomicUsize>::default();
                let inlet = Inlet {
                    full: full_out,
                    empty: empty_in,
                    bytes: Arc::clone(&bytes),
                    sender: remote(sender),
                };
                inlets.push(inlet);
                lanes.push(Lane {
                    filling: Batch::default(),
                    marked: Timestamp::MIN,
                    held_steps: 0,
                    waiting: VecDeque::new(),
                    spare: Vec::new(),
                    full: full_in,
                    empty: empty_out,
                    bytes,
                    most_bytes: INBOUND_BYTES / senders.len(),
                    receiver: remote(receiver),
                });
            }
            all_lanes.push(lanes);
        }
        Mesh { lanes: all_lanes, inlets }
    }
}

/// One worker's way to one receiver.
pub(super) struct Lane<T> {
    filling: Batch<T>,
    /// The last watermark put into this lane.
    marked: Timestamp,
    held_steps: usize,
    /// Sealed batches for which the ring had no room.
    waiting: VecDeque<Batch<T>>,
    spare: Vec<Batch<T>>,
    full: Producer<Batch<T>>,
    empty: Consumer<Batch<T>>,
    /// Of the large records in the ring. Small ones never touch it.
    bytes: Arc<AtomicUsize>,
    most_bytes: usize,
    receiver: Option<Waker>,
}

impl<T> Lane<T> {
    #[inline(always)]
    fn catch_up(&mut self, watermark: Timestamp) {
        if self.marked != watermark {
            self.marked = watermark;
            self.filling.mark(watermark);
        }
    }

    /// A recycled batch is in the receiver's cache, and a write would wait for each line of it.
    #[inline(always)]
    fn claim_ahead(&self, bytes: usize) {
        prefetch_for_write(self.filling.records.as_ptr_range().end.wrapping_byte_add(bytes));
    }

    fn seal(&mut self) {
        // The batch that came back last is the likeliest to be in a cache.
        self.spare.extend(std::iter::from_fn(|| self.empty.pop().ok()));
        let next = self.spare.pop().unwrap_or_default();
        self.waiting.push_back(std::mem::replace(&mut self.filling, next));
        self.held_steps = 0;
        (0..CLAIM_AHEAD_BYTES).step_by(64).for_each(|bytes| self.claim_ahead(bytes));
    }

    /// Says whether any batch left.
    fn send_waiting(&mut self) -> bool {
        let before = self.waiting.len();
        while let Some(batch) = self.waiting.pop_front_if(|batch| {
            batch.bytes() == 0 || !self.full.is_full() && self.bytes.load(SeqCst) < self.most_bytes
        }) {
            if batch.bytes() > 0 {
                self.bytes.fetch_add(batch.bytes(), SeqCst);
            }
            if let Err(PushError::Full(batch)) = self.full.push(batch) {
                self.waiting.push_front(batch);
                break;
            }
        }
        let sent = self.waiting.len() < before;
        self.receiver.iter().filter(|_| sent).for_each(Waker::wake_by_ref);
        sent
    }
}

/// One worker's sending end of an exchange. Watermarks and barriers go to every receiver.
pub(crate) struct Outbox<T> {
    lanes: Vec<Lane<T>>,
    /// Lanes take it up when they are next used, so a watermark costs the same for any number.
    watermark: Timestamp,
    is_blocked: bool,
    /// Spares an idle step the walk over the lanes.
    has_work: bool,
    /// Where one worker is the only sender and receiver, this stands in for the ring and the gate.
    shortcut: Option<Output<T>>,
}

impl<T> Outbox<T> {
    pub(super) fn new(lanes: Vec<Lane<T>>, shortcut: Option<Output<T>>) -> Self {
        Outbox { lanes, watermark: Timestamp::MIN, is_blocked: false, has_work: false, shortcut }
    }

    #[inline]
    pub fn workers(&self) -> usize {
        self.lanes.len()
    }

    #[inline(always)]
    pub fn push(&mut self, worker: usize, time: Timestamp, value: T) {
        self.has_work = true;
        let lane = &mut self.lanes[worker];
        lane.catch_up(self.watermark);
        lane.claim_ahead(CLAIM_AHEAD_BYTES);
        lane.filling.records.push(Stamped { time, value });
    }
}

impl<T: 'static> Outputs for Outbox<T> {
    #[inline]
    fn has_room(&mut self) -> bool {
        self.shortcut.as_mut().map_or(!self.is_blocked, Output::has_room)
    }

    #[inline]
    fn mark(&mut self, watermark: Timestamp) {
        (self.watermark, self.has_work) = (watermark, true);
    }

    fn weigh(&mut self, record_bytes: usize) {
        for lane in &mut self.lanes {
            lane.filling.weigh(record_bytes);
            if lane.filling.bytes() >= BATCH_BYTES {
                lane.held_steps = OVERDUE_STEPS;
            }
        }
    }

    fn signal(&mut self, signal: Signal) {
        let Some(signal) = signal.without_partitions() else { return };
        self.has_work = true;
        let mut lanes = &mut self.lanes[..];
        if let Signal::Latency(_) = signal {
            let fullest = lanes.iter_mut().max_by_key(|lane| lane.filling.records.len());
            lanes = fullest.map(std::slice::from_mut).unwrap_or_default();
        }
        for lane in lanes {
            lane.catch_up(self.watermark);
            lane.filling.signal = Some(signal.clone());
            match &mut self.shortcut {
                Some(out) => out.swap(&mut lane.filling),
                None => lane.seal(),
            }
        }
    }

    #[inline]
    fn flush(&mut self, is_streaming: bool) -> bool {
        match (&mut self.shortcut, &mut self.lanes[..]) {
            _ if !self.has_work => false,
            (Some(out), [lane]) => {
                lane.catch_up(self.watermark);
                if !lane.filling.is_empty() {
                    out.swap(&mut lane.filling);
                }
                std::mem::take(&mut self.has_work)
            }
            _ => self.flush_lanes(is_streaming),
        }
    }
}

impl<T> Outbox<T> {
    fn flush_lanes(&mut self, is_streaming: bool) -> bool {
        // While input streams in, a lane gets the few steps that it needs to fill a batch.
        let patience = if is_streaming { 2 * self.lanes.len().max(8) } else { 0 };
        let (mut sent, mut holding, mut blocked) = (false, false, false);
        for lane in &mut self.lanes {
            lane.catch_up(self.watermark);
            if !lane.filling.is_empty() {
                lane.held_steps += 1;
                if lane.held_steps > patience || lane.filling.records.len() > SEALED_RECORDS {
                    lane.seal();
                } else {
                    holding = true;
                }
            }
            sent |= lane.send_waiting();
            blocked |= !lane.waiting.is_empty();
        }
        (self.is_blocked, self.has_work) = (blocked, blocked || holding);
        sent || holding
    }
}

/// One worker's end of the ring from one sender.
pub(crate) struct Inlet<T> {
    full: Consumer<Batch<T>>,
    empty: Producer<Batch<T>>,
    bytes: Arc<AtomicUsize>,
    sender: Option<Waker>,
}

impl<T: 'static> Channel for Inlet<T> {
    type Record = T;

    #[inline]
    fn pop(&mut self) -> Option<Batch<T>> {
        let batch = self.full.pop().ok()?;
        if batch.bytes() > 0 {
            self.bytes.fetch_sub(batch.bytes(), SeqCst);
        }
        Some(batch)
    }

    fn fill(&self) -> Option<f64> {
        Some(self.full.slots() as f64 / self.full.buffer().capacity() as f64)
    }

    fn give_back(&mut self, mut batch: Batch<T>) {
        batch.reset();
        // If the sender has enough spares, this one is freed.
        let _ = self.empty.push(batch);
        // The sender may be waiting for the slot that `pop` has freed.
        self.sender.iter().for_each(Waker::wake_by_ref);
    }
}
