//! Reads the journal for a replay, a span at a time, with its events in the job's present types.

use super::{Inputs, Role};
use crate::checkpoint::migration::Conversion;
use crate::checkpoint::refusal::Refusal;
use crate::checkpoint::{Change, Changes};
use crate::error::{Error, Result};
use crate::time::Timestamp;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;
use swiftrill_state::{JournalReader, Pushed, StateId, StateInfo};

/// The job comes to rest after each span, which is how a failure is traced to one.
const SPAN_ENTRIES: usize = 2048;
const SPAN_BYTES: usize = 1 << 20;
/// The processing time is set for a whole span, so this is how closely it follows the recorded one.
const SPAN_TIME: Duration = Duration::from_millis(1);

/// An entry of the journal, for the input that it was pushed into.
pub(crate) struct Replayed<'a> {
    pub epoch: u64,
    pub arrived: Timestamp,
    pub pushed: Pushed<'a>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub number: u64,
    pub input: u32,
    pub arrived: Timestamp,
    epoch: u64,
    /// Where it lies in the span's bytes. A watermark has none.
    event: Range<usize>,
    watermark: Option<i64>,
}

/// What becomes of the entries of one input, as one run described it.
struct Route {
    input: u32,
    conversion: Option<Conversion>,
}

pub(crate) struct Spans {
    reader: JournalReader,
    /// By the reader's ids. There is none for an input that has been dropped, or has no entries.
    routes: Vec<Option<Route>>,
    roles: Vec<Role>,
    /// Those of the span, and then the first of the next if that has been read.
    entries: Vec<Entry>,
    len: usize,
    bytes: Vec<u8>,
    /// The input and the epoch of the last entry.
    last: (u32, u64),
}

impl Spans {
    /// There are none if nothing is to be replayed. The journal is read twice: all is checked first,
    /// so that a job which cannot take these events is refused before it has taken any.
    pub fn survey(
        open: impl Fn() -> Result<JournalReader>,
        inputs: &Inputs,
        changes: &Changes,
        dir: &Path,
    ) -> Result<Option<Self>> {
        let (mut reader, mut routes, mut is_planned) = (open()?, Vec::new(), Vec::new());
        while let Some(entry) = reader.next_entry()? {
            let id = entry.input.id.0 as usize;
            routes.resize_with(routes.len().max(id + 1), || None);
            is_planned.resize(routes.len(), false);
            if !entry.is_set_aside && !std::mem::replace(&mut is_planned[id], true) {
                routes[id] = route(entry.input, inputs, changes).map_err(|it| it.at(dir))?;
            }
        }
        if routes.iter().all(Option::is_none) {
            return Ok(None);
        }
        let (end, mut reader) = (reader.end(), open()?);
        reader.end_at(end);
        let roles = inputs.roles();
        let (entries, bytes, last) = Default::default();
        Ok(Some(Spans { reader, routes, roles, entries, len: 0, bytes, last }))
    }

    /// Whether any entry is for that input.
    pub fn feeds(&self, input: u32) -> bool {
        self.routes.iter().flatten().any(|route| route.input == input)
    }

    pub fn current(&self) -> &[Entry] {
        &self.entries[..self.len]
    }

    pub fn show(&self, entry: &Entry) -> Replayed<'_> {
        let event = Pushed::Event(&self.bytes[entry.event.clone()]);
        let pushed = entry.watermark.map_or(event, Pushed::Watermark);
        // No span shares an epoch with the one before, whose end is a fence.
        let epoch = entry.epoch.max(self.entries[0].number + 1);
        Replayed { epoch, arrived: entry.arrived, pushed }
    }

    /// Moves on to the next span, which is empty at the end. Each of `suspects` gets its own.
    pub fn advance(&mut self, suspects: &Range<u64>) -> Result<()> {
        self.entries.drain(..std::mem::take(&mut self.len));
        let kept = self.entries.first_mut().map(|entry| &mut entry.event);
        let start = kept.as_ref().map_or(self.bytes.len(), |event| event.start);
        self.bytes.drain(..start);
        kept.into_iter().for_each(|event| *event = 0..event.len());
        while self.len < self.entries.len() || self.read()? {
            let (first, next) = (&self.entries[0], &self.entries[self.len]);
            let is_alone = suspects.contains(&first.number) || suspects.contains(&next.number);
            let is_full = self.len == SPAN_ENTRIES || self.bytes.len() > SPAN_BYTES;
            if self.len > 0 && (is_alone || is_full || next.arrived >= first.arrived + SPAN_TIME) {
                break;
            }
            self.len += 1;
        }
        Ok(())
    }

    /// Adds the next entry that is replayed, and says whether there was one.
    fn read(&mut self) -> Result<bool> {
        while let Some(entry) = self.reader.next_entry()? {
            let route = self.routes.get_mut(entry.input.id.0 as usize).and_then(Option::as_mut);
            let Some(Route { input, conversion }) = route.filter(|_| !entry.is_set_aside) else {
                continue;
            };
            let (number, start) = (entry.number, self.bytes.len());
            let (event, watermark) = match (entry.pushed, conversion) {
                (Pushed::Watermark(watermark), _) => (&[][..], Some(watermark)),
                (Pushed::Event(event), None) => (event, None),
                (Pushed::Event(event), Some(conversion)) => {
                    let label = format!("the migration of `{}`", conversion.name);
                    let converted = Error::contain(&label, || Ok(conversion.event(event)?));
                    (converted.map_err(|error| error.in_event(number, ""))?, None)
                }
            };
            self.bytes.extend_from_slice(event);
            let (last_input, last_epoch) = self.last;
            let is_parted = Role::parts(&self.roles, last_input, *input);
            self.last = (*input, if is_parted { number + 1 } else { last_epoch });
            self.entries.push(Entry {
                number,
                input: *input,
                arrived: Timestamp::from_nanos(entry.arrived),
                epoch: self.last.1,
                event: start..self.bytes.len(),
                watermark,
            });
            return Ok(true);
        }
        Ok(false)
    }
}

fn route(held: &StateInfo, inputs: &Inputs, changes: &Changes) -> Result<Option<Route>, Refusal> {
    let mut specs = (0..).zip(inputs.journalled().map(|(_, spec)| spec));
    match specs.find(|(_, spec)| spec.name == held.name) {
        Some((input, spec)) => {
            let conversion =
                Conversion::plan(held, spec, &spec.layout.schema(), changes, StateId(0));
            Ok(Some(Route { input, conversion: conversion? }))
        }
        None if matches!(changes.fate(&held.name), Some(Change::Drop)) => Ok(None),
        None => Err(Refusal::unclaimed_events(&held.name)),
    }
}
