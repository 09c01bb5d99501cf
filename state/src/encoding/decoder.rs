//! Turns stored bytes back into keys and values.
//!
//! rmp-serde only ever sees bytes whose structure is sound. Left to itself it
//! ignores trailing bytes, passes on any length as a size hint, and does not
//! count enums towards its depth limit, so a recursive one overflows the stack.

use serde::de::DeserializeOwned;

use super::error::{Cause, CodecError, Damage};
use super::token::{Token, Tokens};
use super::{MAX_DEPTH, Role};

#[inline]
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8], role: Role) -> Result<T, CodecError> {
    let fail = |cause| CodecError::new(cause).decoding::<T>(role);
    check_structure(bytes).map_err(|damage| fail(Cause::Damaged(damage)))?;
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    let decoded = if role.is_human_readable() {
        T::deserialize(&mut reader.with_human_readable())
    } else {
        T::deserialize(&mut reader)
    };
    decoded.map_err(|error| fail(Cause::Mismatch(error)))
}

/// Checks that `bytes` hold exactly one complete item, within the depth limit.
pub(super) fn check_structure(bytes: &[u8]) -> Result<(), Damage> {
    let mut tokens = Tokens(bytes);
    skip(&mut tokens, 1, 0)?;
    if tokens.0.is_empty() { Ok(()) } else { Err(Damage::Trailing) }
}

/// Every item takes at least a byte, so a false count soon runs out of input.
pub(super) fn skip(tokens: &mut Tokens<'_>, items: u64, depth: u8) -> Result<(), Damage> {
    if depth > MAX_DEPTH {
        return Err(Damage::TooDeep);
    }
    for _ in 0..items {
        match tokens.read()? {
            Token::Array(len) => skip(tokens, len, depth + 1)?,
            Token::Map(len) => skip(tokens, 2 * len, depth + 1)?,
            _ => {}
        }
    }
    Ok(())
}
