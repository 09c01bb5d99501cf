//! The queue between two operators on one worker, and its two ends.
//!
//! The bound is soft: an operator asks for room before it takes input, and may then emit any
//! amount. So nothing has to stop halfway through a record.

use super::tap::Tap;
use super::{BATCH_BYTES, BATCH_RECORDS, Batch, Signal, Stamped};
use crate::checkpoint::Finish;
use crate::metrics::Meter;
use crate::time::Timestamp;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::vec;

pub(super) const EDGE_BATCHES: usize = 3;
/// A batch of this many records fills an edge by itself.
const FLOOD_RECORDS: usize = 2 * EDGE_BATCHES * BATCH_RECORDS;
/// So does one of this many bytes.
const FLOOD_BYTES: usize = EDGE_BATCHES * BATCH_BYTES;

pub(super) struct Queue<T> {
    waiting: VecDeque<Batch<T>>,
    spare: Vec<Batch<T>>,
}

pub(super) type Edge<T> = Rc<RefCell<Queue<T>>>;

pub(super) fn new_edge<T>() -> Edge<T> {
    Rc::new(RefCell::new(Queue { waiting: VecDeque::new(), spare: Vec::new() }))
}

/// Everything that an operator writes to, as far as it is not records.
pub(crate) trait Outputs: 'static {
    fn has_room(&mut self) -> bool;
    /// Whether so much was emitted since the last `has_room` that it is time to ask again.
    #[inline]
    fn is_flooded(&self) -> bool {
        false
    }
    /// Says that the records just emitted were made from ones of up to this size.
    fn weigh(&mut self, record_bytes: usize);
    fn mark(&mut self, watermark: Timestamp);
    fn signal(&mut self, signal: Signal);
    /// Ends a step, and says whether that did, or will soon do, any work of its own.
    /// `is_streaming` tells that the step had a full batch of input, so more is likely.
    fn flush(&mut self, is_streaming: bool) -> bool;
}

/// The writing end of a stream: one edge for each consumer, which may be none.
pub(crate) struct Output<T> {
    batch: Batch<T>,
    to: Consumers<T>,
}

struct Consumers<T> {
    edges: Vec<Edge<T>>,
    /// Present whenever there are several edges.
    copy: Option<fn(&T) -> T>,
    /// Present if there is no edge, in a run with a replay.
    finish: Option<Finish>,
    tap: Tap<T>,
}

impl<T> Output<T> {
    pub(super) fn new(
        edges: Vec<Edge<T>>,
        copy: Option<fn(&T) -> T>,
        finish: Option<Finish>,
        tap: Tap<T>,
    ) -> Self {
        Output { batch: Batch::default(), to: Consumers { edges, copy, finish, tap } }
    }

    #[inline(always)]
    pub fn push(&mut self, time: Timestamp, value: T) {
        self.batch.records.push(Stamped { time, value });
    }

    /// The records of the batch being filled, to append to.
    #[inline]
    pub fn records(&mut self) -> &mut Vec<Stamped<T>> {
        &mut self.batch.records
    }

    /// Sends a whole batch on without copying it, and returns an empty one in exchange.
    #[inline]
    pub fn forward(&mut self, mut batch: Batch<T>) -> Batch<T> {
        self.swap(&mut batch);
        batch
    }

    /// The same, in place.
    #[inline]
    pub(super) fn swap(&mut self, batch: &mut Batch<T>) {
        self.seal();
        self.to.send(batch);
    }

    #[inline]
    fn seal(&mut self) {
        if !self.batch.is_empty() {
            self.to.send(&mut self.batch);
        }
    }
}

impl<T> Consumers<T> {
    /// Leaves an empty batch in its place.
    #[inline]
    fn send(&mut self, batch: &mut Batch<T>) {
        self.tap.count(batch);
        let Some((last, others)) = self.edges.split_last() else {
            match (&batch.signal, &self.finish) {
                (Some(Signal::Fence(fence)), Some(finish)) => finish.pass(*fence),
                (Some(Signal::Latency(sent)), _) => self.tap.arrive(*sent),
                _ => {}
            }
            return batch.reset();
        };
        others.iter().for_each(|edge| self.send_copy(batch, edge));
        let queue = &mut *last.borrow_mut();
        queue.waiting.push_back(std::mem::replace(batch, queue.spare.pop().unwrap_or_default()));
    }

    #[inline(never)]
    fn send_copy(&self, batch: &Batch<T>, edge: &Edge<T>) {
        let copy = self.copy.expect("a stream that fans out can be cloned");
        let mut queue = edge.borrow_mut();
        let mut twin = queue.spare.pop().unwrap_or_default();
        let copied = |it: &Stamped<T>| Stamped { time: it.time, value: copy(&it.value) };
        twin.records.extend(batch.records.iter().map(copied));
        twin.marks.extend_from_slice(&batch.marks);
        twin.signal.clone_from(&batch.signal);
        twin.record_bytes = batch.record_bytes;
        queue.waiting.push_back(twin);
    }
}

impl<T: 'static> Outputs for Output<T> {
    #[inline]
    fn has_room(&mut self) -> bool {
        if self.batch.records.len() >= BATCH_RECORDS {
            self.seal();
        }
        self.to.edges.iter().all(|edge| {
            let waiting = &edge.borrow().waiting;
            waiting.len() < EDGE_BATCHES
                && waiting.back().is_none_or(|last| {
                    last.records.len() < FLOOD_RECORDS && last.bytes() < FLOOD_BYTES
                })
        })
    }

    fn weigh(&mut self, record_bytes: usize) {
        self.batch.weigh(record_bytes);
        if self.batch.bytes() >= BATCH_BYTES {
            self.seal();
        }
    }

    #[inline]
    fn is_flooded(&self) -> bool {
        self.batch.records.len() >= FLOOD_RECORDS
    }

    #[inline]
    fn mark(&mut self, watermark: Timestamp) {
        self.batch.mark(watermark);
    }

    fn signal(&mut self, signal: Signal) {
        self.batch.signal = Some(signal);
        self.seal();
    }

    #[inline]
    fn flush(&mut self, _: bool) -> bool {
        self.seal();
        false
    }
}

