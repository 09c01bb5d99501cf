//! Turns a chunk into a mapped scratch file, on a thread of its own if there may be one.

use crate::disk::{Disk, Mapping};
use crate::error::{Error, Result};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

/// Starts a thread.
pub type Spawn = Box<dyn Fn(Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>>>;

/// Where one worker's scratch files go.
pub struct Scratch {
    /// The disk.
    pub disk: Arc<dyn Disk>,
    /// The name that each has for a moment. No other worker may use it.
    pub path: PathBuf,
    /// Without it, files are written on the worker's thread.
    pub spawn: Option<Spawn>,
}

type Job = Box<dyn FnOnce() + Send>;
type Written = io::Result<Box<dyn Mapping>>;

pub(super) struct Writer {
    pub scratch: Scratch,
    thread: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    written: Option<mpsc::Receiver<Written>>,
}

impl Writer {
    pub fn new(scratch: Scratch) -> Self {
        Writer { scratch, thread: None, written: None }
    }

    /// The write before must have been finished.
    pub fn begin(&mut self, bytes: Arc<Vec<u8>>) -> Result<()> {
        let Scratch { disk, path, spawn } = &self.scratch;
        if let Some(spawn) = spawn.as_ref().filter(|_| self.thread.is_none()) {
            let (jobs, queue) = mpsc::channel::<Job>();
            let thread = spawn(Box::new(|| queue.into_iter().for_each(|job| job())));
            self.thread = Some((jobs, thread.map_err(Error::io("start a thread for", path))?));
        }
        let (disk, path, (done, written)) = (Arc::clone(disk), path.clone(), mpsc::channel());
        self.written = Some(written);
        self.run(Box::new(move || {
            // Reading it here spares the worker the page faults.
            let map = disk
                .scratch(&path, &bytes)
                .and_then(|map| map.read(0..map.size()).map(drop).map(|()| map));
            drop(bytes);
            // The job may have failed meanwhile.
            let _ = done.send(map);
        }));
        Ok(())
    }

    /// Waits for the write under way. That is how a slow disk holds the worker back.
    pub fn finish(&mut self) -> Result<Box<dyn Mapping>> {
        let written = self.written.take().and_then(|written| written.recv().ok());
        let written = written.unwrap_or_else(|| Err(io::Error::other("its thread has panicked")));
        written.map_err(Error::io("write", &self.scratch.path))
    }

    /// Unmapping a file frees its pages, which takes too long for a worker.
    pub fn free(&mut self, map: Box<dyn Mapping>) {
        self.run(Box::new(|| drop(map)));
    }

    fn run(&self, job: Job) {
        match &self.thread {
            Some((jobs, _)) => drop(jobs.send(job)),
            None => job(),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            // If it has panicked, `finish` has said so or nobody needs its file.
            let _ = thread.join();
        }
    }
}
