//! Operators that go by event time, and so have a stream of late records.

use super::keyed::{keyed_by, states_of};
use super::{Keyed, Stream};
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::metrics::Role;
use crate::operators::keyed::{KeyedLogic, KeyedStage};
use crate::runtime::{Errands, Output, Setup, Stage, staged};
use std::sync::Arc;
use swiftrill_state::Key;

/// An operator's results, and the records that came too late for it. Each stream can be taken
/// once, and cloned.
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct WithLate<U, T> {
    pub(super) results: Stream<U>,
    pub(super) late: Stream<T>,
}

impl<U, T> WithLate<U, T> {
    /// The results.
    pub fn results(&self) -> Stream<U> {
        self.results.alias()
    }

    /// The late records. Whether or not this stream is taken,
    /// [`Report::late_records`](crate::Report::late_records) counts them.
    pub fn late(&self) -> Stream<T> {
        self.late.alias()
    }
}

impl<T> Stream<T> {
    pub(super) fn require_time(&self, label: &str) {
        if !self.has_time {
            self.graph
                .mistake(format!("{label} needs timestamps, but no `event_time` comes before it"));
        }
    }
}

impl<T: Send + 'static> Stream<T> {
    /// Adds the operator `name`, which errors call `label`.
    pub(super) fn with_late<U: 'static, Late: 'static, S>(
        self,
        name: &str,
        label: &str,
        states: Vec<StateSpec>,
        mut stage: impl FnMut(&mut S::Out, &Setup<'_>) -> Result<S, BoxError> + Send + 'static,
    ) -> WithLate<U, Late>
    where
        S: Stage<In = T, Out = (Output<U>, Output<Late>)>,
    {
        self.graph.claim(name);
        let port = self.graph.port().carrying(Role::Late);
        let late = self.beside(port.clone()).named(&format!("{name}.late"));
        let results = self.then(label, states, move |input, results, setup| {
            let mut out = (results, setup.output(&port));
            Ok(staged(input, stage(&mut out, setup)?, out))
        });
        WithLate { results: results.named(name), late }
    }
}

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    /// Adds an operator whose cell has these `parts`, stored under these `settings`.
    pub(super) fn with_late_output<U: 'static, Late: 'static, L>(
        self,
        name: &str,
        parts: &[&str],
        settings: &str,
        logic: L,
    ) -> WithLate<U, Late>
    where
        L: KeyedLogic<K, T, Out = (Output<U>, Output<Late>)> + Clone + Send,
    {
        let errands = self.stream.errands(name);
        self.answering_with_late(name, parts, settings, logic, errands)
    }

    /// The same, for an operator that runs these `errands`.
    pub(super) fn answering_with_late<U: 'static, Late: 'static, L>(
        self,
        name: &str,
        parts: &[&str],
        settings: &str,
        logic: L,
        errands: Arc<Errands>,
    ) -> WithLate<U, Late>
    where
        L: KeyedLogic<K, T, Out = (Output<U>, Output<Late>)> + Clone + Send,
    {
        let states = keyed_by::<K>(states_of::<L::Cell>(name, parts, settings));
        let label = format!("operator `{name}`");
        self.stream.require_time(&label);
        self.routed().with_late(name, &label, states, move |out, setup| {
            Ok(KeyedStage::new(logic.clone(), out, setup)?.answering(&errands, setup))
        })
    }
}
