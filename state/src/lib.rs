//! The state store behind Swiftrill.

mod encoding;

pub use encoding::{
    CodecError, KEY_GROUPS, Key, Stored, decode_key, decode_value, describe_key, encode_key,
    encode_value, group_of, group_of_encoded,
};
