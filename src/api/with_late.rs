//! Keyed operators that go by event time, and so have a stream of late records.

use super::keyed::states_of;
use super::{Keyed, Stream};
use crate::operators::keyed::{KeyedLogic, KeyedStage};
use crate::runtime::{Output, staged};
use swiftrill_state::Key;

/// An operator's results, and the records that came too late for it. Each stream can be taken
/// once, and cloned.
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct WithLate<U, T> {
    results: Stream<U>,
    late: Stream<T>,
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
    pub(super) fn require_time(&self, name: &str) {
        if !self.has_time {
            self.graph
                .mistake(format!("`{name}` needs timestamps, but no `event_time` comes before it"));
        }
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
        self.stream.graph.claim(name);
        self.stream.require_time(name);
        let input = self.routed();
        let (from, results, late) = (input.consume(), input.graph.port(), input.graph.port());
        let outputs = WithLate {
            results: input.beside(results.clone()).named(name),
            late: input.beside(late.clone()).named(&format!("{name}.late")),
        };
        let states = states_of::<L::Cell>(name, parts, settings);
        input.node(&format!("operator `{name}`"), states, move |setup| {
            let mut out = (setup.output(&results), setup.output(&late));
            Ok(staged(setup.input(&from), KeyedStage::new(logic.clone(), &mut out, setup)?, out))
        });
        outputs
    }
}
