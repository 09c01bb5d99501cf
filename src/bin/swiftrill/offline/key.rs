//! Reads keys as people type them: `books`, `42`, `eu,7`, or as a dump prints them.
//!
//! Text does not say its type, so it is read as the key of each selected state in turn.

use super::Console;
use super::args::Filter;
use crate::aggregate::KEY_SEPARATOR;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::net::IpAddr;
use swiftrill::offline::{Overview, Select, Shape, StoredState};

/// A key in the data model of serde.
#[derive(Clone, PartialEq)]
enum Key {
    Nil,
    Bool(bool),
    Signed(i128),
    Unsigned(u128),
    Text(String),
    Bytes(Vec<u8>),
    Address(IpAddr),
    Items(Vec<Key>),
    Variant(&'static str, Box<Key>),
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Key::Nil => out.serialize_unit(),
            Key::Bool(flag) => out.serialize_bool(*flag),
            Key::Signed(number) => out.serialize_i128(*number),
            Key::Unsigned(number) => out.serialize_u128(*number),
            Key::Text(text) => out.serialize_str(text),
            Key::Bytes(bytes) => out.serialize_bytes(bytes),
            Key::Address(address) => address.serialize(out),
            Key::Items(items) => items.serialize(out),
            Key::Variant(name, content) => out.serialize_newtype_variant("", 0, name, content),
        }
    }
}

/// Above the depth of any stored key.
const MAX_DEPTH: u8 = 65;

/// Reads `text` as a key of that shape. What is nothing else is a string.
fn read(text: &str, shape: &Shape, depth_left: u8) -> Option<Key> {
    let (text, depth_left) = (text.trim(), depth_left.checked_sub(1)?);
    let items = |items: Vec<&str>| {
        let item = |(place, text)| read(text, shape.item(place), depth_left);
        items.into_iter().enumerate().map(item).collect::<Option<_>>().map(Key::Items)
    };
    let quoted = serde_json::from_str::<String>(text).ok();
    let plain = quoted.as_deref().unwrap_or(text);
    match shape {
        _ if matches!(text, "null" | "()") => return Some(Key::Nil),
        Shape::Text => return Some(Key::Text(plain.into())),
        Shape::Bytes => return Some(Key::Bytes(hex(plain).unwrap_or_else(|| plain.into()))),
        Shape::Enum(_) if let Ok(address) = plain.parse() => return Some(Key::Address(address)),
        _ if quoted.is_some() => return quoted.map(Key::Text),
        _ => {}
    }
    if let Ok(array) = serde_json::from_str::<Vec<&RawValue>>(text) {
        return items(array.into_iter().map(RawValue::get).collect());
    }
    if let Ok(mut object) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        if let Shape::Struct(fields) = shape {
            let values = fields.iter().map(|(name, _)| object.remove(name).map(RawValue::get));
            return items(values.collect::<Option<_>>()?).filter(|_| object.is_empty());
        }
        let (name, content) = object.pop_first().filter(|_| object.is_empty())?;
        let content = read(content.get(), shape.member(Some(&name)), depth_left)?;
        // Serde wants a variant's name to last for good, and there are only a few.
        return Some(Key::Variant(name.leak(), content.into()));
    }
    if matches!(shape, Shape::Tuple(_) | Shape::Struct(_) | Shape::Seq(_)) {
        let bare = text.strip_prefix(['(', '[']).and_then(|it| it.strip_suffix([')', ']']));
        return items(bare.unwrap_or(text).split(',').collect());
    }
    let number = text.parse().map(Key::Signed).or_else(|_| text.parse().map(Key::Unsigned));
    Some(number.or_else(|_| text.parse().map(Key::Bool)).unwrap_or_else(|_| Key::Text(text.into())))
}

/// Reads `0x00ff`, or a UUID.
fn hex(text: &str) -> Option<Vec<u8>> {
    let uuid = || Some(text.replace('-', "")).filter(|it| text.len() == 36 && it.len() == 32);
    let digits = text.strip_prefix("0x").map(String::from).or_else(uuid)?;
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// `swiftrill aggregate` has one string as its key, with the JSON of each column.
fn of_aggregate(text: &str) -> [Key; 2] {
    let array = serde_json::from_str::<Vec<&RawValue>>(text);
    let columns: Vec<&str> = array
        .map_or_else(|_| text.split(',').collect(), |it| it.iter().map(|it| it.get()).collect());
    [false, true].map(|keeps_numbers| {
        let json = |column: &&str| match serde_json::from_str::<&RawValue>(column) {
            Ok(_) if keeps_numbers || column.starts_with('"') => (*column).into(),
            _ => serde_json::Value::from(*column).to_string(),
        };
        Key::Text(Vec::from_iter(columns.iter().map(json)).join(&KEY_SEPARATOR.to_string()))
    })
}

impl Filter {
    /// Whether it may select `state`.
    pub fn may_cover(&self, state: &StoredState) -> bool {
        let covers = |name: &String| {
            state.name().strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        self.state.iter().any(covers) || self.state.is_empty() && !state.is_progress()
    }

    /// Keys are read by the types that the states have in `checkpoints`.
    pub fn select(&self, checkpoints: &[&Overview]) -> Select {
        let mut keys = Vec::new();
        let states = checkpoints.iter().flat_map(|it| it.states()).filter(|it| self.may_cover(it));
        for text in &self.key {
            // A state may have had other keys in between, and a string may look like anything.
            let mut readings = vec![Key::Text(text.clone())];
            if text.trim() != text {
                keys.append(&mut readings);
                continue;
            }
            readings.extend(read(text, &Shape::Any, MAX_DEPTH));
            for state in states.clone() {
                readings.extend(read(text, state.key_shape(), MAX_DEPTH));
                readings.extend(
                    (state.name() == "aggregate").then(|| of_aggregate(text)).into_iter().flatten(),
                );
            }
            for reading in readings {
                keys.extend((!keys.contains(&reading)).then_some(reading));
            }
        }
        let select = self.state.iter().fold(Select::all(), |select, name| select.state(name));
        keys.iter().fold(select, Select::key)
    }

    /// Tells the user that the output is empty, and why that may be.
    pub fn note_nothing(&self, console: &Console, nothing: &str) {
        console.note(match &self.key[..] {
            [] => nothing.into(),
            keys => format!(
                "{nothing} for the key {}; `dump --top 5` shows some keys",
                keys.join(" or ")
            ),
        });
    }
}
