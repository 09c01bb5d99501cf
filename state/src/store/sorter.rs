//! Sorts a stretch of the log by key group, and leaves out what is known to be dropped.
//!
//! Stretches come newest first, so every drop of a namespace is known before the records that
//! it removes are copied. Within a group the order is kept.

use std::ops::Range;

use ahash::AHashMap;

use crate::error::{Error, Result};
use crate::log::{ALL_GROUPS, Address, BlockRef, LogReader, Namespace, Record, StateId};

/// A block past this size is sorted in parts.
const PART_BYTES: usize = 512 << 10;

/// Whole records of one verified block.
pub(super) struct Part<'a> {
    block: &'a BlockRef,
    payload: &'a [u8],
    range: Range<usize>,
    /// Orders it among all parts.
    position: Position,
}

/// A block's number among the increments, from 1, and an offset in its payload.
pub(super) type Position = (usize, usize);

impl<'a> Part<'a> {
    /// The parts of block `number`, oldest first.
    pub(super) fn of(log: &'a LogReader, block: &'a BlockRef, number: usize) -> Result<Vec<Self>> {
        let payload = log.payload(block)?;
        let mut cuts = vec![0];
        if payload.len() > PART_BYTES {
            let mut end = 0;
            log.frame(block, payload, 0, |encoded| {
                end += encoded.bytes.len();
                cuts.extend((end - cuts[cuts.len() - 1] >= PART_BYTES / 2).then_some(end));
                Ok::<_, Error>(())
            })?;
        }
        cuts.push(payload.len());
        let part = |cut: &[usize]| Part {
            block,
            payload,
            range: cut[0]..cut[1],
            position: (number, cut[0]),
        };
        Ok(cuts.windows(2).map(part).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.range.len()
    }

    #[inline(always)]
    fn each(
        &self,
        log: &LogReader,
        mut each: impl FnMut(Record<'a>, &'a [u8], Position),
    ) -> Result<()> {
        let (number, mut offset) = self.position;
        log.frame(self.block, &self.payload[..self.range.end], self.range.start, |encoded| {
            each(encoded.record, encoded.bytes, (number, offset));
            offset += encoded.bytes.len();
            Ok(())
        })
    }
}

/// The last drop of a namespace in some groups.
struct LastDrop {
    groups: Range<u16>,
    position: Position,
}

/// What is left out whole: states, and namespaces up to their drops.
pub(super) struct Dropped<'a> {
    states: &'a [StateId],
    namespaces: AHashMap<(StateId, Namespace), Vec<LastDrop>>,
}

impl<'a> Dropped<'a> {
    pub(super) fn new(states: &'a [StateId]) -> Self {
        Self { states, namespaces: AHashMap::new() }
    }

    #[inline(always)]
    pub(super) fn covers(&self, address: &Address<'_>, at: Position) -> bool {
        let drops = address.namespace.and_then(|it| self.namespaces.get(&(address.state, it)));
        let covers = |drop: &LastDrop| drop.position > at && drop.groups.contains(&address.group);
        drops.is_some_and(|drops| drops.iter().any(covers))
            || !self.states.is_empty() && self.states.contains(&address.state)
    }

    fn add(&mut self, namespace: (StateId, Namespace), groups: Range<u16>, position: Position) {
        let drops = self.namespaces.entry(namespace).or_default();
        match drops.iter_mut().find(|drop| drop.groups == groups) {
            Some(drop) => drop.position = drop.position.max(position),
            None => drops.push(LastDrop { groups, position }),
        }
    }
}

/// The puts and deletes of one stretch, group by group.
#[derive(Default)]
pub(super) struct Sorted {
    bytes: Vec<u8>,
    groups: Vec<Range<usize>>,
}

impl Sorted {
    /// Takes the records of `parts`, which are newest first, in place of those that it had.
    pub(super) fn fill(
        &mut self,
        log: &LogReader,
        parts: &[Part<'_>],
        dropped: &mut Dropped<'_>,
    ) -> Result<()> {
        let mut sizes = vec![0; ALL_GROUPS.len()];
        for part in parts {
            part.each(log, |record, bytes, position| match record {
                Record::Put { address, .. } | Record::Delete { address } => {
                    sizes[usize::from(address.group)] += bytes.len();
                }
                Record::DropNamespace { state, groups, namespace } => {
                    dropped.add((state, namespace), groups, position);
                }
            })?;
        }
        let mut total = 0;
        self.groups.clear();
        for size in sizes {
            self.groups.push(total..total);
            total += size;
        }
        if self.bytes.len() < total {
            // The old buffer goes first. The slack spares most later stretches a new one.
            self.bytes = Vec::new();
            self.bytes = vec![0; total + total / 32];
        }
        parts.iter().rev().try_for_each(|part| {
            part.each(log, |record, bytes, position| {
                if let Record::Put { address, .. } | Record::Delete { address } = record
                    && !dropped.covers(&address, position)
                {
                    let end = &mut self.groups[usize::from(address.group)].end;
                    self.bytes[*end..*end + bytes.len()].copy_from_slice(bytes);
                    *end += bytes.len();
                }
            })
        })
    }

    pub(super) fn group(&self, group: u16) -> &[u8] {
        self.groups.get(usize::from(group)).map_or(&[], |range| &self.bytes[range.clone()])
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.bytes.len()
    }
}
