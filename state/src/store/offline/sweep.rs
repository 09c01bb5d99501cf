//! Follows each key through a series of checkpoints, one key group at a time.
//!
//! Every record is read once and sorted once, however many checkpoints share it.
//! Keys come in an order that depends only on their bytes.

use std::ops::Range;

use twox_hash::XxHash3_64;

use super::distribute::{Distributed, EPOCH};
use super::{Meter, Step};
use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, Address, Namespace, Record, decode};

/// A key's rank is 24 bits of its hash, above the 40 of a record's place in its group.
const PLACE_BITS: u32 = 40;

/// The records of a series of checkpoints, sorted and ready to be gone through.
pub struct Sweep {
    steps: Vec<Step>,
    pub(super) records: Distributed,
}

/// A put that nothing has yet replaced or deleted.
#[derive(Clone, Copy, Debug)]
pub struct Live<'a> {
    /// The [`Route::part`](super::Route::part) of its state.
    pub part: u32,
    /// Its namespace.
    pub namespace: Option<Namespace>,
    /// Its encoded element.
    pub element: Option<&'a [u8]>,
    /// Its encoded value.
    pub value: &'a [u8],
    pub(super) record: &'a [u8],
    pub(super) order: Order,
    /// Deletes pass through this type too.
    pub(super) is_put: bool,
}

/// An epoch, and a record's place in its group from 1. The drop that begins an epoch has 0.
type Order = (u32, usize);

/// What one key has in one unit at one checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Visit<'v, 'a> {
    /// The encoded key.
    pub key: &'a [u8],
    /// The checkpoint's place in the series.
    pub step: usize,
    /// Whether it had nothing until now. If not, the last visit was to the same key and unit.
    pub is_first: bool,
    /// In order of part, namespace and the bytes of the element.
    pub live: &'v [Live<'a>],
}

pub(super) struct Event<'a> {
    pub(super) key: &'a [u8],
    unit: u32,
    pub(super) step: u32,
    pub(super) change: Live<'a>,
}

impl Sweep {
    /// All the groups, in the order in which to sweep them.
    pub const GROUPS: Range<u16> = ALL_GROUPS;

    /// Reads and verifies what `steps` hold for `keys`, or else for all keys. With `only_changed`,
    /// it may leave out what no step after the first changes.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] or [`Error::Io`].
    pub fn new(
        steps: Vec<Step>,
        keys: Option<&[Vec<u8>]>,
        only_changed: bool,
        meter: Meter<'_>,
    ) -> Result<Self> {
        Ok(Self { records: Distributed::read(&steps, keys, only_changed, meter)?, steps })
    }

    /// Visits each key of a group and each of its units, at every step that may have changed it.
    ///
    /// # Errors
    ///
    /// The first error of `each`, or [`Error::Io`].
    pub fn group<'a, E: From<Error>>(
        &'a self,
        group: u16,
        mut each: impl FnMut(Visit<'_, 'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut live = Vec::new();
        self.units(group, |events| self.follow(events, &mut live, &mut each))
    }

