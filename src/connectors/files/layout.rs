//! What is asked of a set of files, and where each file keeps it.

use super::error::list;
use super::header::Header;
use super::json;
use super::text::{SCAN_BYTES, Text, TextOptions};
use crate::BoxError;
use serde::de::{self, DeserializeOwned, Visitor};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Csv,
    JsonLines,
}

/// The fields that a job reads.
#[derive(Clone, Default)]
pub(super) struct Fields {
    pub names: Vec<String>,
    /// Whether each must be there. A serde type judges that for itself.
    pub required: bool,
}

impl Fields {
    /// The fields of `T`, if it is a struct.
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut names = Vec::new();
        // The probe always fails, once it has been told the names.
        let _ = T::deserialize(FieldProbe(&mut names));
        Fields { names, required: false }
    }
}

struct FieldProbe<'a>(&'a mut Vec<String>);

impl<'de> de::Deserializer<'de> for FieldProbe<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only the field names are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0.extend(fields.iter().map(|&field| field.to_owned()));
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// How the files of one source are to be read.
#[derive(Clone)]
pub(super) struct Request {
    /// `None` leaves it to each file's name and first character.
    pub format: Option<Format>,
    pub fields: Fields,
    pub text: TextOptions,
}

/// One file, as its first lines describe it.
pub(super) struct Layout {
    pub request: Arc<Request>,
    /// As the user spelled it.
    pub path: PathBuf,
    /// Its place among the source's files.
    pub index: usize,
    /// `None` for JSON Lines, and for a blank file.
    pub header: Option<Header>,
}

impl Layout {
    pub fn read(request: Arc<Request>, path: PathBuf, index: usize) -> Result<Self, BoxError> {
        let mut header = None;
        if let Some(head) = Text::open(&path, request.text)?.next_block(SCAN_BYTES, None)? {
            let named = |name| path.extension().is_some_and(|ext| ext.eq_ignore_ascii_case(name));
            let looks_like_json = ["jsonl", "ndjson", "json"].into_iter().any(named)
                || head.text.trim_start().starts_with('{');
            if request.format.map_or(!looks_like_json, |format| format == Format::Csv) {
                header = Header::find(&path, &head, &request.fields)?;
            }
        }
        Ok(Layout { request, path, index, header })
    }

    /// Opens the file's text at its beginning.
    pub fn text(&self) -> Result<Text, BoxError> {
        Text::open(&self.path, self.request.text)
    }
}

/// Refuses a required field that no row has: it is misspelled, and would read as all nulls.
///
/// This reads JSON rows until it has met every field, which is usually on the first line.
pub(super) fn check_fields_exist(files: &[Arc<Layout>], fields: &Fields) -> Result<(), BoxError> {
    const MOST_NAMES_KEPT: usize = 1000;
    if !fields.required || files.iter().any(|file| file.header.is_some()) {
        return Ok(());
    }
    let mut absent: BTreeSet<&str> = fields.names.iter().map(String::as_str).collect();
    let mut present = BTreeSet::new();
    for file in files {
        let mut text = file.text()?;
        while let Some(block) = text.next_block(SCAN_BYTES, None)? {
            for line in block.text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()) {
                let scanned = json::for_each_field(line, |name, _| {
                    absent.remove(name);
                    if present.len() < MOST_NAMES_KEPT && !present.contains(name) {
                        present.insert(name.to_owned());
                    }
                });
                // A bad row is reported when the job comes to it.
                if absent.is_empty() || scanned.is_err() {
                    return Ok(());
                }
            }
        }
    }
    if present.is_empty() {
        return Ok(());
    }
    let more = if files.len() > 1 { " or the other files" } else { "" };
    let (path, absent, present) = (files[0].path.display(), list(absent), list(present));
    Err(format!("no row of {path}{more} has {absent}; the rows have {present}").into())
}
