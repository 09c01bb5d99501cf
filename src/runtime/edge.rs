//! The queue between two operators on one worker, and its two ends.
//!
//! The bound is soft: an operator asks for room before it takes input, and may then emit any
//! amount. So nothing has to stop halfway through a record.

use super::{BATCH_RECORDS, Batch, Mark, Signal, Stamped};
use crate::time::Timestamp;
use std::cell::RefCell;
use std::collections::{VecDeque, vec_deque};
use std::rc::Rc;

pub(super) const EDGE_BATCHES: usize = 4;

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
    fn mark(&mut self, watermark: Timestamp);
    fn signal(&mut self, signal: Signal);
    /// Ends a step, and says whether that did, or will soon do, any work of its own.
    /// `is_streaming` tells that the step had a full batch of input, so more is likely.
    fn flush(&mut self, is_streaming: bool) -> bool;
}

/// The writing end of a stream: one edge for each consumer, which may be none.
pub(crate) struct Output<T> {
    batch: Batch<T>,
    edges: Vec<Edge<T>>,
    /// Present whenever there are several edges.
    copy: Option<fn(&T) -> T>,
}

impl<T> Output<T> {
    pub(super) fn new(edges: Vec<Edge<T>>, copy: Option<fn(&T) -> T>) -> Self {
        Output { batch: Batch::default(), edges, copy }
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
    pub fn forward(&mut self, batch: Batch<T>) -> Batch<T> {
        self.seal();
        self.send(batch)
    }

    fn seal(&mut self) {
        if !self.batch.is_empty() {
            let batch = std::mem::take(&mut self.batch);
            self.batch = self.send(batch);
        }
    }

    fn send(&mut self, mut batch: Batch<T>) -> Batch<T> {
        let Some((last, others)) = self.edges.split_last() else {
            batch.reset();
            return batch;
        };
        for edge in others {
            let copy = self.copy.expect("a stream that fans out can be cloned");
            let mut queue = edge.borrow_mut();
            let mut twin = queue.spare.pop().unwrap_or_default();
            let copied = |it: &Stamped<T>| Stamped { time: it.time, value: copy(&it.value) };
            twin.records.extend(batch.records.iter().map(copied));
            twin.marks.extend_from_slice(&batch.marks);
            twin.signal.clone_from(&batch.signal);
            queue.waiting.push_back(twin);
        }
        let mut queue = last.borrow_mut();
        queue.waiting.push_back(batch);
        queue.spare.pop().unwrap_or_default()
    }
}

impl<T: 'static> Outputs for Output<T> {
    #[inline]
    fn has_room(&mut self) -> bool {
        if self.batch.records.len() >= BATCH_RECORDS {
            self.seal();
        }
        self.edges.iter().all(|edge| edge.borrow().waiting.len() < EDGE_BATCHES)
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

/// What comes next in an [`Input`].
pub(super) enum Next {
    /// That many records, with no watermark between them.
    Records(usize),
    Mark(Timestamp),
    Signal(Signal),
}

/// The reading end of a stream. It is read either by whole batches or piece by piece.
pub(crate) struct Input<T> {
    edge: Edge<T>,
    /// The rest of the batch that is being read piece by piece.
    records: VecDeque<Stamped<T>>,
    marks: VecDeque<Mark>,
    signal: Option<Signal>,
    taken: usize,
}

impl<T> Input<T> {
    pub(super) fn new(edge: Edge<T>) -> Self {
        Input { edge, records: VecDeque::new(), marks: VecDeque::new(), signal: None, taken: 0 }
    }

    pub fn pop_batch(&mut self) -> Option<Batch<T>> {
        self.edge.borrow_mut().waiting.pop_front()
    }

    pub fn recycle(&mut self, mut batch: Batch<T>) {
        batch.reset();
        self.edge.borrow_mut().spare.push(batch);
    }

    /// A mark or a signal is consumed by this call, and records by [`take`](Self::take).
    #[inline]
    pub(super) fn next(&mut self) -> Option<Next> {
        loop {
            match self.marks.front() {
                Some(mark) if mark.after > self.taken => {
                    return Some(Next::Records(mark.after - self.taken));
                }
                Some(_) => return self.marks.pop_front().map(|mark| Next::Mark(mark.watermark)),
                None if !self.records.is_empty() => return Some(Next::Records(self.records.len())),
                None if self.signal.is_some() => return self.signal.take().map(Next::Signal),
                None => {
                    let batch = self.pop_batch()?;
                    self.begin(batch);
                }
            }
        }
    }

    fn begin(&mut self, batch: Batch<T>) {
        let records = std::mem::replace(&mut self.records, batch.records.into()).into();
        let marks = std::mem::replace(&mut self.marks, batch.marks.into()).into();
        (self.signal, self.taken) = (batch.signal, 0);
        self.recycle(Batch { records, marks, signal: None });
    }

    /// The rest of this batch's records, past watermarks too.
    #[inline]
    pub fn upcoming(&self) -> &[Stamped<T>] {
        // The deque began as a vector and only loses its front, so it never wraps.
        self.records.as_slices().0
    }

    #[inline]
    pub fn take_one(&mut self) -> Option<Stamped<T>> {
        self.records.pop_front().inspect(|_| self.taken += 1)
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> vec_deque::Drain<'_, Stamped<T>> {
        self.taken += count;
        self.records.drain(..count)
    }
}
