//! A stream with a key, and the operators that keep state for each key.

use super::{CountWindowed, SlidingCountWindowed, Stream, Windowed};
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::operators::key_by::{KeyBy, KeyFunction, Keys};
use crate::operators::keyed::{KeyedLogic, KeyedStage};
use crate::operators::process::{Context, KeyedProcess, Process, ProcessFn, State};
use crate::operators::window::Windows;
use crate::operators::{Aggregate, Summable, beats, rolling, sum};
use crate::runtime::{Output, staged};
use crate::time::Timers;
use std::cmp::Ordering;
use swiftrill_state::{Cell, Key, Stored};

/// A stream whose records are grouped by a key.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new().workers(1));
/// let best = job
///     .iter("bids", [('a', 3), ('b', 1), ('a', 2), ('a', 5)])
///     .key_by(|bid| bid.0)
///     .max_by("best", |bid| bid.1)
///     .collect();
/// job.run()?;
/// assert_eq!(best.take(), [('a', 3), ('b', 1), ('a', 3), ('a', 5)]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct Keyed<K, T> {
    pub(super) stream: Stream<T>,
    pub(super) key: Box<dyn KeyFunction<T, K>>,
}

impl<K, T: Clone> Clone for Keyed<K, T> {
    fn clone(&self) -> Self {
        Keyed { stream: self.stream.clone(), key: self.key.duplicate() }
    }
}

/// The states of a cell, each called `name.part`, or just `name` for an empty part.
pub(super) fn states_of<C: Cell>(name: &str, parts: &[&str], settings: &str) -> Vec<StateSpec> {
    let mut kinds = Vec::new();
    C::kinds(&mut kinds);
    let full_name =
        |part: &&str| if part.is_empty() { name.into() } else { format!("{name}.{part}") };
    let spec = |(name, kind)| StateSpec { name, kind, settings: settings.into() };
    parts.iter().map(full_name).zip(kinds).map(spec).collect()
}

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    pub(super) fn new(stream: Stream<T>, key: Box<dyn KeyFunction<T, K>>) -> Self {
        Keyed { stream, key }
    }

    /// Each record on the worker that owns its key.
    pub(super) fn routed(self) -> Stream<(K, T)> {
        let (label, key) = (self.stream.label("key_by"), self.key);
        self.stream.exchange(&label, move |_| Ok(KeyBy::new(Keys::new(&*key))))
    }

    /// Adds an operator with one output and a cell for each key.
    pub(super) fn with_logic<U: 'static, L: KeyedLogic<K, T, Out = Output<U>>>(
        self,
        name: &str,
        states: Vec<StateSpec>,
        mut logic: impl FnMut() -> L + Send + 'static,
    ) -> Stream<U> {
        self.stream.graph.claim(name);
        let stream = self.routed().then(
            &format!("operator `{name}`"),
            states,
            move |input, mut out, setup| {
                Ok(staged(input, KeyedStage::new(logic(), &mut out, setup)?, out))
            },
        );
        stream.named(name)
    }

    /// Runs a process function whose state has one part, under the operator's own name.
    fn rolling<P: KeyedProcess<K, T>>(self, name: &str, process: P) -> Stream<P::Output> {
        self.with_logic(name, states_of::<P::State>(name, &[""], ""), move || {
            Process::new(process.clone())
        })
    }

    /// Runs a [`KeyedProcess`] function, with its state and timers for each key.
    pub fn process<P: KeyedProcess<K, T>>(self, name: &str, process: P) -> Stream<P::Output> {
        let (graph, parts) = (&self.stream.graph, P::STATE_NAMES);
        let states = states_of::<P::State>(name, parts, "");
        let is_fit =
            |part: &&str| !part.is_empty() && graph.claim_derived(&format!("{name}.{part}"));
        if parts.len() != P::State::PARTS || !parts.iter().all(is_fit) {
            let count = P::State::PARTS;
            graph.mistake(format!(
                "the state of `{name}` has {count} part(s), so its STATE_NAMES must be as many \
                 different names, and they are {parts:?}"
            ));
        }
        match states.iter().filter(|state| state.kind == Timers::KIND).count() {
            0 => {}
            1 if self.stream.has_time => {}
            1 => graph.mistake(format!("`{name}` has timers, but no `event_time` comes before it")),
            _ => graph.mistake(format!("the state of `{name}` has `Timers` more than once")),
        }
        self.with_logic(name, states, move || Process::new(process.clone()))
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
        let mut kinds = Vec::new();
        S::kinds(&mut kinds);
        if kinds.len() > 1 || kinds.contains(&Timers::KIND) {
            self.stream.graph.mistake(format!(
                "a closure cannot name several states or handle timers: implement `KeyedProcess` \
                 for `{name}`"
            ));
            return self.rolling(name, ProcessFn::new(on_record));
        }
        self.process(name, ProcessFn::new(on_record))
    }

    /// For each record, emits its key's aggregate so far.
    pub fn aggregate<A: Aggregate<T>>(self, name: &str, aggregate: A) -> Stream<(K, A::Output)> {
        self.rolling(name, rolling::aggregate(aggregate))
    }

    /// For each record, emits its key's [`sum`] so far.
    pub fn sum<N: Summable>(
        self,
        name: &str,
        number: impl Fn(&T) -> N + Clone + Send + 'static,
    ) -> Stream<(K, N)> {
        self.aggregate(name, sum(number))
    }

    /// Event-time windows for each key.
    pub fn window(self, windows: impl Into<Windows<T>>) -> Windowed<K, T> {
        Windowed::new(self, windows.into())
    }

    /// Windows of `size` records of a key, back to back. An incomplete last one never fires.
    pub fn count_window(self, size: u64) -> CountWindowed<K, T> {
        CountWindowed { keyed: self, size }
    }
}

impl<K: Key, T: Stored + Clone> Keyed<K, T> {
    /// For each record, emits its key's records so far reduced to one: the first as it is, and
    /// then `combine(held, next)`.
    pub fn reduce(
        self,
        name: &str,
        combine: impl FnMut(T, T) -> T + Clone + Send + 'static,
    ) -> Stream<T> {
        self.rolling(name, rolling::reduce(combine))
    }

    /// For each record, emits its key's record with the least `value` so far, the earlier on a tie.
    pub fn min_by<V: PartialOrd>(
        self,
        name: &str,
        value: impl Fn(&T) -> V + Clone + Send + 'static,
    ) -> Stream<T> {
        self.extreme_by(name, value, Ordering::Less)
    }

    /// For each record, emits its key's record with the greatest `value` so far, the earlier on a tie.
    pub fn max_by<V: PartialOrd>(
        self,
        name: &str,
        value: impl Fn(&T) -> V + Clone + Send + 'static,
    ) -> Stream<T> {
        self.extreme_by(name, value, Ordering::Greater)
    }

    fn extreme_by<V: PartialOrd>(
        self,
        name: &str,
        value: impl Fn(&T) -> V + Clone + Send + 'static,
        wanted: Ordering,
    ) -> Stream<T> {
        self.reduce(
            name,
            move |held, next| if beats(&value(&next), &value(&held), wanted) { next } else { held },
        )
    }

    /// On every `slide`-th record of a key, a window of its last `size`, or as many as there are.
    pub fn sliding_count_window(self, size: u64, slide: u64) -> SlidingCountWindowed<K, T> {
        SlidingCountWindowed { keyed: self, size, slide }
    }
}
