//! Assigns keys to key groups.
//!
//! A group depends on the key's encoding alone, so it is the same on every
//! platform and in every release that reads this format.

use serde::Serialize;
use twox_hash::XxHash3_64;

use super::Role;
use super::encoder::Encoder;
use super::error::CodecError;
use super::key::encode_key;
use super::output::Bounded;

/// The number of key groups, which are the unit in which workers share out state.
pub const KEY_GROUPS: u16 = 1024;

/// Keys that encode to at most this many bytes are hashed on the stack.
const SHORT_KEY_BYTES: usize = 64;

/// Returns the group of a key that [`encode_key`] wrote: the top bits of its XXH3-64.
#[inline(always)]
pub fn group_of_encoded(key: &[u8]) -> u16 {
    match *key {
        [marker, a, b, c, d, e, f, g, h] => group_of_integer(marker, [a, b, c, d, e, f, g, h]),
        _ => group_of_bytes(key),
    }
}

#[inline(always)]
fn group_of_bytes(key: &[u8]) -> u16 {
    (XxHash3_64::oneshot(key) >> (u64::BITS - KEY_GROUPS.ilog2())) as u16
}

/// Returns the group of a key, as [`group_of_encoded`] would for its encoding.
///
/// Only a key of more than 64 encoded bytes uses `scratch`, and overwrites it.
/// Pass the same buffer each time and no call allocates once it has grown.
///
/// # Errors
///
/// Refuses the keys that [`encode_key`] refuses.
///
/// ```
/// use swiftrill_state::{encode_key, group_of, group_of_encoded};
///
/// let (mut scratch, mut encoded) = (Vec::new(), Vec::new());
/// encode_key("books", &mut encoded)?;
/// assert_eq!(group_of("books", &mut scratch)?, group_of_encoded(&encoded));
/// # Ok::<(), swiftrill_state::CodecError>(())
/// ```
#[inline(always)]
pub fn group_of<K: Serialize + ?Sized>(key: &K, scratch: &mut Vec<u8>) -> Result<u16, CodecError> {
    // For a key of fixed width the length is a constant, so none of this branches.
    let mut buffer = [0; SHORT_KEY_BYTES];
    let mut out = Bounded::new(&mut buffer);
    key.serialize(Encoder::<_, true>::new(&mut out, 0))
        .map_err(|error| error.encoding::<K>(Role::Key))?;
    match out.complete() {
        Some(encoded) => Ok(group_of_encoded(encoded)),
        None => group_of_long(key, scratch),
    }
}

/// XXH3 reads two overlapping words, and a read that spans two fresh writes stalls
/// the CPU. Out of one wide integer the compiler takes both with shifts instead.
#[inline(always)]
fn group_of_integer(marker: u8, payload: [u8; 8]) -> u16 {
    let packed = u128::from(marker) | u128::from(u64::from_le_bytes(payload)) << 8;
    group_of_bytes(&packed.to_le_bytes()[..9])
}

#[inline(never)]
fn group_of_long<K: Serialize + ?Sized>(key: &K, scratch: &mut Vec<u8>) -> Result<u16, CodecError> {
    scratch.clear();
    encode_key(key, scratch)?;
    Ok(group_of_encoded(scratch))
}
