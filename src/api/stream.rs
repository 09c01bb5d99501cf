//! A stream, and what can be done with one that has no key.

use super::graph::Graph;
use super::lineage::Lineage;
use super::offer::Offer;
use super::process::SideOutputs;
use super::{Connected, Keyed, Windowed};
use crate::checkpoint::StateSpec;
use crate::connectors::{Collected, Sink};
use crate::error::BoxError;
use crate::operators::filter::Filter;
use crate::operators::flat_map::FlatMap;
use crate::operators::sink::Writing;
use crate::operators::transform::Transform;
use crate::operators::window::{Firings, Windows};
use crate::runtime::{
    Build, ChainId, Exchange, Gate, Input, Node, Outbox, Output, Port, Setup, Stage, staged,
};
use crate::time::Timestamp;
use std::fmt::Debug;
use std::io::Write;
use std::sync::{Arc, Mutex};
use swiftrill_state::{Key, Layout, StateInfo};

/// A stream of records, spread over the job's workers.
///
/// Records stay on their worker, in order, until a [`key_by`](Self::key_by) or another exchange,
/// such as [`rebalance`](Self::rebalance). Every worker runs a clone of each closure. To use a stream twice, clone it.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// let lengths = job
///     .iter("lines", ["a swift", "little rill"])
///     .flat_map(|line| line.split(' '))
///     .map(str::len)
///     .filter(|length| *length > 1)
///     .collect();
/// job.run()?;
/// assert_eq!(lengths.take(), [5, 6, 4]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct Stream<T> {
    pub(super) graph: Graph,
    port: Port<T>,
    /// The name of the nearest named operator upstream, after which unnamed ones are called.
    pub(super) origin: Arc<str>,
    pub(super) has_time: bool,
    /// Of the nearest window upstream.
    pub(super) firings: Option<Arc<Firings>>,
    pub(super) lineage: Lineage,
    /// For the output of a process function.
    pub(super) sides: Option<SideOutputs>,
    /// For the output of an operator that can be queried.
    pub(super) offer: Option<Offer>,
}

impl<T: Clone> Clone for Stream<T> {
    fn clone(&self) -> Self {
        self.port.allow_fan_out(T::clone);
        self.alias()
    }
}

impl<T> Stream<T> {
    pub(super) fn new(graph: Graph, port: Port<T>, origin: &str, lineage: Lineage) -> Self {
        let (origin, sides, offer) = (origin.into(), None, None);
        Stream { graph, port, origin, has_time: false, firings: None, lineage, sides, offer }
    }

    /// Another handle on the stream. Only one can be consumed, unless the stream was cloned.
    pub(super) fn alias(&self) -> Self {
        Stream {
            sides: self.sides.clone(),
            offer: self.offer.clone(),
            ..self.beside(self.port.clone())
        }
    }

    /// A stream that follows from this one.
    pub(super) fn beside<U>(&self, port: Port<U>) -> Stream<U> {
        let stream = Stream::new(self.graph.clone(), port, &self.origin, self.lineage.clone());
        Stream { has_time: self.has_time, firings: self.firings.clone(), ..stream }
    }

    pub(super) fn named(self, origin: &str) -> Self {
        Stream { origin: origin.into(), ..self }
    }

    /// The port, for an operator that is about to read it.
    pub(super) fn consume(&self) -> Port<T> {
        if !self.port.add_consumer() {
            let origin = &self.origin;
            self.graph.mistake(format!(
                "an output of `{origin}` is taken twice: take it once, and clone it"
            ));
        }
        self.port.clone()
    }

    /// Adds an operator beside this stream. Its ports come from `consume` and `beside`.
    pub(super) fn node(
        &self,
        label: &str,
        states: Vec<StateSpec>,
        factory: impl FnMut(&mut Setup<'_>) -> Build + Send + 'static,
    ) {
        let mut node = Node::new(label, self.lineage.chain, states, factory);
        node.is_live = self.lineage.is_live;
        self.graph.add(node);
    }

    pub(super) fn label(&self, operator: &str) -> String {
        format!("the {operator} after `{}`", self.origin)
    }
}

impl<K: Key, M> Stream<(K, M)> {
    /// For the output of an exchange by key.
    pub(super) fn sampling_keys(self) -> Self {
        self.port.sample_keys();
        self
    }
}

impl<T: Send + 'static> Stream<T> {
    /// Adds an operator with one input and one output.
    pub(super) fn then<U: 'static>(
        self,
        label: &str,
        states: Vec<StateSpec>,
        mut build: impl FnMut(Input<T>, Output<U>, &mut Setup<'_>) -> Build + Send + 'static,
    ) -> Stream<U> {
        let (from, to) = (self.consume(), self.graph.port());
        let next = self.beside(to.clone());
        self.node(label, states, move |setup| build(setup.input(&from), setup.output(&to), setup));
        next
    }

