//! What can be stored, and its bytes.
//!
//! A value carries the names of its fields and variants, so it can be printed
//! without its type, and read by a later version of that type.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::CodecError;
use super::{Role, decoder, encoder};

/// A type that can be kept in state. Every type that meets the bounds has it.
///
/// Between runs a struct may lose fields, reorder them, and gain ones that have
/// `#[serde(default)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in state",
    label = "not storable",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]` to the type",
    note = "it must also own its data and be `Send`: `String` for `&str`, and no `Rc`"
)]
pub trait Stored: Serialize + DeserializeOwned + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + 'static> Stored for T {}

/// Appends `value` to `out`, as MessagePack with field names.
///
/// # Errors
///
/// Refuses what would not come back: `Some` of anything stored as nil, such as
/// `Some(None)` and `Some(())`, and nesting beyond 64 levels. Also fails if the
/// type's `Serialize` fails or announces a wrong length. `out` is then unchanged.
///
/// It cannot see what the type's `Deserialize` will do, so an untagged enum whose
/// variants look alike, for one, comes back as the first of them.
///
/// ```
/// use swiftrill_state::{decode_value, encode_value};
///
/// let mut bytes = Vec::new();
/// encode_value(&(3, Some("books")), &mut bytes)?;
/// assert_eq!(decode_value::<(u64, Option<String>)>(&bytes)?, (3, Some("books".into())));
///
/// assert!(encode_value(&Some(None::<u64>), &mut bytes).is_err());
/// # Ok::<(), swiftrill_state::CodecError>(())
/// ```
#[inline]
pub fn encode_value<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
    encoder::append::<T, false>(value, out)
}

/// Reads a value that [`encode_value`] wrote.
///
/// # Errors
///
/// Fails if `bytes` are not exactly one value, or if `T` does not accept it.
pub fn decode_value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    decoder::decode(bytes, Role::Value)
}
