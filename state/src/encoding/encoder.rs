//! The serializer behind both keys and values.
//!
//! It makes one pass and allocates nothing. What it writes passes the decoder's
//! check of structure, and what rmp-serde would read as something else is refused.

use std::fmt::{self, Display, Write as _};

use rmp::Marker;
use serde::ser::{Error as _, Serialize, Serializer};

use super::compound::Compound;
use super::error::{Cause, CodecError};
use super::output::{Header, Output};
use super::{MAX_DEPTH, Role};

/// Appends `item` to `out`, or leaves `out` as it was.
#[inline]
pub(super) fn append<T: Serialize + ?Sized, const KEY: bool>(
    item: &T,
    out: &mut Vec<u8>,
) -> Result<(), CodecError> {
    let start = out.len();
    item.serialize(Encoder::<_, KEY>::new(out, 0)).map_err(|error| {
        out.truncate(start);
        error.encoding::<T>(Encoder::<Vec<u8>, KEY>::ROLE)
    })
}

/// Writes one item, of a key if `KEY` and of a value otherwise.
///
/// The counters travel by value, so they fold to constants for a type that does not recurse.
pub(super) struct Encoder<'a, O, const KEY: bool> {
    out: &'a mut O,
    /// The arrays and maps around the item.
    depth: u8,
    /// The `Some`s directly around the item, which leave no trace in the bytes.
    somes: u8,
}

impl<'a, O: Output, const KEY: bool> Encoder<'a, O, KEY> {
    const ROLE: Role = if KEY { Role::Key } else { Role::Value };

    #[inline(always)]
    pub(super) fn new(out: &'a mut O, depth: u8) -> Self {
        Self { out, depth, somes: 0 }
    }

    #[inline(always)]
    fn open(self, header: Header, len: Option<usize>) -> Result<Compound<'a, O, KEY>, CodecError> {
        Compound::open(self.out, deeper(self.depth)?, header, len)
    }

    /// Opens the map from a variant's name to its content, and returns the content's encoder.
    #[inline(always)]
    fn variant(self, name: &str) -> Result<Self, CodecError> {
        let depth = deeper(self.depth)?;
        self.out.put_header(Header::Map, 1)?;
        self.out.put_str(name)?;
        Ok(Self::new(self.out, depth))
    }
}

#[inline(always)]
fn deeper(depth: u8) -> Result<u8, CodecError> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(CodecError::new(Cause::TooDeep)) }
}

/// Sends narrow integers to the 64-bit method, so that the bytes do not depend on the type.
macro_rules! widen {
    ($wide:ident: $($method:ident($narrow:ty)),*) => {$(
        #[inline(always)]
        fn $method(self, n: $narrow) -> Result<(), CodecError> {
            self.$wide(n.into())
        }
    )*};
}

