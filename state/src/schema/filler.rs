//! Makes up a value of any type, so that a probe can get past it.

use serde::de::value::{Error, SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

#[derive(Clone, Copy)]
pub(super) struct Filler {
    pub(super) is_human_readable: bool,
    /// Ends the descent into a type that holds itself.
    pub(super) depth_left: u8,
}

impl Filler {
    pub(super) fn deeper(self) -> Result<Self, Error> {
        let depth_left = self.depth_left.checked_sub(1).ok_or_else(stop)?;
        Ok(Filler { depth_left, ..self })
    }
}

/// Ends a descent.
pub(super) fn stop() -> Error {
    de::Error::custom("")
}

impl IntoDeserializer<'_> for Filler {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! fill {
    ($($method:ident)+ => |$visitor:ident| $body:expr) => {$(
        fn $method<V: Visitor<'de>>(self, $visitor: V) -> Result<V::Value, Error> {
            $body
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Filler {
    type Error = Error;

    // One and not zero, for the `NonZero` types.
    fill!(deserialize_any => |visitor| visitor.visit_u8(1));
    fill!(deserialize_bool => |visitor| visitor.visit_bool(false));
    fill!(deserialize_char deserialize_str deserialize_string => |visitor| visitor.visit_str("1"));
    // As long as a UUID.
    fill!(deserialize_bytes deserialize_byte_buf => |visitor| visitor.visit_bytes(&[1; 16]));
    fill!(deserialize_option => |visitor| visitor.visit_none());
    fill!(deserialize_unit => |visitor| visitor.visit_unit());

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 identifier ignored_any
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(de::value::MapDeserializer::new(std::iter::empty::<(Self, Self)>()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self.deeper()?, len)))
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self.deeper()?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(Variant(variants.first().ok_or_else(stop)?, self.deeper()?))
    }

    fn is_human_readable(&self) -> bool {
        self.is_human_readable
    }
}

/// The variant of that name, whose content comes from the deserializer.
pub(super) struct Variant<'a, D>(pub(super) &'a str, pub(super) D);

impl<'de, D: de::Deserializer<'de, Error = Error>> de::EnumAccess<'de> for Variant<'_, D> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(StrDeserializer::new(self.0))?, self))
    }
}

impl<'de, D: de::Deserializer<'de, Error = Error>> de::VariantAccess<'de> for Variant<'_, D> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        de::Deserialize::deserialize(self.1)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.1)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.1.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.1.deserialize_struct("", fields, visitor)
    }
}
