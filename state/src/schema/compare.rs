//! The rules by which a type may change.
//!
//! They refuse what the decoder would take and misread. An integer that does not fit, a nil for
//! a type that is no longer optional, and a missing field are left to the decoder, which sees
//! whether any record has one.

use std::fmt;

use super::{ELEMENT, Form, KEY, Names, Schema, Step, VALUE};

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    /// Its bytes route it and tell it from others, so it can only gain variants.
    Key,
    Value,
    /// The user has seen to the fields that went and came.
    MigratedValue,
}

impl Schema {
    /// Why a state that was stored with this schema cannot be read with `new`, if it cannot.
    pub fn conflict(&self, new: &Schema) -> Option<String> {
        let keys = self.key_conflict(new).or_else(|| self.element_conflict(new));
        keys.or_else(|| self.value_conflict(new))
    }

    /// The same for the key alone.
    pub fn key_conflict(&self, new: &Schema) -> Option<String> {
        self.compare(new, KEY, Rules::Key)
    }

    /// The same for the keys of a map state.
    pub fn element_conflict(&self, new: &Schema) -> Option<String> {
        self.compare(new, ELEMENT, Rules::Key)
    }

    /// The same for the value alone.
    pub fn value_conflict(&self, new: &Schema) -> Option<String> {
        self.compare(new, VALUE, Rules::Value)
    }

    /// The same for the value that a migration takes, in which no field is taken to be renamed.
    pub fn migration_conflict(&self, new: &Schema) -> Option<String> {
        self.compare(new, VALUE, Rules::MigratedValue)
    }

    fn compare(&self, new: &Schema, root: &str, rules: Rules) -> Option<String> {
        Comparison { old: self, new, rules }.at(root, root).err()
    }
}

struct Comparison<'a> {
    old: &'a Schema,
    new: &'a Schema,
    rules: Rules,
}

impl Comparison<'_> {
    /// Compares what was at the place `was` with what is at `is`.
    fn at(&self, was: &str, is: &str) -> Result<(), String> {
        let (Some(old), Some(new)) = (self.old.0.get(was), self.new.0.get(is)) else {
            return Ok(());
        };
        let within = |step: Step<'_>| self.at(&step.after(was), &step.after(is));
        let is_key = self.rules == Rules::Key;
        match (old, new) {
            (Form::Any, Form::Any) => Ok(()),
            (Form::Option, Form::Option) => within(Step::Some),
            (Form::Seq, Form::Seq) => within(Step::Item),
            (Form::Map, Form::Map) => within(Step::Item).and(within(Step::MapValue)),
            (Form::Tuple(old), Form::Tuple(new)) if old == new => {
                (0..*old).map(Step::Index).try_for_each(within)
            }
            (Form::Enum(old), Form::Enum(new)) => old.iter().try_for_each(|name| {
                if !new.contains(name) {
                    return Err(format!("`{was}` has lost the variant `{name}`"));
                }
                within(Step::Variant(name))
            }),
            (Form::Struct(old), Form::Struct(new)) if !is_key || are_in_step(old, new) => {
                self.fields(was, old, is, new)
            }
            (Form::Scalar(old), Form::Scalar(new)) if old == new || !is_key && fits(old, new) => {
                Ok(())
            }
            (Form::Any, _) | (_, Form::Any) if !is_key => Ok(()),
            (Form::Option, _) if !is_key => self.at(&Step::Some.after(was), is),
            (_, Form::Option) if !is_key => self.at(was, &Step::Some.after(is)),
            _ => Err(format!("`{was}` was {old} and is now {new}")),
        }
    }

    fn fields(&self, was: &str, old: &Names, is: &str, new: &Names) -> Result<(), String> {
        let compare = |old: &[String], new: &[String]| {
            self.at(&Step::Field(&old[0]).after(was), &Step::Field(&new[0]).after(is))
        };
        // A stored schema is input, and may have a field with no name.
        for field in old.iter().filter(|names| !names.is_empty()) {
            if let Some(heir) = new.iter().find(|it| share_a_name(field, it)) {
                let lost = field.iter().find(|name| !heir.contains(name));
                if let Some(name) = lost.filter(|_| self.rules != Rules::Key) {
                    return Err(format!(
                        "`{was}` has lost the alias `{name}`, which records may have"
                    ));
                }
                compare(field, heir)?;
            } else if self.rules == Rules::Value {
                let mut gained =
                    new.iter().filter(|it| !old.iter().any(|old| share_a_name(old, it)));
                if let Some(heir) = gained.find(|it| compare(field, it).is_ok()) {
                    let (lost, gained) = (&field[0], &heir[0]);
                    return Err(format!(
                        "`{was}` has lost the field `{lost}` and gained `{gained}`, which could \
                         hold its values (if it is renamed, add `#[serde(alias = \"{lost}\")]`)"
                    ));
                }
            }
        }
        Ok(())
    }
}

fn share_a_name(old: &[String], new: &[String]) -> bool {
    old.iter().any(|name| new.contains(name))
}

/// A key's fields are found by position.
fn are_in_step(old: &Names, new: &Names) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| share_a_name(old, new))
}

/// Whether a value of one scalar type is read as another exactly, or else is refused.
fn fits(old: &str, new: &str) -> bool {
    let bits = |name: &str| name.strip_prefix(['i', 'u'])?.parse::<u8>().ok();
    match (bits(old), bits(new)) {
        // Sixteen bytes do not say whether they are signed.
        (Some(old), Some(new)) => old < 128 || new < 128,
        (Some(bits), None) => new == "f64" && bits <= 32 || new == "f32" && bits <= 16,
        _ => matches!((old, new), ("f32", "f64") | ("char", "string")),
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Form::Any => f.write_str("an untagged type"),
            Form::Option => f.write_str("an option"),
            Form::Seq => f.write_str("a sequence"),
            Form::Map => f.write_str("a map"),
            Form::Tuple(len) => write!(f, "a tuple of {len}"),
            Form::Struct(fields) => write!(f, "a struct {{{}}}", fields.concat().join(", ")),
            Form::Enum(_) => f.write_str("an enum"),
            Form::Scalar(name) => f.write_str(name),
        }
    }
}
