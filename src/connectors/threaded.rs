//! Runs a reader that blocks on a thread of its own.
//!
//! Records and the position after them cross together, so a checkpoint never counts what is
//! still in the queue.

use super::background::{Background, PATIENCE, Stop, contain};
use super::{Emitter, ReadStatus, Reader, Undecodable};
use crate::error::BoxError;
use crate::runtime::{BATCH_RECORDS, Host, Stamped, lock, try_lock};
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

const QUEUED_CHUNKS: usize = 8;
const QUEUED_BYTES: usize = 8 << 20;
/// A reader that has nothing is asked at most this often.
const POLL_PERIOD: Duration = Duration::from_millis(10);

/// Makes a [`Reader`] that blocks fit for a worker, by running it on a thread of its own.
///
/// Its `read` may wait, for up to about 100 ms at a time so that the job stops promptly. A thread
/// that is still stuck two seconds after the stop is left behind. A `read` that finds nothing can
/// also return at once: it is called again 10 ms later, and needs no waker.
///
/// It reads ahead by up to 4,096 records, or about 8 MiB of those from [`Emitter::emit_sized`].
///
/// ```
/// use std::fs::File;
/// use std::io::{BufRead, BufReader, Seek, SeekFrom};
/// use swiftrill::{BoxError, Config, Emitter, Host, Job, ReadStatus, Reader, Source, Threaded};
///
/// /// Each file is a partition, and the position is an offset in it.
/// struct Logs(Vec<String>);
/// struct Log(BufReader<File>, u64);
///
/// impl Source for Logs {
///     type Reader = Threaded<Log>;
///
///     fn partitions(&mut self, _: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
///         Ok(self.0.clone())
///     }
///
///     fn open(&mut self, path: &str, at: Option<u64>, host: &Host) -> Result<Self::Reader, BoxError> {
///         let mut file = BufReader::new(File::open(path)?);
///         let offset = file.seek(SeekFrom::Start(at.unwrap_or(0)))?;
///         Threaded::spawn(Log(file, offset), host)
///     }
/// }
///
/// impl Reader for Log {
///     type Record = String;
///     type Position = u64;
///
///     fn read(&mut self, out: &mut Emitter<'_, String>) -> Result<ReadStatus, BoxError> {
///         let mut line = String::new();
///         if self.0.read_line(&mut line)? == 0 {
///             return Ok(ReadStatus::End);
///         }
///         let bytes = line.len();
///         self.1 += bytes as u64;
///         out.emit_sized(line, bytes);
///         Ok(ReadStatus::More)
///     }
///
///     fn position(&self) -> u64 {
///         self.1
///     }
/// }
///
/// let dir = tempfile::tempdir()?;
/// let path = dir.path().join("app.log");
/// std::fs::write(&path, "up\ndown\n")?;
///
/// let job = Job::new(Config::new());
/// let lines = job.source("logs", Logs(vec![path.display().to_string()])).collect();
/// job.run()?;
/// assert_eq!(lines.take(), ["up\n", "down\n"]);
/// # Ok::<(), BoxError>(())
/// ```
pub struct Threaded<R: Reader> {
    shared: Arc<Shared<R::Record, R::Position>>,
    position: R::Position,
    /// What the reader said after the last chunk that was taken.
    status: ReadStatus,
    can_reread: bool,
    winding_down_since: Option<Instant>,
    thread: Background,
}

struct Shared<T, P> {
    queue: Mutex<Queue<T, P>>,
    is_winding_down: AtomicBool,
}

struct Queue<T, P> {
    chunks: VecDeque<Chunk<T, P>>,
    spare: Vec<Vec<Stamped<T>>>,
    /// Comes after the chunks.
    failure: Option<BoxError>,
}

struct Chunk<T, P> {
    records: Vec<Stamped<T>>,
    rejects: Vec<Undecodable>,
    /// Of the rejects, and of the records whose size is known.
    bytes: usize,
    largest: usize,
    position: P,
    status: ReadStatus,
}

impl<R: Reader<Position: Clone> + Send> Threaded<R> {
    /// Starts the thread. What it has read ahead when the job stops is read again by the next run.
    ///
    /// # Errors
    ///
    /// If the operating system refuses a thread.
    pub fn spawn(reader: R, host: &Host) -> Result<Self, BoxError> {
        let queue = Queue { chunks: VecDeque::new(), spare: Vec::new(), failure: None };
        let shared = Arc::new(Shared { queue: Mutex::new(queue), is_winding_down: false.into() });
        let (position, theirs, waker) = (reader.position(), Arc::clone(&shared), host.waker());
        let thread = Background::spawn(host, "swiftrill-read", move |stop| {
            let failure = contain(|| theirs.fill(reader, &waker, stop)).err();
            lock(&theirs.queue).failure = failure;
            waker.wake();
        })?;
        let status = ReadStatus::Unavailable;
        Ok(Threaded {
            shared,
            position,
            status,
            can_reread: true,
            winding_down_since: None,
            thread,
        })
    }

