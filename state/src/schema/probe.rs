//! A deserializer that leads a type along one path, and notes what it asks for at the end.
//!
//! It never completes a value, so only what lies before the path in a tuple or a map is made up.

use std::cell::Cell;

use serde::de::value::{Error, MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Visitor};

use super::Step;
use super::filler::{Filler, Variant, stop};

/// What a type asked for.
#[derive(Clone, Copy)]
pub(super) enum Asked {
    Scalar(&'static str),
    Option,
    Seq,
    Map,
    Tuple(usize),
    /// With the name of the visitor's type, by which a type that holds itself is known again.
    Struct(&'static str, &'static [&'static str]),
    Enum(&'static str, &'static [&'static str]),
    /// The struct at the end of the path took the probe's `twins` for one field.
    Duplicate,
}

#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    pub(super) path: &'a [Step<'static>],
    /// Two names to offer to the struct at the end of the path.
    pub(super) twins: Option<[&'static str; 2]>,
    pub(super) asked: &'a Cell<Option<Asked>>,
    pub(super) filler: Filler,
}

impl Probe<'_> {
    /// The next step and the probe that goes on from it. At the end of the path, it notes `asked`.
    fn step(self, asked: Asked) -> Result<(Step<'static>, Self), Error> {
        let Some((step, path)) = self.path.split_first() else {
            self.asked.set(Some(asked));
            return Err(stop());
        };
        Ok((*step, Probe { path, ..self }))
    }

    fn enter(self, asked: Asked) -> Result<Members<Self>, Error> {
        let (step, probe) = self.step(asked)?;
        let (before, name) = match step {
            Step::Index(index) => (index, None),
            Step::MapValue => (1, None),
            Step::Field(name) => (1, Some(name)),
            _ => (0, None),
        };
        Ok(Members { before, name, filler: self.filler, wanted: probe })
    }
}

macro_rules! scalars {
    ($($method:ident $name:literal)+) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            self.step(Asked::Scalar($name)).and(Err(stop()))
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = Error;

    scalars! {
        deserialize_i8 "i8" deserialize_i16 "i16" deserialize_i32 "i32" deserialize_i64 "i64"
        deserialize_u8 "u8" deserialize_u16 "u16" deserialize_u32 "u32" deserialize_u64 "u64"
        deserialize_i128 "i128" deserialize_u128 "u128" deserialize_f32 "f32" deserialize_f64 "f64"
        deserialize_bool "bool" deserialize_char "char" deserialize_unit "()"
        deserialize_str "string" deserialize_string "string"
        deserialize_bytes "bytes" deserialize_byte_buf "bytes"
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(stop())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.step(Asked::Option)?.1)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.enter(Asked::Seq)?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.enter(Asked::Map)?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.enter(Asked::Tuple(len))?)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(Probe { filler: self.filler.deeper()?, ..self })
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
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Some(twins) = self.twins.filter(|_| self.path.is_empty()) else {
            return visitor
                .visit_map(self.enter(Asked::Struct(std::any::type_name::<V>(), fields))?);
        };
        let entries = twins.into_iter().map(|name| (name, self.filler));
        if let Err::<_, Error>(error) = visitor.visit_map(MapDeserializer::new(entries))
            && twins.iter().any(|name| error == de::Error::duplicate_field(name))
        {
            self.asked.set(Some(Asked::Duplicate));
        }
        Err(stop())
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.step(Asked::Enum(std::any::type_name::<V>(), variants))? {
            (Step::Variant(name), probe) => visitor.visit_enum(Variant(name, probe)),
            _ => Err(stop()),
        }
    }

    fn is_human_readable(&self) -> bool {
        self.filler.is_human_readable
    }
}

/// The items of a sequence, or the keys and values of a map in turn, up to the wanted one.
struct Members<D> {
    before: usize,
    /// What stands before it, unless that is made up.
    name: Option<&'static str>,
    filler: Filler,
    wanted: D,
}

impl Members<Probe<'_>> {
    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let Some(before) = self.before.checked_sub(1) else { return seed.deserialize(self.wanted) };
        self.before = before;
        match self.name {
            Some(name) => seed.deserialize(StrDeserializer::new(name)),
            None => seed.deserialize(self.filler),
        }
    }
}

impl<'de> de::SeqAccess<'de> for Members<Probe<'_>> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next(seed).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Members<Probe<'_>> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.next(seed)
    }
}
