//! An array or map that the encoder is in the middle of.
//!
//! Once it is closed, its header states the number of items that it really holds.

use serde::ser::{self, Serialize};

use super::encoder::Encoder;
use super::error::{Cause, CodecError};
use super::output::{Header, Output};

pub(super) struct Compound<'a, O, const KEY: bool> {
    out: &'a mut O,
    depth: u8,
    header: Header,
    length: Length,
    /// The items written so far; a map's entry is two.
    items: usize,
}

enum Length {
    Announced(usize),
    /// The header is still to be inserted at `start`.
    Unknown {
        start: usize,
    },
}

impl<'a, O: Output, const KEY: bool> Compound<'a, O, KEY> {
    #[inline(always)]
    pub(super) fn open(
        out: &'a mut O,
        depth: u8,
        header: Header,
        len: Option<usize>,
    ) -> Result<Self, CodecError> {
        let length = match len {
            Some(len) => {
                out.put_header(header, len)?;
                Length::Announced(len)
            }
            None => Length::Unknown { start: out.position() },
        };
        Ok(Self { out, depth, header, length, items: 0 })
    }

    #[inline(always)]
    fn item<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), CodecError> {
        self.items += 1;
        item.serialize(Encoder::<O, KEY>::new(self.out, self.depth))
    }

    #[inline(always)]
    pub(super) fn close(self) -> Result<(), CodecError> {
        let per_entry = if self.header == Header::Map { 2 } else { 1 };
        let (len, whole) = (self.items / per_entry, self.items.is_multiple_of(per_entry));
        match self.length {
            Length::Announced(announced) if whole && announced == len => Ok(()),
            Length::Unknown { start } if whole => self.out.insert_header(start, self.header, len),
            _ => Err(CodecError::new(Cause::WrongLength)),
        }
    }
}

/// Implements a serde trait whose methods each take one unnamed item.
macro_rules! by_position {
    ($serde_trait:ident: $($method:ident),*) => {
        impl<O: Output, const KEY: bool> ser::$serde_trait for Compound<'_, O, KEY> {
            type Ok = ();
            type Error = CodecError;

            $(
                #[inline(always)]
                fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), CodecError> {
                    self.item(item)
                }
            )*

            #[inline(always)]
            fn end(self) -> Result<(), CodecError> {
                self.close()
            }
        }
    };
}

by_position!(SerializeSeq: serialize_element);
by_position!(SerializeTuple: serialize_element);
by_position!(SerializeTupleStruct: serialize_field);
by_position!(SerializeTupleVariant: serialize_field);
by_position!(SerializeMap: serialize_key, serialize_value);

/// Implements a serde trait for named fields, whose names a key leaves out.
macro_rules! by_name {
    ($serde_trait:ident) => {
        impl<O: Output, const KEY: bool> ser::$serde_trait for Compound<'_, O, KEY> {
            type Ok = ();
            type Error = CodecError;

            // Unoptimized, every inlined field would add to the frame of a struct that recurses.
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn serialize_field<T: Serialize + ?Sized>(
                &mut self,
                name: &'static str,
                item: &T,
            ) -> Result<(), CodecError> {
                if !KEY {
                    self.items += 1;
                    self.out.put_str(name)?;
                }
                self.item(item).map_err(|error| error.in_field(name))
            }

            #[inline]
            fn skip_field(&mut self, name: &'static str) -> Result<(), CodecError> {
                if KEY { Err(CodecError::new(Cause::SkippedKeyField(name))) } else { Ok(()) }
            }

            #[inline(always)]
            fn end(self) -> Result<(), CodecError> {
                self.close()
            }
        }
    };
}

by_name!(SerializeStruct);
by_name!(SerializeStructVariant);
