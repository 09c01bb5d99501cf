//! Makes a savepoint for a job from data that the job has never seen.

use super::Job;
use crate::checkpoint::{Catalog, Changes, StateSpec};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::time::{EventTime, ProcessingTime, TimeDomain, Timestamp};
use std::any::TypeId;
use std::fmt;
use std::path::Path;
use swiftrill_state::{
    Address, Draft, Key, Layout, Record, StateId, Stored, Summary, UNKEYED_GROUP, describe_key,
    encode_key, encode_value, group_of_encoded,
};

/// Builds a savepoint from iterators, so that a job can start from history.
///
/// States are checked against those that the job declares. The ones that get nothing start empty,
/// and sources start at their beginning. Broadcast state has the key `()`. A key that is given
/// again replaces what it had.
///
/// ```
/// use swiftrill::testing::SimDisk;
/// use swiftrill::{Config, Job, Start};
///
/// let config = Config::new().state_dir("state").disk(SimDisk::new(0));
/// let job = Job::new(config.start_from(Start::dir("history")));
/// let orders = job.iter("orders", [("books", 12_u64)]);
/// let sales = orders.key_by(|it| it.0.to_owned()).sum("sales", |it| it.1).collect();
///
/// let mut history = job.savepoint_writer("history")?;
/// history.values("sales", [("books".to_owned(), 30_u64)])?;
/// history.finish()?;
///
/// job.run()?;
/// assert_eq!(sales.take(), [("books".to_owned(), 42)]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use = "there is no savepoint until `finish`"]
pub struct SavepointWriter {
    /// It is dropped by a failed write, which may have left a key half written.
    draft: Option<Draft>,
    declared: Vec<StateSpec>,
    changes: Changes,
    catalog: Catalog,
    /// The states that have been written to, and with which types.
    written: Vec<(String, TypeId, Target)>,
    summary: Summary,
    /// The key, the element and the value of the next record.
    buffers: [Vec<u8>; 3],
}

#[derive(Clone, Copy)]
struct Target {
    state: StateId,
    is_broadcast: bool,
}

/// Writes the records of one key.
struct KeyWriter<'a> {
    draft: &'a mut Draft,
    address: Address<'a>,
    element: &'a mut Vec<u8>,
    value: &'a mut Vec<u8>,
}

impl KeyWriter<'_> {
    fn put(&mut self, element: Option<&impl Key>, value: &impl Stored) -> Result<(), BoxError> {
        self.element.clear();
        self.value.clear();
        element.map(|it| encode_key(it, self.element)).transpose()?;
        encode_value(value, self.value)?;
        let address = Address { element: element.map(|_| &self.element[..]), ..self.address };
        Ok(self.draft.append(&Record::Put { address, value: self.value, expires: None })?)
    }

    fn replace<E: Key, V: Stored>(
        &mut self,
        members: impl IntoIterator<Item = (E, V)>,
    ) -> Result<(), BoxError> {
        self.draft.append(&Record::Delete { address: self.address })?;
        members.into_iter().try_for_each(|(element, value)| self.put(Some(&element), &value))
    }
}

fn refuse(problem: String) -> Error {
    Error::new(ErrorKind::IncompatibleState, format!("cannot write the savepoint: {problem}"))
}

fn failed_before() -> Error {
    Error::new(ErrorKind::Storage, "cannot write the savepoint: an earlier write to it failed")
}

impl Job {
    /// Begins a savepoint for this job in the new directory `dir`. Call it once the job is built.
    ///
    /// # Errors
    ///
    /// If `dir` exists or cannot be created.
    pub fn savepoint_writer(&self, dir: impl AsRef<Path>) -> Result<SavepointWriter> {
        let (declared, changes) = self.graph.declared();
        let (time, fingerprint) = (self.settings.clock.now(), self.settings.fingerprint.clone());
        Ok(SavepointWriter {
            draft: Some(Draft::create(self.settings.disk(), dir.as_ref())?),
            declared,
            changes,
            catalog: Catalog::volatile(&[]),
            written: Vec::new(),
            summary: Summary { id: 1, time: time.as_nanos(), fingerprint, ..Summary::default() },
            buffers: Default::default(),
        })
    }
}

