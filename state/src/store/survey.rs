//! Estimates how much of a log is live, by reading each record once and keeping a few thousand.
//!
//! It samples bytes, not keys: at random steps through the log, the put that lies there becomes a
//! witness for the bytes of that step, until a later record overwrites, deletes or drops it. So
//! a huge key or value has its fair weight, and the standard error is about 1% of the log.

use std::ops::Range;

use ahash::{AHashMap, RandomState};
use smallvec::SmallVec;

use crate::log::{ALL_GROUPS, Encoded, Namespace, Record, StateId, decode};

/// A step is this share of the log so far, so the witnesses grow only with its logarithm.
const STEPS: u64 = 2048;

struct Witness {
    group: u16,
    /// Zero once it is dead.
    bytes: u64,
}

pub(super) struct Survey {
    /// The states whose records are all garbage.
    pub(super) dropped: Vec<StateId>,
    pub(super) has_dropped_records: bool,
    /// How much of the log it has seen, block headers included.
    pub(super) log_bytes: u64,
    /// How long the log is thought to be.
    pub(super) expected_bytes: u64,
    pub(super) live_bytes: u64,
    witnesses: Vec<Witness>,
    /// The witnesses by the hash of each thing that can end them: an address, scope or namespace.
    watched: AHashMap<u64, SmallVec<u32, 4>>,
    hasher: RandomState,
    put_bytes: u64,
    /// The step whose witness is still to come, and the byte at which that lies.
    step: Range<u64>,
    chosen: u64,
    /// The same in every run, so that a simulation's seed decides when it compacts.
    random: u64,
}

impl Survey {
    pub(super) fn new(dropped: Vec<StateId>, expected_bytes: u64) -> Self {
        Self {
            dropped,
            has_dropped_records: false,
            log_bytes: 0,
            expected_bytes,
            live_bytes: 0,
            witnesses: Vec::new(),
            watched: AHashMap::new(),
            hasher: RandomState::new(),
            put_bytes: 0,
            step: 0..0,
            chosen: 0,
            random: 0,
        }
    }

    /// Takes in the next record of the log.
    #[inline(always)]
    pub(super) fn see(&mut self, encoded: &Encoded<'_>) {
        if !self.dropped.is_empty() && self.dropped.contains(&encoded.record.state()) {
            self.has_dropped_records = true;
            return;
        }
        match &encoded.record {
            Record::Put { .. } => {
                self.end(encoded.hash_address(&self.hasher), &ALL_GROUPS);
                self.see_new_put(encoded.bytes);
            }
            Record::Delete { address } => {
                self.end(encoded.hash_address(&self.hasher), &ALL_GROUPS);
                if address.element.is_none() {
                    self.end(self.hash_scope(encoded), &ALL_GROUPS);
                }
            }
            Record::DropNamespace { state, groups, namespace } => {
                self.end(self.hash_namespace(*state, *namespace), groups);
            }
        }
    }

    /// Takes in an encoded put that overwrites nothing.
    #[inline(always)]
    pub(super) fn see_new_put(&mut self, put: &[u8]) {
        self.put_bytes += put.len() as u64;
        if self.put_bytes > self.chosen {
            self.choose(put);
        }
    }

    #[cold]
    fn choose(&mut self, put: &[u8]) {
        let mut bytes = 0;
        while self.put_bytes > self.chosen {
            bytes += self.step.end - self.step.start;
            let length = (self.expected_bytes.max(self.put_bytes) / STEPS).max(1);
            self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1);
            self.step = self.step.end..self.step.end + length;
            self.chosen = self.step.start + (self.random >> 24) % length;
        }
        let Some(encoded @ Encoded { record: Record::Put { address, .. }, .. }) = decode(put)
        else {
            return;
        };
        let ends = [
            Some(encoded.hash_address(&self.hasher)),
            address.element.map(|_| self.hash_scope(&encoded)),
            address.namespace.map(|namespace| self.hash_namespace(address.state, namespace)),
        ];
        for hash in ends.into_iter().flatten() {
            self.watched.entry(hash).or_default().push(self.witnesses.len() as u32);
        }
        self.witnesses.push(Witness { group: address.group, bytes });
        self.live_bytes += bytes;
    }

    #[inline(always)]
    fn end(&mut self, hash: u64, groups: &Range<u16>) {
        let Some(places) = self.watched.get_mut(&hash) else { return };
        places.retain(|place| {
            let witness = &mut self.witnesses[*place as usize];
            if groups.contains(&witness.group) {
                self.live_bytes -= std::mem::take(&mut witness.bytes);
            }
            witness.bytes > 0
        });
    }

    fn hash_scope(&self, encoded: &Encoded<'_>) -> u64 {
        self.hasher.hash_one(("scope", encoded.scope))
    }

    fn hash_namespace(&self, state: StateId, namespace: Namespace) -> u64 {
        self.hasher.hash_one((state, namespace))
    }
}
