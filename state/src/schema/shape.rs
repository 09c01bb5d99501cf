//! A stored type as a tree, for tools that print its values or read keys that people type.

use super::{ELEMENT, Form, KEY, Schema, Step, VALUE};

/// Above the depth of any schema that tracing gives. A stored one is input.
const MAX_DEPTH: u8 = 32;

/// What is known of a stored type beyond its bytes. Options and newtypes do not show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// The bytes say all that is known.
    Any,
    /// A string or a character.
    Text,
    /// Serde's bytes.
    Bytes,
    /// An integer that may take 16 bytes.
    Wide {
        /// Whether it is an `i128`.
        is_signed: bool,
    },
    /// Nanoseconds since 1970.
    Time,
    /// A sequence.
    Seq(Box<Shape>),
    /// A map's keys and values.
    Map(Box<[Shape; 2]>),
    /// A tuple or an array.
    Tuple(Vec<Shape>),
    /// The fields, in order.
    Struct(Vec<(String, Shape)>),
    /// The variants and their contents.
    Enum(Vec<(String, Shape)>),
    /// That shape, in the encoding of keys.
    Key(Box<Shape>),
}

impl Shape {
    /// That of a sequence's or a tuple's item, or of a field by its place.
    pub fn item(&self, place: usize) -> &Shape {
        let known = match self {
            Shape::Seq(item) => Some(&**item),
            Shape::Tuple(items) => items.get(place),
            Shape::Struct(fields) => fields.get(place).map(|(_, shape)| shape),
            _ => None,
        };
        known.unwrap_or(&Shape::Any)
    }

    /// That of a map's value, or of a field or a variant by its name.
    pub fn member(&self, name: Option<&str>) -> &Shape {
        let known = match self {
            Shape::Map(shapes) => Some(&shapes[1]),
            Shape::Struct(members) | Shape::Enum(members) => {
                members.iter().find(|(own, _)| Some(&own[..]) == name).map(|(_, shape)| shape)
            }
            _ => None,
        };
        known.unwrap_or(&Shape::Any)
    }
}

impl Schema {
    /// The shapes of the key, of the elements and of the value.
    pub fn shapes(&self) -> [Shape; 3] {
        [KEY, ELEMENT, VALUE].map(|root| self.shape(root, MAX_DEPTH))
    }

    fn shape(&self, place: &str, depth_left: u8) -> Shape {
        let Some(form) = self.0.get(place).filter(|_| depth_left > 0) else { return Shape::Any };
        let within = |step: Step<'_>| self.shape(&step.after(place), depth_left - 1);
        // Each place has one parent in a real schema, so the tree is no larger than that.
        let is_listed = |step: &Step<'_>| self.0.contains_key(&step.after(place));
        let named = |names: Vec<&String>, step: fn(&str) -> Step<'_>| {
            let is_new = |at: usize| !names[..at].contains(&names[at]);
            let shape = |at: usize| if is_new(at) { within(step(names[at])) } else { Shape::Any };
            (0..names.len()).map(|at| (names[at].clone(), shape(at))).collect()
        };
        match form {
            Form::Any => Shape::Any,
            Form::Option => within(Step::Some),
            Form::Seq => Shape::Seq(within(Step::Item).into()),
            Form::Map => Shape::Map([Step::Item, Step::MapValue].map(within).into()),
            Form::Tuple(len) => {
                Shape::Tuple((0..*len).map(Step::Index).take_while(is_listed).map(within).collect())
            }
            Form::Struct(fields) => Shape::Struct(named(
                fields.iter().filter_map(|names| names.first()).collect(),
                |name| Step::Field(name),
            )),
            Form::Enum(names) => Shape::Enum(named(names.iter().collect(), |it| Step::Variant(it))),
            Form::Scalar(name) => match &name[..] {
                "string" | "char" => Shape::Text,
                "bytes" => Shape::Bytes,
                "i128" | "u128" => Shape::Wide { is_signed: name == "i128" },
                _ => Shape::Any,
            },
        }
    }
}
