//! Standard input and named pipes, whose reads may block for good and so have a thread each.
//!
//! That thread cannot be interrupted, so it is never joined. It ends after its next read.

use super::paths::is_stdin;
use super::progress::Progress;
use crate::Host;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};

const CHUNK_BYTES: usize = 64 << 10;
const MOST_CHUNKS: usize = 16;

/// Gives `WouldBlock` while nothing has arrived.
pub(super) struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
    progress: Progress,
}

impl Pipe {
    /// Also returns a count that grows when there is more to read, or the end.
    pub fn open(
        path: &Path,
        progress: Progress,
        host: &Host,
    ) -> io::Result<(Self, Arc<AtomicU64>)> {
        let (sender, chunks) = mpsc::sync_channel(MOST_CHUNKS);
        let changes = Arc::new(AtomicU64::new(0));
        let (path, counted, waker) = (path.to_owned(), Arc::clone(&changes), host.waker());
        let announce = move || {
            counted.fetch_add(1, Ordering::SeqCst);
            waker.wake_by_ref();
        };
        host.spawn("pipe-reader", move || {
            if let Err(error) = pump(&path, &sender, &announce) {
                // Nobody listens if the job has ended.
                let _ = sender.send(Err(error));
            }
            drop(sender);
            announce();
        })?;
        Ok((Pipe { chunks, chunk: io::Cursor::default(), progress }, changes))
    }
}

fn pump(
    path: &Path,
    sender: &SyncSender<io::Result<Vec<u8>>>,
    announce: impl Fn(),
) -> io::Result<()> {
    let mut input: Box<dyn Read> =
        if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        match input.read(&mut buffer) {
            Ok(read) if read > 0 && sender.send(Ok(buffer[..read].to_vec())).is_ok() => announce(),
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // Its own kind may be `WouldBlock`, which would be taken for a pause.
            Err(error) => return Err(io::Error::other(error)),
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            match self.chunks.try_recv() {
                Ok(chunk) => self.chunk = io::Cursor::new(chunk?),
                Err(TryRecvError::Empty) => return Err(ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => return Ok(0),
            }
            self.progress.add_read(self.chunk.get_ref().len() as u64);
        }
        self.chunk.read(buffer)
    }
}
