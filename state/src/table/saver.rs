//! Turns the changes of a table's entries into log records.

use crate::log::{check_size, encode, encode_put};
use crate::{Address, Key, LogWriter, Namespace, Record, Save, StateId, Stored, UNKEYED_GROUP};
use crate::{decode_key, decode_value, describe_key, encode_key, encode_value, group_of_encoded};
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

/// Picks what to read back: the first of each state, and again after every few thousand.
///
/// The encoder cannot see a type's `Deserialize`. One that does not mirror its `Serialize` would
/// otherwise come to light only in a restore, when it is too late.
#[derive(Default)]
struct SpotChecks {
    /// A bit for each state that has had its turn.
    checked: u64,
    seen: u16,
}

impl SpotChecks {
    #[inline]
    fn is_due(&mut self, state: StateId) -> bool {
        self.seen = (self.seen + 1) % 4096;
        let checked = if self.seen == 0 { 0 } else { self.checked };
        self.checked = checked | 1 << (state.0 % 64);
        self.checked != checked
    }
}

#[cold]
fn check_key<K: Key>(key: &K, encoded: &[u8]) -> Result<(), Cause> {
    let is_same = decode_key::<K>(encoded)? == *key;
    is_same.then_some(()).ok_or_else(|| "the key comes back unequal when it is deserialized".into())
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
    key_checks: SpotChecks,
    value_checks: SpotChecks,
    failure: Option<SaveFailure>,
    /// If there is one, records go here and not to the log.
    image: Option<Vec<u8>>,
}

impl Saver {
    /// For the worker that owns `groups`.
    pub fn new(groups: Range<u16>) -> Self {
        let log = LogWriter::new(groups.clone());
        let (key, element, key_checks, value_checks, failure) = Default::default();
        Saver { log, groups, key, element, key_checks, value_checks, failure, image: None }
    }

    pub(crate) fn for_images(groups: Range<u16>) -> Self {
        Saver { image: Some(Vec::new()), ..Saver::new(groups) }
    }

    /// The encoded key, and the records from which its cell can be revived, unless either cannot
    /// be encoded.
    #[inline]
    pub(super) fn image(
        &mut self,
        key: &impl Key,
        cell: &impl Save,
        states: &[StateId],
    ) -> Option<(&[u8], &[u8])> {
        self.key.clear();
        self.image.as_mut()?.clear();
        cell.dump(&mut EntryWriter { saver: self, states, group: 0, namespace: None });
        encode_key(key, &mut self.key).ok().filter(|()| self.failure.take().is_none())?;
        Some((&self.key, self.image.as_ref()?))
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

    /// Writes the changes of a cell that belongs to no key, under the number `slot`. The saver must
    /// own [`UNKEYED_GROUP`].
    pub fn save_unkeyed(&mut self, slot: u32, states: &[StateId], cell: &mut impl Save) {
        self.key.clear();
        encode_key(&slot, &mut self.key).expect("a number is a key");
        cell.save(&mut EntryWriter { saver: self, states, group: UNKEYED_GROUP, namespace: None });
    }

    #[inline(always)]
    pub(super) fn entry<'a, K: Key>(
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
        if self.key_checks.is_due(states[0])
            && let Err(cause) = check_key(key, &self.key)
        {
            self.fail(states[0], Some(describe_key(&self.key)), cause);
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
    pub fn put<V: Stored>(&mut self, value: &V) {
        self.write(None::<&()>, Some(value));
    }

    /// Deletes the value and all elements.
    pub fn delete(&mut self) {
        self.write(None::<&()>, None::<&()>);
    }

    /// Sets one element, or deletes it if there is no `value`.
    #[inline]
    pub fn set_element<E: Key, V: Stored>(&mut self, element: &E, value: Option<&V>) {
        self.write(Some(element), value);
    }

    #[inline]
    fn write<E: Key, V: Stored>(&mut self, element: Option<&E>, value: Option<&V>) {
        if let Err(cause) = self.try_write(element, value) {
            self.saver.fail(self.states[0], Some(describe_key(&self.saver.key)), cause);
        }
    }

    #[inline]
    fn try_write<E: Key, V: Stored>(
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
        let out = saver.image.as_mut().unwrap_or(saver.log.buffer());
        let Some(value) = value else {
            check_size(&address, 0)?;
            encode(&Record::Delete { address }, out);
            return Ok(());
        };
        let start = out.len();
        // A recycled block is in the cache of the core that wrote it out.
        super::prefetch_for_write(out.as_ptr_range().end.wrapping_add(1024));
        let mut put = || {
            let len = encode_put(&address, out, |out| encode_value(value, out))?;
            check_size(&address, len)?;
            if saver.value_checks.is_due(address.state) {
                decode_value::<V>(&out[out.len() - len..])?;
                element.map_or(Ok(()), |element| check_key(element, &saver.element))?;
            }
            Ok(())
        };
        put().inspect_err(|_| out.truncate(start))
    }
}
