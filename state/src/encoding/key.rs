//! What can be a key, and its canonical bytes.
//!
//! A key has one encoding, which does not depend on the names of its fields or
//! the width of its integers.

use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::CodecError;
use super::value::Stored;
use super::{Role, decoder, encoder};

/// A type that state can be keyed by. Every type that meets the bounds has it.
///
/// **Equal keys must serialize alike, and unequal keys differently.** Memory tells
/// keys apart by `Eq`, but routing and the disk go by their bytes. Deriving all
/// the traits upholds this. A string that compares without regard to case does
/// not: normalize it first.
///
/// ```
/// #[derive(Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
/// struct Account {
///     region: String,
///     id: u64,
/// }
///
/// fn keyed_by<K: swiftrill_state::Key>() {}
/// keyed_by::<Account>();
/// ```
///
/// Floats and unordered collections are not keys:
///
/// ```compile_fail,E0277
/// fn keyed_by<K: swiftrill_state::Key>() {}
/// keyed_by::<f64>();
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "not a key",
    note = "a key owns its data and derives `Clone`, `PartialEq`, `Eq`, `Hash`, `Serialize` and `Deserialize`",
    note = "round a float to an integer, and turn a `HashMap` or `HashSet` into a sorted `Vec`"
)]
pub trait Key: Stored + Clone + Eq + Hash {}

#[diagnostic::do_not_recommend]
impl<K: Stored + Clone + Eq + Hash> Key for K {}

/// Appends the canonical encoding of `key` to `out`.
///
/// # Errors
///
/// Refuses floats, maps, flattened fields, fields left out by `skip_serializing_if`,
/// and all that [`encode_value`](crate::encode_value) refuses. `out` is then unchanged.
///
/// ```
/// use swiftrill_state::{decode_key, encode_key};
///
/// let mut bytes = Vec::new();
/// encode_key(&7_u8, &mut bytes)?;
/// assert_eq!(bytes, [0xcf, 0, 0, 0, 0, 0, 0, 0, 7]);
/// assert_eq!(decode_key::<i64>(&bytes)?, 7);
/// # Ok::<(), swiftrill_state::CodecError>(())
/// ```
#[inline]
pub fn encode_key<K: Serialize + ?Sized>(key: &K, out: &mut Vec<u8>) -> Result<(), CodecError> {
    encoder::append::<K, true>(key, out)
}

/// Reads a key that [`encode_key`] wrote.
///
/// # Errors
///
/// Fails if `bytes` are not exactly one key, or if `K` does not accept it.
pub fn decode_key<K: DeserializeOwned>(bytes: &[u8]) -> Result<K, CodecError> {
    decoder::decode(bytes, Role::Key)
}
