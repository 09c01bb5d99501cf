//! Input that the host pushes from its own threads.
//!
//! A record is either refused and handed back, or read by the job before it stops: the queue is
//! known to be final only when it is closed and no push is under way.

use super::{Emitter, ReadStatus, Reader, Source};
use crate::checkpoint::Control;
use crate::error::BoxError;
use crate::runtime::{Host, lock};
use crossbeam_queue::ArrayQueue;
use std::fmt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::task::Waker;
use std::time::{Duration, Instant};

const CAPACITY: usize = 8192;
/// How long a push waits on a full queue for the job to be started.
const START_PATIENCE: Duration = Duration::from_secs(5);
/// A blocked push looks again this often, so being signalled is a matter of speed alone.
const RECHECK: Duration = Duration::from_millis(5);

struct Shared<T> {
    queue: ArrayQueue<T>,
    is_closed: AtomicBool,
    is_available: AtomicBool,
    pushes_under_way: AtomicUsize,
    handles: AtomicUsize,
    worker: OnceLock<Waker>,
    has_blocked_push: AtomicBool,
    room: (Mutex<()>, Condvar),
}

impl<T> Shared<T> {
    fn wake_worker(&self) {
        if self.worker.get().is_none() {
            // Pairs with the fence of a worker that has just opened the input and is parking.
            fence(SeqCst);
        }
        self.worker.get().inspect(|waker| waker.wake_by_ref());
    }

    fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.room.1.notify_all();
    }
}

/// Pushes records into a job. Clone it for each thread.
///
/// A record that was accepted is processed before [`stop`](crate::Running::stop) or
/// [`drain`](crate::Running::drain) returns. After a crash, the job has the records that came
/// before its last checkpoint; [`Running::checkpoint`](crate::Running::checkpoint) takes one.
pub struct Input<T>(Arc<Shared<T>>);

/// A record that was refused, and why.
#[non_exhaustive]
pub enum PushError<T> {
    /// The job is behind. Only [`Input::try_push`] gives this.
    Full(T),
    /// The input was closed, or its job has ended.
    Closed(T),
    /// The queue stayed full for five seconds, and nothing has started the job.
    NotStarted(T),
}

impl<T> Input<T> {
    /// Queues a record, and waits for room if the job is behind.
    ///
    /// On a thread that the job needs in order to make room, the wait never ends. So use
    /// [`try_push`](Self::try_push) in the job's own closures, and beside a simulation.
    ///
    /// # Errors
    ///
    /// If the input is closed or nothing runs the job. The error holds the record.
    pub fn push(&self, mut record: T) -> Result<(), PushError<T>> {
        let mut since = None;
        loop {
            record = match self.try_push(record) {
                Err(PushError::Full(record)) => record,
                outcome => return outcome,
            };
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            if waited > START_PATIENCE && self.0.worker.get().is_none() {
                return Err(PushError::NotStarted(record));
            }
            let guard = lock(&self.0.room.0);
            self.0.has_blocked_push.store(true, SeqCst);
            if self.0.queue.is_full() {
                drop(self.0.room.1.wait_timeout(guard, RECHECK));
            }
        }
    }

    /// Queues a record if there is room now.
    ///
    /// # Errors
    ///
    /// If the queue is full or the input is closed. The error holds the record.
    pub fn try_push(&self, record: T) -> Result<(), PushError<T>> {
        let shared = &*self.0;
        if shared.is_closed.load(Relaxed) {
            return Err(PushError::Closed(record));
        }
        shared.pushes_under_way.fetch_add(1, SeqCst);
        let outcome = if shared.is_closed.load(SeqCst) {
            Err(PushError::Closed(record))
        } else {
            shared.queue.push(record).map_err(PushError::Full)
        };
        shared.pushes_under_way.fetch_sub(1, SeqCst);
        shared.wake_worker();
        outcome
    }

    /// Tells whether the host is caught up with whatever it gets its records from, which is assumed
    /// at first. Say that it is not during an outage, until the backlog has been pushed: the input
    /// then neither goes [idle](crate::Watermarks::with_idleness) nor
    /// [follows the clock](crate::Watermarks::follow_clock).
    pub fn set_caught_up(&self, is_caught_up: bool) {
        self.0.is_available.store(is_caught_up, SeqCst);
        self.0.wake_worker();
    }

