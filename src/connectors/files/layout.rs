//! What is asked of a set of files, and where each file keeps it.

use super::decoded::Supply;
use super::error::{at_line, too_long};
use super::header::Header;
use super::picker::Node;
use super::survey::{Rereading, Survey};
use super::text::{Block, Text, TextOptions};
use crate::BoxError;
use serde::de::{self, DeserializeOwned, Visitor};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Csv,
    JsonLines,
    Lines,
}

/// The fields that a job reads.
#[derive(Clone, Default)]
pub(super) struct Fields {
    pub names: Vec<String>,
    /// Whether each must be there. A serde type judges that for itself.
    pub required: bool,
    /// The required ones, as they lie in JSON.
    pub tree: Arc<[Node]>,
}

impl Fields {
    pub fn required(names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        Fields { tree: Node::tree(&names), names, required: true }
    }

    /// The fields of `T`, if it is a struct.
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut names = Vec::new();
        // The probe always fails, once it has been told the names.
        let _ = T::deserialize(FieldProbe(&mut names));
        Fields { names, ..Fields::default() }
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
    pub format: Format,
    /// Only CSV has one, and not if it is blank.
    pub header: Option<Header>,
    pub rereading: Rereading,
    /// One for each field.
    pub surveys: Vec<Survey>,
}

impl Layout {
    /// `supply` says whether more text follows the `head`.
    pub fn of(
        head: &Block,
        supply: Supply,
        request: &Arc<Request>,
        text: &Text,
        index: usize,
    ) -> Result<Self, BoxError> {
        let path = &text.path;
        let is_json = || has_json_name(path) || head.text.trim_start().starts_with('{');
        let guess = || if is_json() { Format::JsonLines } else { Format::Csv };
        let mut format = request.format.unwrap_or_else(guess);
        let header = match format {
            Format::Csv if head.is_oversized => {
                return Err(at_line(path, 1, too_long(request.text.max_record_bytes)));
            }
            Format::Csv if supply == Supply::Ended && head.text.trim().is_empty() => None,
            Format::Csv => match Header::find(path, head, &request.fields) {
                // An array of objects, or a comment above them, is best told what JSON Lines is.
                Err(_) if request.format.is_none() && head.text.lines().any(opens_object) => {
                    format = Format::JsonLines;
                    None
                }
                header => Some(header?),
            },
            Format::JsonLines | Format::Lines => None,
        };
        let (request, path, rereading) =
            (Arc::clone(request), path.clone(), text.rereading.clone());
        let surveys = request.fields.names.iter().map(|_| Survey::default()).collect();
        Ok(Layout { request, path, index, format, header, rereading, surveys })
    }
}

fn opens_object(line: &str) -> bool {
    line.trim_start_matches([' ', '\t', '[']).starts_with('{')
}

fn has_json_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    [".jsonl", ".ndjson", ".json"].iter().any(|extension| name.ends_with(extension))
}
