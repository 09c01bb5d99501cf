//! Reads one line of JSON, whole or field by field.

use super::error::in_field;
use crate::BoxError;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer as _, MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fmt;

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize)]
pub(super) struct JsonStr<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Calls `visit` with the name and the JSON text of each field of the object on `line`.
#[inline]
pub(super) fn for_each_field<'a>(
    line: &'a str,
    visit: impl FnMut(&str, &'a str),
) -> Result<(), BoxError> {
    let mut parser = Deserializer::from_str(line);
    parser
        .deserialize_map(EachField(visit))
        .and_then(|()| parser.end())
        .map_err(|e| format!("{}; each line must be one whole JSON object", describe(&e)).into())
}

pub(super) fn has_field(line: &str, wanted: &str) -> bool {
    let mut found = false;
    for_each_field(line, |name, _| found |= name == wanted).is_ok() && found
}

struct EachField<F>(F);

impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for EachField<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((name, value)) = map.next_entry::<JsonStr<'a>, &'a RawValue>()? {
            (self.0)(&name.0, value.get());
        }
        Ok(())
    }
}

pub(super) fn deserialize<T: DeserializeOwned>(line: &str) -> Result<T, BoxError> {
    serde_json::from_str(line).map_err(|error| {
        // Tracking the path is slow, so only a line that has failed is read that way.
        match serde_path_to_error::deserialize::<_, T>(&mut Deserializer::from_str(line)) {
            Err(e) if error.is_data() && e.path().iter().len() > 0 => {
                in_field(e.path(), describe(&error))
            }
            _ => describe(&error).into(),
        }
    })
}

/// The parser's message, without its line number, which is always 1.
fn describe(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ")
}
