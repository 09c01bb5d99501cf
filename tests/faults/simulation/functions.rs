//! Process functions whose output shows all of their state.

use super::event::{Event, digest};
use crate::support::{Outcome, at};
use swiftrill::{
    BroadcastProcess, Context, KeyedProcess, ListState, MapState, Process, Timers, ValueState,
};

type KeyedContext<'a> = Context<'a, u16, Event>;
type UnkeyedContext<'a> = Context<'a, (), Event>;

/// Grows, shrinks and clears every kind of keyed state.
#[derive(Clone)]
pub struct Churn;

type Everything = (ValueState<u64>, ListState<u64>, MapState<u64, u64>, Timers);

fn show((value, list, map, timers): &Everything, cx: &mut KeyedContext<'_>) {
    let (list, map) = (Vec::from_iter(list.iter()), Vec::from_iter(map.iter()));
    cx.emit(Event::showing(*cx.key(), (cx.time(), value.get(), list, map, timers.earliest())));
}

impl KeyedProcess<u16, Event> for Churn {
    type State = Everything;
    type Output = Event;
    const STATE_NAMES: &[&str] = &["value", "list", "map", "timers"];

    fn on_record(
        &mut self,
        event: Event,
        state: &mut Everything,
        cx: &mut KeyedContext<'_>,
    ) -> Outcome {
        let ((value, list, map, timers), number) = (&mut *state, event.value);
        match number % 17 {
            0 => list.clear(),
            1 => map.clear(),
            2 => timers.clear(),
            _ => {
                *value.get_or_default() += number;
                list.push(number);
                *map.get_or_default(number % 7) += 1;
                timers.register(at(event.time + (number % 40).cast_signed()));
            }
        }
        show(state, cx);
        Ok(())
    }

    fn on_timer(&mut self, state: &mut Everything, cx: &mut KeyedContext<'_>) -> Outcome {
        show(state, cx);
        let (value, list, map, _) = state;
        value.clear();
        if let Some(number) = list.pop_front() {
            map.remove(&(number % 7));
        }
        Ok(())
    }
}

/// Sums each key's values by their time, and chains the sums as timers fire. So the order in which
/// records come does not matter.
#[derive(Clone)]
pub struct Chain;

type Links = (MapState<i64, u64>, ValueState<u64>, Timers);

impl KeyedProcess<u16, Event> for Chain {
    type State = Links;
    type Output = Event;
    const STATE_NAMES: &[&str] = &["sums", "chain", "timers"];

    fn on_record(
        &mut self,
        event: Event,
        (sums, _, timers): &mut Links,
        cx: &mut KeyedContext<'_>,
    ) -> Outcome {
        *sums.get_or_default(cx.time().as_nanos()) += event.value;
        timers.register(cx.time());
        Ok(())
    }

    fn on_timer(&mut self, (sums, chain, _): &mut Links, cx: &mut KeyedContext<'_>) -> Outcome {
        let link = Event::showing(*cx.key(), (sums.remove(&cx.time().as_nanos()), chain.get()));
        chain.set(link.value);
        cx.emit(link);
        Ok(())
    }
}

/// Holds so many records back in operator state.
#[derive(Clone)]
pub struct Delay(pub usize);

impl Process<Event> for Delay {
    type Item = Event;
    type Output = Event;

    fn on_record(
        &mut self,
        event: Event,
        held: &mut ListState<Event>,
        cx: &mut UnkeyedContext<'_>,
    ) -> Outcome {
        held.push(event);
        if held.len() > self.0 {
            cx.emit(held.pop_front().unwrap());
        }
        Ok(())
    }

    fn on_end(&mut self, held: &mut ListState<Event>, cx: &mut UnkeyedContext<'_>) -> Outcome {
        held.take().into_iter().for_each(|event| cx.emit(event));
        Ok(())
    }
}

/// Marks each record with all that was broadcast.
#[derive(Clone)]
pub struct Rules;

type Heard = (ValueState<u64>, MapState<u64, u64>);

impl BroadcastProcess<Event, u64> for Rules {
    type Shared = Heard;
    type Output = Event;
    const SHARED_NAMES: &[&str] = &["digest", "rules"];

    fn on_broadcast(
        &mut self,
        rule: u64,
        (all, rules): &mut Heard,
        _: &mut UnkeyedContext<'_>,
    ) -> Outcome {
        all.set(digest((all.get(), rule)));
        *rules.get_or_default(rule % 5) += rule;
        Ok(())
    }

    fn on_record(
        &mut self,
        event: Event,
        (all, rules): &Heard,
        cx: &mut UnkeyedContext<'_>,
    ) -> Outcome {
        cx.emit(Event::showing(event.key, (event, all.get(), rules.get(&(event.value % 5)))));
        Ok(())
    }
}
