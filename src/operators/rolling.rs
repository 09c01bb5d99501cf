//! Rolling results: every record emits its key's value so far. In batch mode only the last is
//! emitted. Both are process functions.

use super::Aggregate;
use super::process::{Context, KeyedProcess};
use super::ttl::Expiring;
use crate::error::BoxError;
use crate::time::Timers;
use swiftrill_state::{Stored, ValueState};

pub(crate) trait Fold<K, T>: Clone + Send + 'static {
    type Held: Stored;
    type Output: Send + 'static;
    /// The output without its key, as a query sees it.
    type Value: Send + 'static;

    fn value(&self, held: &Self::Held) -> Result<Self::Value, BoxError>;

    fn add<'h>(
        &mut self,
        held: &'h mut ValueState<Self::Held>,
        record: T,
        cx: &Context<'_, K, Self::Output>,
    ) -> &'h Self::Held;

    fn result(&self, key: &K, held: &Self::Held) -> Result<Self::Output, BoxError>;
}

#[derive(Clone)]
pub(crate) struct Reducing<F>(pub F);

impl<K, T: Stored + Clone, F: FnMut(T, T) -> T + Clone + Send + 'static> Fold<K, T>
    for Reducing<F>
{
    type Held = T;
    type Output = T;
    type Value = T;

    fn value(&self, held: &T) -> Result<T, BoxError> {
        Ok(held.clone())
    }

    #[inline]
    fn add<'h>(&mut self, held: &'h mut ValueState<T>, record: T, _: &Context<'_, K, T>) -> &'h T {
        let value = match held.take() {
            Some(earlier) => (self.0)(earlier, record),
            None => record,
        };
        held.get_or_insert_with(|| value)
    }

    #[inline]
    fn result(&self, _: &K, held: &T) -> Result<T, BoxError> {
        Ok(held.clone())
    }
}

#[derive(Clone)]
pub(crate) struct Aggregating<A>(pub A);

impl<K: Clone + Send + 'static, T, A: Aggregate<T>> Fold<K, T> for Aggregating<A> {
    type Held = A::Accumulator;
    type Output = (K, A::Output);
    type Value = A::Output;

    fn value(&self, held: &A::Accumulator) -> Result<A::Output, BoxError> {
        self.0.result(held)
    }

    #[inline]
    fn add<'h>(
        &mut self,
        held: &'h mut ValueState<A::Accumulator>,
        record: T,
        cx: &Context<'_, K, Self::Output>,
    ) -> &'h A::Accumulator {
        let accumulator = held.get_or_insert_with(|| self.0.empty());
        self.0.add(accumulator, &record, cx.time());
        accumulator
    }

    #[inline]
    fn result(&self, key: &K, held: &A::Accumulator) -> Result<Self::Output, BoxError> {
        Ok((key.clone(), self.0.result(held)?))
    }
}

/// Emits the value after each record.
#[derive(Clone)]
pub(crate) struct Rolling<F>(pub F);

impl<K, T, F: Fold<K, T>> KeyedProcess<K, T> for Rolling<F> {
    type State = ValueState<F::Held>;
    type Output = F::Output;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        held: &mut Self::State,
        cx: &mut Context<'_, K, F::Output>,
    ) -> Result<(), BoxError> {
        let held = self.0.add(held, record, cx);
        cx.emit(self.0.result(cx.key(), held)?);
        Ok(())
    }
}

/// The same, for a value that expires.
#[derive(Clone)]
pub(crate) struct Forgetting<F>(pub Rolling<F>);

impl<K, T, F: Fold<K, T>> KeyedProcess<K, T> for Forgetting<F> {
    type State = Expiring<ValueState<F::Held>>;
    type Output = F::Output;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        held: &mut Self::State,
        cx: &mut Context<'_, K, F::Output>,
    ) -> Result<(), BoxError> {
        self.0.on_record(record, held.write(), cx)
    }
}

/// Emits the value once, with the time of the key's latest record. Its timer can fire only at the
/// end of input, since batch mode has no other watermark.
#[derive(Clone)]
pub(crate) struct Final<F>(pub F);

impl<K, T, F: Fold<K, T>> KeyedProcess<K, T> for Final<F> {
    type State = (ValueState<F::Held>, Timers);
    type Output = F::Output;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        (held, timers): &mut Self::State,
        cx: &mut Context<'_, K, F::Output>,
    ) -> Result<(), BoxError> {
        self.0.add(held, record, cx);
        if timers.earliest().is_none_or(|time| time < cx.time()) {
            timers.clear();
            timers.register(cx.time());
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        (held, _): &mut Self::State,
        cx: &mut Context<'_, K, F::Output>,
    ) -> Result<(), BoxError> {
        cx.emit(self.0.result(cx.key(), held.get().ok_or("a key has lost its value")?)?);
        Ok(())
    }
}
