//! Refuses a required field that no JSON row has: it is misspelled, and would read as all nulls.
//!
//! It looks at rows until it has met every field, which is usually on the first line.

use super::cutter::Cutter;
use super::error::list;
use super::layout::Fields;
use super::picker::Picker;
use super::progress::Progress;
use super::row::Page;
use super::text::{SCAN_BYTES, Text};
use crate::BoxError;
use crate::connectors::background::lock;
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How many rows are asked for the names that they do have, to be listed in the message.
const ROWS_SAMPLED: usize = 100;
/// How many rows of files that keep coming must lack a field. The first few may just be unusual.
const ROWS_AWAITED: usize = 1000;

pub(super) struct Census {
    absent: BTreeSet<String>,
    present: BTreeSet<String>,
    rows: usize,
    bad_rows: usize,
}

impl Census {
    fn new(fields: &Fields) -> Self {
        let required = fields.names.iter().filter(|_| fields.required);
        Census {
            absent: required.cloned().collect(),
            present: BTreeSet::new(),
            rows: 0,
            bad_rows: 0,
        }
    }

    /// Looks through what these files hold now.
    pub fn of_files(fields: &Fields, files: impl Iterator<Item = Cutter>) -> Result<(), BoxError> {
        let (mut census, mut place) = (Census::new(fields), None);
        for mut file in files {
            while !census.absent.is_empty()
                && let Some(page) = file.next_page(SCAN_BYTES)?
            {
                census.look_at(&page);
            }
            match &mut place {
                None => place = Some((file.text.path, "")),
                Some((_, more)) => *more = " or the other files",
            }
        }
        place.map_or(Ok(()), |(path, more)| {
            census.verdict(&format_args!("{}{more}", path.display()))
        })
    }

    fn look_at(&mut self, page: &Page) {
        // A CSV header has been checked already.
        if page.layout.header.is_some() {
            self.absent.clear();
        }
        let fields = &page.layout.request.fields;
        let (names, mut picker) = (&fields.names, Picker::new(fields));
        for line in page.block.text.split(['\n', '\r']) {
            if self.absent.is_empty() {
                return;
            }
            // The job reports a bad row when it comes to it. If there is no other, so much the sooner.
            if picker.pick(line, line.len()).is_err() {
                self.bad_rows += usize::from(!line.trim().is_empty());
                if self.rows == 0 && self.bad_rows > ROWS_SAMPLED {
                    self.absent.clear();
                }
                continue;
            }
            for field in (0..names.len()).filter(|&field| picker.has(field)) {
                self.absent.remove(&names[field]);
            }
            self.rows += 1;
            if self.rows <= ROWS_SAMPLED && !self.absent.is_empty() {
                self.note("", &serde_json::from_str(line).unwrap_or_default());
            }
        }
    }

    fn note(&mut self, prefix: &str, object: &Map<String, Value>) {
        for (name, value) in object {
            match value {
                Value::Object(inner) => self.note(&format!("{prefix}{name}."), inner),
                _ => drop(self.present.insert(format!("{prefix}{name}"))),
            }
        }
    }

    fn verdict(&self, place: &dyn Display) -> Result<(), BoxError> {
        if self.absent.is_empty() || self.present.is_empty() {
            return Ok(());
        }
        let (absent, present) = (list(&self.absent), list(&self.present));
        Err(format!("no row of {place} has {absent}; the rows have {present}").into())
    }
}

/// The census of rows that cannot be looked through before the start. A source's files share it.
pub(super) struct RunningCensus {
    census: Mutex<Census>,
    /// The rows before a checkpoint may have had any field.
    is_resumed: AtomicBool,
    progress: Progress,
}

impl RunningCensus {
    pub fn new(fields: &Fields, progress: Progress) -> Self {
        RunningCensus {
            census: Mutex::new(Census::new(fields)),
            is_resumed: false.into(),
            progress,
        }
    }

    pub fn note_resumption(&self) {
        self.is_resumed.store(true, Relaxed);
    }

    /// Takes in what was cut from `text`, which is nothing if that has run dry.
    pub fn count(&self, text: &Text, page: Option<&Page>) -> Result<(), BoxError> {
        let mut census = lock(&self.census);
        if census.absent.is_empty() {
            return Ok(());
        }
        page.inspect(|page| census.look_at(page));
        let has_ended = page.map(|page| page.block.end.ended);
        let (place, is_due) = match text.file {
            None => (text.path.display().to_string(), has_ended == Some(true)),
            Some(_) => {
                ("the input".into(), has_ended != Some(false) && census.rows >= ROWS_AWAITED)
            }
        };
        let verdict = census.verdict(&place);
        self.progress.set_doubt(verdict.as_ref().err().map(ToString::to_string));
        if is_due && !self.is_resumed.load(Relaxed) { verdict } else { Ok(()) }
    }
}
