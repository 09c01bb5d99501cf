//! Events that every replay leaves out. Each is a file, whose name is what counts.

use std::io::ErrorKind;

use serde::Serialize;

use super::entry::Pushed;
use super::reader::JournalReader;
use crate::error::{Error, Result};
use crate::store::Archive;
use crate::store::envelope::{self, Magic};

const MAGIC: &Magic = b"SWRL_EVT";

/// The copy that outlives the journal's retention.
#[derive(Serialize)]
struct StoredEvent<'a> {
    input: &'a str,
    #[serde(with = "serde_bytes")]
    value: &'a [u8],
}

/// The arrival tells the event from one that has taken its number after a power cut.
fn name(number: u64, arrived: i64) -> String {
    format!("aside-{number:010}-{arrived}")
}

pub(super) fn parse_name(text: &str) -> Option<(u64, i64)> {
    let (number, arrived) = text.strip_prefix("aside-")?.split_once('-')?;
    let (number, arrived) = (number.parse().ok()?, arrived.parse().ok()?);
    (name(number, arrived) == text).then_some((number, arrived))
}

impl Archive {
    /// Makes every later replay leave out entry `number` of the journal, and keeps a copy of it in
    /// a file beside the journal's. It is the one call of an archive that writes there.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchEvent`], [`Error::Damaged`] or [`Error::Io`].
    pub fn set_aside(&self, number: u64) -> Result<()> {
        let dir = self.0.journal();
        let retained = JournalReader::open(dir.clone(), None)?;
        let held = retained.position()..retained.end();
        let missing =
            || Error::NoSuchEvent { dir: self.0.path().into(), number, held: held.clone() };
        if !held.contains(&number) {
            return Err(missing());
        }
        let mut journal = self.journal(number)?;
        let entry = journal.next_entry()?.ok_or_else(missing)?;
        let mut watermark = Vec::new();
        let value = match entry.pushed {
            Pushed::Event(value) => value,
            Pushed::Watermark(time) => {
                crate::encode_value(&time, &mut watermark).expect("a number can be stored");
                &watermark
            }
        };
        let path = dir.path().join(name(number, entry.arrived));
        let copy = envelope::seal(MAGIC, &StoredEvent { input: &entry.input.name, value });
        match dir.disk().write(&path, &copy) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            written => written.map_err(Error::io("write", &path))?,
        }
        dir.sync()
    }
}
