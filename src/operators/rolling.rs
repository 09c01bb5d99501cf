//! Rolling results: every record emits its key's value so far. They are process functions.

use super::Aggregate;
use super::process::{Context, KeyedProcess, ProcessFn};
use swiftrill_state::{Stored, ValueState};

pub(crate) fn reduce<K, T: Stored + Clone>(
    mut combine: impl FnMut(T, T) -> T + Clone + Send + 'static,
) -> impl KeyedProcess<K, T, Output = T> {
    ProcessFn::new(move |record: T, held: &mut ValueState<T>, cx: &mut Context<'_, K, T>| {
        let value = match held.take() {
            Some(earlier) => combine(earlier, record),
            None => record,
        };
        cx.emit(value.clone());
        held.set(value);
        Ok(())
    })
}

pub(crate) fn aggregate<K: Clone + Send + 'static, T, A: Aggregate<T>>(
    aggregate: A,
) -> impl KeyedProcess<K, T, Output = (K, A::Output)> {
    ProcessFn::new(
        move |record: T,
              held: &mut ValueState<A::Accumulator>,
              cx: &mut Context<'_, K, (K, A::Output)>| {
            let accumulator = held.get_or_insert_with(|| aggregate.empty());
            aggregate.add(accumulator, &record, cx.time());
            cx.emit((cx.key().clone(), aggregate.result(accumulator)?));
            Ok(())
        },
    )
}
