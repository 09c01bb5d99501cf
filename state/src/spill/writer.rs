//! Turns a chunk into a mapped scratch file, on a thread of its own if there may be one.

use crate::disk::{Disk, Mapping};
use crate::error::{Error, Result};
use crate::helper::{Helper, Spawn};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

/// Where one worker's scratch files go.
pub struct Scratch {
    /// The disk.
    pub disk: Arc<dyn Disk>,
    /// The name that each has for a moment. No other worker may use it.
    pub path: PathBuf,
    /// Without it, files are written on the worker's thread.
    pub spawn: Option<Spawn>,
}

type Written = io::Result<Box<dyn Mapping>>;

pub(super) struct Writer {
    pub scratch: Scratch,
    helper: Helper,
    written: Option<mpsc::Receiver<Written>>,
}

impl Writer {
    pub fn new(mut scratch: Scratch) -> Self {
        Writer { helper: Helper::new(scratch.spawn.take()), scratch, written: None }
    }

    /// The write before must have been finished.
    pub fn begin(&mut self, bytes: Arc<Vec<u8>>) -> Result<()> {
        let Scratch { disk, path, .. } = &self.scratch;
        let (disk, path, (done, written)) = (Arc::clone(disk), path.clone(), mpsc::channel());
        self.written = Some(written);
        let started = self.helper.run(move || {
            // Reading it here spares the worker the page faults.
            let map = disk
                .scratch(&path, &bytes)
                .and_then(|map| map.read(0..map.size()).map(drop).map(|()| map));
            drop(bytes);
            // The job may have failed meanwhile.
            let _ = done.send(map);
        });
        started.map_err(Error::io("start a thread for", &self.scratch.path))
    }

    /// Waits for the write under way. That is how a slow disk holds the worker back.
    pub fn finish(&mut self) -> Result<Box<dyn Mapping>> {
        let written = self.written.take().and_then(|written| written.recv().ok());
        let written = written.unwrap_or_else(|| Err(io::Error::other("its thread has panicked")));
        written.map_err(Error::io("write", &self.scratch.path))
    }

    /// Unmapping a file frees its pages, which takes too long for a worker.
    pub fn free(&mut self, map: Box<dyn Mapping>) {
        // With no thread it is dropped here.
        let _ = self.helper.run(|| drop(map));
    }
}
