//! A stream with a key, and the operators that keep state for each key.

use super::offer::Offer;
use super::ttl::Ttls;
use super::{CountWindowed, SlidingCountWindowed, Stream, Windowed};
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::operators::key_by::{KeyBy, KeyFunction, Keys};
use crate::operators::keyed::{KeyedLogic, KeyedStage};
use crate::operators::process::KeyedProcess;
use crate::operators::rolling::{Aggregating, Final, Fold, Forgetting, Reducing, Rolling};
use crate::operators::ttl::{Expiring, STAMPS_KIND, Viewable};
use crate::operators::window::Windows;
use crate::operators::{Aggregate, Summable, beats, sum};
use crate::runtime::{Output, staged};
use crate::time::{Timers, Timestamp};
use std::cmp::Ordering;
use swiftrill_state::{Cell, Key, Stored, ValueState};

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
    pub(super) ttls: Ttls,
}

impl<K, T: Clone> Clone for Keyed<K, T> {
    fn clone(&self) -> Self {
        Keyed { stream: self.stream.clone(), key: self.key.duplicate(), ttls: self.ttls.clone() }
    }
}

/// The states of a cell, each called `name.part`, or just `name` for an empty part. The stamps of
/// one that expires take no part, and add `.ttl` to its name.
pub(super) fn states_of<C: Cell>(name: &str, parts: &[&str], settings: &str) -> Vec<StateSpec> {
    let mut kinds = Vec::new();
    C::kinds(&mut kinds);
    let full_name =
        |part: &&str| if part.is_empty() { name.into() } else { format!("{name}.{part}") };
    let (mut names, mut last) = (parts.iter().map(full_name), String::new());
    let spec = |(part, kind)| {
        last = if kind == STAMPS_KIND { format!("{last}.{kind}") } else { names.next()? };
        Some(StateSpec {
            settings: settings.into(),
            ..StateSpec::new(&last, kind, C::layout(part))
        })
    };
    kinds.into_iter().enumerate().map_while(spec).collect()
}

/// Adds the type of the key to states.
pub(super) fn keyed_by<K: Key>(mut states: Vec<StateSpec>) -> Vec<StateSpec> {
    states.iter_mut().for_each(|state| state.layout = state.layout.keyed_by::<K>());
    states
}

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    pub(super) fn new(stream: Stream<T>, key: Box<dyn KeyFunction<T, K>>) -> Self {
        Keyed { stream, key, ttls: Ttls::default() }
    }

    /// Each record on the worker that owns its key.
    pub(super) fn routed(self) -> Stream<(K, T)> {
        self.ttls.refuse(&self.stream);
        let (label, key) = (self.stream.label("key_by"), self.key);
        self.stream.exchange(&label, move |_| Ok(KeyBy::new(Keys::new(&*key)))).sampling_keys()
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
            keyed_by::<K>(states),
            move |input, mut out, setup| {
                Ok(staged(input, KeyedStage::new(logic(), &mut out, setup)?, out))
            },
        );
        stream.named(name)
    }

    fn rolling<F: Fold<K, T>>(mut self, name: &str, fold: F) -> Stream<F::Output> {
        if self.stream.graph.is_batch() {
            // Each key has one result, over all of its records.
            self.ttls = Ttls::default();
            let states = states_of::<(ValueState<F::Held>, Timers)>(name, &["", "end"], "batch");
            return self.run_fold(name, states, Final(fold), |Final(fold), (held, _), _| {
                held.get().map(|held| fold.value(held))
            });
        }
        if !self.ttls.is_empty() {
            let states = states_of::<Expiring<ValueState<F::Held>>>(name, &[""], "");
            return self.run_fold(
                name,
                states,
                Forgetting(Rolling(fold)),
                |Forgetting(Rolling(fold)), held, expired| {
                    held.view(&mut expired.iter()).0.get().map(|held| fold.value(held))
                },
            );
        }
        let states = states_of::<ValueState<F::Held>>(name, &[""], "");
        self.run_fold(name, states, Rolling(fold), |Rolling(fold), held, _| {
            held.get().map(|held| fold.value(held))
        })
    }

    /// Runs a process function of which a query sees the `value`.
    fn run_fold<P: KeyedProcess<K, T>, V: 'static>(
        self,
        name: &str,
        states: Vec<StateSpec>,
        process: P,
        value: impl Fn(&P, &P::State, &[Timestamp]) -> Option<Result<V, BoxError>>
        + Send
        + Sync
        + 'static,
    ) -> Stream<P::Output> {
        self.run_process(name, states, process, |errands, show| {
            Offer::of_value(errands, move |stage, key| {
                let mut shown = None;
                show(stage, key, &mut |fold, held, expired| shown = value(fold, held, expired))?;
                shown.transpose()
            })
        })
    }

    /// For each record, emits its key's aggregate so far.
    pub fn aggregate<A: Aggregate<T>>(self, name: &str, aggregate: A) -> Stream<(K, A::Output)> {
        self.rolling(name, Aggregating(aggregate))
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
        self.rolling(name, Reducing(combine))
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
