//! Process functions, with a key or without, and their side outputs.

use super::keyed::{keyed_by, states_of};
use super::offer::Offer;
use super::{Keyed, Stream};
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::metrics::Role;
use crate::operators::context::ProcessOut;
use crate::operators::keyed::{KeyedStage, ShowState};
use crate::operators::process::{Context, KeyedProcess, ProcessFn, Processing, State};
use crate::operators::side_output::{OutputTag, Sides};
use crate::operators::ttl::Sweeping;
use crate::operators::unkeyed::{Process, StatelessFn, Unkeyed};
use crate::runtime::{Errands, Setup, Stage, lock, staged};
use crate::time::{EventTime, ProcessingTime, TimeDomain};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use swiftrill_state::{Key, Layout};

type Connect = dyn Fn(&mut Sides, &mut Setup<'_>) + Send;

/// The side outputs that have been taken from a process function, by name.
pub(super) type SideOutputs = Arc<Mutex<Vec<(&'static str, Box<Connect>)>>>;

pub(super) fn is_timers(state: &StateSpec) -> bool {
    [EventTime::KIND, ProcessingTime::KIND].contains(&state.kind)
}

impl<T: Send + 'static> Stream<T> {
    /// Adds the operator of a process function.
    pub(super) fn with_sides<U: 'static, S: Stage<In = T, Out = ProcessOut<U>>>(
        self,
        label: &str,
        states: Vec<StateSpec>,
        mut stage: impl FnMut(&mut S::Out, &mut Setup<'_>) -> Result<S, BoxError> + Send + 'static,
    ) -> Stream<U> {
        let taken = SideOutputs::default();
        let wanted = Arc::clone(&taken);
        let mut output = self.then(label, states, move |input, main, setup| {
            let mut out = (main, Sides::default());
            lock(&wanted).iter().for_each(|(_, connect)| connect(&mut out.1, setup));
            Ok(staged(input, stage(&mut out, setup)?, out))
        });
        output.sides = Some(taken);
        output
    }

    /// The states of a function's cell `S`. `constant` is where its `parts` are named.
    pub(super) fn declare<S: State>(
        &self,
        name: &str,
        constant: &str,
        parts: &[&str],
    ) -> Vec<StateSpec> {
        let (graph, states) = (&self.graph, states_of::<S>(name, parts, ""));
        let is_fit =
            |part: &&str| !part.is_empty() && graph.claim_derived(&format!("{name}.{part}"));
        let named = S::PARTS - S::EXPIRING;
        if parts.len() != named || !parts.iter().all(is_fit) {
            graph.mistake(format!(
                "the state of `{name}` has {named} part(s), so its {constant} must be as many \
                 different names, and they are {parts:?}"
            ));
        }
        let count = |kind| states.iter().filter(|state| state.kind == kind).count();
        match (count(EventTime::KIND), count(ProcessingTime::KIND)) {
            (2.., _) => graph.mistake(format!("the state of `{name}` has `Timers` more than once")),
            (_, 2..) => {
                graph.mistake(format!(
                    "the state of `{name}` has `ProcessingTimers` more than once"
                ));
            }
            (1, _) if !self.has_time => {
                graph.mistake(format!("`{name}` has timers, but no `event_time` comes before it"));
            }
            _ => {}
        }
        states
    }

    /// Runs a [`Process`] function, with its operator state.
    pub fn process<P: Process<T>>(self, name: &str, process: P) -> Stream<P::Output> {
        self.graph.claim(name);
        let states = vec![StateSpec::new(name, "operator list", Layout::of::<P::Item>())];
        let output = self.with_sides(&format!("operator `{name}`"), states, move |_, setup| {
            Ok(Unkeyed::new(process.clone(), Some(setup.states[0]), setup)?)
        });
        output.named(name)
    }

    /// Runs a closure as a process function with no state. See [`OutputTag`] for an example.
    pub fn process_fn<U: Send + 'static>(
        self,
        on_record: impl FnMut(T, &mut Context<'_, (), U>) -> Result<(), BoxError>
        + Clone
        + Send
        + 'static,
    ) -> Stream<U> {
        let label = self.label("process_fn");
        self.with_sides(&label, Vec::new(), move |_, setup| {
            Ok(Unkeyed::new(StatelessFn(on_record.clone(), PhantomData), None, setup)?)
        })
    }

    /// What the process function that makes this stream [emits to](Context::emit_to) `tag`. It can
    /// be taken once, and cloned.
    pub fn side_output<S: Send + 'static>(&self, tag: OutputTag<S>) -> Stream<S> {
        let (port, origin, name) = (self.graph.port().carrying(Role::Side), &self.origin, tag.name);
        let side = self.beside(port.clone()).named(&format!("{origin}.{name}"));
        match self.sides.as_deref().map(lock) {
            None => self.graph.mistake(format!(
                "the side output `{name}` after `{origin}` is not taken straight from a process function"
            )),
            Some(taken) if taken.iter().any(|(other, _)| *other == name) => self.graph.mistake(
                format!("the side output `{name}` of `{origin}` is taken twice: take it once, and clone it"),
            ),
            Some(mut taken) => {
                taken.push((name, Box::new(move |sides, setup| sides.add(tag, setup.output(&port)))));
            }
        }
        side
    }
}

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    /// `offer` makes the query from the way to the function's state.
    pub(super) fn run_process<P: KeyedProcess<K, T>>(
        mut self,
        name: &str,
        mut states: Vec<StateSpec>,
        process: P,
        offer: impl FnOnce(&Arc<Errands>, ShowState<K, P, P::State>) -> Offer,
    ) -> Stream<P::Output> {
        self.stream.graph.claim(name);
        let label = format!("operator `{name}`");
        let ttls = self.take_ttls(name, &mut states);
        let states = keyed_by::<K>(states);
        let errands = self.stream.errands(name);
        let output = if const { P::State::EXPIRING == 0 } {
            let offer = offer(&errands, KeyedStage::<K, T, Processing<P>>::show_state);
            self.routed()
                .with_sides(&label, states, move |out, setup| {
                    let logic = Processing::new(process.clone(), &setup.host);
                    Ok(KeyedStage::new(logic, out, setup)?.answering(&errands, setup))
                })
                .offering(offer)
        } else {
            let offer = offer(&errands, KeyedStage::<K, T, Sweeping<P>>::show_state);
            self.routed()
                .with_sides(&label, states, move |out, setup| {
                    let logic = Sweeping::new(process.clone(), &ttls, &setup.host);
                    Ok(KeyedStage::new(logic, out, setup)?.answering(&errands, setup))
                })
                .offering(offer)
        };
        output.named(name)
    }

    /// Runs a [`KeyedProcess`] function, with its state and timers for each key.
    pub fn process<P: KeyedProcess<K, T>>(self, name: &str, process: P) -> Stream<P::Output> {
        let states = self.stream.declare::<P::State>(name, "STATE_NAMES", P::STATE_NAMES);
        self.run_process(name, states, process, Offer::of_state)
    }

    /// Runs a closure as a process function, with one piece of state and no timers. See
    /// [`Connected`](crate::Connected) for an example.
    pub fn process_fn<S: State, U: Send + 'static>(
        self,
        name: &str,
        on_record: impl FnMut(T, &mut S, &mut Context<'_, K, U>) -> Result<(), BoxError>
        + Clone
        + Send
        + 'static,
    ) -> Stream<U> {
        if S::PARTS - S::EXPIRING > 1 || states_of::<S>(name, &[""], "").iter().any(is_timers) {
            self.stream.graph.mistake(format!(
                "a closure cannot name several states or handle timers: implement `KeyedProcess` \
                 for `{name}`"
            ));
            return self.run_process(name, Vec::new(), ProcessFn::new(on_record), Offer::of_state);
        }
        self.process(name, ProcessFn::new(on_record))
    }
}