    /// Yields what happens to each key of a group in each of its units, in order.
    #[inline]
    pub(super) fn units<'a, E: From<Error>>(
        &'a self,
        group: u16,
        mut each: impl FnMut(&mut [Event<'a>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut records, mut ranks, mut epoch) = (Vec::new(), Vec::new(), 0);
        for stretch in self.records.buckets.read(group.into()) {
            let mut rest = stretch?;
            while !rest.is_empty() {
                if let Some(([EPOCH, number @ ..], after)) = rest.split_first_chunk::<5>() {
                    (epoch, rest) = (u32::from_le_bytes(*number), after);
                }
                let (address, _, record) = read(rest);
                let hash = XxHash3_64::oneshot(address.key);
                ranks.push(hash << PLACE_BITS | records.len() as u64);
                records.push((epoch, record));
                rest = &rest[record.len()..];
            }
        }
        ranks.sort_unstable();

        let mut events = Vec::new();
        for alike in ranks.chunk_by(|a, b| a >> PLACE_BITS == b >> PLACE_BITS) {
            events.clear();
            for place in alike.iter().map(|rank| (rank & ((1 << PLACE_BITS) - 1)) as usize) {
                let (epoch, record) = records[place];
                self.add_events(record, (epoch, place + 1), &mut events);
            }
            events.sort_unstable_by_key(|it| (it.key, it.unit, it.change.order));
            events
                .chunk_by_mut(|a, b| (a.unit, a.key) == (b.unit, b.key))
                .try_for_each(&mut each)?;
        }
        self.records.buckets.release(group.into());
        Ok(())
    }

    /// Adds a record, and the drop that next removes its namespace.
    #[inline]
    fn add_events<'a>(&self, record: &'a [u8], order: Order, events: &mut Vec<Event<'a>>) {
        let (address, value, _) = read(record);
        let Address { namespace, element, group, .. } = address;
        let step = self.records.epochs[order.0 as usize];
        let route = self.steps[step as usize].route(address.state).expect("it was routed");
        let (key, unit, part) = (route.key(&address), route.unit, route.part);
        let (is_put, value) = (value.is_some(), value.unwrap_or_default());
        let change = Live { part, namespace, element, value, record, order, is_put };
        events.push(Event { key, unit, step, change });

        let Some(drops) = namespace.and_then(|it| self.records.drops.get(&(part, it))) else {
            return;
        };
        let later = &drops[drops.partition_point(|(epoch, _)| *epoch <= order.0)..];
        if let Some(&(epoch, _)) = later.iter().find(|(_, groups)| groups.contains(&group)) {
            let change = Live { element: None, order: (epoch, 0), is_put: false, ..change };
            events.push(Event { key, unit, step: self.records.epochs[epoch as usize], change });
        }
    }

    /// Takes one key's unit through the steps.
    #[inline]
    fn follow<'a, E>(
        &self,
        mut events: &[Event<'a>],
        live: &mut Vec<Live<'a>>,
        each: &mut impl FnMut(Visit<'_, 'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (key, resets, mut is_first) = (events[0].key, &self.records.resets, true);
        let mut next = Some(events[0].step);
        live.clear();
        while let Some(step) = next {
            let (earlier_resets, later_resets) =
                resets.split_at(resets.partition_point(|it| *it <= step));
            if earlier_resets.last() == Some(&step) {
                live.clear();
            }
            let own;
            (own, events) = events.split_at(events.partition_point(|it| it.step == step));
            live.extend(own.iter().map(|event| event.change));
            settle(live);
            each(Visit { key, step: step as usize, is_first, live })?;
            is_first = false;
            let reset = later_resets.first().filter(|_| !live.is_empty());
            next = events.first().map(|it| it.step).into_iter().chain(reset.copied()).min();
        }
        Ok(())
    }
}

/// The address, the value and the bytes of the put or delete at the front of a bucket.
#[inline(always)]
fn read(bytes: &[u8]) -> (Address<'_>, Option<&[u8]>, &[u8]) {
    let encoded = decode(bytes).expect("it was decoded before");
    match encoded.record {
        Record::Put { address, value, .. } => (address, Some(value), encoded.bytes),
        Record::Delete { address } => (address, None, encoded.bytes),
        Record::DropNamespace { .. } => unreachable!("drops are kept apart"),
    }
}

/// Leaves the puts that survive, of changes that are oldest first at each address.
#[inline]
fn settle(live: &mut Vec<Live<'_>>) {
    let scope = |it: &Live<'_>| (it.part, it.namespace);
    live.sort_by_key(|it| (scope(it), it.element));
    // The deletes of a whole scope have no element, and so come first in it.
    let (mut kept, mut cleared) = (0, None);
    for place in 0..live.len() {
        let it = live[place];
        if !it.is_put && it.element.is_none() {
            cleared = Some((scope(&it), it.order));
        }
        let replaces = |next: &Live<'_>| (scope(next), next.element) == (scope(&it), it.element);
        let is_cleared = cleared.is_some_and(|(of, order)| of == scope(&it) && order > it.order);
        if it.is_put && !is_cleared && !live.get(place + 1).is_some_and(replaces) {
            live[kept] = it;
            kept += 1;
        }
    }
    live.truncate(kept);
}