    /// The same for input that cannot be read again, such as a socket or a pipe. A job that stops
    /// first takes what was read ahead, and what the reader's [`wind_down`](Reader::wind_down) emits.
    ///
    /// # Errors
    ///
    /// If the operating system refuses a thread.
    pub fn spawn_unrepeatable(reader: R, host: &Host) -> Result<Self, BoxError> {
        Ok(Threaded { can_reread: false, ..Self::spawn(reader, host)? })
    }
}

impl<T, P> Shared<T, P> {
    fn fill<R>(&self, mut reader: R, waker: &Waker, stop: &Stop) -> Result<(), BoxError>
    where
        R: Reader<Record = T, Position = P>,
    {
        let (mut records, mut last_status) = (Vec::new(), ReadStatus::Unavailable);
        while last_status != ReadStatus::End && !stop.is_due() {
            let (began, mut rejects) = (Instant::now(), Vec::new());
            let mut out = Emitter::new(&mut records, Some(&mut rejects));
            let status = if self.is_winding_down.load(Relaxed) {
                reader.wind_down(&mut out)?
            } else {
                reader.read(&mut out)?
            };
            // One chunk can fill the queue, and more would only risk an overflow.
            let (bytes, largest) = (out.bytes.min(QUEUED_BYTES), out.largest);
            let is_empty = records.is_empty() && rejects.is_empty();
            // The position can move over what is no record, so even an empty chunk is queued.
            let position = reader.position();
            records = self.push(Chunk { records, rejects, bytes, largest, position, status }, stop);
            if std::mem::replace(&mut last_status, status) != status || !is_empty {
                waker.wake_by_ref();
            } else if status != ReadStatus::More {
                stop.sleep(POLL_PERIOD.saturating_sub(began.elapsed()));
            }
        }
        Ok(())
    }

    /// Waits for room, and returns an empty buffer.
    fn push(&self, mut chunk: Chunk<T, P>, stop: &Stop) -> Vec<Stamped<T>> {
        loop {
            let mut queue = lock(&self.queue);
            if let Some(last) = queue.chunks.back_mut()
                && last.len() + chunk.len() <= BATCH_RECORDS
                && (chunk.bytes == 0 || last.bytes + chunk.bytes <= QUEUED_BYTES / QUEUED_CHUNKS)
            {
                last.bytes += chunk.bytes;
                last.largest = last.largest.max(chunk.largest);
                last.records.append(&mut chunk.records);
                last.rejects.append(&mut chunk.rejects);
                (last.position, last.status) = (chunk.position, chunk.status);
                return chunk.records;
            }
            if queue.is_below(QUEUED_CHUNKS, QUEUED_BYTES) || stop.is_due() {
                queue.chunks.push_back(chunk);
                return queue.spare.pop().unwrap_or_default();
            }
            drop(queue);
            std::thread::park();
        }
    }
}

impl<T, P> Queue<T, P> {
    fn is_below(&self, chunks: usize, bytes: usize) -> bool {
        self.chunks.len() < chunks && self.chunks.iter().map(|it| it.bytes).sum::<usize>() < bytes
    }

    /// Whether a thread that waits for room should go on.
    fn is_low(&self) -> bool {
        self.is_below(QUEUED_CHUNKS / 2 + 1, QUEUED_BYTES / 2)
    }
}

impl<T, P> Chunk<T, P> {
    fn len(&self) -> usize {
        self.records.len() + self.rejects.len()
    }
}

impl<R: Reader<Position: Clone>> Reader for Threaded<R> {
    type Record = R::Record;
    type Position = R::Position;

    fn read(&mut self, out: &mut Emitter<'_, R::Record>) -> Result<ReadStatus, BoxError> {
        let Some(mut queue) = try_lock(&self.shared.queue) else { return Ok(ReadStatus::More) };
        let was_low = queue.is_low();
        let Some(mut chunk) = queue.chunks.pop_front() else {
            let status = match self.status {
                ReadStatus::More => ReadStatus::Unavailable,
                status => status,
            };
            return queue.failure.take().map_or(Ok(status), Err);
        };
        out.weigh(chunk.records.len(), chunk.largest);
        out.append(&mut chunk.records);
        queue.spare.push(chunk.records);
        let is_low = queue.is_low();
        drop(queue);
        if is_low && !was_low {
            self.thread.unpark();
        }
        chunk.rejects.into_iter().try_for_each(|record| out.reject(record))?;
        (self.position, self.status) = (chunk.position, chunk.status);
        Ok(if self.status == ReadStatus::End { ReadStatus::End } else { ReadStatus::More })
    }

    fn position(&self) -> R::Position {
        self.position.clone()
    }

    fn wind_down(&mut self, out: &mut Emitter<'_, R::Record>) -> Result<ReadStatus, BoxError> {
        if self.can_reread {
            return Ok(ReadStatus::End);
        }
        self.shared.is_winding_down.store(true, Relaxed);
        let since = *self.winding_down_since.get_or_insert_with(Instant::now);
        Ok(match self.read(out)? {
            ReadStatus::End => ReadStatus::End,
            ReadStatus::More => {
                self.winding_down_since = None;
                ReadStatus::More
            }
            _ if since.elapsed() >= PATIENCE => ReadStatus::End,
            // Nothing would wake the worker if the thread were stuck.
            _ => ReadStatus::More,
        })
    }
}
