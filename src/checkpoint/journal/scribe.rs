//! Writes one run's part of the journal, and settles the tickets.
//!
//! Whatever is pushed during one sync goes into the next, so waiters share syncs with no delay to
//! tune. The coordinator writes too, as a checkpoint must not get ahead of the journal.

use super::{Inputs, Journal, URGENT_BYTES};
use crate::error::{Error, Result};
use crate::wait::lock;
use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use swiftrill_state::{JournalMark, JournalWriter};

/// How long a push that nobody waits for stays in memory.
const LINGER: Duration = Duration::from_millis(10);

pub(crate) struct Scribe {
    journal: Arc<Journal>,
    pen: Mutex<Pen>,
    is_dismissed: AtomicBool,
}

struct Pen {
    /// A failed write or sync is never retried.
    writer: Result<JournalWriter>,
    buffer: Vec<u8>,
    /// By the journal's own numbers.
    written: u64,
    /// Whether a crash would make the run's start again, which passes over all that it has written.
    is_provisional: bool,
    /// That of the last checkpoint, and how much the writer had written by then.
    mark: (JournalMark, u64),
}

impl Scribe {
    pub fn new(
        journal: &Arc<Journal>,
        writer: JournalWriter,
        restored: JournalMark,
        is_provisional: bool,
    ) -> Self {
        let (written, mark) = (journal.taken.get(), (restored, 0));
        let pen = Pen { writer: Ok(writer), buffer: Vec::new(), written, is_provisional, mark };
        Scribe { journal: Arc::clone(journal), pen: Mutex::new(pen), is_dismissed: false.into() }
    }

    /// Says whether it can confirm tickets from now on, or needs a checkpoint first.
    pub fn begin(&self) -> bool {
        let can_confirm = !lock(&self.pen).is_provisional;
        self.journal.issuer.needs_workers.store(!can_confirm, Ordering::Release);
        can_confirm
    }

    /// Makes all pushes so far durable, and says whether there were any that were not.
    pub fn write(&self) -> Result<bool> {
        self.write_with(&mut lock(&self.pen), || ())
    }

    fn write_with(&self, pen: &mut Pen, meanwhile: impl FnOnce()) -> Result<bool> {
        let end = self.journal.take(&mut pen.buffer, meanwhile);
        let count = end - std::mem::replace(&mut pen.written, end);
        let outcome = match &mut pen.writer {
            Ok(writer) if count > 0 => writer.append(&pen.buffer, count).map_err(Error::from),
            writer => writer.as_ref().map(drop).map_err(Error::clone),
        };
        pen.buffer.clear();
        pen.buffer.shrink_to(4 * URGENT_BYTES);
        match &outcome {
            Ok(()) if pen.is_provisional => {}
            Ok(()) => self.journal.issuer.receipts.confirm(end),
            Err(error) => {
                pen.writer = Err(error.clone());
                self.journal.issuer.receipts.void(end, error.clone());
            }
        }
        outcome.map(|()| count > 0)
    }

    /// Makes the pushes before a cut durable, and returns the mark for its checkpoint.
    pub fn cover(&self, cut: u64) -> Result<JournalMark> {
        let pen = &mut *lock(&self.pen);
        if pen.written < cut {
            self.write_with(pen, || ())?;
        }
        let writer = pen.writer.as_ref().map_err(Error::clone)?;
        let (position, (last, bytes_then)) = (writer.position() - (pen.written - cut), pen.mark);
        if position != last.position {
            let bytes = last.bytes + (writer.bytes_written() - bytes_then);
            pen.mark = (JournalMark { position, bytes }, writer.bytes_written());
        }
        Ok(pen.mark.0)
    }

    /// A checkpoint of this run is durable.
    pub fn committed(&self) {
        let mut pen = lock(&self.pen);
        if std::mem::take(&mut pen.is_provisional) && pen.writer.is_ok() {
            self.journal.issuer.receipts.confirm(pen.written);
            self.journal.issuer.needs_workers.store(false, Ordering::Release);
        }
    }

    /// The work of the journal's thread, until it is dismissed or the disk fails.
    pub fn run(&self) -> Result<()> {
        let mut since = None;
        while !self.is_dismissed.load(Ordering::Acquire) {
            let mut is_due = false;
            self.journal.scribe.park(|| {
                let bytes = self.journal.pending_bytes();
                let left = since.map_or(LINGER, |it: Instant| LINGER.saturating_sub(it.elapsed()));
                let is_urgent = bytes >= URGENT_BYTES || self.journal.issuer.receipts.is_awaited();
                is_due = bytes > 0 && (is_urgent || left.is_zero());
                since = (bytes > 0 && !is_due).then(|| since.unwrap_or_else(Instant::now));
                match bytes {
                    _ if is_due || self.is_dismissed.load(Ordering::Acquire) => Duration::ZERO,
                    0 => Duration::MAX,
                    _ => left,
                }
            });
            if is_due {
                self.write()?;
            }
        }
        Ok(())
    }

    pub fn dismiss(&self) {
        self.journal.issuer.needs_workers.store(true, Ordering::Release);
        self.is_dismissed.store(true, Ordering::Release);
        self.journal.scribe.unpark();
    }

    /// Ends a run with what is pending unwritten.
    pub fn crash(&self, inputs: &Inputs, cause: &Error) {
        lock(&self.pen).writer = Err(cause.clone());
        drop(self.end_run(inputs, cause));
    }

    /// Ends a run whose workers are gone. What is queued now comes back by a replay, if it can be
    /// written, so it is taken out of the queues and returned. Later pushes are the next run's.
    pub fn end_run(&self, inputs: &Inputs, cause: &Error) -> (Result<()>, Vec<Box<dyn Any>>) {
        let (pen, mut purged) = (&mut *lock(&self.pen), Vec::new());
        let purge = || purged = inputs.purge(true, cause);
        let outcome = self.write_with(pen, purge).map(drop);
        self.journal.issuer.receipts.void(pen.written, cause.clone());
        (outcome, purged)
    }
}
