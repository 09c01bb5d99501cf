//! What a checkpoint's manifest says, with no look at its log.

use super::StoredState;
use crate::time::Timestamp;
use std::fmt;
use std::sync::Arc;
use swiftrill_state::{Datum, Outline, Progress, decode_value};

/// When a checkpoint was taken, how far the job had got, and which states it had.
#[derive(Clone)]
pub struct Overview {
    pub(super) outline: Arc<Outline>,
    pub(super) states: Arc<[StoredState]>,
}

/// How far one partition of a source had been read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Position<'a> {
    /// The source's name.
    pub source: &'a str,
    /// The partition's name.
    pub partition: &'a str,
    /// What its [`Reader`](crate::Reader) reported.
    pub position: Datum<'a>,
    /// Whether it had ended.
    pub has_ended: bool,
}

impl Overview {
    /// It shares its states with `neighbour` if they are the same.
    pub(super) fn new(outline: Arc<Outline>, neighbour: Option<&Overview>) -> Self {
        let alike = neighbour.filter(|it| Arc::ptr_eq(it.outline.states(), outline.states()));
        let own = || StoredState::all(outline.states()).into();
        Overview { states: alike.map_or_else(own, |it| Arc::clone(&it.states)), outline }
    }

    /// Its id.
    pub fn id(&self) -> u64 {
        self.outline.summary().id
    }

    /// The checkpoint that it built on: after a rewind an older one, and after a start from
    /// elsewhere one of that directory. A first checkpoint and a savepoint have none.
    pub fn previous(&self) -> Option<u64> {
        self.outline.previous()
    }

    /// The [`Host::incarnation`](crate::Host::incarnation) that took it.
    pub fn incarnation(&self) -> u64 {
        self.outline.incarnation()
    }

    /// The processing time at which it was taken.
    pub fn time(&self) -> Timestamp {
        Timestamp::from_nanos(self.outline.summary().time)
    }

    /// Whether the job had reached the end of its input.
    pub fn is_finished(&self) -> bool {
        self.outline.summary().finished
    }

    /// What a start from it reads. Checkpoints share most of these bytes.
    pub fn bytes(&self) -> u64 {
        self.outline.bytes()
    }

    /// The size of the changes that it logged.
    pub fn added_bytes(&self) -> u64 {
        self.outline.added_bytes()
    }

    /// The number of the first [journalled event](super::StateDir::events) that it does not cover.
    pub fn journal_position(&self) -> u64 {
        self.outline.summary().journal.position
    }

    /// Its states, by name.
    pub fn states(&self) -> &[StoredState] {
        &self.states
    }

    /// The lowest watermark of the keyed operators that had one, or else the lowest of all
    /// partitions. After the end of the input it is [`Timestamp::MAX`].
    pub fn watermark(&self) -> Option<Timestamp> {
        let marks = |of: fn(&StoredState) -> bool| {
            self.progress(of).filter_map(|(_, piece)| decode_value::<Timestamp>(&piece.value).ok())
        };
        let is_set = |mark: &Timestamp| *mark > Timestamp::MIN;
        let of_operators = marks(|it| !it.is_kept() && it.kind() != "operator list").filter(is_set);
        of_operators.min().or_else(|| marks(|it| it.kind() == "watermarks").min().filter(is_set))
    }

    /// The position of each partition of each source.
    pub fn positions(&self) -> impl Iterator<Item = Position<'_>> {
        self.progress(|it| it.kind() == "source").filter_map(|(state, piece)| {
            let bookmark = Datum::new(&piece.value, &state.value);
            Some(Position {
                source: state.name(),
                partition: &piece.key,
                position: bookmark.field("position")?,
                has_ended: bookmark.field("has_ended")?.decode().ok()?,
            })
        })
    }

    fn progress(
        &self,
        of: fn(&StoredState) -> bool,
    ) -> impl Iterator<Item = (&StoredState, &Progress)> {
        self.states.iter().filter(move |it| of(it) && !it.is_dormant()).flat_map(|state| {
            let pieces = self.outline.summary().progress.iter();
            pieces.filter(|piece| piece.state == state.id).map(move |piece| (state, piece))
        })
    }
}

impl fmt::Debug for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overview").field("id", &self.id()).field("time", &self.time()).finish()
    }
}
