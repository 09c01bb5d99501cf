//! What a read yields: entries, and changes to them.

use super::StoredState;
use crate::error::{Error, ErrorKind, Result};
use crate::operators::window::Window;
use crate::time::Timestamp;
use serde::de::DeserializeOwned;
use std::fmt;
use swiftrill_state::{Datum, describe_key};

/// What one key has in one state, in one window or as one timer.
///
/// | State | Value |
/// |---|---|
/// | A value, an accumulator | That |
/// | A list | A sequence, oldest first |
/// | A map | A map |
/// | Buffered records | A sequence of `(Timestamp, record)`, in order |
/// | A timer | `"event time"`, `"processing time"`, or in a window `"event and processing time"` |
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// The state that holds it.
    pub state: &'a StoredState,
    /// It is `()` for broadcast state and accumulators, and a worker's number for operator state.
    pub key: Datum<'a>,
    /// Its window, or its slice of time where sliding windows share slices.
    pub window: Option<Window>,
    /// When it is due, if it is a timer.
    pub timer: Option<Timestamp>,
    /// What it holds.
    pub value: Datum<'a>,
}

/// An [`Entry`] in the job's own types.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded<K, V> {
    /// Its key.
    pub key: K,
    /// Its window, if it has one.
    pub window: Option<Window>,
    /// When it is due, if it is a timer.
    pub timer: Option<Timestamp>,
    /// What it holds.
    pub value: V,
}

impl Entry<'_> {
    /// Reads its key and its value.
    ///
    /// # Errors
    ///
    /// If they are not of those types.
    pub fn decode<K: DeserializeOwned, V: DeserializeOwned>(&self) -> Result<Decoded<K, V>> {
        let (key, value) = (self.read(self.key)?, self.read(self.value)?);
        Ok(Decoded { key, window: self.window, timer: self.timer, value })
    }

    pub(super) fn read<T: DeserializeOwned>(&self, datum: Datum<'_>) -> Result<T> {
        datum.decode().map_err(|cause| {
            let (state, key) = (self.state, describe_key(self.key.bytes()));
            let problem = format!("state {state:?} at key {key} is not of the types asked for");
            Error::new(ErrorKind::IncompatibleState, problem).caused_by(cause)
        })
    }
}

/// An [`Entry`] that was added, changed or removed.
///
/// A session that grows is removed, and added with its new window.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The checkpoint that has the new value.
    pub checkpoint: u64,
    /// The state that holds it.
    pub state: &'a StoredState,
    /// Its key.
    pub key: Datum<'a>,
    /// Its window, if it has one.
    pub window: Option<Window>,
    /// When it is due, if it is a timer.
    pub timer: Option<Timestamp>,
    /// What it held, unless it was added.
    pub old: Option<Datum<'a>>,
    /// What it holds, unless it was removed.
    pub new: Option<Datum<'a>>,
}

impl fmt::Display for Change<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.state.name().escape_debug(), self.key)?;
        self.window.iter().try_for_each(|window| write!(f, " in {window}"))?;
        self.timer.iter().try_for_each(|time| write!(f, " at {time}"))?;
        match (self.old, self.new) {
            (Some(old), Some(new)) => write!(f, ": {old} changed to {new}"),
            (Some(old), None) => write!(f, ": {old} removed"),
            (None, new) => new.iter().try_for_each(|new| write!(f, ": {new} added")),
        }
    }
}
