//! Turns the changes of a table's entries into log records.

use crate::{Address, LogWriter, Namespace, Record, StateId};
use crate::{describe_key, encode_key, encode_value, group_of_encoded};
use serde::Serialize;
use std::ops::Range;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// An entry that could not be written to the log.
#[derive(Debug)]
pub struct SaveFailure {
    /// The state that holds it.
    pub state: StateId,
    /// Its key, fit to print, if that could be encoded.
    pub key: Option<String>,
    /// Why it was refused.
    pub cause: Cause,
}

/// One worker's way into the log.
///
/// An entry is also saved when it is about to change, where no error could be handled. So the
/// first failure is kept, and the owner must ask for it before it completes a checkpoint.
pub struct Saver {
    log: LogWriter,
    groups: Range<u16>,
    key: Vec<u8>,
    element: Vec<u8>,
    value: Vec<u8>,
    failure: Option<SaveFailure>,
}

impl Saver {
    /// For the worker that owns `groups`.
    pub fn new(groups: Range<u16>) -> Self {
        let log = LogWriter::new(groups.clone());
        Saver { log, groups, key: vec![], element: vec![], value: vec![], failure: None }
    }

    /// The log that the records go to.
    pub fn log(&mut self) -> &mut LogWriter {
        &mut self.log
    }

    /// The first failure since the last call.
    pub fn take_failure(&mut self) -> Option<SaveFailure> {
        self.failure.take()
    }

    /// Deletes all of this worker's entries in a namespace, with one record.
    pub fn drop_namespace(&mut self, state: StateId, namespace: Namespace) {
        let record = Record::DropNamespace { state, groups: self.groups.clone(), namespace };
        if let Err(cause) = self.log.append(&record) {
            self.fail(state, None, cause.into());
        }
    }

    #[inline]
    pub(super) fn entry<'a, K: Serialize>(
        &'a mut self,
        key: &K,
        states: &'a [StateId],
        namespace: Option<Namespace>,
    ) -> Option<EntryWriter<'a>> {
        self.key.clear();
        if let Err(cause) = encode_key(key, &mut self.key) {
            self.fail(states[0], None, cause.into());
            return None;
        }
        let group = group_of_encoded(&self.key);
        if !self.groups.contains(&group) {
            // A restore would look for it on another worker, and skip it.
            let cause = "the key serializes differently from a key that equals it";
            self.fail(states[0], Some(describe_key(&self.key)), cause.into());
            return None;
        }
        Some(EntryWriter { saver: self, states, group, namespace })
    }

    #[cold]
    fn fail(&mut self, state: StateId, key: Option<String>, cause: Cause) {
        self.failure.get_or_insert(SaveFailure { state, key, cause });
    }
}

/// Writes the changes of one key.
pub struct EntryWriter<'a> {
    saver: &'a mut Saver,
    states: &'a [StateId],
    group: u16,
    namespace: Option<Namespace>,
}

impl EntryWriter<'_> {
    /// The writer for the cell's `part`-th state.
    #[inline]
    pub fn part(&mut self, part: usize) -> EntryWriter<'_> {
        EntryWriter { saver: self.saver, states: &self.states[part..], ..*self }
    }

    /// The writer for one namespace of this key.
    #[inline]
    pub fn within(&mut self, namespace: Namespace) -> EntryWriter<'_> {
        EntryWriter { saver: self.saver, namespace: Some(namespace), ..*self }
    }

    /// Sets the value.
    #[inline]
    pub fn put<V: Serialize>(&mut self, value: &V) {
        self.write(None::<&()>, Some(value));
    }

    /// Deletes the value and all elements.
    pub fn delete(&mut self) {
        self.write(None::<&()>, None::<&()>);
    }

    /// Sets one element, or deletes it if there is no `value`.
    #[inline]
    pub fn set_element<E: Serialize, V: Serialize>(&mut self, element: &E, value: Option<&V>) {
        self.write(Some(element), value);
    }

    #[inline]
    fn write<E: Serialize, V: Serialize>(&mut self, element: Option<&E>, value: Option<&V>) {
        if let Err(cause) = self.try_write(element, value) {
            self.saver.fail(self.states[0], Some(describe_key(&self.saver.key)), cause);
        }
    }

    #[inline]
    fn try_write<E: Serialize, V: Serialize>(
        &mut self,
        element: Option<&E>,
        value: Option<&V>,
    ) -> Result<(), Cause> {
        let saver = &mut *self.saver;
        if let Some(element) = element {
            saver.element.clear();
            encode_key(element, &mut saver.element)?;
        }
        let address = Address {
            state: self.states[0],
            group: self.group,
            key: &saver.key,
            namespace: self.namespace,
            element: element.map(|_| saver.element.as_slice()),
        };
        let record = match value {
            Some(value) => {
                saver.value.clear();
                encode_value(value, &mut saver.value)?;
                Record::Put { address, value: &saver.value, expires: None }
            }
            None => Record::Delete { address },
        };
        Ok(saver.log.append(&record)?)
    }
}