impl SavepointWriter {
    /// Sets each key's `ValueState`, or the accumulator of its rolling aggregate.
    ///
    /// # Errors
    ///
    /// If the job has no such state, or one of another kind or of other types: nothing is written
    /// then. If an entry cannot be encoded or written, the savepoint cannot be finished.
    pub fn values<K: Key, V: Stored>(
        &mut self,
        state: &str,
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Result<()> {
        let target = self.target::<K, V>(state, &["value"], Layout::of::<V>())?;
        self.write(target, entries, |out, value| out.put(None::<&()>, &value))
    }

    /// Sets each key's `ListState`.
    ///
    /// # Errors
    ///
    /// Those of [`values`](Self::values).
    pub fn lists<K: Key, T: Stored>(
        &mut self,
        state: &str,
        entries: impl IntoIterator<Item = (K, impl IntoIterator<Item = T>)>,
    ) -> Result<()> {
        let target = self.target::<K, [T; 0]>(state, &["list"], Layout::of::<T>())?;
        self.write(target, entries, |out, items| out.replace((0_u64..).zip(items)))
    }

    /// Sets each key's `MapState`.
    ///
    /// # Errors
    ///
    /// Those of [`values`](Self::values).
    pub fn maps<K: Key, E: Key, V: Stored>(
        &mut self,
        state: &str,
        entries: impl IntoIterator<Item = (K, impl IntoIterator<Item = (E, V)>)>,
    ) -> Result<()> {
        let layout = Layout::of::<V>().with_elements::<E>();
        let target = self.target::<K, (E, V)>(state, &["map"], layout)?;
        self.write(target, entries, |out, members| out.replace(members))
    }

    /// Sets each key's `Timers` or `ProcessingTimers`.
    ///
    /// # Errors
    ///
    /// Those of [`values`](Self::values).
    pub fn timers<K: Key>(
        &mut self,
        state: &str,
        entries: impl IntoIterator<Item = (K, impl IntoIterator<Item = Timestamp>)>,
    ) -> Result<()> {
        let kinds = [EventTime::KIND, ProcessingTime::KIND];
        let target = self.target::<K, ()>(state, &kinds, Layout::default())?;
        self.write(target, entries, |out, times| out.replace(times.into_iter().map(|it| (it, ()))))
    }

    /// Makes the savepoint durable. Without this, its directory is left empty.
    ///
    /// # Errors
    ///
    /// If it cannot be written, or an earlier write failed.
    pub fn finish(self) -> Result<()> {
        let summary = Summary { states: self.catalog.states().to_vec(), ..self.summary };
        Ok(self.draft.ok_or_else(failed_before)?.finish(summary)?)
    }

    /// Checks a state against the job's. `Contents` stands for the types in `layout`.
    fn target<K: Key, Contents: 'static>(
        &mut self,
        name: &str,
        kinds: &[&str],
        layout: Layout,
    ) -> Result<Target> {
        let Some(spec) =
            self.declared.iter().find(|it| it.name == name && kinds.contains(&it.kind))
        else {
            let logged = self.declared.iter().filter(|it| !it.is_kept);
            let names = Vec::from_iter(logged.map(|it| format!("`{}` ({})", it.name, it.kind)));
            let (kind, names) = (kinds[0], names.join(", "));
            return Err(refuse(format!("the job has no {kind} state `{name}`; it has {names}")));
        };
        let types = TypeId::of::<(K, Contents)>();
        if let Some((_, earlier, target)) = self.written.iter().find(|it| it.0 == name) {
            let differs = || refuse(format!("state `{name}` was given other types before"));
            return (*earlier == types).then_some(*target).ok_or_else(differs);
        }
        let is_broadcast = !spec.layout.is_keyed();
        if is_broadcast && TypeId::of::<K>() != TypeId::of::<()>() {
            return Err(refuse(format!("state `{name}` is broadcast, so its key must be `()`")));
        }
        let schema = if is_broadcast { layout } else { layout.keyed_by::<K>() }.schema();
        if let Some(conflict) = schema.conflict(&spec.layout.schema()) {
            return Err(refuse(format!(
                "the job would not take it for state `{name}`: {conflict}"
            )));
        }
        self.catalog.add(spec, self.changes.version(name), schema);
        let target = Target { state: self.catalog.id(name), is_broadcast };
        self.written.push((name.into(), types, target));
        Ok(target)
    }

    fn write<K: Key, T>(
        &mut self,
        Target { state, is_broadcast }: Target,
        entries: impl IntoIterator<Item = (K, T)>,
        mut write: impl FnMut(&mut KeyWriter<'_>, T) -> Result<(), BoxError>,
    ) -> Result<()> {
        let mut draft = self.draft.take().ok_or_else(failed_before)?;
        let [key, element, value] = &mut self.buffers;
        let written = entries.into_iter().try_for_each(|(own, contents)| {
            key.clear();
            if is_broadcast { encode_key(&0, key) } else { encode_key(&own, key) }?;
            let group = if is_broadcast { UNKEYED_GROUP } else { group_of_encoded(key) };
            let address = Address { state, group, key, namespace: None, element: None };
            write(&mut KeyWriter { draft: &mut draft, address, element, value }, contents)
        });
        written.map_err(|cause| {
            let at = if key.is_empty() {
                String::new()
            } else {
                format!(" at key {}", describe_key(key))
            };
            let problem = format!("cannot write state `{}`{at}", self.catalog.name(state));
            Error::new(ErrorKind::Storage, problem).caused_by(cause)
        })?;
        self.draft = Some(draft);
        Ok(())
    }
}

impl fmt::Debug for SavepointWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavepointWriter").finish_non_exhaustive()
    }
}
