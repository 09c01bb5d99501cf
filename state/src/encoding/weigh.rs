//! Estimates what a value holds on the heap, from what it shows to serde.

use serde::Serialize;
use serde::ser::{self, Serializer};
use std::fmt::Error;

/// What an allocator spends on an allocation besides its bytes.
const OVERHEAD_BYTES: usize = 16;

/// About how many bytes `value` holds on the heap. It takes time in proportion to them.
///
/// Strings, sequences and maps count. A `Box` or spare capacity is not seen.
#[inline]
pub fn heap_bytes<T: Serialize>(value: &T) -> usize {
    let mut scale = Scale(0);
    if std::mem::needs_drop::<T>() {
        // What was weighed before an error is the best guess there is.
        let _ = value.serialize(&mut scale);
    }
    scale.0
}

struct Scale(usize);

impl Scale {
    fn allocation(&mut self, bytes: usize) -> Result<(), Error> {
        self.0 += if bytes > 0 { bytes + OVERHEAD_BYTES } else { 0 };
        Ok(())
    }

    /// Collections are about two thirds full.
    fn member<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.0 += size_of_val(value) * 3 / 2;
        value.serialize(self)
    }
}

macro_rules! weightless {
    ($($method:ident($($argument:ty),*)),+) => {$(
        fn $method(self, $(_: $argument),*) -> Result<(), Error> {
            Ok(())
        }
    )+};
}

macro_rules! wrappers {
    ($($method:ident($($argument:ty),*)),+) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Result<(), Error> {
            value.serialize(self)
        }
    )+};
}

macro_rules! compounds {
    ($($method:ident($($argument:ty),*) -> $kind:ident),+) => {$(
        type $kind = Self;

        fn $method(self, $(_: $argument),*) -> Result<Self, Error> {
            Ok(self)
        }
    )+};
}

impl Serializer for &mut Scale {
    type Ok = ();
    type Error = Error;

    weightless! {
        serialize_bool(bool), serialize_char(char), serialize_f32(f32), serialize_f64(f64),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i128(i128), serialize_u128(u128), serialize_none(), serialize_unit(),
        serialize_unit_struct(&str), serialize_unit_variant(&str, u32, &str)
    }

    wrappers! {
        serialize_some(), serialize_newtype_struct(&str), serialize_newtype_variant(&str, u32, &str)
    }

    compounds! {
        serialize_seq(Option<usize>) -> SerializeSeq,
        serialize_map(Option<usize>) -> SerializeMap,
        serialize_tuple(usize) -> SerializeTuple,
        serialize_struct(&str, usize) -> SerializeStruct,
        serialize_tuple_struct(&str, usize) -> SerializeTupleStruct,
        serialize_tuple_variant(&str, u32, &str, usize) -> SerializeTupleVariant,
        serialize_struct_variant(&str, u32, &str, usize) -> SerializeStructVariant
    }

    fn serialize_str(self, text: &str) -> Result<(), Error> {
        self.allocation(text.len())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Error> {
        self.allocation(bytes.len())
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! parts {
    ($($kind:ident: $($method:ident($($name:ty)?))&+ => $weigh:expr;)+) => {$(
        impl ser::$kind for &mut Scale {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? part: &T) -> Result<(), Error> {
                $weigh(self, part)
            })+

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )+};
}

fn inline<T: Serialize + ?Sized>(scale: &mut Scale, part: &T) -> Result<(), Error> {
    part.serialize(scale)
}

parts! {
    SerializeSeq: serialize_element() => Scale::member;
    SerializeMap: serialize_key() & serialize_value() => Scale::member;
    SerializeTuple: serialize_element() => inline;
    SerializeTupleStruct: serialize_field() => inline;
    SerializeTupleVariant: serialize_field() => inline;
    SerializeStruct: serialize_field(&str) => inline;
    SerializeStructVariant: serialize_field(&str) => inline;
}