    /// Adds an exchange between the workers, with `sender` in front of it.
    pub(super) fn exchange<M: Send + 'static, S: Stage<In = T, Out = Outbox<M>>>(
        self,
        label: &str,
        sender: impl FnMut(&Setup<'_>) -> Result<S, BoxError> + Send + 'static,
    ) -> Stream<M> {
        let chain = self.graph.chain();
        self.exchange_into(chain, label, sender)
    }

    /// The same, to the workers of `chain`.
    pub(super) fn exchange_into<M: Send + 'static, S: Stage<In = T, Out = Outbox<M>>>(
        self,
        chain: ChainId,
        label: &str,
        mut sender: impl FnMut(&Setup<'_>) -> Result<S, BoxError> + Send + 'static,
    ) -> Stream<M> {
        let (from, to) = (self.consume(), self.graph.port());
        let exchange = Exchange { id: self.graph.id(), from: self.lineage.chain, to: chain };
        let mut next = self.beside(to.clone());
        (next.lineage.chain, next.lineage.has_partitions) = (chain, false);
        let port = to.clone();
        self.node(label, Vec::new(), move |setup| {
            Ok(staged(setup.input(&from), sender(setup)?, setup.outbox(exchange, &port)?))
        });
        let mut gate = Node::new(label, chain, Vec::new(), move |setup| {
            Ok(Box::new(Gate::of_exchange(setup.inlets(exchange)?, setup.output(&to), setup)?))
        });
        gate.gate_of = Some(exchange);
        self.graph.add(gate);
        next
    }

