//! Finds the puts that nothing later overwrites or removes.
//!
//! The log is read newest first, so a record's fate is known when it is met.
//! Records are first copied into a bucket for each key group, and each bucket is
//! then sifted alone: its table fits the cache, where one table for all keys
//! would miss on every record.

use std::ops::Range;

use ahash::{AHashMap, AHashSet};

use crate::error::{Error, Result};
use crate::log::{LogReader, Namespace, Record, StateId, decode};

/// The encoded puts and deletes of consecutive groups, each newest first,
/// without those of namespaces that were dropped later.
pub(super) struct Buckets {
    first_group: u16,
    buckets: Vec<Vec<u8>>,
    held_bytes: usize,
}

/// What a pass needs of a record until it has seen the end of its block.
enum Step<'a> {
    Keep { group: u16, namespace: Option<(StateId, Namespace)>, bytes: &'a [u8] },
    Drop { groups: Range<u16>, namespace: (StateId, Namespace) },
}

impl Buckets {
    /// Gathers as many of `groups`, from the first on, as fit `budget_bytes`, and
    /// always one. `proceed` is asked before each block.
    pub(super) fn gather(
        log: &LogReader,
        groups: Range<u16>,
        budget_bytes: usize,
        proceed: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let buckets = vec![Vec::new(); groups.len()];
        let mut this = Self { first_group: groups.start, buckets, held_bytes: 0 };
        let mut dropped = AHashMap::<_, Vec<Range<u16>>>::new();
        let mut steps = Vec::new();
        for block in log.blocks(&groups)?.iter().rev() {
            proceed()?;
            let groups = this.groups();
            log.records(block, |encoded| {
                match encoded.record {
                    Record::Put { address, .. } | Record::Delete { address } => {
                        if groups.contains(&address.group) {
                            let namespace = address.namespace.map(|inner| (address.state, inner));
                            let (group, bytes) = (address.group, encoded.bytes);
                            steps.push(Step::Keep { group, namespace, bytes });
                        }
                    }
                    Record::DropNamespace { state, groups, namespace } => {
                        steps.push(Step::Drop { groups, namespace: (state, namespace) });
                    }
                }
                Ok::<_, Error>(())
            })?;
            for step in steps.drain(..).rev() {
                match step {
                    Step::Keep { group, namespace, bytes } => {
                        let drops = namespace.and_then(|namespace| dropped.get(&namespace));
                        if !drops.is_some_and(|drops| drops.iter().any(|d| d.contains(&group))) {
                            this.push(group, bytes);
                        }
                    }
                    Step::Drop { groups, namespace } => {
                        let drops = dropped.entry(namespace).or_default();
                        if !drops.contains(&groups) {
                            drops.push(groups);
                        }
                    }
                }
            }
            this.shrink_to(budget_bytes);
        }
        Ok(this)
    }

    /// The groups that were gathered.
    pub(super) fn groups(&self) -> Range<u16> {
        self.first_group..self.first_group + self.buckets.len() as u16
    }

    pub(super) fn into_buckets(self) -> impl Iterator<Item = (u16, Vec<u8>)> {
        self.groups().zip(self.buckets)
    }

    #[inline]
    fn push(&mut self, group: u16, record: &[u8]) {
        self.buckets[usize::from(group - self.first_group)].extend_from_slice(record);
        self.held_bytes += record.len();
    }

    /// Leaves the last groups to a later pass.
    fn shrink_to(&mut self, budget_bytes: usize) {
        while self.held_bytes > budget_bytes && self.buckets.len() > 1 {
            self.held_bytes -= self.buckets.pop().map_or(0, |bucket| bucket.len());
        }
    }
}

/// The encoded puts of a bucket that survive, oldest first. `expected` is a guess
/// at how many there are.
pub(super) fn survivors(mut bucket: &[u8], expected: usize) -> Vec<&[u8]> {
    // Each record takes at least five bytes.
    let expected = expected.min(bucket.len() / 5);
    let mut settled_addresses = AHashSet::with_capacity(expected);
    let mut cleared_scopes = AHashSet::new();
    let mut survivors = Vec::with_capacity(expected);
    while let Some(encoded) = decode(bucket) {
        bucket = &bucket[encoded.bytes.len()..];
        if cleared_scopes.contains(encoded.scope) {
            continue;
        }
        match encoded.record {
            Record::Delete { address } if address.element.is_none() => {
                cleared_scopes.insert(encoded.scope);
            }
            record => {
                if settled_addresses.insert(encoded.address) && matches!(record, Record::Put { .. })
                {
                    survivors.push(encoded.bytes);
                }
            }
        }
    }
    survivors.reverse();
    survivors
}
