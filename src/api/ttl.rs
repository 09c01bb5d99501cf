//! Gives keyed state a time to live, and checks that each TTL has a state and each state a TTL.

use super::{Keyed, Stream};
use crate::checkpoint::StateSpec;
use crate::operators::ttl::{STAMPS_KIND, StateTtl};
use swiftrill_state::Key;

/// The TTLs that wait for the next operator.
#[derive(Clone, Default)]
pub(super) struct Ttls {
    all: Option<StateTtl>,
    parts: Vec<(String, StateTtl)>,
}

impl Ttls {
    pub fn is_empty(&self) -> bool {
        self.all.is_none() && self.parts.is_empty()
    }

    /// For an operator that cannot use any.
    pub fn refuse<T>(&self, stream: &Stream<T>) {
        if !self.is_empty() {
            stream.graph.mistake(format!(
                "the TTL after `{}` is for an operator that takes none: only process functions, \
                 rolling aggregates and table joins do",
                stream.origin
            ));
        }
    }
}

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    /// Lets the state of the next operator expire.
    ///
    /// That can be a rolling aggregate, such as [`sum`](Self::sum) or [`reduce`](Self::reduce),
    /// which then starts afresh for a key that was idle; a [table join](Self::table_join); or a
    /// process function, where it holds for each [`Expiring`](crate::Expiring) part of the state.
    ///
    /// ```
    /// use swiftrill::{testing::SimClock, *};
    ///
    /// let clock = SimClock::default();
    /// let job = Job::new(Config::new().clock(clock.clone()));
    /// let (input, cents) = job.input::<u64>("cents");
    /// let spent = cents
    ///     .key_by(|_| ())
    ///     .state_ttl(StateTtl::processing_time(hours(1)))
    ///     .sum("spent", |cents| *cents)
    ///     .collect();
    ///
    /// let mut simulation = job.simulate(0)?;
    /// for pause in [mins(59), mins(60), mins(0)] {
    ///     input.push(5)?;
    ///     simulation.settle()?;
    ///     clock.advance(pause);
    /// }
    /// assert_eq!(spent.take(), [((), 5), ((), 10), ((), 5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn state_ttl(mut self, ttl: StateTtl) -> Self {
        self.ttls.all = Some(ttl);
        self
    }

    /// Sets the TTL of one [`Expiring`](crate::Expiring) part of the next process function's
    /// state, by its name in [`STATE_NAMES`](crate::KeyedProcess::STATE_NAMES). It takes
    /// precedence over [`state_ttl`](Self::state_ttl).
    pub fn state_ttl_of(mut self, part: &str, ttl: StateTtl) -> Self {
        self.ttls.parts.retain(|(other, _)| other != part);
        self.ttls.parts.push((part.into(), ttl));
        self
    }

    /// The TTL of each expiring one among the `states` of operator `name`, in order.
    pub(super) fn take_ttls(&mut self, name: &str, states: &mut [StateSpec]) -> Vec<StateTtl> {
        let (Ttls { all, mut parts }, graph) = (std::mem::take(&mut self.ttls), &self.stream.graph);
        let mut ttls = Vec::new();
        for place in 1..states.len() {
            let [state, stamps] = &mut states[place - 1..=place] else { continue };
            if stamps.kind != STAMPS_KIND {
                continue;
            }
            let state = &state.name;
            let own = parts.iter().position(|(part, _)| format!("{name}.{part}") == *state);
            let Some(ttl) = own.map(|place| parts.remove(place).1).or(all) else {
                graph.mistake(format!("state `{state}` is `Expiring`, but has no `state_ttl`"));
                continue;
            };
            if ttl.is_zero() {
                graph.mistake(format!("the TTL of state `{state}` must be above zero"));
            }
            if ttl.is_event_time && !self.stream.has_time {
                graph.mistake(format!(
                    "the TTL of state `{state}` is in event time, but no `event_time` comes before it"
                ));
            }
            if !graph.claim_derived(&stamps.name) {
                graph.mistake(format!(
                    "the TTL of state `{state}` needs the name `{}`",
                    stamps.name
                ));
            }
            stamps.settings = ttl.domain().into();
            ttls.push(ttl);
        }
        if let Some((part, _)) = parts.first() {
            graph.mistake(format!("`{name}` has a TTL for `{part}`, but no such `Expiring` state"));
        } else if all.is_some() && ttls.is_empty() {
            graph.mistake(format!("`{name}` has a TTL, but no `Expiring` state"));
        }
        ttls
    }
}
