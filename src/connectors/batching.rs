//! A sink for databases and services that take records in batches.

use super::background::Stop;
use super::outlet::{Outlet, Undelivered};
use crate::{BoxError, Host, Sink, Task};
use futures_util::future::{AbortHandle, Abortable};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// How often a wait for a task looks whether the job has ended.
const GLANCE: Duration = Duration::from_millis(20);

/// Where a [`BatchSink`] writes, through a client that blocks.
pub trait Destination<T>: Send + Sync + 'static {
    /// Each worker has one. After an error it is dropped, and the next attempt makes another.
    type Connection: Send + 'static;

    /// Makes a connection.
    fn connect(&self) -> Result<Self::Connection, BoxError>;

    /// Stores the records for good. It may get them again, after an error or a crash.
    fn write(&self, connection: &mut Self::Connection, batch: &[T]) -> Result<(), BoxError>;

    /// Whether another attempt could succeed. If not, the job fails at once.
    fn is_transient(&self, _error: &BoxError) -> bool {
        true
    }
}

/// The same as a [`Destination`], through an async client.
pub trait AsyncDestination<T>: Send + Sync + 'static {
    /// Each worker has one. After an error it is dropped, and the next attempt makes another.
    type Connection: Send + 'static;

    /// Makes a connection.
    fn connect(&self) -> impl Future<Output = Result<Self::Connection, BoxError>> + Send;

    /// Stores the records for good. It may get them again, after an error or a crash.
    fn write(
        &self,
        connection: &mut Self::Connection,
        batch: &[T],
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Whether another attempt could succeed. If not, the job fails at once.
    fn is_transient(&self, _error: &BoxError) -> bool {
        true
    }
}

/// One attempt at a batch, whose outer error is final.
type Attempt<T> =
    Box<dyn FnMut(&Arc<Vec<T>>, &Stop) -> Result<Result<(), BoxError>, BoxError> + Send>;

/// Writes each record at least once, in batches, without blocking a worker.
///
/// Each worker has one batch under way at a time, so its records keep their order. A batch is what
/// has gathered meanwhile: a lone record leaves at once. A checkpoint waits for the records before
/// it, and those since are written again after a crash, so use upserts.
///
/// ```
/// use std::sync::{Arc, Mutex};
/// use swiftrill::{BatchSink, BoxError, Config, Destination, Job};
///
/// struct Table(Arc<Mutex<Vec<u32>>>);
///
/// impl Destination<u32> for Table {
///     type Connection = ();
///
///     fn connect(&self) -> Result<(), BoxError> {
///         Ok(())
///     }
///
///     fn write(&self, _: &mut (), batch: &[u32]) -> Result<(), BoxError> {
///         self.0.lock().unwrap().extend(batch);
///         Ok(())
///     }
/// }
///
/// let rows = Arc::default();
/// let job = Job::new(Config::new());
/// job.iter("numbers", 1..4).sink("table", BatchSink::blocking(Table(Arc::clone(&rows))));
/// job.run()?;
/// assert_eq!(*rows.lock().unwrap(), [1, 2, 3]);
/// # Ok::<(), BoxError>(())
/// ```
#[must_use]
pub struct BatchSink<T> {
    for_worker: Box<dyn Fn() -> Attempt<T> + Send>,
    max_batch: usize,
    retry_for: Duration,
}

