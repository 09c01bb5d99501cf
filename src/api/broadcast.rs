//! A stream that every worker hears, and the functions that keep state from one.

use super::keyed::keyed_by;
use super::offer::Offer;
use super::process::is_timers;
use super::{Keyed, Stream};
use crate::checkpoint::{Role, StateSpec};
use crate::error::BoxError;
use crate::operators::broadcast::{BroadcastProcess, KeyedBroadcastProcess, Sharing};
use crate::operators::context::ProcessOut;
use crate::operators::keyed::KeyedStage;
use crate::operators::listening::{Listener, Listening};
use crate::operators::process::{Processing, State};
use crate::operators::ttl::Sweeping;
use crate::operators::unkeyed::Unkeyed;
use crate::runtime::{ChainId, Outbox, Setup, lock};
use std::time::Duration;
use swiftrill_state::Key;

/// A stream whose records all go to every worker, in one order.
///
/// Beside a main stream, in [`Stream::process_with`] or [`Keyed::process_with`], it needs no time
/// and never holds back the watermark. If both come from journalled inputs, each of its records
/// takes effect after all that was pushed before it and before all that is pushed after, also in a
/// replay. Otherwise the order depends on timing, unless it is [loaded first](Self::load_first).
#[derive(Clone)]
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct Broadcast<B> {
    /// It is all on one worker, which gives it its order.
    ordered: Stream<B>,
    loads_first: bool,
}

impl<B: Clone + Send + 'static> Broadcast<B> {
    /// Holds the main stream back, at each start of the job, until this one has ended or its sources
    /// have caught up. For a pushed input that covers what was pushed before the start, unless the
    /// journal gives the order.
    ///
    /// Checkpoints wait too. A stop waits for 30 seconds, and then fails.
    pub fn load_first(self) -> Self {
        self.ordered.lineage.ask_sources(|pulse| {
            pulse.beat_within(Duration::MAX);
            (pulse.is_for_stream, pulse.loads_first) = (true, true);
        });
        Broadcast { loads_first: true, ..self }
    }

    /// A plain stream that has a copy of each record on every worker.
    pub fn into_stream(self) -> Stream<B> {
        let chain = self.ordered.graph.chain();
        self.spread(chain)
    }

    fn spread(self, chain: ChainId) -> Stream<B> {
        self.ordered.route(chain, "broadcast", |_| {
            |time, record: B, out: &mut Outbox<B>| {
                (1..out.workers()).for_each(|worker| out.push(worker, time, record.clone()));
                out.push(0, time, record);
                Ok(())
            }
        })
    }
}

impl<T: Send + 'static> Stream<T> {
    /// Sends every record to every worker.
    pub fn broadcast(self) -> Broadcast<T>
    where
        T: Clone,
    {
        Broadcast { ordered: self.global(), loads_first: false }
    }

    /// Runs a [`BroadcastProcess`] function over this stream, with `broadcast` beside it.
    pub fn process_with<B: Clone + Send + 'static, P: BroadcastProcess<T, B>>(
        self,
        name: &str,
        broadcast: Broadcast<B>,
        process: P,
    ) -> Stream<P::Output> {
        let states = self.declare_shared::<P::Shared>(name, P::SHARED_NAMES);
        self.listen(name, states, broadcast, move |_, setup| {
            Ok(Unkeyed::new(Sharing::new(process.clone()), None, setup)?)
        })
    }

    fn declare_shared<S: State>(&self, name: &str, parts: &[&str]) -> Vec<StateSpec> {
        let states = self.declare::<S>(name, "SHARED_NAMES", parts);
        if states.iter().any(is_timers) {
            self.graph.mistake(format!("the broadcast state of `{name}` has timers"));
        }
        if S::EXPIRING > 0 {
            self.graph.mistake(format!("the broadcast state of `{name}` cannot be `Expiring`"));
        }
        states.into_iter().map(|it| StateSpec { settings: "broadcast".into(), ..it }).collect()
    }

    fn listen<
        B: Clone + Send + 'static,
        U: 'static,
        S: Listener<B, In = T, Out = ProcessOut<U>>,
    >(
        self,
        name: &str,
        states: Vec<StateSpec>,
        broadcast: Broadcast<B>,
        mut stage: impl FnMut(&mut S::Out, &Setup<'_>) -> Result<S, BoxError> + Send + 'static,
    ) -> Stream<U> {
        let (graph, lineage) = (&self.graph, &broadcast.ordered.lineage);
        graph.claim(name);
        if !self.shares_job_with(&broadcast.ordered) {
            return self.beside(graph.port());
        }
        if lineage.in_loop.is_some() {
            graph.mistake(format!("the broadcast to `{name}` comes from inside a loop"));
        }
        let loads_first = broadcast.loads_first;
        if loads_first && lineage.sources.iter().any(|source| self.lineage.has_source(source)) {
            graph.mistake(format!(
                "the broadcast to `{name}` cannot be loaded first, since it shares a source with \
                 the stream that would wait for it"
            ));
        }
        if self.lineage.sources.iter().any(|source| lock(source).is_journalled) {
            for source in &lineage.sources {
                let role = if self.lineage.has_source(source) { Role::Mixed } else { Role::Ruling };
                let pulse = &mut *lock(source);
                pulse.role = pulse.role.max(if pulse.is_journalled { role } else { Role::Plain });
            }
        }
        let heard = broadcast.spread(self.lineage.chain).consume();
        let output = self.with_sides(&format!("operator `{name}`"), states, move |out, setup| {
            Listening::new(stage(out, setup)?, setup.input(&heard), loads_first, setup)
        });
        output.named(name)
    }
}

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    /// Runs a [`KeyedBroadcastProcess`] function over this stream, with `broadcast` beside it.
    pub fn process_with<B: Clone + Send + 'static, P: KeyedBroadcastProcess<K, T, B>>(
        mut self,
        name: &str,
        broadcast: Broadcast<B>,
        process: P,
    ) -> Stream<P::Output> {
        let mut states =
            keyed_by::<K>(self.stream.declare::<P::State>(name, "STATE_NAMES", P::STATE_NAMES));
        let ttls = self.take_ttls(name, &mut states);
        states.extend(self.stream.declare_shared::<P::Shared>(name, P::SHARED_NAMES));
        let errands = self.stream.errands(name);
        if const { P::State::EXPIRING > 0 } {
            let show = KeyedStage::<K, T, Sweeping<Sharing<P, P::Shared, B>>>::show_state;
            let offer = Offer::of_state(&errands, show);
            return self
                .routed()
                .listen(name, states, broadcast, move |out, setup| {
                    let logic = Sweeping::new(Sharing::new(process.clone()), &ttls, &setup.host);
                    Ok(KeyedStage::new(logic, out, setup)?.answering(&errands, setup))
                })
                .offering(offer);
        }
        let show = KeyedStage::<K, T, Processing<Sharing<P, P::Shared, B>>>::show_state;
        let offer = Offer::of_state(&errands, show);
        self.routed()
            .listen(name, states, broadcast, move |out, setup| {
                let logic = Processing::new(Sharing::new(process.clone()), &setup.host);
                Ok(KeyedStage::new(logic, out, setup)?.answering(&errands, setup))
            })
            .offering(offer)
    }
}
