//! Fires a sliced window some of whose entries are in the spill, in bounded memory.
//!
//! It walks the slices in turn. A key is fired where it first turns up, after a look in the other
//! slices. That takes about two lookups for each slice and key, where merging in memory takes few.

use super::Window;
use super::merger::next_batch;
use super::slices::{Held, Slices};
use crate::error::{BoxError, Error};
use crate::operators::Aggregate;
use swiftrill_state::{EntryId, Key, Scan};

pub(super) struct Gatherer {
    pub window: Window,
    /// Its slices, and how many of them have been walked.
    slices: Vec<Window>,
    walked: usize,
    walk: Walk,
}

enum Walk {
    Table(EntryId),
    Spill(Scan),
}

impl Gatherer {
    pub fn new(window: Window, slices: Vec<Window>) -> Self {
        Gatherer { window, slices, walked: 0, walk: Walk::Table(0) }
    }

    /// Gives `emit` the results of some more keys, and says whether that was all.
    pub fn fire_some<K: Key, T, A: Aggregate<T>>(
        &mut self,
        slices: &mut Slices<K, A::Accumulator>,
        aggregate: &A,
        mut emit: impl FnMut(K, A::Output),
    ) -> Result<bool, BoxError> {
        let (earlier, rest) = self.slices.split_at(self.walked);
        let table = slices.table(rest[0]);
        let mut keys = Vec::new();
        let is_walked = match &mut self.walk {
            Walk::Table(next) => {
                keys.extend(next_batch(table.entries(), next).map(|(key, _)| key.clone()));
                let is_last = *next == 0;
                let scan = is_last.then(|| table.begin_scan()).flatten();
                is_last && scan.map(|scan| self.walk = Walk::Spill(scan)).is_none()
            }
            Walk::Spill(scan) => {
                table.scan_keys(scan, |key| keys.push(key)).map_err(Error::from)?
            }
        };
        // A key is likeliest to have been in the slice just before.
        for slice in earlier.iter().rev() {
            if keys.is_empty() {
                break;
            }
            let mut has_fired = vec![false; keys.len()];
            let note = |place, _: &_| has_fired[place] = true;
            slices.table(*slice).peek(keys.iter(), note).map_err(Error::from)?;
            let mut has_fired = has_fired.into_iter();
            keys.retain(|_| has_fired.next() == Some(false));
        }
        let mut values: Vec<_> = keys.iter().map(|_| None).collect();
        if let [only] = self.slices[..] {
            // Its aggregate need not be one that can be merged in any order, or at all.
            let fire = |place, Held(whole): &_| values[place] = Some(aggregate.result(whole));
            slices.table(only).peek(keys.iter(), fire).map_err(Error::from)?;
        } else if !keys.is_empty() {
            let mut wholes: Vec<_> = keys.iter().map(|_| aggregate.empty()).collect();
            for slice in rest {
                let merge = |place, Held(part): &_| aggregate.merge(&mut wholes[place], part);
                slices.table(*slice).peek(keys.iter(), merge).map_err(Error::from)?;
            }
            values = wholes.iter().map(|whole| Some(aggregate.result(whole))).collect();
        }
        for (key, value) in keys.into_iter().zip(values) {
            emit(key, value.ok_or("a window has lost its accumulator")??);
        }
        if is_walked {
            (self.walked, self.walk) = (self.walked + 1, Walk::Table(0));
        }
        Ok(self.walked == self.slices.len())
    }
}
