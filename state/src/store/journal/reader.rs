//! Reads the journal in order. It never writes.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::io::ErrorKind;

use super::aside;
use super::entry::{JournalEntry, take_entry};
use super::scan::{Segment, Whole, damaged};
use crate::error::{Error, Result};
use crate::log::{SegmentId, StateId};
use crate::store::StateInfo;
use crate::store::directory::Directory;

/// The entries of a journal, in order.
///
/// It has mapped their segments, so it stays readable when a running job prunes them.
pub struct JournalReader {
    /// The one being read is first.
    segments: VecDeque<Segment>,
    /// Those of that segment, once its reading has begun.
    inputs: Option<Vec<StateInfo>>,
    inputs_met: u32,
    /// What is left of the block being read.
    rest: Whole,
    position: u64,
    end: u64,
    aside: BTreeSet<(u64, i64)>,
}

/// What a journal's directory holds.
pub(super) struct Stock {
    /// Oldest first, without the torn ones.
    pub(super) segments: Vec<SegmentId>,
    /// Those at the end that have no whole block, or that a copy has replaced.
    pub(super) torn: Vec<SegmentId>,
    pub(super) last: Option<(Segment, Whole)>,
    aside: BTreeSet<(u64, i64)>,
}

impl Stock {
    pub(super) fn take(dir: &Directory) -> Result<Self> {
        let names = dir.names()?;
        let mut segments: Vec<_> = names.iter().filter_map(|name| SegmentId::parse(name)).collect();
        segments.sort();
        let (mut torn, mut last) = (Vec::new(), None);
        while last.is_none()
            && let Some(&id) = segments.last()
        {
            let segment = Segment::map(dir, id)?;
            last = segment.last_block()?.map(|block| (segment, block));
            torn.extend(segments.pop_if(|_| last.is_none()));
        }
        // A torn copy can have the number of the segment that it was to replace, and sort before it.
        while let [.., before, newest] = segments[..]
            && before.number == newest.number
        {
            torn.push(segments.remove(segments.len() - 2));
        }
        let aside = names.iter().filter_map(|name| aside::parse_name(name)).collect();
        Ok(Stock { segments, torn, last, aside })
    }

    pub(super) fn end(&self) -> Option<u64> {
        self.last.as_ref().map(|(_, block)| block.numbers.end)
    }
}

impl JournalReader {
    /// With no `from`, it reads all that is retained.
    pub(super) fn open(dir: Directory, from: Option<u64>) -> Result<Self> {
        loop {
            let stock = Stock::take(&dir);
            match stock.and_then(|stock| Self::of(&dir, stock, from)) {
                // A running job has pruned a segment since the listing.
                Err(Error::Io { source, path, .. })
                    if source.kind() == ErrorKind::NotFound
                        && !dir.names()?.iter().any(|name| path.ends_with(name)) => {}
                opened => return opened,
            }
        }
    }

    fn of(dir: &Directory, stock: Stock, from: Option<u64>) -> Result<Self> {
        let oldest = stock.segments.first().map(|segment| segment.number);
        let position = from.or(oldest).unwrap_or(0);
        let end = stock.end().unwrap_or(position);
        if let Some(oldest) = oldest.filter(|oldest| !(*oldest..=end).contains(&position)) {
            let cause = format!("it holds entries {oldest} to {end}, and {position} is needed");
            return Err(damaged(dir.path().into(), 0, &cause));
        }
        let later = stock.segments.partition_point(|segment| segment.number <= position);
        let needed = &stock.segments[later.saturating_sub(1)..];
        let before_last = needed[..needed.len().saturating_sub(1)].iter();
        let before_last = before_last.map(|id| Segment::map(dir, *id));
        let segments = before_last.chain(stock.last.map(|it| Ok(it.0))).collect::<Result<_>>()?;
        let rest = Whole { numbers: 0..0, entries: 0..0 };
        Ok(JournalReader {
            segments,
            inputs: None,
            inputs_met: 0,
            rest,
            position,
            end,
            aside: stock.aside,
        })
    }

    /// The number of the next entry.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The number after the last entry.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Makes it end before entry `end`, if it reached further.
    pub fn end_at(&mut self, end: u64) {
        self.end = end.clamp(self.position, self.end);
    }

    /// Checks the next block and passes over its entries. Returns its size, or `None` at the end.
    pub(crate) fn skip_block(&mut self) -> Result<Option<u64>> {
        let (start, segments) = (self.rest.entries.end, self.segments.len());
        if self.next_entry()?.is_none() {
            return Ok(None);
        }
        self.position = self.rest.numbers.end.min(self.end);
        let start = if self.segments.len() == segments { start } else { 0 };
        Ok(Some((self.rest.entries.end - start) as u64))
    }

    /// The next entry, or `None` at the end.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] or [`Error::Io`].
    pub fn next_entry(&mut self) -> Result<Option<JournalEntry<'_>>> {
        if self.position >= self.end {
            return Ok(None);
        }
        while self.segments.get(1).is_some_and(|next| next.id.number <= self.position) {
            self.segments.pop_front();
            self.inputs = None;
        }
        let segment = &self.segments[0];
        let inputs = match &mut self.inputs {
            Some(inputs) => inputs,
            unread => {
                segment.fault_in()?;
                self.rest = Whole { numbers: segment.id.number..segment.id.number, entries: 0..0 };
                let mut inputs = segment.inputs()?;
                for input in &mut inputs {
                    (input.id, self.inputs_met) = (StateId(self.inputs_met), self.inputs_met + 1);
                }
                unread.insert(inputs)
            }
        };
        let Whole { numbers, entries } = &mut self.rest;
        while numbers.end <= self.position {
            let cause = || format!("entry {} is missing, or its checksum fails", numbers.end);
            let block = segment.block_at(entries.end, numbers.end);
            let block =
                block.ok_or_else(|| damaged(segment.path.clone(), entries.end, &cause()))?;
            (*numbers, *entries) = (block.numbers, block.entries);
        }
        loop {
            let mut bytes = &segment.bytes()[entries.clone()];
            let entry = take_entry(&mut bytes).filter(|entry| entry.0 < inputs.len());
            let malformed = || damaged(segment.path.clone(), entries.start, "malformed entry");
            let (input, arrived, pushed) = entry.ok_or_else(malformed)?;
            let number = numbers.start;
            (numbers.start, entries.start) = (number + 1, entries.end - bytes.len());
            if number == self.position {
                self.position += 1;
                let (input, is_set_aside) =
                    (&inputs[input], self.aside.contains(&(number, arrived)));
                return Ok(Some(JournalEntry { number, input, arrived, pushed, is_set_aside }));
            }
        }
    }
}

impl fmt::Debug for JournalReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JournalReader").field(&(self.position..self.end)).finish()
    }
}
