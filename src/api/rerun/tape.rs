//! Recorded input: records in order, each with the time at which it arrived.

use super::stand_ins::{Inlet, Put};
use crate::checkpoint::Spans;
use crate::connectors::{Reader, Steady};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::offline::StateDir;
use crate::runtime::{BATCH_RECORDS, Plan, Player};
use crate::time::Timestamp;
use std::collections::VecDeque;
use std::ops::Range;

pub(super) trait Tape {
    /// The inlet and the arrival of the next record.
    fn peek(&mut self) -> Result<Option<(usize, Timestamp)>>;

    /// Puts that record into its cue.
    fn put(&mut self, inlets: &[Inlet]) -> Result<()>;

    /// Lets the records through for as long as `wants` them, going by their arrival.
    fn play(
        &mut self,
        player: &mut Player,
        inlets: &[Inlet],
        wants: &dyn Fn(Timestamp) -> bool,
    ) -> Result<()> {
        while let Some((inlet, arrived)) = self.peek()?.filter(|(_, arrived)| wants(*arrived)) {
            if !player.admits(inlet, arrived) {
                player.begin_batch(inlet, arrived, inlets[inlet].is_mixed())?;
            }
            self.put(inlets)?;
        }
        Ok(())
    }
}

/// Part of a directory's journal, in the job's present types and without what was set aside.
pub(super) struct JournalTape {
    spans: Option<Spans>,
    place: usize,
    /// The inlet of each journalled input, unless it is fed from elsewhere.
    inlets: Vec<Option<usize>>,
    /// For now it ends before this entry.
    pub end: u64,
    /// The last entry that it has let through.
    pub last: Option<u64>,
}

impl JournalTape {
    pub fn open(
        dir: &StateDir,
        entries: Range<u64>,
        plan: &Plan,
        inlets: &[Inlet],
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let open = || {
            let mut journal = dir.archive.journal(entries.start)?;
            journal.end_at(entries.end);
            Ok(journal)
        };
        let survey = || Spans::survey(open, &plan.inputs, &plan.changes, &dir.path);
        let spans = if entries.is_empty() { None } else { survey()? };
        let journalled = (0..inlets.len()).filter(|it| inlets[*it].put_stored.is_some());
        let inlets = journalled.map(|inlet| is_wanted(inlet).then_some(inlet)).collect();
        Ok(JournalTape { spans, place: 0, inlets, end: entries.end, last: None })
    }

    pub fn feeds(&self, inlet: usize) -> bool {
        let input = self.inlets.iter().position(|it| *it == Some(inlet));
        self.spans.as_ref().zip(input).is_some_and(|(spans, input)| spans.feeds(input as u32))
    }

    /// The number, the inlet and the arrival of the next entry, even beyond `end`.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(u64, usize, Timestamp)>> {
        while let Some(spans) = &mut self.spans {
            if self.place == spans.current().len() {
                spans.advance(&(0..0))?;
                self.place = 0;
            }
            let Some(entry) = spans.current().get(self.place) else { break };
            match self.inlets[entry.input as usize] {
                Some(inlet) => return Ok(Some((entry.number, inlet, entry.arrived))),
                None => self.place += 1,
            }
        }
        Ok(None)
    }
}

impl Tape for JournalTape {
    #[inline]
    fn peek(&mut self) -> Result<Option<(usize, Timestamp)>> {
        let next = self.next()?.filter(|(number, ..)| *number < self.end);
        Ok(next.map(|(_, inlet, arrived)| (inlet, arrived)))
    }

    #[inline]
    fn put(&mut self, inlets: &[Inlet]) -> Result<()> {
        let spans = self.spans.as_ref().expect("it has an entry");
        let entry = &spans.current()[self.place];
        let Inlet { name, put_stored, .. } =
            &inlets[self.inlets[entry.input as usize].expect("it is wanted")];
        (self.place, self.last) = (self.place + 1, Some(entry.number));
        let put = put_stored.as_ref().expect("it is journalled");
        let decoded =
            Error::contain("the journal", || Ok(put(spans.show(entry).pushed, entry.arrived)))?;
        decoded.map_err(|cause| {
            let problem = format!("event {} of `{name}` is not of the input's type", entry.number);
            Error::new(ErrorKind::IncompatibleState, problem).caused_by(cause)
        })
    }
}

/// Adds about a batch of records, or none at the end.
pub(super) type Refill<T> = Box<dyn FnMut(&mut VecDeque<(Timestamp, T)>) -> Result<(), BoxError>>;

/// What the caller has substituted for a source or an input, or one partition of that.
pub(super) struct Substitute<T> {
    pub label: String,
    pub inlet: usize,
    pub put: Put<T>,
    pub refill: Refill<T>,
    pub records: VecDeque<(Timestamp, T)>,
}

/// The records of one partition. One that cannot be decoded is an error.
pub(super) fn read_partition<R: Reader>(
    reader: R,
    mut time_of: impl FnMut(&R::Record) -> Timestamp + 'static,
) -> Refill<R::Record> {
    let mut steady = Steady::new(reader);
    Box::new(move |records| {
        steady.fill(BATCH_RECORDS)?;
        steady.rejects.drain(..).next().map_or(Ok(()), Err)?;
        records.extend(steady.records.drain(..).map(|it| (time_of(&it.value), it.value)));
        Ok(())
    })
}

impl<T> Tape for Substitute<T> {
    #[inline]
    fn peek(&mut self) -> Result<Option<(usize, Timestamp)>> {
        if self.records.is_empty() {
            Error::contain(&self.label, || {
                (self.refill)(&mut self.records)?;
                // An operator that never wants a step asks for one then, so the job would not rest.
                match self.records.iter().any(|(arrived, _)| *arrived == Timestamp::MAX) {
                    true => {
                        Err("a record is dated `Timestamp::MAX`, which no clock reaches".into())
                    }
                    false => Ok(()),
                }
            })?;
        }
        Ok(self.records.front().map(|(arrived, _)| (self.inlet, *arrived)))
    }

    #[inline]
    fn put(&mut self, _: &[Inlet]) -> Result<()> {
        let (arrived, record) = self.records.pop_front().expect("it has a record");
        (self.put)(record, arrived);
        Ok(())
    }
}
