//! Takes exact amounts from a reader, and waits for them. So neither the size of its batches nor
//! the timing of its threads shows in an offline run.

use super::{Emitter, ReadStatus, Reader, Undecodable};
use crate::error::BoxError;
use crate::runtime::Stamped;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

const POLL_PERIOD: Duration = Duration::from_micros(100);
/// How long a reader may have caught up, or be unable to get at its records, before that is final.
const PENDING_PATIENCE: Duration = Duration::from_secs(1);
const UNAVAILABLE_PATIENCE: Duration = Duration::from_secs(60);

/// How many records a partition has yielded, and how many it has rejected.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Count(pub u64, pub u64);

impl Count {
    pub fn is_zero(&self) -> bool {
        *self == Count::default()
    }

    #[inline]
    pub fn add(&mut self, records: usize, rejects: usize) {
        *self = Count(self.0.saturating_add(records as u64), self.1.saturating_add(rejects as u64));
    }

    pub fn total(self) -> u64 {
        self.0.saturating_add(self.1)
    }
}

pub(crate) struct Steady<R: Reader> {
    pub reader: R,
    pub records: Vec<Stamped<R::Record>>,
    pub rejects: Vec<Undecodable>,
    has_ended: bool,
    /// It counts only if something beyond it is wanted.
    failure: Option<BoxError>,
}

impl<R: Reader> Steady<R> {
    pub fn new(reader: R) -> Self {
        Steady { reader, records: Vec::new(), rejects: Vec::new(), has_ended: false, failure: None }
    }

    fn len(&self) -> usize {
        self.records.len() + self.rejects.len()
    }

    /// Reads until it holds `wanted` records and rejects, or the partition has ended. Returns how
    /// many of those it has. It may hold more.
    pub fn fill(&mut self, wanted: usize) -> Result<usize, BoxError> {
        let mut waiting = None;
        while self.len() < wanted && !self.has_ended {
            self.failure.take().map_or(Ok(()), Err)?;
            let before = self.len();
            let mut out = Emitter::new(&mut self.records, Some(&mut self.rejects)).of_size(wanted);
            let read = self.reader.read(&mut out).map_err(|error| self.failure = Some(error));
            self.has_ended = read == Ok(ReadStatus::End);
            let Some(status) = read.ok().filter(|_| self.len() == before) else {
                waiting = None;
                continue;
            };
            let (patience, problem) = match status {
                ReadStatus::Pending => (PENDING_PATIENCE, "it has no more records"),
                ReadStatus::Unavailable => (UNAVAILABLE_PATIENCE, "its records are out of reach"),
                ReadStatus::More | ReadStatus::End => continue,
            };
            waiting.take_if(|(earlier, _)| *earlier != status);
            if waiting.get_or_insert_with(|| (status, Instant::now())).1.elapsed() > patience {
                return Err(format!("{problem} after {patience:?}, and has not ended").into());
            }
            std::thread::sleep(POLL_PERIOD);
        }
        Ok(self.len().min(wanted))
    }
}
