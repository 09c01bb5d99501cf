//! The bytes of keys and values, and the group that a key belongs to.
//!
//! Both are MessagePack. One encoder writes them, and refuses what it can see
//! would not come back; rmp-serde reads them, once their structure is checked.
//! The bytes, the hash and the number of groups are part of the stored format,
//! which `docs/encoding.md` lays out.
//!
//! This module knows nothing of logs, tables or files.

mod compound;
mod datum;
mod decoder;
mod describe;
mod encoder;
mod error;
mod group;
mod json;
mod key;
mod output;
mod rewrite;
mod token;
mod value;
mod weigh;

pub use datum::Datum;
pub use describe::describe_key;
pub use error::CodecError;
pub use group::{KEY_GROUPS, group_of, group_of_encoded};
pub use key::{Key, decode_key, encode_key};
pub use rewrite::rewrite_value;
pub use value::{Stored, decode_value, encode_value};
pub use weigh::heap_bytes;

/// How many arrays and maps may lie inside one another, on the way in and out.
///
/// Unoptimized, decoding takes about 1 KB of stack per field per level, so this
/// fits a recursive struct of 27 fields in a thread's default 2 MB.
const MAX_DEPTH: u8 = 64;

/// Which of the two encodings is being written or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Key,
    Value,
}

impl Role {
    /// Whether types with two forms, such as addresses and UUIDs, use the text one.
    ///
    /// Serde always asks for text inside flattened fields and tagged or untagged
    /// enums, so only text lets a value come back from there. Keys are encoded
    /// for every event and cannot afford the formatting.
    #[inline]
    fn is_human_readable(self) -> bool {
        self == Role::Value
    }
}
