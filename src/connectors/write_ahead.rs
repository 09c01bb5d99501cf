//! Exactly-once output to a store whose transactions cannot be resumed after a crash.
//!
//! The checkpoint itself holds the output. Once that is durable, one transaction writes the output
//! together with a marker, from which a later run learns whether it must do so again.
//!
//! Every run has a name of its own. The only records that a crash can leave in doubt are those
//! of the newest checkpoint, which names the run to fence.

use super::background::describe;
use super::format::Encode;
use crate::{BoxError, Host, Sink, Writer};
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

/// A writer with this much asks for a checkpoint.
const FULL_BYTES: usize = 16 << 20;
/// MessagePack's lengths have 32 bits, and a checkpoint is written in one piece.
const MOST_BYTES: usize = 1 << 30;
const ATTEMPTS: usize = 3;

/// What a [`WriteAheadSink`] needs of a store. All methods may block. `run` names one run of one
/// sink, in 32 hexadecimal digits.
pub trait Transactions: Send + 'static {
    /// Readies the store, as the job starts or restarts.
    fn open(&mut self, _host: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    /// Settles any transaction that was begun for `run`, by anyone: after this it has either
    /// committed or never will.
    fn fence(&mut self, run: &str) -> Result<(), BoxError>;

    /// The last marker that was committed for `run`.
    fn marker(&mut self, run: &str) -> Result<Option<u64>, BoxError>;

    /// Writes the records and the marker in one transaction, which must fail if someone else has
    /// fenced `run` meanwhile. `run` is the last that was given to [`fence`](Self::fence).
    ///
    /// After an error the transaction may or may not have committed.
    fn commit<'a>(
        &mut self,
        run: &str,
        marker: u64,
        records: impl Iterator<Item = &'a [u8]>,
    ) -> Result<(), BoxError>;
}

/// Writes each record exactly once to a store that has transactions, but no way to commit one
/// after a crash. Kafka's exactly-once sink is one.
///
/// Records wait in memory and then in the checkpoint, and appear once that is durable. A worker
/// that holds 16 MiB of them has a checkpoint taken early. The job needs a state directory.
pub struct WriteAheadSink<F, X> {
    format: Arc<F>,
    store: X,
    run: String,
    prepared: u64,
}

/// One worker's output between two checkpoints.
#[derive(Serialize, Deserialize)]
pub struct Logged {
    run: String,
    /// It counts a run's receipts from 1, in the order in which they commit.
    marker: u64,
    /// Each has its length in front, in four bytes, little-endian.
    #[serde(with = "serde_bytes")]
    records: Vec<u8>,
}

impl Logged {
    fn records(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.records[..];
        std::iter::from_fn(move || {
            let record;
            (record, rest) = split_framed(rest)?;
            Some(record)
        })
    }
}

/// Appends what `write` appends, with its length in front.
pub(super) fn append_framed(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    out.extend([0; 4]);
    let start = out.len();
    write(out)?;
    let length = u32::try_from(out.len() - start)?;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// The first frame, and what follows it.
pub(super) fn split_framed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

impl<F, X: Transactions> WriteAheadSink<F, X> {
    /// Encodes records in `format`, and commits them to `store`.
    pub fn new(format: F, store: X) -> Self {
        WriteAheadSink { format: Arc::new(format), store, run: String::new(), prepared: 0 }
    }

    /// Commits those of one run's receipts that are not committed yet, and says whether the store
    /// knows that run.
    fn settle(&mut self, receipts: &[Logged]) -> Result<bool, BoxError> {
        let run = &receipts[0].run;
        self.store.fence(run)?;
        let Some(committed) = self.store.marker(run)? else { return Ok(false) };
        for receipt in receipts.iter().filter(|receipt| receipt.marker > committed) {
            self.store.commit(run, receipt.marker, receipt.records())?;
        }
        Ok(true)
    }

    /// Whether it is committed, or of another destination: a run's first marker comes before it.
    fn needs_no_commit(&mut self, Logged { run, marker, .. }: &Logged) -> bool {
        self.store.marker(run).is_ok_and(|committed| committed.is_none_or(|it| it >= *marker))
    }
}

fn marker_is_gone(run: &str) -> BoxError {
    format!(
        "the destination has no progress marker of run {run}, so the last checkpoint's output may \
         or may not be there; give the sink the destination that it had, or pass that output over \
         with `Config::start_from`"
    )
    .into()
}

impl<T, F: Encode<T>, X: Transactions> Sink<T> for WriteAheadSink<F, X> {
    type Writer = Log<F>;
    type Receipt = Logged;

    fn recover(&mut self, mut pending: Vec<Logged>, host: &Host) -> Result<(), BoxError> {
        if !host.is_durable() {
            return Err(
                "it keeps its output in checkpoints, and the job has no state directory".into()
            );
        }
        self.store.open(host)?;
        pending.sort_by(|a, b| (&a.run, a.marker).cmp(&(&b.run, b.marker)));
        for receipts in pending.chunk_by(|a, b| a.run == b.run) {
            // The job that this one starts from may still be running, and a fence would hit it.
            if host.is_rewound() && self.needs_no_commit(&receipts[receipts.len() - 1]) {
                continue;
            }
            if !self.settle(receipts)? && !host.is_rewound() {
                return Err(marker_is_gone(&receipts[0].run));
            }
        }
        let nonce = RandomState::new().hash_one(());
        (self.run, self.prepared) = (format!("{:016x}{nonce:016x}", host.job_id()), 0);
        self.store.fence(&self.run)?;
        // With this, no marker can only mean another destination, or one that has lost it.
        self.store.commit(&self.run, 0, std::iter::empty())
    }

    fn open(&mut self, _: &Host) -> Result<Log<F>, BoxError> {
        Ok(Log { format: Arc::clone(&self.format), records: Vec::new() })
    }

    fn prepare(&mut self, records: Vec<u8>) -> Result<Logged, BoxError> {
        self.prepared += 1;
        Ok(Logged { run: self.run.clone(), marker: self.prepared, records })
    }

    fn commit(&mut self, receipt: Logged) -> Result<(), BoxError> {
        let first = self.store.commit(&receipt.run, receipt.marker, receipt.records());
        let Err(failure) = first else { return Ok(()) };
        match (1..ATTEMPTS).find_map(|_| self.settle(std::slice::from_ref(&receipt)).ok()) {
            Some(true) => Ok(()),
            Some(false) => Err(marker_is_gone(&receipt.run)),
            None => Err(format!("gave up after {ATTEMPTS} attempts: {}", describe(failure)).into()),
        }
    }
}

pub struct Log<F> {
    format: Arc<F>,
    records: Vec<u8>,
}

impl<T, F: Encode<T>> Writer<T> for Log<F> {
    type Output = Vec<u8>;

    fn is_full(&self) -> bool {
        self.records.len() >= FULL_BYTES
    }

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        append_framed(&mut self.records, |out| self.format.encode(&record, out))?;
        if self.records.len() > MOST_BYTES {
            return Err(
                "one worker has over 1 GiB of output for one checkpoint; use more workers, \
                        or a sink that is at least once"
                    .into(),
            );
        }
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Result<Option<Vec<u8>>, BoxError> {
        Ok(Some(std::mem::take(&mut self.records)).filter(|records| !records.is_empty()))
    }
}
