//! Adding a pushed input to a job.

use super::lineage::Lineage;
use super::{Job, Stream};
use crate::checkpoint::{Declared, Role, StateSpec};
use crate::connectors::{Ingress, Input, InputOptions, Request, Requester};
use crate::operators::{intake, source};
use crate::runtime::lock;
use std::sync::Arc;
use swiftrill_state::{Layout, StateInfo};

const MOST_CAPACITY: usize = 1 << 24;

impl Job {
    /// A stream of the records that are pushed into the handle. It is one partition.
    ///
    /// `options` is a name, or [`InputOptions`]. With a state directory the records are journalled,
    /// and after a crash the job goes through those since its last checkpoint again.
    pub fn input<T: Send + 'static>(
        &self,
        options: impl Into<InputOptions<T>>,
    ) -> (Input<T>, Stream<T>) {
        let InputOptions { name, capacity, codec, idempotency } = options.into();
        let graph = &self.graph;
        graph.claim(&name);
        let is_fit = (1..=MOST_CAPACITY).contains(&capacity);
        if !is_fit {
            graph.mistake(format!(
                "the input `{name}` has a capacity of {capacity}, and can have 1 to {MOST_CAPACITY}"
            ));
        }
        let layout = Layout::of::<u64>().inside(source::KEPT_POSITION);
        let mut states = vec![StateSpec::kept(&name, "source", layout)];
        if let Some(idempotency) = &idempotency {
            states.push(StateSpec::new(format!("{name}.keys"), "window values", Layout::default()));
            if idempotency.horizon.is_zero() {
                graph.mistake(format!("the idempotency keys of `{name}` have a horizon of zero"));
            }
        }
        let events = codec.as_ref().map(|codec| {
            StateSpec::new(format!("{name}{}", Declared::EVENTS), StateInfo::JOURNAL, codec.layout)
        });
        let (port, lineage) = (graph.port(), Lineage::of_source(graph.chain(), true));
        let pulse = Arc::clone(&lineage.sources[0]);
        lock(&pulse).is_journalled = codec.is_some();
        let ingress = graph.add_input(&pulse, |number| {
            let (capacity, journalled) =
                (if is_fit { capacity } else { 1 }, codec.map(|it| (number, it)));
            let ingress = Arc::new(Ingress::new(capacity, &self.journal, journalled));
            (Declared { entrance: Arc::clone(&ingress) as _, events, role: Role::Plain }, ingress)
        });
        let (input, stream) =
            (Input::new(&ingress), Stream::new(graph.clone(), port.clone(), &name, lineage));
        stream.node(&format!("source `{name}`"), states, move |setup| {
            let pulse = *lock(&pulse);
            intake::build(&ingress, idempotency.as_ref(), pulse, &port, setup)
        });
        (input, stream)
    }

    /// An [`input`](Self::input) with [no journal](InputOptions::volatile), whose records need no
    /// serde.
    pub fn volatile_input<T: Send + 'static>(&self, name: &str) -> (Input<T>, Stream<T>) {
        self.input(InputOptions::volatile(name))
    }

    /// An [`input`](Self::input) of events `T`, each of which waits for the job's reply `R`.
    pub fn requests<T: Send + 'static, R: Send + 'static>(
        &self,
        options: impl Into<InputOptions<T>>,
    ) -> (Requester<T, R>, Stream<Request<T, R>>) {
        let (input, stream) = self.input(options.into().for_requests());
        (Requester::new(input), stream)
    }
}
