//! A writer whose records are delivered in batches, in order, by a thread of its own.
//!
//! A batch is whatever has gathered while the last was being delivered, so there is no timer. A
//! checkpoint waits for everything before its barrier, which makes the output at least once.

use super::background::lock;
use super::background::{Background, Stop, contain, describe};
use crate::{BoxError, Host, Writer};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::task::Waker;

/// The job is held back once this many batches are undelivered.
const BATCHES_AHEAD: u64 = 2;

pub struct Outlet<T> {
    gathered: Vec<T>,
    written: u64,
    handed_over: u64,
    most_undelivered: u64,
    /// It is dropped before the thread, which may be waiting for it.
    chunks: mpsc::Sender<Vec<T>>,
    spares: mpsc::Receiver<Vec<T>>,
    progress: Arc<Progress>,
    _thread: Background,
}

#[derive(Default)]
struct Progress {
    delivered: AtomicU64,
    has_failed: AtomicBool,
    failure: Mutex<String>,
    changed: Condvar,
}

/// The records that a checkpoint must wait for.
pub struct Undelivered(Arc<Progress>, u64);

impl Undelivered {
    pub(super) fn wait(self) -> Result<(), BoxError> {
        let Undelivered(progress, count) = self;
        let is_delivered = || progress.delivered.load(Acquire) >= count;
        let is_open = |_: &mut _| !is_delivered() && !progress.has_failed.load(Acquire);
        let failure = progress.changed.wait_while(lock(&progress.failure), is_open);
        let failure = failure.unwrap_or_else(PoisonError::into_inner);
        if is_delivered() { Ok(()) } else { Err(failure.as_str().into()) }
    }
}

impl<T: Send + 'static> Outlet<T> {
    /// `deliver` may take the records. It is first called with none, so that it can connect.
    pub(super) fn spawn(
        host: &Host,
        max_batch: usize,
        deliver: impl FnMut(&mut Vec<T>, &Stop) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<Self, BoxError> {
        let ((chunks, incoming), (emptied, spares)) = (mpsc::channel(), mpsc::channel());
        let progress = Arc::<Progress>::default();
        let courier = Courier {
            max_batch,
            incoming,
            emptied,
            progress: Arc::clone(&progress),
            worker: host.waker(),
        };
        let thread = Background::spawn(host, "swiftrill-write", move |stop| {
            let failure = contain(|| courier.run(deliver, stop)).err();
            let failure = failure.map_or("its writer was closed".into(), describe);
            *lock(&courier.progress.failure) = failure;
            courier.progress.has_failed.store(true, Release);
            courier.announce();
        })?;
        Ok(Outlet {
            gathered: Vec::new(),
            written: 0,
            handed_over: 0,
            most_undelivered: BATCHES_AHEAD.saturating_mul(max_batch as u64),
            chunks,
            spares,
            progress,
            _thread: thread,
        })
    }

    fn send(&mut self) {
        if !self.gathered.is_empty() {
            self.written += self.gathered.len() as u64;
            let spare = self.spares.try_recv().unwrap_or_default();
            // A thread that has ended has left its failure.
            let _ = self.chunks.send(std::mem::replace(&mut self.gathered, spare));
        }
    }
}

impl<T: Send + 'static> Writer<T> for Outlet<T> {
    type Output = Undelivered;

    fn is_ready(&mut self) -> Result<bool, BoxError> {
        if self.progress.has_failed.load(Acquire) {
            return Err(lock(&self.progress.failure).as_str().into());
        }
        self.send();
        Ok(self.written - self.progress.delivered.load(Acquire) < self.most_undelivered)
    }

    #[inline]
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.gathered.push(record);
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Result<Option<Undelivered>, BoxError> {
        self.send();
        let has_news = std::mem::replace(&mut self.handed_over, self.written) < self.written;
        Ok(has_news.then(|| Undelivered(Arc::clone(&self.progress), self.written)))
    }
}

struct Courier<T> {
    max_batch: usize,
    incoming: mpsc::Receiver<Vec<T>>,
    emptied: mpsc::Sender<Vec<T>>,
    progress: Arc<Progress>,
    worker: Waker,
}

impl<T> Courier<T> {
    fn run(
        &self,
        mut deliver: impl FnMut(&mut Vec<T>, &Stop) -> Result<(), BoxError>,
        stop: &Stop,
    ) -> Result<(), BoxError> {
        let (mut waiting, mut batch) = (VecDeque::new(), Vec::new());
        while !stop.is_due() {
            let count = batch.len() as u64;
            deliver(&mut batch, stop)?;
            batch.clear();
            self.progress.delivered.fetch_add(count, Release);
            self.announce();

            let first = if waiting.is_empty() { self.incoming.recv().ok() } else { None };
            for mut chunk in first.into_iter().chain(self.incoming.try_iter()) {
                waiting.extend(chunk.drain(..));
                let _ = self.emptied.send(chunk);
            }
            if waiting.is_empty() {
                break;
            }
            batch.extend(waiting.drain(..waiting.len().min(self.max_batch)));
        }
        Ok(())
    }

    fn announce(&self) {
        // A checkpoint that has seen no change yet is waiting by the time that the lock is free.
        drop(lock(&self.progress.failure));
        self.progress.changed.notify_all();
        self.worker.wake_by_ref();
    }
}
