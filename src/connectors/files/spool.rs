//! One worker's end of the file sink: it encodes records, and has another thread write them.
//!
//! A writer has a bounded number of buffers on their way to the disk, and holds the job back
//! beyond that. After a failed write nothing more of that writer is handed over as whole.

use super::error::cannot;
use super::sink::Claim;
use crate::{BoxError, Host, Writer};
use serde::Serialize;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

const BUFFER_BYTES: usize = 128 << 10;
const MOST_BUFFERS_IN_FLIGHT: usize = 8;

/// What a writer shares with its writes.
struct Progress {
    in_flight: AtomicUsize,
    failure: OnceLock<String>,
    waker: Waker,
}

impl Progress {
    fn check(&self) -> Result<(), BoxError> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.as_str().into()))
    }
}

/// What one worker wrote between two checkpoints.
pub struct Part {
    pub(super) name: String,
    pub(super) bytes: u64,
    pub(super) worker: usize,
    pub(super) checkpoint: u64,
    written: Receiver<Result<(), BoxError>>,
}

impl Part {
    /// Waits until the file has all its bytes.
    pub(super) fn wait(&self) -> Result<(), BoxError> {
        self.written.recv().map_err(|_| "the thread that writes files has stopped")?
    }
}

/// Writes one worker's records for a [`FileSink`](super::FileSink).
pub struct Spool {
    claim: Arc<Claim>,
    progress: Arc<Progress>,
    worker: usize,
    parts: u64,
    part_bytes: u64,
    buffer: Vec<u8>,
}

impl Spool {
    pub(super) fn new(claim: Arc<Claim>, host: &Host) -> Self {
        let progress = Arc::new(Progress {
            in_flight: AtomicUsize::new(0),
            failure: OnceLock::new(),
            waker: host.waker(),
        });
        let worker = host.worker();
        Spool { claim, progress, worker, parts: 0, part_bytes: 0, buffer: Vec::new() }
    }

    fn part_name(&self) -> String {
        self.claim.hidden_name(self.worker, self.parts)
    }

    fn send_buffer(&mut self) -> Result<(), BoxError> {
        let fresh = Vec::with_capacity(self.buffer.capacity().min(2 * BUFFER_BYTES));
        let buffer = std::mem::replace(&mut self.buffer, fresh);
        let (path, is_first) = (self.claim.dir().join(self.part_name()), self.part_bytes == 0);
        self.part_bytes += buffer.len() as u64;
        let progress = Arc::clone(&self.progress);
        progress.in_flight.fetch_add(1, Ordering::Relaxed);
        self.claim.pool.run(move || {
            if let Err(error) = append(&path, &buffer, is_first) {
                progress.failure.get_or_init(|| cannot("write", &path)(error).to_string());
            }
            progress.in_flight.fetch_sub(1, Ordering::Release);
            progress.waker.wake_by_ref();
        })
    }
}

fn append(path: &Path, bytes: &[u8], create: bool) -> std::io::Result<()> {
    File::options().append(true).create_new(create).open(path)?.write_all(bytes)
}

impl<T: Serialize> Writer<T> for Spool {
    type Output = Part;

    fn is_ready(&mut self) -> Result<bool, BoxError> {
        self.progress.check()?;
        Ok(self.progress.in_flight.load(Ordering::Acquire) < MOST_BUFFERS_IN_FLIGHT)
    }

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        serde_json::to_writer(&mut self.buffer, &record)
            .map_err(|cause| format!("cannot write a record as JSON: {cause}"))?;
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_BYTES { self.send_buffer() } else { Ok(()) }
    }

    fn hand_over(&mut self, checkpoint: u64) -> Result<Option<Part>, BoxError> {
        if !self.buffer.is_empty() {
            self.send_buffer()?;
        }
        if self.part_bytes == 0 {
            return Ok(None);
        }
        let (done, written) = mpsc::channel();
        let progress = Arc::clone(&self.progress);
        // Nobody listens if the job has failed meanwhile.
        self.claim.pool.run(move || drop(done.send(progress.check())))?;
        let (name, bytes) = (self.part_name(), std::mem::take(&mut self.part_bytes));
        self.parts += 1;
        Ok(Some(Part { name, bytes, worker: self.worker, checkpoint, written }))
    }
}