impl<T: Send + Sync + 'static> BatchSink<T> {
    /// Calls `destination` on a thread for each worker. Give its client timeouts of its own.
    pub fn blocking(destination: impl Destination<T>) -> Self {
        let destination = Arc::new(destination);
        BatchSink::new(move || {
            let (destination, mut kept) = (Arc::clone(&destination), None);
            Box::new(move |batch, _| {
                let connected = kept.take().map_or_else(|| destination.connect(), Ok);
                let outcome = connected.and_then(|mut connection| {
                    if !batch.is_empty() {
                        destination.write(&mut connection, batch)?;
                    }
                    kept = Some(connection);
                    Ok(())
                });
                judge(outcome, |error| destination.is_transient(error))
            })
        })
    }

    /// Runs `destination` in tasks that it gives to `spawn`. With tokio that is
    /// `move |task| handle.spawn(task)`. An attempt is cancelled after `timeout`, or if the job fails.
    pub fn asynchronous<R>(
        destination: impl AsyncDestination<T>,
        spawn: impl Fn(Task) -> R + Send + Sync + 'static,
        timeout: Duration,
    ) -> Self {
        let (destination, spawn) = (Arc::new(destination), Arc::new(spawn));
        BatchSink::new(move || {
            let (destination, spawn, mut kept) =
                (Arc::clone(&destination), Arc::clone(&spawn), None);
            Box::new(move |batch, stop| {
                let (theirs, batch, old) =
                    (Arc::clone(&destination), Arc::clone(batch), kept.take());
                let attempt = async move {
                    let mut connection = match old {
                        Some(connection) => connection,
                        None => theirs.connect().await?,
                    };
                    if !batch.is_empty() {
                        theirs.write(&mut connection, &batch).await?;
                    }
                    Ok(connection)
                };
                let Some(outcome) = run_task(attempt, &*spawn, timeout, stop)? else {
                    return Ok(Err(format!("there was no answer within {timeout:?}").into()));
                };
                let outcome = outcome.map(|connection| kept = Some(connection));
                judge(outcome, |error| destination.is_transient(error))
            })
        })
    }

    fn new(for_worker: impl Fn() -> Attempt<T> + Send + 'static) -> Self {
        BatchSink {
            for_worker: Box::new(for_worker),
            max_batch: 4096,
            retry_for: Duration::from_secs(30),
        }
    }

    /// The most records in a batch: 4,096 by default. With zero the job does not start.
    pub fn max_batch(self, max_batch: usize) -> Self {
        BatchSink { max_batch, ..self }
    }

    /// For how long a batch is tried again before the job fails: 30 s by default. The pauses
    /// double from 50 ms up to 5 s.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        BatchSink { retry_for, ..self }
    }
}

fn judge(
    outcome: Result<(), BoxError>,
    is_transient: impl FnOnce(&BoxError) -> bool,
) -> Result<Result<(), BoxError>, BoxError> {
    match outcome {
        Err(error) if !is_transient(&error) => Err(error),
        outcome => Ok(outcome),
    }
}

/// Waits for `work` on the host's executor. It is cancelled if the time runs out.
fn run_task<O: Send + 'static, R>(
    work: impl Future<Output = O> + Send + 'static,
    spawn: impl Fn(Task) -> R,
    timeout: Duration,
    stop: &Stop,
) -> Result<Option<O>, BoxError> {
    let ((reply, answer), (cancel, cancelled)) = (mpsc::channel(), AbortHandle::new_pair());
    spawn(Box::pin(async move {
        // The wait may be over.
        let _ = Abortable::new(work, cancelled).await.map(|outcome| reply.send(outcome));
    }));
    let began = Instant::now();
    while began.elapsed() < timeout && !stop.is_due() {
        match answer.recv_timeout(GLANCE) {
            Ok(outcome) => return Ok(Some(outcome)),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(_) => return Err("its task panicked, or the executor dropped it".into()),
        }
    }
    cancel.abort();
    Ok(None)
}

impl<T: Send + Sync + 'static> Sink<T> for BatchSink<T> {
    type Writer = Outlet<T>;
    type Receipt = ();

    fn open(&mut self, host: &Host) -> Result<Outlet<T>, BoxError> {
        if self.max_batch == 0 {
            return Err("its `max_batch` is zero".into());
        }
        let (mut attempt, retry_for) = ((self.for_worker)(), self.retry_for);
        Outlet::spawn(host, self.max_batch, move |records, stop| {
            let batch = Arc::new(std::mem::take(records));
            stop.retry(retry_for, || attempt(&batch, stop))?;
            *records = Arc::into_inner(batch).unwrap_or_default();
            Ok(())
        })
    }

    fn prepare(&mut self, output: Undelivered) -> Result<(), BoxError> {
        output.wait()
    }

    fn recover(&mut self, _: Vec<()>, _: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    fn commit(&mut self, (): ()) -> Result<(), BoxError> {
        Ok(())
    }
}
