//! Which types a state stores, and where in a record.

use serde::de::DeserializeOwned;

use super::trace::{Tracer, trace, tracer};
use super::{ELEMENT, KEY, Schema, VALUE};

/// The user's types in one state. The default has none, as for timers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    key: Option<Tracer>,
    element: Option<Tracer>,
    value: Option<Tracer>,
    inside: &'static [Inside],
}

/// A step from a stored value towards the user's values in it.
#[derive(Clone, Copy, Debug)]
pub enum Inside {
    /// The field of a struct.
    Field(&'static str),
    /// Every item of a sequence.
    Each,
    /// The member of a tuple.
    Index(u64),
}

impl Layout {
    /// For values of the type `V`.
    pub fn of<V: DeserializeOwned>() -> Self {
        Layout { value: Some(tracer::<V>), ..Layout::default() }
    }

    /// Adds the type of the key.
    pub fn keyed_by<K: DeserializeOwned>(self) -> Self {
        Layout { key: Some(tracer::<K>), ..self }
    }

    /// Adds the type of the elements, which are the keys of a map.
    pub fn with_elements<E: DeserializeOwned>(self) -> Self {
        Layout { element: Some(tracer::<E>), ..self }
    }

    /// Says that the values lie along that path in what is stored.
    pub fn inside(self, inside: &'static [Inside]) -> Self {
        Layout { inside, ..self }
    }

    /// The path to the values, if it has any.
    pub fn path_to_values(&self) -> Option<&'static [Inside]> {
        self.value.map(|_| self.inside)
    }

    /// Whether it has a key.
    pub fn is_keyed(&self) -> bool {
        self.key.is_some()
    }

    /// Traces the types.
    pub fn schema(&self) -> Schema {
        let mut schema = Schema::default();
        for (root, tracer) in [(KEY, self.key), (ELEMENT, self.element), (VALUE, self.value)] {
            tracer.into_iter().for_each(|tracer| trace(tracer, root, &mut schema));
        }
        schema
    }
}
