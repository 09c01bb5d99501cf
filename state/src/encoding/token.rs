//! Reads MessagePack a token at a time, without knowing its Rust type.
//!
//! It trusts no length, never allocates and never panics.

use rmp::Marker;

use super::error::Damage;

/// A scalar, or the header of an array or map.
pub(super) enum Token<'a> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    /// Not yet checked to be UTF-8.
    Str(&'a [u8]),
    Bin(&'a [u8]),
    Array(u64),
    Map(u64),
}

/// The bytes that are still to be read.
pub(super) struct Tokens<'a>(pub(super) &'a [u8]);

impl<'a> Tokens<'a> {
    #[inline(always)]
    pub(super) fn read(&mut self) -> Result<Token<'a>, Damage> {
        let byte = self.number::<1>()? as u8;
        Ok(match Marker::from_u8(byte) {
            Marker::Null => Token::Nil,
            Marker::False => Token::Bool(false),
            Marker::True => Token::Bool(true),
            Marker::FixPos(n) => Token::Unsigned(n.into()),
            Marker::U8 => Token::Unsigned(self.number::<1>()?),
            Marker::U16 => Token::Unsigned(self.number::<2>()?),
            Marker::U32 => Token::Unsigned(self.number::<4>()?),
            Marker::U64 => Token::Unsigned(self.number::<8>()?),
            Marker::FixNeg(n) => Token::Signed(n.into()),
            Marker::I8 => Token::Signed((self.number::<1>()? as i8).into()),
            Marker::I16 => Token::Signed((self.number::<2>()? as i16).into()),
            Marker::I32 => Token::Signed((self.number::<4>()? as i32).into()),
            Marker::I64 => Token::Signed(self.number::<8>()? as i64),
            Marker::F32 => Token::Float(f32::from_bits(self.number::<4>()? as u32).into()),
            Marker::F64 => Token::Float(f64::from_bits(self.number::<8>()?)),
            Marker::FixStr(len) => Token::Str(self.take(len.into())?),
            Marker::Str8 => Token::Str(self.counted::<1>()?),
            Marker::Str16 => Token::Str(self.counted::<2>()?),
            Marker::Str32 => Token::Str(self.counted::<4>()?),
            Marker::Bin8 => Token::Bin(self.counted::<1>()?),
            Marker::Bin16 => Token::Bin(self.counted::<2>()?),
            Marker::Bin32 => Token::Bin(self.counted::<4>()?),
            Marker::FixArray(len) => Token::Array(len.into()),
            Marker::Array16 => Token::Array(self.number::<2>()?),
            Marker::Array32 => Token::Array(self.number::<4>()?),
            Marker::FixMap(len) => Token::Map(len.into()),
            Marker::Map16 => Token::Map(self.number::<2>()?),
            Marker::Map32 => Token::Map(self.number::<4>()?),
            // Extensions and the reserved marker, which the encoder never writes.
            _ => return Err(Damage::UnknownMarker(byte)),
        })
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8], Damage> {
        self.0.split_off(..len).ok_or(Damage::Truncated)
    }

    /// Reads a big-endian number of `N` bytes.
    fn number<const N: usize>(&mut self) -> Result<u64, Damage> {
        Ok(self.take(N)?.iter().fold(0, |n, &byte| n << 8 | u64::from(byte)))
    }

    /// Reads a length of `N` bytes, and then that many bytes.
    fn counted<const N: usize>(&mut self) -> Result<&'a [u8], Damage> {
        let len = self.number::<N>()?;
        self.take(len as usize)
    }
}
