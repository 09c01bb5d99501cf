//! The tests that decide whether an event fits a stage.

use super::Earlier;
use std::sync::Arc;

type OfEvent<T> = dyn Fn(&T) -> bool + Send + Sync;
type OfHistory<T> = dyn Fn(&T, &Earlier<'_, T>) -> bool + Send + Sync;

#[derive(Clone)]
pub(super) enum Test<T> {
    Simple(Arc<OfEvent<T>>),
    Iterative(Arc<OfHistory<T>>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Join {
    And,
    Or,
}

/// Tests, each joined to the result of all those before it. With none, every event passes.
#[derive(Clone)]
pub(super) struct Condition<T>(Vec<(Join, Test<T>)>);

impl<T> Condition<T> {
    pub fn new() -> Self {
        Condition(Vec::new())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, join: Join, test: Test<T>) {
        self.0.push((if self.is_empty() { Join::And } else { join }, test));
    }

    /// There is no answer if it depends on the `earlier` events and they are not given.
    pub fn decide(&self, event: &T, earlier: Option<&Earlier<'_, T>>) -> Option<bool> {
        self.0.iter().try_fold(true, |so_far, (join, test)| match test {
            _ if so_far == (*join == Join::Or) => Some(so_far),
            Test::Simple(test) => Some(test(event)),
            Test::Iterative(test) => Some(test(event, earlier?)),
        })
    }
}