/// A main output and a side output, which both get every watermark and signal.
impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    #[inline]
    fn has_room(&mut self) -> bool {
        self.0.has_room() && self.1.has_room()
    }

    #[inline]
    fn is_flooded(&self) -> bool {
        self.0.is_flooded() || self.1.is_flooded()
    }

    fn weigh(&mut self, record_bytes: usize) {
        self.0.weigh(record_bytes);
        self.1.weigh(record_bytes);
    }

    #[inline]
    fn mark(&mut self, watermark: Timestamp) {
        self.0.mark(watermark);
        self.1.mark(watermark);
    }

    fn signal(&mut self, signal: Signal) {
        self.0.signal(signal.clone());
        self.1.signal(signal);
    }

    #[inline]
    fn flush(&mut self, is_streaming: bool) -> bool {
        self.0.flush(is_streaming) | self.1.flush(is_streaming)
    }
}

/// An output that not every job has.
impl<A: Outputs> Outputs for Option<A> {
    fn has_room(&mut self) -> bool {
        self.as_mut().is_none_or(A::has_room)
    }

    fn weigh(&mut self, record_bytes: usize) {
        self.iter_mut().for_each(|it| it.weigh(record_bytes));
    }

    fn mark(&mut self, watermark: Timestamp) {
        self.iter_mut().for_each(|it| it.mark(watermark));
    }

    fn signal(&mut self, signal: Signal) {
        self.iter_mut().for_each(|it| it.signal(signal.clone()));
    }

    fn flush(&mut self, is_streaming: bool) -> bool {
        self.as_mut().is_some_and(|it| it.flush(is_streaming))
    }
}

/// What comes next in an [`Input`].
pub(crate) enum Next {
    /// That many records, with no watermark between them.
    Records(usize),
    Mark(Timestamp),
    Signal(Signal),
}

/// The reading end of a stream. It is read either by whole batches or piece by piece.
pub(crate) struct Input<T> {
    edge: Edge<T>,
    /// The rest of the batch that is being read piece by piece.
    records: vec::IntoIter<Stamped<T>>,
    /// Its marks and its signal, and no records.
    rest: Batch<T>,
    next_mark: usize,
    batch_len: usize,
    meter: Arc<Meter>,
}

impl<T> Input<T> {
    pub(super) fn new(edge: Edge<T>, meter: Arc<Meter>) -> Self {
        let (records, rest, next_mark, batch_len) = Default::default();
        Input { edge, records, rest, next_mark, batch_len, meter }
    }

    #[inline]
    pub fn pop_batch(&mut self) -> Option<Batch<T>> {
        let batch = self.edge.borrow_mut().waiting.pop_front()?;
        self.meter.records_in.add(batch.records.len() as u64);
        Some(batch)
    }

    /// Whether a record or a batch is waiting.
    pub(super) fn has_more(&self) -> bool {
        self.records.len() > 0 || !self.edge.borrow().waiting.is_empty()
    }

    #[inline]
    pub fn recycle(&mut self, mut batch: Batch<T>) {
        batch.reset();
        self.edge.borrow_mut().spare.push(batch);
    }

    /// A mark or a signal is consumed by this call, and records by [`records`](Self::records).
    #[inline(always)]
    pub fn next(&mut self) -> Option<Next> {
        loop {
            let left = self.records.len();
            let taken = self.batch_len - left;
            match self.rest.marks.get(self.next_mark) {
                Some(mark) if mark.after > taken => return Some(Next::Records(mark.after - taken)),
                Some(mark) => {
                    self.next_mark += 1;
                    return Some(Next::Mark(mark.watermark));
                }
                None if left > 0 => return Some(Next::Records(left)),
                None if self.rest.signal.is_some() => {
                    return self.rest.signal.take().map(Next::Signal);
                }
                None => {
                    let batch = self.pop_batch()?;
                    self.begin(batch);
                }
            }
        }
    }

    #[inline]
    fn begin(&mut self, mut batch: Batch<T>) {
        let records = std::mem::take(&mut batch.records);
        (self.next_mark, self.batch_len) = (0, records.len());
        let spent = std::mem::replace(&mut self.records, records.into_iter());
        let mut last = std::mem::replace(&mut self.rest, batch);
        // Collecting an adapter over a vector's iterator gets that vector's buffer back.
        last.records = spent.filter(|_| false).collect();
        self.recycle(last);
    }

    /// Passes on to `out` that this batch has large records, if it has.
    #[inline(always)]
    pub(super) fn weigh(&self, out: &mut impl Outputs) {
        if self.rest.record_bytes > 0 {
            out.weigh(self.rest.record_bytes);
        }
    }

    /// The rest of this batch's records, past watermarks too.
    #[inline]
    pub fn upcoming(&self) -> &[Stamped<T>] {
        self.records.as_slice()
    }

    /// The same, to take them. The caller draws no more than [`next`](Self::next) announced.
    #[inline]
    pub fn records(&mut self) -> &mut vec::IntoIter<Stamped<T>> {
        &mut self.records
    }
}
