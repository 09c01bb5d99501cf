//! Reads the logs of a series of checkpoints once, and sorts the wanted records by key group.
//!
//! A checkpoint that follows on from the one before adds only its new records. Any other begins
//! afresh with its whole log: after a rewind, a gap or a migration, or in another directory.
//!
//! Time is counted in epochs. One begins with each checkpoint and with each drop of a namespace, so
//! a drop is stored once, and not in every group.

use std::ops::Range;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet, RandomState};

use super::{Buckets, Mapped, Meter};
use crate::encoding::{encode_key, group_of_encoded};
use crate::error::Result;
use crate::log::{ALL_GROUPS, Address, Encoded, Extent, Namespace, Record, StateId, UNKEYED_GROUP};
use crate::store::history::total_bytes;

/// In a bucket, this byte and a `u32` give the epoch of what follows. No record has it as its tag.
pub(super) const EPOCH: u8 = 0;
const NIL: &[u8] = &[0xc0];

/// What a [`Sweep`](super::Sweep) does with the records of one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// The state's number for the sweep, which is the same at every step.
    pub part: u32,
    /// The parts of one unit are shown together for each key.
    pub unit: u32,
    /// Whether its key is shown as nil.
    pub is_keyless: bool,
    /// Whether its progress in the manifest is shown as if it were records.
    pub is_kept: bool,
}

impl Route {
    #[inline]
    pub(super) fn key<'a>(&self, address: &Address<'a>) -> &'a [u8] {
        if self.is_keyless { NIL } else { address.key }
    }
}

/// One checkpoint of a [`Sweep`](super::Sweep).
#[derive(Clone)]
pub struct Step {
    /// The checkpoint.
    pub checkpoint: Mapped,
    /// For each of its states by id, unless that is left out.
    pub routes: Arc<[Option<Route>]>,
}

impl Step {
    #[inline]
    pub(super) fn route(&self, state: StateId) -> Option<&Route> {
        self.routes.get(state.0 as usize)?.as_ref()
    }

    fn since(&self, earlier: &Step) -> Option<Vec<Extent>> {
        let increment = self.checkpoint.since(&earlier.checkpoint);
        increment.filter(|_| self.routes.starts_with(&earlier.routes))
    }

    /// Yields the records in `extents`, skipping the blocks that have none of `groups`.
    #[inline]
    fn scan(
        &self,
        (extents, groups): (&[Extent], &[Range<u16>]),
        mut passed: impl FnMut(u64),
        mut each: impl FnMut(&Route, &Encoded<'_>) -> Result<()>,
    ) -> Result<()> {
        let log = &self.checkpoint.log;
        for block in extents.iter().flat_map(|extent| log.pass(*extent)) {
            let block = block?;
            if groups.iter().any(|groups| block.may_hold(groups)) {
                log.records(&block, |encoded| match self.route(encoded.record.state()) {
                    Some(route) => each(route, &encoded),
                    None => Ok(()),
                })?;
            }
            passed(block.end() - block.offset());
        }
        Ok(())
    }
}

/// The epoch and the groups of each drop of a part's namespace, oldest first.
type Drops = AHashMap<(u32, Namespace), Vec<(u32, Range<u16>)>>;

pub(super) struct Distributed {
    pub(super) buckets: Buckets,
    /// The step of each epoch.
    pub(super) epochs: Vec<u32>,
    /// The steps that begin afresh.
    pub(super) resets: Vec<u32>,
    pub(super) drops: Drops,
    /// For each bucket, how many epochs there were when it was last added to.
    marks: Vec<usize>,
}

impl Distributed {
    pub(super) fn read(
        steps: &[Step],
        keys: Option<&[Vec<u8>]>,
        only_changed: bool,
        meter: Meter<'_>,
    ) -> Result<Self> {
        let mut this = Self {
            buckets: Buckets::new(ALL_GROUPS.len()),
            epochs: Vec::new(),
            resets: Vec::new(),
            drops: Drops::new(),
            marks: vec![0; ALL_GROUPS.len()],
        };
        let plan = |(place, step): (usize, &Step)| {
            place.checked_sub(1).and_then(|it| step.since(&steps[it])).unwrap_or_else(|| {
                this.resets.push(place as u32);
                step.checkpoint.outline.manifest.extents().collect()
            })
        };
        let logs: Vec<Vec<Extent>> = steps.iter().enumerate().map(plan).collect();
        let groups: Vec<Range<u16>> = keys.map_or(vec![ALL_GROUPS], |keys| {
            let groups = keys.iter().map(|key| group_of_encoded(key)).chain([UNKEYED_GROUP]);
            groups.map(|group| group..group + 1).collect()
        });
        let may_skip = only_changed && keys.is_none() && this.resets.len() == 1;
        let touched = if may_skip { Touched::find(steps, &logs)? } else { None };
        let is_wanted = |key: &[u8]| keys.is_none_or(|keys| keys.iter().any(|it| it == key));

        let (mut done, total) = (0.0, logs.iter().map(|it| total_bytes(it) as f64).sum::<f64>());
        for (place, (step, log)) in steps.iter().zip(&logs).enumerate() {
            this.epochs.push(place as u32);
            let touched = touched.as_ref().filter(|_| place == 0);
            let passed = |bytes| {
                done += bytes as f64;
                meter(done / total);
            };
            step.scan((log, &groups), passed, |route, encoded| match &encoded.record {
                Record::Put { address, .. } | Record::Delete { address } => {
                    match is_wanted(route.key(address))
                        && touched.is_none_or(|it| it.may_have(route, address))
                    {
                        true => this.push(address.group, |out| out.extend(encoded.bytes)),
                        false => Ok(()),
                    }
                }
                Record::DropNamespace { groups, namespace, .. } => {
                    let drops = this.drops.entry((route.part, *namespace)).or_default();
                    drops.push((this.epochs.len() as u32, groups.clone()));
                    this.epochs.push(place as u32);
                    Ok(())
                }
            })?;
            if this.resets.binary_search(&(place as u32)).is_err() {
                this.push_progress(&steps[place - 1], false, is_wanted)?;
            }
            this.push_progress(step, true, is_wanted)?;
        }
        Ok(this)
    }

