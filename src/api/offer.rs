//! The query that an operator offers on its output, and the taking of it.

use super::{Query, StateQuery, Stream, WithLate};
use crate::error::BoxError;
use crate::operators::keyed::ShowState;
use crate::operators::ttl::Viewable;
use crate::runtime::Errands;
use std::any::{Any, type_name};
use std::sync::Arc;
use swiftrill_state::Key;

#[derive(Clone)]
pub(super) struct Offer {
    errands: Arc<Errands>,
    handle: Arc<dyn Any + Send + Sync>,
    /// The call that takes it.
    call: fn() -> String,
}

fn value_call<K, V>() -> String {
    format!("query::<{}, {}>", type_name::<K>(), type_name::<V>())
}

fn state_call<K, S>() -> String {
    format!("query_state::<{}, {}>", type_name::<K>(), type_name::<S>())
}

impl Offer {
    pub fn of_value<K: 'static, V: 'static>(
        errands: &Arc<Errands>,
        show: impl Fn(&mut dyn Any, &K) -> Result<Option<V>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let query = Query { errands: Arc::clone(errands), show: Arc::new(show) };
        Offer { errands: Arc::clone(errands), handle: Arc::new(query), call: value_call::<K, V> }
    }

    pub fn of_state<K: 'static, P: 'static, S: 'static>(
        errands: &Arc<Errands>,
        show: ShowState<K, P, S>,
    ) -> Self {
        let query = StateQuery::<K, S> {
            errands: Arc::clone(errands),
            show: Arc::new(move |stage, key, viewer| {
                show(stage, key, &mut |_, state, expired| viewer(state, expired))
            }),
        };
        Offer { errands: Arc::clone(errands), handle: Arc::new(query), call: state_call::<K, S> }
    }
}

impl<T> Stream<T> {
    /// The way to an operator `name` that is about to be added.
    pub(super) fn errands(&self, name: &str) -> Arc<Errands> {
        Errands::new(name, self.graph.hub())
    }

    pub(super) fn offering(mut self, offer: Offer) -> Self {
        self.offer = Some(offer);
        self
    }

    /// A handle that reads, by key, the operator that makes this stream. Types other than the
    /// operator's are a mistake in the job, whose message names the right ones.
    ///
    /// | Operator | `V` |
    /// |---|---|
    /// | `sum`, `aggregate`, `reduce`, `min_by`, `max_by` | The key's value so far |
    /// | A window's `aggregate`, `aggregate_and_process`, `reduce` | `Vec<(Window, A)>`: each open window with its aggregate so far |
    /// | A window's `apply` or `process`, and any with an evictor | `Vec<(Window, Vec<R>)>`: each open window with its records |
    /// | A trailing window | The aggregate of the span up to the key's latest record, or to the watermark if that is later |
    pub fn query<K: Key, V: Send + 'static>(&self) -> Query<K, V> {
        self.take_offer(value_call::<K, V>).unwrap_or_else(|| Query {
            errands: self.errands(&self.origin),
            show: Arc::new(|_, _| Ok(None)),
        })
    }

    /// A handle that reads, by key, the state `S` of the keyed process function that makes this
    /// stream. Other types than the function's are a mistake in the job.
    pub fn query_state<K: Key, S: Viewable>(&self) -> StateQuery<K, S> {
        self.take_offer(state_call::<K, S>).unwrap_or_else(|| StateQuery {
            errands: self.errands(&self.origin),
            show: Arc::new(|_, _, _| Ok(())),
        })
    }

    /// If there is none the job never starts, so any handle will do.
    fn take_offer<H: Clone + 'static>(&self, call: fn() -> String) -> Option<H> {
        let origin = &self.origin;
        self.graph.refuse_if_started(&format!("the query of `{origin}`"));
        let Some(offer) = &self.offer else {
            self.graph.mistake(format!(
                "the query after `{origin}` is not taken straight from a rolling aggregate, a \
                 window in time or a keyed process function"
            ));
            return None;
        };
        let handle = offer.handle.downcast_ref::<H>().cloned();
        match handle {
            Some(_) => offer.errands.want(),
            None => self.graph.mistake(format!(
                "`{origin}` is read with `{}`, and not with `{}`",
                (offer.call)(),
                call()
            )),
        }
        handle
    }
}

impl<U, T> WithLate<U, T> {
    /// The [`query`](Stream::query) of the operator.
    pub fn query<K: Key, V: Send + 'static>(&self) -> Query<K, V> {
        self.results.query()
    }
}
