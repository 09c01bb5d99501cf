//! The manifest: one file that says all that a checkpoint consists of.
//!
//! A manifest needs no other manifest. The `Stored` types are the format, and
//! stay apart from the types in the API so that either can change alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::directory::Directory;
use super::envelope::{self, Magic};
use super::journal::JournalMark;
use super::start::Started;
use super::summary::{Progress, StateInfo, Summary};
use crate::error::Result;
use crate::log::{Extent, SegmentId, StateId};
use crate::schema::Schema;

const MAGIC: &Magic = b"SWRLCKPT";

pub(super) struct Manifest {
    pub(super) job: u64,
    pub(super) incarnation: u64,
    /// Every start that this directory has made.
    pub(super) starts: Vec<Started>,
    /// The checkpoint that `increment` builds on.
    pub(super) previous: Option<u64>,
    pub(super) summary: Summary,
    /// What the last compaction left of the oldest records.
    pub(super) compacted: Vec<Extent>,
    /// The increments since then, up to the previous checkpoint.
    pub(super) earlier: Vec<Extent>,
    /// What changed since the previous checkpoint.
    pub(super) increment: Vec<Extent>,
}

impl Manifest {
    /// The whole log, oldest first.
    pub(super) fn extents(&self) -> impl Iterator<Item = Extent> {
        self.compacted.iter().chain(&self.earlier).chain(&self.increment).copied()
    }

    /// Each segment, and how far into it the log reaches.
    pub(super) fn segments(&self) -> BTreeMap<SegmentId, u64> {
        self.extents().map(|extent| (extent.segment, extent.end)).collect()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        envelope::seal(MAGIC, &StoredManifest::from(self))
    }

    /// Writes it durably. The checkpoint exists from this call's rename on.
    pub(super) fn publish(&self, dir: &Directory) -> Result<()> {
        dir.publish(&dir.manifest_path(self.summary.id), &self.encode())
    }

    /// Reads checkpoint `id`, which must be one of `job` if that is given.
    pub(super) fn read(dir: &Directory, job: Option<u64>, id: u64) -> Result<Self> {
        let check = |stored: StoredManifest| {
            if job.is_some_and(|job| stored.job != job) {
                return Err("it belongs to another job".to_owned());
            }
            if stored.id != id {
                return Err(format!("it holds checkpoint {}", stored.id));
            }
            let manifest = Self::from(stored);
            let total = manifest.extents().try_fold(0_i64, |total, extent| {
                total.checked_add_unsigned(extent.end.checked_sub(extent.start)?)
            });
            total.map(|_| manifest).ok_or_else(|| "it lists an impossible extent".to_owned())
        };
        envelope::read(dir.disk(), &dir.manifest_path(id), MAGIC, &dir.way_out(id), check)
    }
}

#[derive(Serialize, Deserialize)]
struct StoredManifest {
    job: u64,
    incarnation: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    starts: Vec<Started>,
    id: u64,
    previous: Option<u64>,
    time: i64,
    finished: bool,
    fingerprint: String,
    states: Vec<StoredState>,
    progress: Vec<StoredProgress>,
    #[serde(default)]
    journal_position: u64,
    #[serde(default)]
    journal_bytes: u64,
    compacted: Vec<StoredExtent>,
    earlier: Vec<StoredExtent>,
    increment: Vec<StoredExtent>,
}

#[derive(Serialize, Deserialize)]
struct StoredState {
    id: u32,
    name: String,
    kind: String,
    settings: String,
    #[serde(default)]
    version: u32,
    #[serde(default)]
    schema: Schema,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_dormant: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredProgress {
    state: u32,
    key: String,
    #[serde(with = "serde_bytes")]
    value: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct StoredExtent {
    segment: u64,
    stamp: u64,
    start: u64,
    end: u64,
}

impl From<&Manifest> for StoredManifest {
    fn from(manifest: &Manifest) -> Self {
        let Summary { id, time, finished, fingerprint, states, progress, journal } =
            manifest.summary.clone();
        let state = |StateInfo { id, name, kind, settings, version, schema, is_dormant }| {
            StoredState { id: id.0, name, kind, settings, version, schema, is_dormant }
        };
        let piece = |Progress { state, key, value }| StoredProgress { state: state.0, key, value };
        let extent = |&Extent { segment, start, end }| StoredExtent {
            segment: segment.number,
            stamp: segment.stamp,
            start,
            end,
        };
        Self {
            job: manifest.job,
            incarnation: manifest.incarnation,
            starts: manifest.starts.clone(),
            id,
            previous: manifest.previous,
            time,
            finished,
            fingerprint,
            states: states.into_iter().map(state).collect(),
            progress: progress.into_iter().map(piece).collect(),
            journal_position: journal.position,
            journal_bytes: journal.bytes,
            compacted: manifest.compacted.iter().map(extent).collect(),
            earlier: manifest.earlier.iter().map(extent).collect(),
            increment: manifest.increment.iter().map(extent).collect(),
        }
    }
}

impl From<StoredManifest> for Manifest {
    fn from(stored: StoredManifest) -> Self {
        let state = |StoredState { id, name, kind, settings, version, schema, is_dormant }| {
            StateInfo { id: StateId(id), name, kind, settings, version, schema, is_dormant }
        };
        let piece =
            |StoredProgress { state, key, value }| Progress { state: StateId(state), key, value };
        let extent = |StoredExtent { segment, stamp, start, end }| Extent {
            segment: SegmentId { number: segment, stamp },
            start,
            end,
        };
        Self {
            job: stored.job,
            incarnation: stored.incarnation,
            starts: stored.starts,
            previous: stored.previous,
            summary: Summary {
                id: stored.id,
                time: stored.time,
                finished: stored.finished,
                fingerprint: stored.fingerprint,
                states: stored.states.into_iter().map(state).collect(),
                progress: stored.progress.into_iter().map(piece).collect(),
                journal: JournalMark {
                    position: stored.journal_position,
                    bytes: stored.journal_bytes,
                },
            },
            compacted: stored.compacted.into_iter().map(extent).collect(),
            earlier: stored.earlier.into_iter().map(extent).collect(),
            increment: stored.increment.into_iter().map(extent).collect(),
        }
    }
}
