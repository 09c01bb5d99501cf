//! Standard output, which shares the terminal with the progress bar and may be closed early.

use super::progress::Progress;
use std::error::Error;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::Arc;

pub struct Stdout {
    progress: Arc<Progress>,
    pub is_terminal: bool,
    has_written: bool,
}

impl Stdout {
    pub fn new(progress: Arc<Progress>) -> Self {
        Stdout { progress, is_terminal: io::stdout().is_terminal(), has_written: false }
    }
}

fn in_words(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write to standard output: {error}"))
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The start of a pipe's output often ends up on the terminal too.
        if !std::mem::replace(&mut self.has_written, true) || self.is_terminal {
            self.progress.clear();
        }
        io::stdout().write_all(bytes).map(|()| bytes.len()).map_err(in_words)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(in_words)
    }
}

/// Whether the error is only that the reader has gone away, as `head` does once it has enough.
pub fn is_closed(error: &(dyn Error + 'static)) -> bool {
    if let Some(cause) = error.downcast_ref::<swiftrill::Error>().and_then(|it| it.cause()) {
        return is_closed(cause);
    }
    let cause = match error.downcast_ref().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
