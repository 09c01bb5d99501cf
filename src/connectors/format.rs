//! How a record is written as bytes: a line of a file or a socket, or the value of a message.
//!
//! A format sees one whole record. It is the connector that finds where records end, and that
//! refuses one of more than [`MAX_RECORD_BYTES`] before it is decoded.
//!
//! A closure is a format too:
//!
//! ```
//! use swiftrill::BoxError;
//! use swiftrill::format::{Decode, Text};
//!
//! let number = |bytes: &[u8]| -> Result<u32, BoxError> { Ok(str::from_utf8(bytes)?.parse()?) };
//! assert_eq!(number.decode(b"17")?, 17);
//! assert_eq!(Text.decode(b"17")?, "17");
//! # Ok::<(), BoxError>(())
//! ```

use crate::BoxError;
use std::fmt::Display;
use std::io::Write;

/// The longest record that a source takes, unless its `max_record_bytes` says otherwise: 16 MiB.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// Reads records of type `T`.
pub trait Decode<T>: Send + Sync + 'static {
    /// An error makes the record [`Undecodable`](crate::Undecodable).
    fn decode(&self, bytes: &[u8]) -> Result<T, BoxError>;
}

/// Writes records of type `T`.
pub trait Encode<T>: Send + Sync + 'static {
    /// Appends the record to `out`. An error fails the job.
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError>;
}

impl<T, F: Fn(&[u8]) -> Result<T, BoxError> + Send + Sync + 'static> Decode<T> for F {
    fn decode(&self, bytes: &[u8]) -> Result<T, BoxError> {
        self(bytes)
    }
}

impl<T, F: Fn(&T, &mut Vec<u8>) -> Result<(), BoxError> + Send + Sync + 'static> Encode<T> for F {
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self(record, out)
    }
}

/// UTF-8 text. It reads a `String`, and writes anything that has `Display`.
#[derive(Clone, Copy, Debug)]
pub struct Text;

impl Decode<String> for Text {
    fn decode(&self, bytes: &[u8]) -> Result<String, BoxError> {
        Ok(str::from_utf8(bytes)?.to_owned())
    }
}

impl<T: Display> Encode<T> for Text {
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(write!(out, "{record}")?)
    }
}

/// The bytes as they are.
#[derive(Clone, Copy, Debug)]
pub struct Bytes;

impl Decode<Vec<u8>> for Bytes {
    fn decode(&self, bytes: &[u8]) -> Result<Vec<u8>, BoxError> {
        Ok(bytes.to_vec())
    }
}

impl<T: AsRef<[u8]>> Encode<T> for Bytes {
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(record.as_ref());
        Ok(())
    }
}

#[cfg(feature = "json")]
pub use super::json::Json;
