//! Finds how long each put was live. That measures every checkpoint of a series in one go, where
//! following a key would go through all its records again at each step.

use std::ops::Range;

use super::Sweep;
use super::sweep::Event;
use crate::error::{Error, Result};

/// One put, and the checkpoints that had it.
#[derive(Clone, Debug)]
pub struct Lifetime {
    /// The [`Route::part`](super::Route::part) of its state.
    pub part: u32,
    /// The size of its element and its value.
    pub bytes: usize,
    /// Their places in the series. There is at least one, and the end may lie past the last.
    pub steps: Range<usize>,
}

impl Sweep {
    /// Shows each key of a group with its puts in one unit, in order of part and of first step.
    ///
    /// # Errors
    ///
    /// [`Error::Io`].
    pub fn lifetimes(&self, group: u16, mut each: impl FnMut(&[u8], &[Lifetime])) -> Result<()> {
        let scope_of = |it: &Event<'_>| (it.change.part, it.change.namespace);
        let mut found = Vec::new();
        self.units(group, |events| {
            events.sort_unstable_by_key(|it| (scope_of(it), it.change.element, it.change.order));
            found.clear();
            for scope in events.chunk_by(|a, b| scope_of(a) == scope_of(b)) {
                self.add_lifetimes(scope, &mut found);
            }
            found.sort_unstable_by_key(|it| (it.part, it.steps.start));
            each(events[0].key, &found);
            Ok::<_, Error>(())
        })
    }

    /// For the events of one part and namespace, by element and then in order.
    #[inline]
    fn add_lifetimes(&self, scope: &[Event<'_>], found: &mut Vec<Lifetime>) {
        let whole = &scope[..scope.partition_point(|it| it.change.element.is_none())];
        let resets = &self.records.resets;
        for (place, Event { step, change, .. }) in scope.iter().enumerate() {
            let replaced = scope.get(place + 1).filter(|it| it.change.element == change.element);
            let cleared = change.element.and_then(|_| {
                let later = &whole[whole.partition_point(|it| it.change.order < change.order)..];
                later.iter().find(|it| !it.change.is_put)
            });
            let reset = resets.get(resets.partition_point(|it| it <= step));
            let ends = replaced.into_iter().chain(cleared).map(|it| &it.step).chain(reset);
            let steps = *step as usize..ends.min().map_or(usize::MAX, |end| *end as usize);
            if change.is_put && !steps.is_empty() {
                let bytes = change.element.map_or(0, <[u8]>::len) + change.value.len();
                found.push(Lifetime { part: change.part, bytes, steps });
            }
        }
    }
}
