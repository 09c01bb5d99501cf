//! Refuses a required field that no JSON row has: it is misspelled, and would read as all nulls.
//!
//! It looks at rows until it has met every field, which is usually on the first line.

use super::cutter::Cutter;
use super::error::list;
use super::layout::Fields;
use super::picker::Picker;
use super::row::Page;
use super::text::SCAN_BYTES;
use crate::BoxError;
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::fmt::Display;

/// How many rows are asked for the names that they do have, to be listed in the message.
const ROWS_SAMPLED: usize = 100;

pub(super) struct Census {
    absent: BTreeSet<String>,
    present: BTreeSet<String>,
    rows: usize,
    bad_rows: usize,
}

impl Census {
    pub fn new(fields: &Fields) -> Self {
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

    pub fn look_at(&mut self, page: &Page) {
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

    pub fn verdict(&self, place: &dyn Display) -> Result<(), BoxError> {
        if self.absent.is_empty() || self.present.is_empty() {
            return Ok(());
        }
        let (absent, present) = (list(&self.absent), list(&self.present));
        Err(format!("no row of {place} has {absent}; the rows have {present}").into())
    }
}
