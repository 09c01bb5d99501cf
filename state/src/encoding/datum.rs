//! A stored key or value that can be looked into, compared and printed without its Rust type.

use std::fmt;

use serde::de::DeserializeOwned;

use super::Role;
use super::decoder::{check_structure, decode};
use super::error::CodecError;
use super::rewrite::take;
use super::token::{Token, Tokens};
use crate::Shape;

/// A stored key or value.
///
/// It displays as JSON on one line, which loses nothing and has no character that a terminal acts
/// on. Two are equal if they differ at most in the order of fields and of a map's entries.
///
/// ```
/// use swiftrill_state::{Datum, Shape, encode_value};
///
/// let mut bytes = Vec::new();
/// encode_value(&(u64::MAX, f64::NAN, "\x1b[2J"), &mut bytes)?;
/// let datum = Datum::new(&bytes, &Shape::Any);
/// assert_eq!(datum.to_string(), r#"[18446744073709551615,"NaN","\u001b[2J"]"#);
/// assert_eq!(datum.decode::<(u64, f64, String)>()?.0, u64::MAX);
/// # Ok::<(), swiftrill_state::CodecError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Datum<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) shape: &'a Shape,
    role: Role,
}

impl<'a> Datum<'a> {
    /// For encoded `bytes` that have that shape.
    #[inline]
    pub fn new(bytes: &'a [u8], shape: &'a Shape) -> Self {
        Datum { bytes, shape, role: Role::Value }.part(bytes, shape)
    }

    #[inline]
    fn part(self, bytes: &'a [u8], shape: &'a Shape) -> Self {
        match shape {
            Shape::Key(shape) => Datum { bytes, shape, role: Role::Key },
            _ => Datum { bytes, shape, ..self },
        }
    }

    /// Its MessagePack.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// Reads it as a `T`.
    ///
    /// # Errors
    ///
    /// If `T` does not accept it.
    pub fn decode<T: DeserializeOwned>(self) -> Result<T, CodecError> {
        decode(self.bytes, self.role)
    }

    /// Its text, if it is a string.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        let Ok(Token::Str(text)) = Tokens(self.bytes).read() else { return None };
        str::from_utf8(text).ok()
    }

    /// Its items, if it is a list, a sequence or a tuple.
    pub fn items(self) -> Option<impl Iterator<Item = Datum<'a>>> {
        let mut tokens = Tokens(self.bytes);
        let Ok(Token::Array(len)) = tokens.read() else { return None };
        let item = move |place| Some(self.part(take(&mut tokens).ok()?, self.shape.item(place)));
        Some((0..len as usize).map_while(item))
    }

    /// Its keys or names and their values, if it is a map, or a struct within a value.
    pub fn members(self) -> Option<impl Iterator<Item = (Datum<'a>, Datum<'a>)>> {
        let mut tokens = Tokens(self.bytes);
        let Ok(Token::Map(len)) = tokens.read() else { return None };
        Some((0..len).map_while(move |_| {
            let key = self.part(take(&mut tokens).ok()?, self.key_shape());
            Some((key, self.part(take(&mut tokens).ok()?, self.shape.member(key.as_str()))))
        }))
    }

    /// The value of one field of a struct.
    pub fn field(self, name: &str) -> Option<Datum<'a>> {
        self.members()?.find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
    }

    fn key_shape(self) -> &'a Shape {
        if let Shape::Map(shapes) = self.shape { &shapes[0] } else { &Shape::Any }
    }

    /// Its bytes, with the members of every map in order.
    fn canonical(self) -> Vec<u8> {
        let mut parts: Vec<Vec<u8>> = Vec::new();
        parts.extend(self.items().into_iter().flatten().map(Datum::canonical));
        if let Some(members) = self.members() {
            parts.extend(members.map(|(key, value)| [key.canonical(), value.canonical()].concat()));
            parts.sort_unstable();
        }
        let parts = parts.concat();
        [&self.bytes[..self.bytes.len() - parts.len()], &parts].concat()
    }
}

impl PartialEq for Datum<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // A change of order keeps the sum of the bytes, which spares most changes the sorting.
        let sum = |it: &Self| it.bytes.iter().fold(0_u8, |sum, byte| sum.wrapping_add(*byte));
        self.bytes == other.bytes
            || (self.bytes.len(), sum(self)) == (other.bytes.len(), sum(other))
                && check_structure(self.bytes).is_ok()
                && self.canonical() == other.canonical()
    }
}

impl fmt::Display for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = String::new();
        self.write_json(&mut json);
        f.pad(&json)
    }
}

impl fmt::Debug for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
