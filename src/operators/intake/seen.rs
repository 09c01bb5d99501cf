//! The idempotency keys that an input has seen within its horizon.
//!
//! They go by the recorded arrival, so a replay passes over the same events. Each is logged as it
//! comes, under a slice of time that one record drops, so a barrier has nothing left to encode.

use crate::checkpoint::Snapshot;
use crate::connectors::Idempotency;
use crate::error::BoxError;
use crate::runtime::Setup;
use crate::time::{Timestamp, ticks};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::Arc;
use swiftrill_state::{
    Address, Block, CodecError, EntryId, KeyMap, LogWriter, Namespace, Prober, Record, StateId,
    UNKEYED_GROUP, decode_value, encode_value,
};

const GROUPS: std::ops::Range<u16> = UNKEYED_GROUP..UNKEYED_GROUP + 1;
/// How `None` is encoded.
const NO_KEY: &[u8] = &[0xc0];
/// The log holds up to one slice more than the horizon.
const SLICES_PER_HORIZON: i64 = 16;
/// More than one, so that expiry keeps up with arrivals.
const EXPIRED_PER_EVENT: usize = 4;

pub(super) struct Seen<T> {
    pub rule: Idempotency<T>,
    /// Each encoded key, and when the event that counted arrived.
    keys: KeyMap<SmallVec<u8, 16>, Timestamp>,
    /// Oldest first. An item is stale if its entry has another time by now.
    expiries: VecDeque<(Timestamp, EntryId)>,
    slices: VecDeque<Namespace>,
    /// There is none without a state directory.
    log: Option<LogWriter>,
    blocks: Vec<Block>,
    state: StateId,
    prober: Prober,
    buffers: [Vec<u8>; 2],
}

impl<T> Seen<T> {
    pub fn new(rule: &Idempotency<T>, state: StateId, setup: &Setup<'_>) -> Self {
        Seen {
            rule: Idempotency { encode_key: Arc::clone(&rule.encode_key), ..*rule },
            keys: KeyMap::new(),
            expiries: VecDeque::new(),
            slices: VecDeque::new(),
            log: setup.host.is_durable().then(|| LogWriter::new(GROUPS)),
            blocks: Vec::new(),
            state,
            prober: Prober::default(),
            buffers: Default::default(),
        }
    }

    /// Says whether `event` counts, and if so remembers its key.
    pub fn admit(&mut self, event: &T, arrived: Timestamp) -> Result<bool, BoxError> {
        let mut key = std::mem::take(&mut self.buffers[0]);
        key.clear();
        (self.rule.encode_key)(event, &mut key)?;
        let expired = arrived - self.rule.horizon;
        self.forget(EXPIRED_PER_EVENT, |time| time <= expired);
        let counts = key == NO_KEY || self.remember(&key, arrived, expired);
        if counts && key != NO_KEY {
            self.record(&key, arrived, expired)?;
        }
        self.buffers[0] = key;
        Ok(counts)
    }

    /// Says whether the key is new, or was last seen by `expired`.
    fn remember(&mut self, key: &[u8], arrived: Timestamp, expired: Timestamp) -> bool {
        let key = SmallVec::from(key);
        let probe = self.prober.probe(&key);
        let id = match self.keys.find(probe, &key) {
            None => self.keys.insert(probe, key, arrived),
            Some(id) => match self.keys.get_mut(id) {
                Some((_, time)) if *time <= expired => {
                    *time = arrived;
                    id
                }
                _ => return false,
            },
        };
        self.expiries.push_back((arrived, id));
        true
    }

    fn forget(&mut self, limit: usize, is_due: impl Fn(Timestamp) -> bool) {
        for _ in 0..limit {
            let Some((time, id)) = self.expiries.pop_front_if(|it| is_due(it.0)) else { return };
            if self.keys.get(id).is_some_and(|(_, held)| *held == time) {
                self.keys.remove(id);
            }
        }
    }

    fn record(
        &mut self,
        key: &[u8],
        arrived: Timestamp,
        expired: Timestamp,
    ) -> Result<(), BoxError> {
        let (Some(log), state) = (&mut self.log, self.state) else { return Ok(()) };
        while let Some(namespace) = self.slices.pop_front_if(|it| it.end <= expired.as_nanos()) {
            log.append(&Record::DropNamespace { state, groups: GROUPS, namespace })?;
        }
        if self.slices.back().is_none_or(|slice| slice.end <= arrived.as_nanos()) {
            let end = arrived.plus(1 + ticks(self.rule.horizon) / SLICES_PER_HORIZON).as_nanos();
            self.slices.push_back(Namespace { start: arrived.as_nanos(), end });
        }
        let (namespace, value) = (self.slices.back().copied(), &mut self.buffers[1]);
        value.clear();
        encode_value(&arrived, value)?;
        let address = Address { state, group: UNKEYED_GROUP, key, namespace, element: None };
        log.append(&Record::Put { address, value, expires: None })?;
        self.blocks.extend(log.take_full());
        Ok(())
    }

    pub fn load(&mut self, record: &Record<'_>) -> Result<(), CodecError> {
        match record {
            Record::Put { address: Address { key, namespace, .. }, value, .. } => {
                self.remember(key, decode_value(value)?, Timestamp::MAX);
                self.slices.extend(namespace.filter(|slice| self.slices.back() != Some(slice)));
            }
            Record::DropNamespace { namespace, .. } => {
                self.slices.retain(|slice| slice != namespace);
                self.forget(usize::MAX, |time| time.as_nanos() < namespace.end);
            }
            Record::Delete { .. } => {}
        }
        Ok(())
    }

    pub fn save(&mut self, snapshot: &mut Snapshot) {
        snapshot.blocks.append(&mut self.blocks);
        snapshot.blocks.extend(self.log.as_mut().and_then(LogWriter::flush));
    }
}