    /// Ends this input for every handle, and for later runs. Its watermark goes to the end of time once the
    /// queued records are read. To pause a job instead, [`stop`](crate::Running::stop) it.
    pub fn close(&self) {
        self.0.close();
        self.0.wake_worker();
    }
}

impl<T> Clone for Input<T> {
    fn clone(&self) -> Self {
        self.0.handles.fetch_add(1, SeqCst);
        Input(Arc::clone(&self.0))
    }
}

impl<T> Drop for Input<T> {
    fn drop(&mut self) {
        self.0.handles.fetch_sub(1, SeqCst);
        self.0.wake_worker();
    }
}

impl<T> PushError<T> {
    /// The record that was refused.
    pub fn into_record(self) -> T {
        let (Self::Full(record) | Self::Closed(record) | Self::NotStarted(record)) = self;
        record
    }
}

impl<T> fmt::Display for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the input's queue is full",
            Self::Closed(_) => "the input is closed, or its job has ended",
            Self::NotStarted(_) => "the input's queue is full, and its job has not been started",
        })
    }
}

impl<T> fmt::Debug for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> std::error::Error for PushError<T> {}

/// The job's end of an input. The input closes with it.
pub(crate) struct Pushed<T>(Arc<Shared<T>>);

impl<T> Pushed<T> {
    pub fn new() -> (Input<T>, Pushed<T>) {
        let shared = Arc::new(Shared {
            queue: ArrayQueue::new(CAPACITY),
            is_closed: AtomicBool::new(false),
            is_available: AtomicBool::new(true),
            pushes_under_way: AtomicUsize::new(0),
            handles: AtomicUsize::new(1),
            worker: OnceLock::new(),
            has_blocked_push: AtomicBool::new(false),
            room: Default::default(),
        });
        (Input(Arc::clone(&shared)), Pushed(shared))
    }
}

impl<T> Drop for Pushed<T> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<T: Send + 'static> Source for Pushed<T> {
    type Reader = PushedReader<T>;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
        Ok(vec!["pushed".into()])
    }

    fn open(&mut self, _: &str, taken: Option<u64>, host: &Host) -> Result<Self::Reader, BoxError> {
        self.0.worker.get_or_init(|| host.waker());
        let (shared, control) = (Arc::clone(&self.0), Arc::clone(&host.control));
        Ok(PushedReader { shared, taken: taken.unwrap_or(0), control })
    }

    fn is_live(&self) -> bool {
        true
    }
}

pub(crate) struct PushedReader<T> {
    shared: Arc<Shared<T>>,
    taken: u64,
    control: Arc<Control>,
}

impl<T: Send + 'static> Reader for PushedReader<T> {
    type Record = T;
    type Position = u64;

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        let shared = &*self.shared;
        // Read first, so that the backlog of a host that has just caught up is seen below.
        let is_available = shared.is_available.load(SeqCst);
        let room = out.room();
        out.emit_all(std::iter::from_fn(|| shared.queue.pop()).take(room));
        self.taken += (room - out.room()) as u64;
        if shared.has_blocked_push.load(Relaxed) && shared.queue.len() <= CAPACITY / 2 {
            let _guard = lock(&shared.room.0);
            shared.has_blocked_push.store(false, Relaxed);
            shared.room.1.notify_all();
        }
        if out.room() < room {
            return Ok(ReadStatus::More);
        }
        let is_abandoned = self.control.is_awaited() && shared.handles.load(SeqCst) == 0;
        let is_final = is_abandoned
            || shared.is_closed.load(SeqCst) && shared.pushes_under_way.load(SeqCst) == 0;
        Ok(match (is_final && shared.queue.is_empty(), is_available) {
            (true, _) => ReadStatus::End,
            (false, true) => ReadStatus::Pending,
            (false, false) => ReadStatus::Unavailable,
        })
    }

    fn position(&self) -> u64 {
        self.taken
    }

    fn wind_down(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        self.shared.close();
        self.read(out)
    }

    fn backlog(&self) -> usize {
        // A close cannot be read again either.
        if self.shared.is_closed.load(SeqCst) { usize::MAX } else { self.shared.queue.len() }
    }
}