    /// Puts the progress of `step`, or else deletes it.
    fn push_progress(
        &mut self,
        step: &Step,
        puts: bool,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        for piece in &step.checkpoint.outline.summary().progress {
            let Some(route) = step.route(piece.state).filter(|it| it.is_kept) else { continue };
            let (state, group, mut key) = (piece.state, UNKEYED_GROUP, Vec::new());
            encode_key(&piece.key, &mut key).expect("a string from a manifest is a key");
            let address = Address { state, group, key: &key, namespace: None, element: None };
            let record = match puts {
                true => Record::Put { address, value: &piece.value, expires: None },
                false => Record::Delete { address },
            };
            if is_wanted(route.key(&address)) {
                self.push(group, |out| crate::log::encode(&record, out))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, group: u16, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let epochs = self.epochs.len();
        let is_marked = std::mem::replace(&mut self.marks[usize::from(group)], epochs) == epochs;
        self.buckets.push(group.into(), |out| {
            if !is_marked {
                out.push(EPOCH);
                out.extend((epochs as u32 - 1).to_le_bytes());
            }
            write(out);
        })
    }
}

/// What the steps after the first may change. The rest of the first need not be sorted.
struct Touched {
    /// A bit for the hash of each key.
    keys: Vec<u64>,
    hasher: RandomState,
    namespaces: AHashSet<(u32, Namespace)>,
}

impl Touched {
    const MAX_WORDS: u64 = 1 << 20;

    /// There is none if it would not pay.
    fn find(steps: &[Step], logs: &[Vec<Extent>]) -> Result<Option<Self>> {
        let later_bytes = logs[1..].iter().map(|it| total_bytes(it)).fold(0, u64::saturating_add);
        if later_bytes > total_bytes(&logs[0]) / 2 {
            return Ok(None);
        }
        // About a bit for each byte, so that few bits are set.
        let words = (later_bytes / 8).min(Self::MAX_WORDS).next_power_of_two() as usize;
        let mut this =
            Self { keys: vec![0; words], hasher: RandomState::new(), namespaces: AHashSet::new() };
        for (step, log) in steps.iter().zip(logs).skip(1) {
            step.scan((log, &[ALL_GROUPS]), drop, |route, encoded| {
                match &encoded.record {
                    Record::Put { address, .. } | Record::Delete { address } => {
                        let (word, bit) = this.place(route.key(address));
                        this.keys[word] |= bit;
                    }
                    Record::DropNamespace { namespace, .. } => {
                        this.namespaces.insert((route.part, *namespace));
                    }
                }
                Ok(())
            })?;
        }
        Ok(Some(this))
    }

    #[inline]
    fn place(&self, key: &[u8]) -> (usize, u64) {
        let hash = self.hasher.hash_one(key);
        ((hash >> 6) as usize & (self.keys.len() - 1), 1 << (hash & 63))
    }

    #[inline]
    fn may_have(&self, route: &Route, address: &Address<'_>) -> bool {
        let (word, bit) = self.place(route.key(address));
        self.keys[word] & bit != 0
            || address.namespace.is_some_and(|it| self.namespaces.contains(&(route.part, it)))
    }
}
