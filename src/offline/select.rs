//! Which states and keys a read is about.

use super::{StoredState, missing};
use crate::error::{Error, ErrorKind, Result};
use serde::Serialize;
use swiftrill_state::encode_key;

/// Some states and some keys.
///
/// ```
/// use swiftrill::offline::Select;
///
/// let one_account = Select::all().state("fraud").key(&("eu", 7));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Select {
    states: Vec<String>,
    keys: Vec<Vec<u8>>,
    mistake: Option<String>,
}

impl Select {
    /// Every key of every state, apart from [progress](StoredState::is_progress).
    pub fn all() -> Self {
        Select::default()
    }

    /// Only the state with this name, or if there is none, the states `name.part`. Each further
    /// call adds to them.
    pub fn state(mut self, name: impl Into<String>) -> Self {
        self.states.push(name.into());
        self
    }

    /// Only this key. Each further call adds one. The width of an integer does not matter, and a
    /// tuple stands for a struct with those fields.
    pub fn key<K: Serialize + ?Sized>(mut self, key: &K) -> Self {
        let mut bytes = Vec::new();
        match encode_key(key, &mut bytes) {
            Ok(()) => self.keys.push(bytes),
            Err(cause) => self.mistake = Some(cause.to_string()),
        }
        self
    }

    pub(super) fn keys(&self) -> Result<Option<&[Vec<u8>]>> {
        match &self.mistake {
            Some(mistake) => Err(Error::new(ErrorKind::NotFound, mistake)),
            None => Ok(Some(&self.keys[..]).filter(|keys| !keys.is_empty())),
        }
    }

    /// Whether each of `states` is selected.
    pub(super) fn marks(&self, states: &[&StoredState]) -> Result<Vec<bool>> {
        let by_default = |state: &&StoredState| self.states.is_empty() && !state.is_progress();
        let mut marks: Vec<bool> = states.iter().map(by_default).collect();
        for name in &self.states {
            let is_exact = states.iter().any(|it| it.name() == name);
            let covers = |state: &StoredState| match state.name().strip_prefix(name) {
                Some(rest) if is_exact => rest.is_empty(),
                rest => rest.is_some_and(|rest| rest.starts_with('.') && !name.is_empty()),
            };
            if !states.iter().any(|it| covers(it)) {
                return Err(missing::state(name, states));
            }
            marks.iter_mut().zip(states).for_each(|(mark, state)| *mark |= covers(state));
        }
        Ok(marks)
    }
}
