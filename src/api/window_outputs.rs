//! A window operator's place in the graph, and its two outputs.

use super::Stream;
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::operators::window::{WindowOut, WindowResult};
use crate::runtime::{Setup, Stage, staged};
use swiftrill_state::Key;

/// The two streams that a window operator makes. Each can be taken once, and cloned.
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct WindowOutputs<K, V, T> {
    results: Stream<WindowResult<K, V>>,
    late: Stream<T>,
}

impl<K, V, T> WindowOutputs<K, V, T> {
    /// The results of each firing, with the window's last instant as its time.
    pub fn results(&self) -> Stream<WindowResult<K, V>> {
        self.results.alias()
    }

    /// The records that came after all their windows had gone. Whether or not this stream is
    /// taken, [`Report::late_records`](crate::Report::late_records) counts them.
    pub fn late(&self) -> Stream<T> {
        self.late.alias()
    }
}

pub(super) fn label(name: &str) -> String {
    format!("window `{name}`")
}

pub(super) fn add_window<K: Key, V: 'static, T: 'static, S: Stage<Out = WindowOut<K, V, T>>>(
    input: Stream<S::In>,
    name: &str,
    states: Vec<StateSpec>,
    mut stage: impl FnMut(&mut S::Out, &Setup<'_>) -> Result<S, BoxError> + Send + 'static,
) -> WindowOutputs<K, V, T> {
    let graph = &input.graph;
    graph.claim(name);
    let (from, results, late) = (input.consume(), graph.port(), graph.port());
    let outputs = WindowOutputs {
        results: input.beside(results.clone()).named(name),
        late: input.beside(late.clone()).named(&format!("{name}.late")),
    };
    input.node(&label(name), states, move |setup| {
        let mut out = (setup.output(&results), setup.output(&late));
        Ok(staged(setup.input(&from), stage(&mut out, setup)?, out))
    });
    outputs
}
