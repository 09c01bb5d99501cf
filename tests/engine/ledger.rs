//! A two-phase sink whose destination outlives a job, and can be made to stall or fail.

use crate::support::{Outcome, sorted};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use swiftrill::{Host, Sink, Writer};

/// The checkpoint and the worker.
type Receipt = (u64, usize);

#[derive(Default)]
struct Book {
    prepared: BTreeMap<Receipt, Vec<String>>,
    committed: BTreeMap<Receipt, Vec<String>>,
    is_stalled: bool,
    commits_until_failure: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Book>>);

impl Ledger {
    fn book(&self) -> MutexGuard<'_, Book> {
        self.0.lock().unwrap()
    }

    /// The visible lines, sorted.
    pub fn committed(&self) -> Vec<String> {
        sorted(self.book().committed.values().flatten().cloned().collect())
    }

    pub fn fail_next_commit(&self) {
        self.fail_commit_after(Some(0));
    }

    /// Lets so many commits succeed, and fails the one after them.
    pub fn fail_commit_after(&self, commits: Option<u32>) {
        self.book().commits_until_failure = commits;
    }

    /// It wakes no worker, so it suits only a simulation.
    pub fn set_stalled(&self, is_stalled: bool) {
        self.book().is_stalled = is_stalled;
    }
}

impl Sink<String> for Ledger {
    type Writer = Pen;
    type Receipt = Receipt;

    fn recover(&mut self, mut pending: Vec<Receipt>, _: &Host) -> Outcome {
        pending.retain(|receipt| !self.book().committed.contains_key(receipt));
        pending.into_iter().try_for_each(|receipt| self.commit(receipt))?;
        self.book().prepared.clear();
        Ok(())
    }

    fn open(&mut self, host: &Host) -> Outcome<Pen> {
        Ok(Pen { ledger: self.clone(), worker: host.worker(), lines: Vec::new() })
    }

    fn prepare(&mut self, (receipt, lines): (Receipt, Vec<String>)) -> Outcome<Receipt> {
        self.book().prepared.insert(receipt, lines);
        Ok(receipt)
    }

    fn commit(&mut self, receipt: Receipt) -> Outcome {
        let mut book = self.book();
        let left = book.commits_until_failure;
        book.commits_until_failure = left.and_then(|left| left.checked_sub(1));
        if left == Some(0) {
            return Err("it is away".into());
        }
        let lines = book.prepared.remove(&receipt).ok_or("the output was not prepared")?;
        match book.committed.insert(receipt, lines) {
            Some(_) => Err("a committed checkpoint's id was used again".into()),
            None => Ok(()),
        }
    }
}

pub struct Pen {
    ledger: Ledger,
    worker: usize,
    lines: Vec<String>,
}

impl Writer<String> for Pen {
    type Output = (Receipt, Vec<String>);

    fn is_ready(&mut self) -> Outcome<bool> {
        Ok(!self.ledger.book().is_stalled)
    }

    fn write(&mut self, line: String) -> Outcome {
        self.lines.push(line);
        Ok(())
    }

    fn hand_over(&mut self, checkpoint: u64) -> Outcome<Option<Self::Output>> {
        let lines = std::mem::take(&mut self.lines);
        Ok((!lines.is_empty()).then_some(((checkpoint, self.worker), lines)))
    }
}
