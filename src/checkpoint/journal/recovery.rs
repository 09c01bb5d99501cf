//! Finds what a run must replay, and opens the journal for what it will add.

use super::{Inputs, Replay, Scribe};
use crate::checkpoint::{Changes, Restored, StateSpec};
use crate::error::Result;
use crate::time::Clock;
use std::sync::Arc;
use swiftrill_state::{JournalMark, StateInfo, Store};

#[derive(Default)]
pub(crate) struct Recovery {
    pub scribe: Option<Arc<Scribe>>,
    pub replay: Option<Arc<Replay>>,
    /// The journal's end, which is what a job that adds nothing to it covers.
    pub mark: JournalMark,
}

impl Recovery {
    pub fn open(
        store: &mut Store,
        restored: &Restored,
        inputs: &Inputs,
        changes: &Changes,
        clock: &Arc<dyn Clock>,
    ) -> Result<Self> {
        let replay = Replay::open(store, restored, inputs, changes, clock)?;
        let describe = |StateSpec { name, layout, .. }: &StateSpec| StateInfo {
            name: name.clone(),
            version: changes.version(name),
            schema: layout.schema(),
            ..StateInfo::default()
        };
        let described: Vec<_> = inputs.journalled().map(|(_, spec)| describe(spec)).collect();
        let (writer, is_foreign) =
            (store.open_journal(&described)?, store.foreign_start().is_some());
        let own = restored.summary().filter(|_| !is_foreign);
        let bytes = own.map_or(0, |summary| summary.journal.bytes);
        let mark = JournalMark { position: writer.position(), bytes };
        let scribe = Scribe::new(&inputs.journal, writer, mark, is_foreign);
        Ok(Recovery { scribe: (!described.is_empty()).then(|| Arc::new(scribe)), replay, mark })
    }
}
