//! The sink that prints results.
//!
//! Lines are printed whole, and before the checkpoint that counts them, so a restart may repeat
//! one but never loses one. A slow reader blocks the worker: the command has nothing else to do.

use serde::Serialize;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use swiftrill::{BoxError, Host, Sink, Writer};

const BUFFER_BYTES: usize = 32 << 10;

#[derive(Clone, Default)]
pub struct Stdout {
    closed: Arc<AtomicBool>,
    buffer: Vec<u8>,
}

impl Stdout {
    /// Whether the reader has gone away, as `head` does once it has enough.
    pub fn was_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        let printed = io::stdout().lock().write_all(&self.buffer);
        self.buffer.clear();
        printed.map_err(|error| {
            self.closed.fetch_or(error.kind() == ErrorKind::BrokenPipe, Ordering::Relaxed);
            format!("cannot write to standard output: {error}").into()
        })
    }
}

impl<T: Serialize> Sink<T> for Stdout {
    type Writer = Stdout;
    type Receipt = ();

    fn recover(&mut self, _: Vec<()>, _: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    fn open(&mut self, _: &Host) -> Result<Stdout, BoxError> {
        Ok(self.clone())
    }

    fn prepare(&mut self, (): ()) -> Result<(), BoxError> {
        Ok(())
    }

    fn commit(&mut self, (): ()) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<T: Serialize> Writer<T> for Stdout {
    type Output = ();

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        serde_json::to_writer(&mut self.buffer, &record)?;
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn hand_over(&mut self, _: u64) -> Result<Option<()>, BoxError> {
        self.flush().map(|()| None)
    }
}
