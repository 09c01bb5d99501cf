//! What a pattern emits.

use super::Earlier;
use smallvec::SmallVec;
use std::fmt;
use std::sync::Arc;

/// The events that each stage of a pattern took: a match, or a partial one that timed out.
#[derive(Clone, PartialEq, Eq)]
pub struct Match<K, T> {
    /// The key of the events.
    pub key: K,
    events: Vec<T>,
    /// How many of them each stage took.
    counts: SmallVec<usize, 4>,
    names: Arc<[String]>,
}

impl<K, T> Match<K, T> {
    pub(super) fn new(key: K, trail: &Earlier<'_, T>, names: Arc<[String]>) -> Self
    where
        T: Clone,
    {
        let (mut events, mut counts) = (Vec::new(), SmallVec::from_iter(names.iter().map(|_| 0)));
        for step in trail.steps() {
            counts[step.stage as usize] += 1;
            events.push(trail.event(step).clone());
        }
        events.reverse();
        Match { key, events, counts, names }
    }

    /// The events of `stage`, oldest first. There are none if it took none, or if the pattern has
    /// no such stage.
    pub fn get(&self, stage: &str) -> &[T] {
        self.stages().find(|(name, _)| *name == stage).map_or(&[], |(_, events)| events)
    }

    /// The stages that took events, in order, each with its name.
    pub fn stages(&self) -> impl Iterator<Item = (&str, &[T])> {
        let mut rest = &self.events[..];
        (self.names.iter().zip(&self.counts).filter(|(_, count)| **count > 0))
            .filter_map(move |(name, count)| Some((name.as_str(), rest.split_off(..*count)?)))
    }

    /// All the events, oldest first. There is at least one.
    pub fn events(&self) -> &[T] {
        &self.events
    }

    /// All the events, oldest first.
    pub fn into_events(self) -> Vec<T> {
        self.events
    }
}

impl<K: fmt::Debug, T: fmt::Debug> fmt::Debug for Match<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: ", self.key)?;
        f.debug_map().entries(self.stages()).finish()
    }
}
