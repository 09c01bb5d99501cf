//! Where a stream runs, and what lies upstream of it.

use crate::operators::heartbeat::Pulse;
use crate::runtime::{ChainId, lock};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub(super) struct Lineage {
    pub chain: ChainId,
    /// What is asked of each source that feeds it.
    pub sources: Vec<Arc<Mutex<Pulse>>>,
    /// Whether the source's partitions can still be told apart.
    pub has_partitions: bool,
    /// Whether any of those sources is live.
    pub is_live: bool,
    /// The id of the loop that it is in.
    pub in_loop: Option<usize>,
}

impl Lineage {
    pub fn of_source(chain: ChainId, is_live: bool) -> Self {
        Lineage {
            chain,
            sources: vec![Arc::default()],
            has_partitions: true,
            is_live,
            in_loop: None,
        }
    }

    pub fn ask_sources(&self, mut ask: impl FnMut(&mut Pulse)) {
        self.sources.iter().for_each(|source| ask(&mut lock(source)));
    }

    pub fn has_source(&self, source: &Arc<Mutex<Pulse>>) -> bool {
        self.sources.iter().any(|own| Arc::ptr_eq(own, source))
    }
}
