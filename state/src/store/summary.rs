//! What a checkpoint holds apart from its log. The store interprets only the id, and which
//! states are dropped.

use super::JournalMark;
use crate::log::StateId;
use crate::schema::Schema;

/// Everything about a checkpoint that is not a log record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The checkpoint's number. Ids increase, but may skip.
    pub id: u64,
    /// When it was taken, in nanoseconds since the Unix epoch.
    pub time: i64,
    /// Whether the job had reached the end of its input.
    pub finished: bool,
    /// Identifies the job's definition, so that another job can be refused.
    pub fingerprint: String,
    /// The states that records may refer to.
    pub states: Vec<StateInfo>,
    /// The job's small unkeyed state.
    pub progress: Vec<Progress>,
    /// How much of the journal it covers.
    pub journal: JournalMark,
}

impl Summary {
    pub(super) fn dropped_states(&self) -> Vec<StateId> {
        self.states.iter().filter(|it| it.kind == StateInfo::DROPPED).map(|it| it.id).collect()
    }
}

/// Describes one named state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateInfo {
    /// The number in its records.
    pub id: StateId,
    /// The name that the user gave it.
    pub name: String,
    /// What sort of state it is.
    pub kind: String,
    /// The settings that its contents depend on, such as a window's size.
    pub settings: String,
    /// How many migrations its values have been through.
    pub version: u32,
    /// The types that last read it.
    pub schema: Schema,
    /// Whether it is only carried along, with no operator to read it.
    pub is_dormant: bool,
}

impl StateInfo {
    /// The kind of a state that is gone. Compaction removes its records, and the entry stays so
    /// that its id is not used again.
    pub const DROPPED: &str = "dropped";

    /// The kind by which a journal describes each of its inputs.
    pub const JOURNAL: &str = "journal";
}

/// A piece of small unkeyed state, such as a source's position, a watermark or
/// a sink's receipt. Every manifest holds all of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress {
    /// The state that it belongs to.
    pub state: StateId,
    /// Tells it from the state's other pieces: a partition's name, say.
    pub key: String,
    /// The encoded value.
    pub value: Vec<u8>,
}

impl StateInfo {
    /// The kind of state whose progress is receipts: claims on output that is committed just after
    /// the checkpoint, unless the sink is dormant. Once committed they are not history, so a
    /// savepoint or a rewind does not bring them back.
    pub const RECEIPTS: &str = "sink";
}

impl Summary {
    fn sinks(&self) -> impl Iterator<Item = &StateInfo> {
        self.states.iter().filter(|state| state.kind == StateInfo::RECEIPTS)
    }

    pub(super) fn drop_committed_receipts(&mut self) {
        self.drop_receipts(|sink| !sink.is_dormant);
    }

    pub(super) fn drop_receipts(&mut self, of: impl Fn(&StateInfo) -> bool) {
        let sinks: Vec<StateId> = self.sinks().filter(|it| of(it)).map(|sink| sink.id).collect();
        self.progress.retain(|piece| !sinks.contains(&piece.state));
    }

    fn pieces(&self, state: StateId) -> impl Iterator<Item = &Progress> {
        self.progress.iter().filter(move |piece| piece.state == state)
    }

    /// Adds the receipts of `other`, with the version and the types that they were written in.
    /// Returns the sinks that are new here, or else one that has receipts of two versions.
    pub(super) fn take_over_receipts(&mut self, other: &Summary) -> Result<Vec<StateId>, String> {
        let mut added = Vec::new();
        for theirs in other.sinks().filter(|sink| other.pieces(sink.id).next().is_some()) {
            let place = self.states.iter().position(|ours| ours.name == theirs.name);
            let place = place.unwrap_or_else(|| {
                let id = StateId(self.states.len() as u32);
                added.push(id);
                self.states.push(StateInfo { id, ..theirs.clone() });
                self.states.len() - 1
            });
            let StateInfo { id, version, ref kind, .. } = self.states[place];
            if kind != StateInfo::RECEIPTS {
                continue;
            }
            if self.pieces(id).next().is_none() {
                self.states[place] = StateInfo { id, ..theirs.clone() };
            } else if version != theirs.version {
                return Err(theirs.name.clone());
            }
            for piece in other.pieces(theirs.id) {
                let receipt = Progress { state: id, ..piece.clone() };
                if !self.progress.contains(&receipt) {
                    self.progress.push(receipt);
                }
            }
        }
        Ok(added)
    }
}
