//! Refuses a required field that no JSON row has: it is misspelled, and would read as all nulls.
//!
//! It looks at rows until it has met every field, which is usually on the first line.

use super::cutter::Cutter;
use super::error::list;
use super::layout::Fields;
use super::row::Page;
use super::text::SCAN_BYTES;
use crate::BoxError;
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::fmt::Display;

const MOST_NAMES_KEPT: usize = 1000;

pub(super) struct Census {
    absent: BTreeSet<String>,
    present: BTreeSet<String>,
}

impl Census {
    pub fn new(fields: &Fields) -> Self {
        let required = fields.names.iter().filter(|_| fields.required);
        Census { absent: required.cloned().collect(), present: BTreeSet::new() }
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
        for line in page.block.text.split(['\n', '\r']) {
            if self.absent.is_empty() {
                return;
            }
            match serde_json::from_str(line) {
                Ok(row) => self.note("", &row),
                // The job reports a bad row when it comes to it. Its fields may be the absent ones.
                Err(_) if line.trim_start().starts_with('{') => self.absent.clear(),
                Err(_) => {}
            }
        }
    }

    fn note(&mut self, prefix: &str, object: &Map<String, Value>) {
        for (name, value) in object {
            let path = format!("{prefix}{name}");
            self.absent.remove(&path);
            if let Value::Object(inner) = value {
                self.note(&format!("{path}."), inner);
            } else if self.present.len() < MOST_NAMES_KEPT {
                self.present.insert(path);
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
