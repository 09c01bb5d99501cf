//! One checkpoint, open for reading.

use super::walk::Walk;
use super::{Change, Decoded, Entry, Overview, Select, StateDir, StoredState, of_caller, storage};
use crate::error::{BoxError, Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::path::Path;
use swiftrill_state::{Mapped, Sweep};

/// A checkpoint from [`StateDir::at`]. It stays readable after a running job has pruned it.
///
/// Each read goes through its log once. Keys come in no useful order, but always in the same, and
/// the entries of a key come together.
#[derive(Clone)]
pub struct Checkpoint {
    pub(super) overview: Overview,
    pub(super) mapped: Mapped,
    pub(super) dir: StateDir,
}

impl Checkpoint {
    /// Its id.
    pub fn id(&self) -> u64 {
        self.overview.id()
    }

    /// What its manifest says.
    pub fn overview(&self) -> &Overview {
        &self.overview
    }

    /// The one state that `name` selects.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if there is none, or if it names an operator with several.
    pub fn state(&self, name: &str) -> Result<&StoredState> {
        let all = Vec::from_iter(self.overview.states());
        let marks = Select::all().state(name).marks(&all)?;
        let found = all.into_iter().zip(marks).filter_map(|(it, is_named)| is_named.then_some(it));
        match Vec::from_iter(found)[..] {
            [state] => Ok(state),
            ref several => {
                let problem = format!("{name:?} has several states; name one of {several:?}");
                Err(Error::new(ErrorKind::NotFound, problem))
            }
        }
    }

    pub(super) fn walk(&self, select: &Select) -> Result<Walk<'_>> {
        Walk::new(vec![self], select, false, &*self.dir.meter)
    }

    /// Shows each selected entry.
    ///
    /// # Errors
    ///
    /// If a selected state is not there, or the log is damaged: both before the first entry. An
    /// error of `each` ends the read, and is the [cause](Error::cause).
    pub fn for_each(
        &self,
        select: &Select,
        mut each: impl FnMut(Entry<'_>) -> Result<(), BoxError>,
    ) -> Result<()> {
        let walk = self.walk(select)?;
        walk.turns(|turn| walk.entries(&turn).try_for_each(&mut each).map_err(of_caller))
    }

    /// The entries of one state, in the job's types. [`Entry`] says what `V` is for each kind.
    ///
    /// ```no_run
    /// use swiftrill::offline::{At, StateDir};
    ///
    /// let checkpoint = StateDir::open("var/sales")?.at(At::Latest)?;
    /// for entry in checkpoint.read::<String, (u64, u64)>("sales")? {
    ///     let entry = entry?;
    ///     println!("{} {:?} {:?}", entry.key, entry.window, entry.value);
    /// }
    /// # Ok::<(), swiftrill::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the state is not there or the log is damaged. An item is an error if it has other types.
    pub fn read<K: DeserializeOwned, V: DeserializeOwned>(
        &self,
        state: &str,
    ) -> Result<impl Iterator<Item = Result<Decoded<K, V>>> + use<'_, K, V>> {
        let walk = self.walk(&Select::all().state(self.state(state)?.name()))?;
        Ok(Sweep::GROUPS.flat_map(move |group| {
            let mut entries = Vec::new();
            let walked = walk.turns_in(group, |turn| {
                entries.extend(walk.entries(&turn).map(|entry| entry.decode()));
                Ok(())
            });
            entries.into_iter().chain(walked.err().map(Err))
        }))
    }

    /// What one key has in a state with neither windows nor timers.
    ///
    /// # Errors
    ///
    /// If the state is not there, is not such a state or has another type, or the log is damaged.
    pub fn get<V: DeserializeOwned>(
        &self,
        state: &str,
        key: &(impl Serialize + ?Sized),
    ) -> Result<Option<V>> {
        let state = self.state(state)?;
        if state.has_windows() || state.has_timers() {
            let problem = format!(
                "state {state:?} can have many entries for a key; read them with `for_each`"
            );
            return Err(Error::new(ErrorKind::IncompatibleState, problem));
        }
        let (walk, mut found) = (self.walk(&Select::all().state(state.name()).key(key))?, None);
        walk.turns(|turn| {
            found = walk.entries(&turn).next().map(|it| it.read(it.value)).transpose()?;
            Ok(())
        })?;
        Ok(found)
    }

    /// Shows each selected entry that is not the same in `other`, which may be of another
    /// directory. The `old` values are this checkpoint's, and the `new` are those of `other`.
    ///
    /// States are matched by name, and entries are compared by what they mean. So neither the
    /// number of workers matters, nor when checkpoints were taken. But operator state belongs to
    /// a worker, and the order of a `HashSet` cannot be told from that of a `Vec`.
    ///
    /// # Errors
    ///
    /// Those of [`for_each`](Self::for_each).
    pub fn diff(
        &self,
        other: &Checkpoint,
        select: &Select,
        mut each: impl FnMut(Change<'_>) -> Result<(), BoxError>,
    ) -> Result<()> {
        let walk = Walk::new(vec![self, other], select, true, &*self.dir.meter)?;
        walk.differences(1, |difference| each(walk.change(difference)).map_err(of_caller))
    }

    /// Writes it to the new directory `to` as a savepoint, without the history in its log.
    ///
    /// # Errors
    ///
    /// If `to` exists or cannot be written, or the log is damaged.
    pub fn save(&self, to: impl AsRef<Path>) -> Result<()> {
        self.dir.archive.save_compact(&self.mapped, to.as_ref(), &*self.dir.meter).map_err(storage)
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("dir", &self.dir).field("id", &self.id()).finish()
    }
}
