//! Replaces values within an encoded one, and copies the rest.

use super::decoder::{check_structure, skip};
use super::error::{Cause, CodecError, Damage};
use super::token::{Token, Tokens};
use crate::Inside;

/// Appends `bytes` to `out`, with what `replace` appends in place of each value along `path`.
///
/// # Errors
///
/// The first error of `replace`, or if `bytes` are not exactly one value.
pub fn rewrite_value(
    bytes: &[u8],
    path: &[Inside],
    out: &mut Vec<u8>,
    replace: impl Fn(&[u8], &mut Vec<u8>) -> Result<(), CodecError> + Copy,
) -> Result<(), CodecError> {
    let Some((step, path)) = path.split_first() else { return replace(bytes, out) };
    let damaged = |damage| CodecError::new(Cause::Damaged(damage));
    check_structure(bytes).map_err(damaged)?;
    let mut tokens = Tokens(bytes);
    let members = match tokens.read().map_err(damaged)? {
        Token::Array(len) => len,
        Token::Map(len) => 2 * len,
        _ => 0,
    };
    out.extend_from_slice(&bytes[..bytes.len() - tokens.0.len()]);
    let mut previous: &[u8] = &[];
    for index in 0..members {
        let member = take(&mut tokens).map_err(damaged)?;
        let is_wanted = match *step {
            Inside::Each => true,
            Inside::Index(wanted) => index == wanted,
            Inside::Field(name) => index % 2 == 1 && is_string(previous, name),
        };
        match is_wanted {
            true => rewrite_value(member, path, out, replace)?,
            false => out.extend_from_slice(member),
        }
        previous = member;
    }
    Ok(())
}

pub(super) fn take<'a>(tokens: &mut Tokens<'a>) -> Result<&'a [u8], Damage> {
    let bytes = tokens.0;
    skip(tokens, 1, 0)?;
    Ok(&bytes[..bytes.len() - tokens.0.len()])
}

fn is_string(item: &[u8], text: &str) -> bool {
    matches!(Tokens(item).read(), Ok(Token::Str(found)) if found == text.as_bytes())
}
