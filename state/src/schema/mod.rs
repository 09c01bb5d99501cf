//! What types a state has, and whether the bytes of one type mean the same to another.
//!
//! A type's schema is what its `Deserialize` asks for, so it does not depend on the compiler or on
//! where the type is declared. This module reads no file.

mod compare;
mod filler;
mod layout;
mod probe;
mod shape;
mod trace;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use layout::{Inside, Layout};
pub use shape::Shape;

/// The types of a state's key, elements and values, place by place.
///
/// ```
/// use swiftrill_state::Layout;
///
/// let stored = Layout::of::<(u32, f64)>().schema();
/// assert_eq!(stored.conflict(&Layout::of::<(u64, f64)>().schema()), None);
/// let conflict = stored.conflict(&Layout::of::<(u32, f32)>().schema());
/// assert_eq!(conflict.unwrap(), "`value.1` was f64 and is now f32");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema(BTreeMap<String, Form>);

/// What a type reads at one place. Newtypes and boxes do not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    /// It decides by what it finds, or could not be traced.
    Any,
    Option,
    Seq,
    Map,
    Tuple(usize),
    Struct(Names),
    Enum(Vec<String>),
    /// Such as `u32` or `string`.
    #[serde(untagged)]
    Scalar(String),
}

/// A struct's fields in order, each with all the names that it answers to.
type Names = Vec<Vec<String>>;

const KEY: &str = "key";
const ELEMENT: &str = "element";
const VALUE: &str = "value";

/// The way from a type to one within it.
#[derive(Clone, Copy)]
enum Step<'a> {
    Some,
    /// Of a sequence, or the key of a map.
    Item,
    MapValue,
    Index(usize),
    Field(&'a str),
    Variant(&'a str),
}

impl Step<'_> {
    fn after(self, place: &str) -> String {
        match self {
            Step::Some => format!("{place}?"),
            Step::Item => format!("{place}[]"),
            Step::MapValue => format!("{place}{{}}"),
            Step::Index(index) => format!("{place}.{index}"),
            Step::Field(name) => format!("{place}.{name}"),
            Step::Variant(name) => format!("{place}::{name}"),
        }
    }
}
