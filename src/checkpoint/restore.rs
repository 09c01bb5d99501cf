//! Opens a state directory, and hands out what its newest checkpoint holds.

use super::migration::Conversion;
use super::refusal::Refusal;
use super::{Catalog, Changes, StateSpec};
use crate::error::{Error, Result};
use crate::time::Timestamp;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use swiftrill_state::{
    Checkpoint, CodecError, Disk, Progress, Record, StateId, Store, Stored, Summary, decode_value,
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
    pub(super) dir: PathBuf,
    checkpoint: Option<Arc<Checkpoint>>,
    /// The records that migrations have made, which no checkpoint holds yet.
    pub(super) migrated: Option<Arc<Checkpoint>>,
    /// That of the checkpoint, after the migrations.
    progress: Vec<Progress>,
}

impl Restored {
    /// For a job with no state directory.
    pub fn nothing(declared: &[StateSpec]) -> Restored {
        let catalog = Arc::new(Catalog::volatile(declared));
        let job_id = RandomState::new().hash_one(());
        let origin = Origin {
            job_id,
            incarnation: 0,
            is_durable: false,
            is_restored: false,
            is_rewound: false,
        };
        let (dir, checkpoint, migrated, progress) = Default::default();
        Restored { catalog, origin, dir, checkpoint, migrated, progress }
    }

    pub fn open(
        disk: Arc<dyn Disk>,
        dir: &Path,
        options: &swiftrill_state::Options,
        fingerprint: &str,
        declared: &[StateSpec],
        changes: &Changes,
    ) -> Result<(Store, Restored)> {
        let mut store = Store::open_with(disk, dir, options)?;
        let checkpoint = store.latest()?;
        let summary = checkpoint.as_ref().map(Checkpoint::summary);
        if let Some(Summary { fingerprint: stored, .. }) = summary
            && stored != fingerprint
        {
            let problem = format!("it belongs to the job `{stored}`, and this is `{fingerprint}`");
            return Err(Refusal::of_job(&problem).at(dir));
        }
        let stored = summary.map_or(&[][..], |summary| &summary.states);
        let (catalog, conversions) =
            Catalog::reconcile(declared, stored, store.later_sinks(), changes)
                .map_err(|refusal| refusal.at(dir))?;
        let (job_id, incarnation) = (store.job_id(), store.incarnation());
        let origin = Origin {
            job_id,
            incarnation,
            is_durable: true,
            is_restored: summary.is_some(),
            is_rewound: store.has_new_start(),
        };
        let mut restored = Restored {
            catalog: Arc::new(catalog),
            origin,
            dir: dir.into(),
            progress: summary.map(|summary| summary.progress.clone()).unwrap_or_default(),
            checkpoint: checkpoint.map(Arc::new),
            migrated: None,
        };
        restored.migrate(&mut store, conversions)?;
        Ok((store, restored))
    }

    fn migrate(&mut self, store: &mut Store, mut conversions: Vec<Conversion>) -> Result<()> {
        let failed = |label: &str, name: &str, key: &str, cause: CodecError| {
            let problem = format!("at key {key} cannot be migrated ({cause})");
            Refusal::of_state(name, &problem, &format!("mend {label}")).at(&self.dir)
        };
        let about = |it: &Conversion| (format!("the migration of `{}`", it.name), it.name.clone());
        let names: Vec<_> = conversions.iter().map(about).collect();
        for (conversion, (label, name)) in conversions.iter_mut().zip(&names) {
            let from = conversion.from;
            for piece in self.progress.iter_mut().filter(|piece| piece.state == from) {
                let converted = Error::contain(label, || Ok(conversion.progress(piece)))?;
                converted.map_err(|cause| failed(label, name, &piece.key, cause))?;
            }
        }
        let logged: Vec<_> =
            conversions.iter().filter(|it| !it.is_kept).map(|it| it.from).collect();
        if logged.is_empty() {
            return Ok(());
        }
        let migrated = store.convert(&logged, |record, log| {
            let mut all = conversions.iter_mut().zip(&names);
            let Some((conversion, (label, name))) = all.find(|it| it.0.from == record.state())
            else {
                return Ok(());
            };
            Error::contain(label, || {
                let new = conversion.record(&record);
                let new = new.map_err(|cause| failed(label, name, &key_of(&record), cause))?;
                Ok(log.append(&new)?)
            })
        })?;
        self.migrated = migrated.map(Arc::new);
        Ok(())
    }

    pub(super) fn summary(&self) -> Option<&Summary> {
        self.checkpoint.as_deref().map(Checkpoint::summary)
    }

    /// The logs whose records make up the state, oldest first.
    pub fn logs(&self) -> impl Iterator<Item = &Arc<Checkpoint>> {
        self.checkpoint.iter().chain(&self.migrated)
    }

    pub(super) fn dormant(&self) -> Vec<Progress> {
        self.progress.iter().filter(|it| self.catalog.is_dormant(it.state)).cloned().collect()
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
        Refusal::of_job(problem).at(&self.dir)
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
        self.progress
            .iter()
            .filter(|progress| progress.state == state && wants(&progress.key))
            .map(|progress| match decode_value(&progress.value) {
                Ok(value) => Ok((progress.key.clone(), value)),
                Err(cause) => Err(self.unreadable(state, &progress.key, &cause)),
            })
            .collect()
    }

    /// The error for a log record that its operator cannot load.
    pub fn unloadable(&self, record: &Record<'_>, cause: &CodecError) -> Error {
        self.unreadable(record.state(), &key_of(record), cause)
    }

    fn unreadable(&self, state: StateId, key: &str, cause: &CodecError) -> Error {
        let problem = format!("at key {key} is not of this job's types ({cause})");
        Refusal::of_type(self.catalog.name(state), &problem).at(&self.dir)
    }
}

fn key_of(record: &Record<'_>) -> String {
    describe_key(match record {
        Record::Put { address, .. } | Record::Delete { address } => address.key,
        Record::DropNamespace { .. } => &[],
    })
}