impl<'a, O: Output, const KEY: bool> Serializer for Encoder<'a, O, KEY> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Compound<'a, O, KEY>;
    type SerializeTuple = Compound<'a, O, KEY>;
    type SerializeTupleStruct = Compound<'a, O, KEY>;
    type SerializeTupleVariant = Compound<'a, O, KEY>;
    type SerializeMap = Compound<'a, O, KEY>;
    type SerializeStruct = Compound<'a, O, KEY>;
    type SerializeStructVariant = Compound<'a, O, KEY>;

    #[inline]
    fn is_human_readable(&self) -> bool {
        Self::ROLE.is_human_readable()
    }

    #[inline]
    fn serialize_bool(self, flag: bool) -> Result<(), CodecError> {
        self.out.put_marker(if flag { Marker::True } else { Marker::False });
        Ok(())
    }

    widen!(serialize_u64: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32));
    widen!(serialize_i64: serialize_i8(i8), serialize_i16(i16), serialize_i32(i32));

    #[inline(always)]
    fn serialize_u64(self, n: u64) -> Result<(), CodecError> {
        if KEY {
            self.out.put_marked(Marker::U64, n.to_be_bytes());
        } else {
            self.out.put_shortest_unsigned(n);
        }
        Ok(())
    }

    #[inline(always)]
    fn serialize_i64(self, n: i64) -> Result<(), CodecError> {
        if KEY {
            self.out.put_marked(if n < 0 { Marker::I64 } else { Marker::U64 }, n.to_be_bytes());
        } else {
            self.out.put_shortest_signed(n);
        }
        Ok(())
    }

    #[inline]
    fn serialize_u128(self, n: u128) -> Result<(), CodecError> {
        match u64::try_from(n) {
            Ok(n) => self.serialize_u64(n),
            Err(_) => self.serialize_bytes(&n.to_be_bytes()),
        }
    }

    #[inline]
    fn serialize_i128(self, n: i128) -> Result<(), CodecError> {
        match (u64::try_from(n), i64::try_from(n)) {
            (Ok(n), _) => self.serialize_u64(n),
            (_, Ok(n)) => self.serialize_i64(n),
            _ => self.serialize_bytes(&n.to_be_bytes()),
        }
    }

    #[inline]
    fn serialize_f32(self, x: f32) -> Result<(), CodecError> {
        if KEY {
            return Err(CodecError::new(Cause::FloatInKey));
        }
        self.out.put_marked(Marker::F32, x.to_be_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_f64(self, x: f64) -> Result<(), CodecError> {
        if KEY {
            return Err(CodecError::new(Cause::FloatInKey));
        }
        self.out.put_marked(Marker::F64, x.to_be_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_char(self, c: char) -> Result<(), CodecError> {
        self.serialize_str(c.encode_utf8(&mut [0; 4]))
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Result<(), CodecError> {
        self.out.put_str(text)
    }

    // Serde's default builds a `String`, and dates come this way.
    fn collect_str<T: Display + ?Sized>(self, text: &T) -> Result<(), CodecError> {
        let start = self.out.position();
        write!(Text(self.out), "{text}").map_err(CodecError::custom)?;
        let len = self.out.position() - start;
        self.out.insert_header(start, Header::Str, len)
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), CodecError> {
        self.out.put_header(Header::Bin, bytes.len())?;
        self.out.put(bytes);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result<(), CodecError> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Result<(), CodecError> {
        // Bounded too, as a type can recurse through options alone.
        inner.serialize(Self { somes: deeper(self.somes)?, ..self })
    }

    #[inline]
    fn serialize_unit(self) -> Result<(), CodecError> {
        if self.somes > 0 {
            return Err(CodecError::new(Cause::NilInSome));
        }
        self.out.put_marker(Marker::Null);
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<(), CodecError> {
        // rmp-serde reads either form. Only nil comes back from inside an untagged
        // enum, and only the empty array from inside `Some`.
        if self.somes == 0 {
            self.serialize_unit()
        } else {
            self.open(Header::Array, Some(0))?.close()
        }
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        inner: &T,
    ) -> Result<(), CodecError> {
        if name == rmp_serde::MSGPACK_EXT_STRUCT_NAME {
            return Err(CodecError::new(Cause::Extension));
        }
        inner.serialize(self)
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Self::SerializeSeq, CodecError> {
        self.open(Header::Array, len)
    }

    #[inline(always)]
    fn serialize_tuple(self, len: usize) -> Result<Self::SerializeTuple, CodecError> {
        self.open(Header::Array, Some(len))
    }

    #[inline(always)]
    fn serialize_tuple_struct(
        self,
        _: &'static str,
        len: usize,
    ) -> Result<Self::SerializeTupleStruct, CodecError> {
        self.serialize_tuple(len)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, CodecError> {
        if KEY {
            return Err(CodecError::new(Cause::MapInKey));
        }
        self.open(Header::Map, len)
    }

    #[inline(always)]
    fn serialize_struct(
        self,
        _: &'static str,
        len: usize,
    ) -> Result<Self::SerializeStruct, CodecError> {
        self.open(if KEY { Header::Array } else { Header::Map }, Some(len))
    }

    #[inline]
    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<(), CodecError> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        inner: &T,
    ) -> Result<(), CodecError> {
        inner.serialize(self.variant(variant)?)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Self::SerializeTupleVariant, CodecError> {
        self.variant(variant)?.serialize_tuple(len)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Self::SerializeStructVariant, CodecError> {
        self.variant(variant)?.serialize_struct(name, len)
    }
}

/// Lets `Display` write straight into an output.
struct Text<'a, O>(&'a mut O);

impl<O: Output> fmt::Write for Text<'_, O> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.put(text.as_bytes());
        Ok(())
    }
}
