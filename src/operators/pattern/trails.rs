//! The events that a key's partial matches have taken.
//!
//! An event is stored once. A partial match is a trail of steps, each of which names an event and
//! the step before it, so matches that branch share what they have in common. Neither ever
//! changes, so a checkpoint writes each once.

use super::shape::Shape;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::cell::Cell;
use swiftrill_state::MapState;

/// Among the events that a key holds, a later one has a higher number.
pub(super) type EventId = u64;
pub(super) type StepId = u64;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Step {
    pub stage: u32,
    pub event: EventId,
    pub before: Option<StepId>,
}

/// The number of holders is not stored, so that changing it gives a checkpoint nothing to write.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Shared<V> {
    value: V,
    #[serde(skip)]
    holders: Cell<usize>,
}

/// Values that go when their last holder does.
pub(super) type Pool<V> = MapState<u64, Shared<V>>;

pub(super) struct Trails<'a, T> {
    pub events: &'a mut Pool<T>,
    pub steps: &'a mut Pool<Step>,
}

fn held<V>(pool: &Pool<V>, id: u64) -> &Shared<V> {
    pool.get(&id).expect("it stays while it has a holder")
}

fn hold<V>(pool: &Pool<V>, id: u64, more: usize) {
    held(pool, id).holders.update(|holders| holders + more);
}

fn release<V>(pool: &mut Pool<V>, id: u64) -> Option<V> {
    let holders = &held(pool, id).holders;
    holders.update(|holders| holders - 1);
    if holders.get() == 0 { pool.remove(&id).map(|it| it.value) } else { None }
}

fn next_id<V>(pool: &Pool<V>) -> u64 {
    pool.last().map_or(0, |(id, _)| id + 1)
}

impl<T> Trails<'_, T> {
    pub fn next_event_id(&self) -> EventId {
        next_id(self.events)
    }

    /// Stores an event that `takers` new steps name.
    pub fn add_event(&mut self, id: EventId, value: T, takers: usize) {
        self.events.insert(id, Shared { value, holders: takers.into() });
    }

    pub fn add_step(&mut self, value: Step, holders: usize) -> StepId {
        value.before.into_iter().for_each(|before| self.hold(before, 1));
        let id = next_id(self.steps);
        self.steps.insert(id, Shared { value, holders: holders.into() });
        id
    }

    pub fn hold(&self, step: StepId, more: usize) {
        hold(self.steps, step, more);
    }

    pub fn release(&mut self, last: StepId) {
        let mut next = Some(last);
        while let Some(step) = next.and_then(|id| release(self.steps, id)) {
            release(self.events, step.event);
            next = step.before;
        }
    }

    /// After a restore, counts what the steps themselves hold.
    pub fn recount(&self) {
        for (_, Shared { value: step, .. }) in self.steps.iter() {
            hold(self.events, step.event, 1);
            step.before.into_iter().for_each(|before| self.hold(before, 1));
        }
    }

    pub fn ending_at<'a>(&'a self, last: Option<StepId>, shape: &'a Shape<T>) -> Earlier<'a, T> {
        Earlier { events: self.events, steps: self.steps, last, shape }
    }
}

/// The events that a partial match has taken before the one that a condition is asked about.
///
/// A stage that has taken none, or that the pattern lacks, has no events. Allow for that: a
/// condition may also be asked about the very event that the stage before it is taking.
pub struct Earlier<'a, T> {
    events: &'a Pool<T>,
    steps: &'a Pool<Step>,
    last: Option<StepId>,
    shape: &'a Shape<T>,
}

impl<'a, T> Earlier<'a, T> {
    /// The events of `stage`, oldest first.
    pub fn events(&self, stage: &str) -> impl DoubleEndedIterator<Item = &'a T> + use<'a, T> {
        let events: SmallVec<_, 8> = self.steps_of(stage).map(|it| self.event(it)).collect();
        events.into_iter().rev()
    }

    /// The oldest event of `stage`.
    pub fn first(&self, stage: &str) -> Option<&'a T> {
        self.steps_of(stage).last().map(|step| self.event(step))
    }

    /// The newest event of `stage`. It looks no further back than that.
    pub fn last(&self, stage: &str) -> Option<&'a T> {
        self.steps_of(stage).next().map(|step| self.event(step))
    }

    pub(super) fn event(&self, step: Step) -> &'a T {
        &held(self.events, step.event).value
    }

    /// Newest first.
    pub(super) fn steps(&self) -> impl Iterator<Item = Step> {
        let step = |id: Option<StepId>| id.map(|id| held(self.steps, id).value);
        std::iter::successors(step(self.last), move |it| step(it.before))
    }

    /// Newest first.
    pub(super) fn steps_of(&self, stage: &str) -> impl Iterator<Item = Step> {
        let index = self.shape.index_of(stage).map_or(u32::MAX, |index| index as u32);
        self.steps().skip_while(move |it| it.stage > index).take_while(move |it| it.stage == index)
    }
}
