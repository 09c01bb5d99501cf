//! The journal of what was pushed into a job.

use super::{At, Datum, Shape, StateDir, missing, of_caller, storage};
use crate::checkpoint::Declared;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::time::Timestamp;
use swiftrill_state::{Pushed, StateId};

/// One entry of the journal: an event, or a watermark that was pushed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// Its place in the journal, which all inputs share.
    pub number: u64,
    /// The name of its input.
    pub input: &'a str,
    /// When it was pushed.
    pub arrived: Timestamp,
    /// The event, unless it is a watermark.
    pub value: Option<Datum<'a>>,
    /// The watermark, if it is one.
    pub watermark: Option<Timestamp>,
    /// Whether it has been [set aside](crate::Config::set_aside).
    pub is_set_aside: bool,
}

impl StateDir {
    /// Shows, in order, the journalled events that checkpoint `to` covers and `from` does not. With
    /// no `from` they go as far back as the journal does, and with no `to` past the newest.
    ///
    /// # Errors
    ///
    /// If a checkpoint is not there, `from` comes after `to`, or the journal lacks those events or
    /// is damaged. An error of `each` ends the read, and is the [cause](Error::cause).
    pub fn events(
        &self,
        from: Option<At>,
        to: Option<At>,
        mut each: impl FnMut(Event<'_>) -> Result<(), BoxError>,
    ) -> Result<()> {
        let [from, to] = [from, to].map(|at| at.map(|at| self.overview(at)).transpose());
        let (from, to) = (from?, to?);
        from.iter().zip(&to).try_for_each(|(from, to)| missing::order(from.id(), to.id()))?;
        let journal = match &from {
            Some(from) => self.archive.journal(from.journal_position()),
            None => self.archive.retained_journal(),
        };
        let mut journal = journal.map_err(storage)?;
        let end = to.map_or(journal.end(), |to| to.journal_position());
        if end > journal.end() {
            let problem = format!("{:?} has no journal of the events before {end}", self.path);
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        journal.end_at(end);
        let (first, mut shapes) = (journal.position(), Vec::<(StateId, String, Shape)>::new());
        while let Some(entry) = journal.next_entry().map_err(storage)? {
            let described = entry.input;
            let known =
                shapes.iter().position(|(id, ..)| *id == described.id).unwrap_or_else(|| {
                    // Each file describes its inputs anew.
                    shapes.retain(|(_, name, _)| *name != described.name);
                    let [_, _, shape] = described.schema.shapes();
                    shapes.push((described.id, described.name.clone(), shape));
                    shapes.len() - 1
                });
            let (value, watermark) = match entry.pushed {
                Pushed::Event(bytes) => (Some(Datum::new(bytes, &shapes[known].2)), None),
                Pushed::Watermark(nanos) => (None, Some(Timestamp::from_nanos(nanos))),
            };
            let (number, is_set_aside) = (entry.number, entry.is_set_aside);
            let input = described.name.strip_suffix(Declared::EVENTS).unwrap_or(&described.name);
            let arrived = Timestamp::from_nanos(entry.arrived);
            each(Event { number, input, arrived, value, watermark, is_set_aside })
                .map_err(of_caller)?;
            if number.is_multiple_of(4096) {
                (self.meter)((number - first) as f64 / (end - first) as f64);
            }
        }
        Ok(())
    }
}
