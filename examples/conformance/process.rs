//! The jobs of kind `process`.

use crate::case::{Event, ProcessSpec, StateKind, TimerRule};
use serde_json::{Value, json};
use swiftrill::{
    BoxError, Context, KeyedProcess, ListState, MapState, Timers, Timestamp, ValueState,
};

/// A job uses one of the three. The others stay empty.
type Contents = (ValueState<i64>, ListState<i64>, MapState<i64, i64>);

impl KeyedProcess<String, Event> for ProcessSpec {
    type State = (Contents, ValueState<Timestamp>, Timers);
    type Output = Value;
    const STATE_NAMES: &[&str] = &["sum", "list", "counts", "debounced", "timers"];

    fn on_record(
        &mut self,
        Event { value, .. }: Event,
        (contents, debounced, timers): &mut Self::State,
        cx: &mut Context<'_, String, Value>,
    ) -> Result<(), BoxError> {
        let (sum, list, counts) = contents;
        match self.state {
            StateKind::Value => *sum.get_or_default() += value,
            StateKind::List => list.push(value),
            StateKind::Map => *counts.get_or_default(value) += 1,
        }
        let delayed = shifted(cx.time(), self.delay);
        match self.timers {
            TimerRule::ByValue if value >= 0 => timers.register(Timestamp::from_nanos(value)),
            TimerRule::ByValue => timers.delete(Timestamp::from_nanos(-value)),
            TimerRule::Delay => timers.register(delayed),
            TimerRule::Debounce => {
                if let Some(previous) = debounced.take() {
                    timers.delete(previous);
                }
                debounced.set(delayed);
                timers.register(delayed);
            }
        }
        let mut result = json!({"type": "event", "key": cx.key(), "state": shown(contents)});
        if cx.watermark() > Timestamp::MIN {
            result["watermark"] = cx.watermark().as_nanos().into();
        }
        cx.emit(result);
        Ok(())
    }

    fn on_timer(
        &mut self,
        (contents, _, timers): &mut Self::State,
        cx: &mut Context<'_, String, Value>,
    ) -> Result<(), BoxError> {
        let state = shown(contents);
        cx.emit(json!({"type": "timer", "key": cx.key(), "state": state}));
        if let Some(cancel) = self.cancel {
            timers.delete(shifted(cx.time(), cancel));
        }
        shrink(contents);
        if let Some(repeat) = self.repeat.filter(|_| !state.is_empty()) {
            timers.register(shifted(cx.time(), repeat));
        }
        Ok(())
    }
}

fn shifted(time: Timestamp, ticks: i64) -> Timestamp {
    Timestamp::from_nanos(time.as_nanos().saturating_add(ticks))
}

fn shown((sum, list, counts): &Contents) -> Vec<i64> {
    let entries = counts.iter().flat_map(|(value, count)| [value, count]);
    sum.get().into_iter().chain(list.iter()).chain(entries).copied().collect()
}

fn shrink((sum, list, counts): &mut Contents) {
    sum.clear();
    list.pop_front();
    let smallest = counts.iter().next().map(|(value, _)| *value);
    if let Some(value) = smallest {
        counts.remove(&value);
    }
}
