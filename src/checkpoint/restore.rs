//! Opens a state directory, and hands out what its newest checkpoint holds.

use super::{Catalog, StateSpec};
use crate::error::{Error, ErrorKind, Result};
use crate::time::Timestamp;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use swiftrill_state::{
    Checkpoint, CodecError, Disk, Record, StateId, Store, Stored, Summary, decode_value,
    describe_key,
};

/// Which job this is, over all its runs.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub job_id: u64,
    pub incarnation: u64,
    pub is_durable: bool,
    pub is_restored: bool,
    pub is_rewound: bool,
}

/// What a run starts from, which may be nothing.
pub(crate) struct Restored {
    pub catalog: Arc<Catalog>,
    pub origin: Origin,
    dir: PathBuf,
    checkpoint: Option<Checkpoint>,
}

impl Restored {
    /// For a job with no state directory.
    pub fn nothing(declared: &[StateSpec]) -> Result<Restored> {
        let catalog = Arc::new(Catalog::reconcile(declared, &[])?);
        let job_id = RandomState::new().hash_one(());
        let origin = Origin {
            job_id,
            incarnation: 0,
            is_durable: false,
            is_restored: false,
            is_rewound: false,
        };
        Ok(Restored { catalog, origin, dir: PathBuf::new(), checkpoint: None })
    }

    pub fn open(
        disk: Arc<dyn Disk>,
        dir: &Path,
        options: &swiftrill_state::Options,
        fingerprint: &str,
        declared: &[StateSpec],
    ) -> Result<(Store, Restored)> {
        let store = Store::open_with(disk, dir, options)?;
        let checkpoint = store.latest()?;
        let summary = checkpoint.as_ref().map(Checkpoint::summary);
        if let Some(Summary { fingerprint: stored, .. }) = summary
            && stored != fingerprint
        {
            let problem = format!("it belongs to the job `{stored}`, and this is `{fingerprint}`");
            return Err(incompatible(dir, &problem));
        }
        let catalog = Catalog::reconcile(declared, summary.map_or(&[], |summary| &summary.states))
            .map_err(|problem| incompatible(dir, &problem.to_string()))?;
        let (job_id, incarnation) = (store.job_id(), store.incarnation());
        let origin = Origin {
            job_id,
            incarnation,
            is_durable: true,
            is_restored: summary.is_some(),
            is_rewound: store.has_new_start(),
        };
        Ok((store, Restored { catalog: Arc::new(catalog), origin, dir: dir.into(), checkpoint }))
    }

    pub(super) fn summary(&self) -> Option<&Summary> {
        self.checkpoint.as_ref().map(Checkpoint::summary)
    }

    /// The processing time by which the checkpoint was taken.
    pub fn time(&self) -> Timestamp {
        self.summary().map_or(Timestamp::MIN, |summary| Timestamp::from_nanos(summary.time))
    }

    pub fn is_finished(&self) -> bool {
        self.summary().is_some_and(|summary| summary.finished)
    }

    /// The error for state that is sound, but that this job cannot go on from.
    pub fn incompatible(&self, problem: &str) -> Error {
        incompatible(&self.dir, problem)
    }

    /// Everything that any worker kept for `state` with [`Snapshot::keep`](super::Snapshot::keep).
    pub fn kept<V: Stored>(&self, state: StateId) -> Result<Vec<(String, V)>> {
        self.kept_where(state, |_| true)
    }

    /// This worker's share of what each worker of the earlier run kept under its number.
    pub fn kept_for<V: Stored>(
        &self,
        state: StateId,
        rank: usize,
        workers: usize,
    ) -> Result<Vec<V>> {
        let is_own = |key: &str| key.parse().is_ok_and(|old: usize| old % workers == rank);
        Ok(self.kept_where(state, is_own)?.into_iter().map(|(_, value)| value).collect())
    }

    fn kept_where<V: Stored>(
        &self,
        state: StateId,
        wants: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, V)>> {
        let all = self.summary().into_iter().flat_map(|summary| &summary.progress);
        all.filter(|progress| progress.state == state && wants(&progress.key))
            .map(|progress| match decode_value(&progress.value) {
                Ok(value) => Ok((progress.key.clone(), value)),
                Err(cause) => Err(self.unreadable(state, &progress.key, &cause)),
            })
            .collect()
    }

    /// Gives `load` the log records of `groups`, oldest first.
    pub fn replay(
        &self,
        groups: Range<u16>,
        mut load: impl FnMut(&Record<'_>) -> Result<(), CodecError>,
    ) -> Result<()> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        checkpoint.replay(groups, |record| {
            load(&record).map_err(|cause| {
                let key = match &record {
                    Record::Put { address, .. } | Record::Delete { address } => address.key,
                    Record::DropNamespace { .. } => &[],
                };
                self.unreadable(record.state(), &describe_key(key), &cause)
            })
        })
    }

    fn unreadable(&self, state: StateId, key: &str, cause: &CodecError) -> Error {
        let name = self.catalog.name(state);
        self.incompatible(&format!(
            "state `{name}` at key {key} is not of this job's types ({cause})"
        ))
    }
}

fn incompatible(dir: &Path, problem: &str) -> Error {
    let message = format!(
        "cannot go on from the state in {}: {problem}; run the job that wrote it, or give this \
         one a new state directory",
        dir.display()
    );
    Error::new(ErrorKind::IncompatibleState, message)
}