    fn transform<U: 'static>(
        self,
        operator: &str,
        function: impl FnMut(T, Timestamp) -> Result<Option<U>, BoxError> + Clone + Send + 'static,
    ) -> Stream<U> {
        let label = self.label(operator);
        self.then(&label, Vec::new(), move |input, out, _| {
            Ok(staged(input, Transform::new(function.clone()), out))
        })
    }

    /// Names this point of the stream. Errors call the operators after it by that name.
    pub fn name(self, name: &str) -> Self {
        self.graph.claim(name);
        self.named(name)
    }

    /// Replaces each record.
    pub fn map<U: Send + 'static>(
        self,
        mut map: impl FnMut(T) -> U + Clone + Send + 'static,
    ) -> Stream<U> {
        self.transform("map", move |record, _| Ok(Some(map(record))))
    }

    /// Replaces each record. An error fails the job, unless it goes to the
    /// [dead letters](Self::with_dead_letters).
    pub fn try_map<U: Send + 'static, E: Into<BoxError>>(
        self,
        mut map: impl FnMut(T) -> Result<U, E> + Clone + Send + 'static,
    ) -> Stream<U> {
        self.transform("try_map", move |record, _| map(record).map(Some).map_err(Into::into))
    }

    /// Keeps the records that `keep` accepts.
    pub fn filter(self, mut keep: impl FnMut(&T) -> bool + Clone + Send + 'static) -> Stream<T> {
        self.keeping("filter", move |record| Ok(keep(record)))
    }

    /// Like [`filter`](Self::filter). An error fails the job.
    pub fn try_filter<E: Into<BoxError>>(
        self,
        mut keep: impl FnMut(&T) -> Result<bool, E> + Clone + Send + 'static,
    ) -> Stream<T> {
        self.keeping("try_filter", move |record| keep(record).map_err(Into::into))
    }

    fn keeping(
        self,
        operator: &str,
        keep: impl FnMut(&T) -> Result<bool, BoxError> + Clone + Send + 'static,
    ) -> Stream<T> {
        let label = self.label(operator);
        self.then(&label, Vec::new(), move |input, out, _| {
            Ok(staged(input, Filter::new(keep.clone()), out))
        })
    }

    /// Replaces or drops each record.
    pub fn filter_map<U: Send + 'static>(
        self,
        mut map: impl FnMut(T) -> Option<U> + Clone + Send + 'static,
    ) -> Stream<U> {
        self.transform("filter_map", move |record, _| Ok(map(record)))
    }

    /// Replaces each record with any number. They are drawn only as fast as the job takes them.
    /// A checkpoint or a stop waits for the iterator in hand to end.
    pub fn flat_map<I>(self, expand: impl FnMut(T) -> I + Clone + Send + 'static) -> Stream<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        let label = self.label("flat_map");
        self.then(&label, Vec::new(), move |input, out, _| {
            Ok(staged(input, FlatMap::new(expand.clone()), out))
        })
    }

    /// Like [`flat_map`](Self::flat_map). An error fails the job.
    pub fn try_flat_map<I: IntoIterator<Item: Send> + Send + 'static, E: Into<BoxError>>(
        self,
        mut expand: impl FnMut(T) -> Result<I, E> + Clone + Send + 'static,
    ) -> Stream<I::Item> {
        self.transform("try_flat_map", move |record, _| {
            expand(record).map(Some).map_err(Into::into)
        })
        .flat_map(|items| items)
    }

    /// Pairs each record with its event time, which is [`Timestamp::MIN`] if it has none.
    pub fn with_time(self) -> Stream<(Timestamp, T)> {
        self.transform("with_time", |record, time| Ok(Some((time, record))))
    }

    /// Groups the records by a key. All records of a key go to one worker, in the order in which
    /// each sending worker had them.
    pub fn key_by<K: Key>(self, key: impl FnMut(&T) -> K + Clone + Send + 'static) -> Keyed<K, T> {
        Keyed::new(self, Box::new(key))
    }

    /// Windows over the whole stream, under the key `()`.
    pub fn window_all(self, windows: impl Into<Windows<T>>) -> Windowed<(), T> {
        self.key_by(|_| ()).window(windows)
    }

    /// Brings two streams together, whatever their types.
    pub fn connect<U: Send + 'static>(self, other: Stream<U>) -> Connected<T, U> {
        Connected::new(self, other)
    }

    /// Calls `each` on the worker, as soon as a record is there.
    ///
    /// After a crash it is called again for the records since the last checkpoint. For output that
    /// must appear once, use a [`sink`](Self::sink). A [re-execution](crate::offline::Rerun) or a
    /// backtest calls it only on request.
    pub fn for_each(self, each: impl FnMut(T) + Clone + Send + 'static) {
        self.for_callback().call(each);
    }

    /// The stream, or none of it in an offline run that calls no callbacks.
    pub(super) fn for_callback(self) -> Self {
        let is_muted = self.graph.stand_ins().is_some_and(|it| !it.calls_back);
        if is_muted { self.filter(|_| false) } else { self }
    }

    fn call(self, mut each: impl FnMut(T) + Clone + Send + 'static) {
        drop(self.transform("for_each", move |record, _| {
            each(record);
            Ok(None::<()>)
        }));
    }

    /// Like [`for_each`](Self::for_each). An error fails the job.
    pub fn try_for_each<E: Into<BoxError>>(
        self,
        mut each: impl FnMut(T) -> Result<(), E> + Clone + Send + 'static,
    ) {
        drop(self.for_callback().transform("try_for_each", move |record, _| {
            each(record).map(|()| None::<()>).map_err(Into::into)
        }));
    }

    /// Prints each record on a line of standard output.
    pub fn print(self)
    where
        T: Debug,
    {
        drop(self.transform("print", |record, _| {
            writeln!(std::io::stdout(), "{record:?}")?;
            Ok(None::<()>)
        }));
    }

    /// Gathers the records in memory.
    pub fn collect(self) -> Collected<T> {
        let collected = Collected::new();
        let handle = collected.clone();
        self.call(move |record| collected.push(record));
        handle
    }

    /// Writes to a [`Sink`], whose output commits with the checkpoints.
    pub fn sink<S: Sink<T>>(self, name: &str, sink: S) {
        self.graph.claim(name);
        let sink = Arc::new(Mutex::new(sink));
        let states = vec![StateSpec::kept(name, StateInfo::RECEIPTS, Layout::of::<S::Receipt>())];
        let tap = self.graph.stand_ins().map(|it| it.for_sink::<T>(name));
        drop(self.then(&format!("sink `{name}`"), states, move |input, out, setup| {
            Ok(match &tap {
                Some(tap) => staged(input, tap.clone(), out),
                None => staged(input, Writing::open(&sink, setup)?, out),
            })
        }));
    }
}
