//! The sink that prints results.
//!
//! Lines are printed whole, as soon as the worker has no more, and before the checkpoint that
//! counts them, so a restart may repeat one but never loses one. A slow reader blocks the worker:
//! the command has nothing else to do.

use super::output::{Outcome, Printer};
use super::terminal::Terminal;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use swiftrill::format::Encode;
use swiftrill::{BoxError, Host, Sink, Writer};

const BUFFER_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct Stdout {
    printer: Printer,
    terminal: Terminal,
    /// Until a worker has printed it.
    header: Arc<Mutex<Option<Vec<u8>>>>,
    closed: Arc<AtomicBool>,
    buffer: Vec<u8>,
}

impl Stdout {
    pub fn new(printer: Printer, terminal: Terminal) -> Self {
        let header = Arc::new(Mutex::new(printer.header()));
        Stdout { printer, terminal, header, closed: Arc::default(), buffer: Vec::new() }
    }

    /// Whether the reader has gone away, as `head` does once it has enough.
    pub fn was_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        let mut header = self.header.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(line) = header.take() {
            self.buffer.splice(..0, line.into_iter().chain(*b"\n"));
        }
        let printed = self.terminal.print(&self.buffer);
        self.buffer.clear();
        printed.map_err(|error| {
            self.closed.fetch_or(error.kind() == ErrorKind::BrokenPipe, Ordering::Relaxed);
            format!("cannot write to standard output: {error}").into()
        })
    }
}

impl Sink<Outcome> for Stdout {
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

impl Writer<Outcome> for Stdout {
    type Output = ();

    /// Each step asks this, and one that has written is followed by another.
    fn is_ready(&mut self) -> Result<bool, BoxError> {
        if self.buffer.is_empty() { Ok(true) } else { self.flush().map(|()| true) }
    }

    fn write(&mut self, result: Outcome) -> Result<(), BoxError> {
        self.printer.encode(&result, &mut self.buffer)?;
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn hand_over(&mut self, _: u64) -> Result<Option<()>, BoxError> {
        self.flush().map(|()| None)
    }
}
