//! A record that a source could not make sense of.

use serde::{Serialize, Serializer};
use std::fmt::{self, Display, Write};

/// How much of a record that is too long is kept.
const SAMPLE_BYTES: usize = 1024;

/// A record that could not be decoded. It fails the job, as the [cause](crate::Error::cause),
/// unless the source was added with
/// [`source_with_dead_letters`](crate::Job::source_with_dead_letters).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Undecodable {
    /// Where it is, such as `orders.csv, line 7`.
    pub place: String,
    /// What is wrong with it.
    pub cause: String,
    /// The record itself. It is serialized as a string if it is UTF-8.
    #[serde(serialize_with = "as_text_or_bytes")]
    pub record: Vec<u8>,
}

impl Undecodable {
    /// Describes a record, for [`Emitter::reject`](crate::Emitter::reject).
    pub fn new(place: impl Display, cause: impl Display, record: impl Into<Vec<u8>>) -> Self {
        Undecodable { place: place.to_string(), cause: cause.to_string(), record: record.into() }
    }

    /// Describes a record of more than `max_bytes`, and keeps the first KiB of it.
    pub fn too_long(place: impl Display, max_bytes: usize, start: &[u8]) -> Self {
        let cause = format!("the record is longer than `max_record_bytes`, which is {max_bytes}");
        Undecodable::new(place, cause, &start[..start.len().min(SAMPLE_BYTES)])
    }
}

fn as_text_or_bytes<S: Serializer>(record: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    match str::from_utf8(record) {
        Ok(text) => serializer.serialize_str(text),
        Err(_) => serializer.serialize_bytes(record),
    }
}

/// The place and the cause. Either may quote the input, so control characters are escaped.
impl Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        format!("{}: {}", self.place, self.cause).chars().try_for_each(|character| {
            if character.is_control() {
                write!(f, "{}", character.escape_default())
            } else {
                f.write_char(character)
            }
        })
    }
}

impl std::error::Error for Undecodable {}
