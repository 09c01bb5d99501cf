//! One worker's end of the file sink: it encodes records, and has another thread write them.
//!
//! A writer has a bounded number of bytes on their way to the disk, and holds the job back beyond
//! that. After a failed write nothing more of that writer is handed over as whole.

use super::bucket::Buckets;
use super::claim::{Claim, PartReceipt};
use super::error::cannot;
use super::sink::{Encoder, Rolling};
use crate::{BoxError, Host, Timestamp, Writer};
use foldhash::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

const BUFFER_BYTES: usize = 128 << 10;
/// For all of a worker's buckets together.
const MOST_BYTES_BUFFERED: usize = 4 << 20;
const MOST_BYTES_IN_FLIGHT: usize = 1 << 20;

/// What a writer shares with its writes.
struct Traffic {
    bytes_in_flight: AtomicUsize,
    failure: OnceLock<String>,
    waker: Waker,
}

impl Traffic {
    fn check(&self) -> Result<(), BoxError> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.as_str().into()))
    }
}

/// The files that one worker has closed since the last checkpoint, or still has open.
pub struct Parts {
    /// Each with whether it has bytes that are not yet synced.
    pub(super) files: Vec<(PartReceipt, bool)>,
    written: Receiver<Result<(), BoxError>>,
}

impl Parts {
    /// Waits until the files have all their bytes.
    pub(super) fn wait(&self) -> Result<(), BoxError> {
        self.written.recv().map_err(|_| "the thread that writes files has stopped")?
    }
}

/// A file that is not committed yet.
struct Part {
    number: u64,
    opened_at: Timestamp,
    buffer: Vec<u8>,
    bytes_sent: u64,
    bytes_handed_over: u64,
}

/// The way from a worker to the disk.
struct Outlet {
    claim: Arc<Claim>,
    traffic: Arc<Traffic>,
    worker: usize,
    bytes_buffered: usize,
}

impl Outlet {
    /// The part gets a buffer of `capacity` in exchange.
    fn send(&mut self, part: &mut Part, capacity: usize) -> Result<(), BoxError> {
        let buffer = std::mem::replace(&mut part.buffer, Vec::with_capacity(capacity));
        if buffer.is_empty() {
            return Ok(());
        }
        let path = self.claim.dir().join(self.claim.hidden_name(self.worker, part.number));
        let (traffic, is_first) = (Arc::clone(&self.traffic), part.bytes_sent == 0);
        part.bytes_sent += buffer.len() as u64;
        self.bytes_buffered -= buffer.len();
        traffic.bytes_in_flight.fetch_add(buffer.len(), Ordering::Relaxed);
        self.claim.pool.run(move || {
            if let Err(error) = append(&path, &buffer, is_first) {
                traffic.failure.get_or_init(|| cannot("write", &path)(error).to_string());
            }
            traffic.bytes_in_flight.fetch_sub(buffer.len(), Ordering::Release);
            traffic.waker.wake_by_ref();
        })
    }
}

fn append(path: &Path, bytes: &[u8], create: bool) -> std::io::Result<()> {
    File::options().append(true).create_new(create).open(path)?.write_all(bytes)
}

/// Writes one worker's records for a [`FileSink`](super::FileSink).
pub struct Spool<T> {
    encoder: Encoder<T>,
    buckets: Buckets<T>,
    rolling: Rolling,
    outlet: Outlet,
    /// By bucket.
    open: HashMap<String, Part>,
    full: Vec<(String, Part)>,
    parts_begun: u64,
    is_finishing: bool,
    host: Host,
}

impl<T> Spool<T> {
    pub(super) fn new(
        claim: Arc<Claim>,
        encoder: Encoder<T>,
        buckets: Buckets<T>,
        rolling: Rolling,
        host: &Host,
    ) -> Self {
        let traffic = Arc::new(Traffic {
            bytes_in_flight: AtomicUsize::new(0),
            failure: OnceLock::new(),
            waker: host.waker(),
        });
        Spool {
            encoder,
            buckets,
            rolling,
            outlet: Outlet { claim, traffic, worker: host.worker(), bytes_buffered: 0 },
            open: HashMap::default(),
            full: Vec::new(),
            parts_begun: 0,
            is_finishing: false,
            host: host.clone(),
        }
    }

    fn send_all(&mut self) -> Result<(), BoxError> {
        self.open.values_mut().try_for_each(|part| self.outlet.send(part, 0))
    }
}

impl<T: 'static> Writer<T> for Spool<T> {
    type Output = Parts;

    fn is_ready(&mut self) -> Result<bool, BoxError> {
        self.outlet.traffic.check()?;
        Ok(self.outlet.traffic.bytes_in_flight.load(Ordering::Acquire) < MOST_BYTES_IN_FLIGHT)
    }

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        let bucket = self.buckets.of(&record)?;
        let (part, is_first) = match self.open.get_mut(bucket) {
            Some(part) => (part, false),
            None => {
                let part = Part {
                    number: self.parts_begun,
                    opened_at: self.host.now(),
                    buffer: Vec::new(),
                    bytes_sent: 0,
                    bytes_handed_over: 0,
                };
                self.parts_begun += 1;
                (self.open.entry(bucket.to_owned()).or_insert(part), true)
            }
        };
        let before = part.buffer.len();
        (self.encoder)(&record, is_first, &mut part.buffer)
            .map_err(|cause| format!("cannot write a record: {cause}"))?;
        part.buffer.push(b'\n');
        self.outlet.bytes_buffered += part.buffer.len() - before;
        if part.bytes_sent + part.buffer.len() as u64 >= self.rolling.bytes {
            self.outlet.send(part, 0)?;
            self.full.extend(self.open.remove_entry(bucket));
        } else if part.buffer.len() >= BUFFER_BYTES {
            self.outlet.send(part, BUFFER_BYTES + BUFFER_BYTES / 8)?;
        } else if self.outlet.bytes_buffered >= MOST_BYTES_BUFFERED {
            self.send_all()?;
        }
        Ok(())
    }

    fn finish(&mut self) {
        self.is_finishing = true;
    }

    fn hand_over(&mut self, checkpoint: u64) -> Result<Option<Parts>, BoxError> {
        self.send_all()?;
        let (now, Outlet { claim, traffic, worker, .. }) = (self.host.now(), &self.outlet);
        let is_due = |_: &String, part: &mut Part| {
            self.is_finishing || now.since(part.opened_at) >= self.rolling.age
        };
        self.full.extend(self.open.extract_if(is_due));
        let describe = |bucket: &str, part: &mut Part, is_open| {
            let receipt = PartReceipt {
                hidden: claim.hidden_name(*worker, part.number),
                visible: claim.visible_name(bucket, checkpoint, *worker, part.number),
                bytes: part.bytes_sent,
                is_open,
            };
            let before = std::mem::replace(&mut part.bytes_handed_over, receipt.bytes);
            (receipt, before < part.bytes_sent)
        };
        let closed = self.full.drain(..).map(|(bucket, mut it)| describe(&bucket, &mut it, false));
        let open = self.open.iter_mut().map(|(bucket, part)| describe(bucket, part, true));
        let files: Vec<_> = closed.chain(open).collect();
        if files.is_empty() {
            return Ok(None);
        }
        let ((done, written), traffic) = (mpsc::channel(), Arc::clone(traffic));
        // Nobody listens if the job has failed meanwhile.
        claim.pool.run(move || drop(done.send(traffic.check())))?;
        Ok(Some(Parts { files, written }))
    }
}
