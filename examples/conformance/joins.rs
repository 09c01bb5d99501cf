//! The jobs of kinds `interval_join`, `window_join` and `co_group`.

use crate::case::{Event, IntervalSpec, Shape, Side};
use crate::jobs::stamped;
use crate::windows::time_windows;
use serde_json::{Value, json};
use std::ops::Bound;
use std::time::Duration;
use swiftrill::{Either, Keyed, Offset, Stream};

pub fn interval_join(spec: IntervalSpec, events: Stream<Event>) -> Stream<Value> {
    let bounds = (bound(spec.lower, spec.lower_exclusive), bound(spec.upper, spec.upper_exclusive));
    stamped(sides(events).interval_join("join", bounds, |it| pair(it.left, it.right)).results())
}

pub fn window_join(shape: Shape, events: Stream<Event>) -> Stream<Value> {
    stamped(sides(events).window(time_windows(shape, value_of)).join("join", pair).results())
}

pub fn co_group(shape: Shape, events: Stream<Event>) -> Stream<Value> {
    let windowed = sides(events).window(time_windows(shape, value_of));
    let groups = windowed.co_group("groups", |key, _, left, right| {
        json!({"type": "group", "key": key, "left": values(left), "right": values(right)})
    });
    stamped(groups.results().map(|firing| firing.value))
}

fn sides(events: Stream<Event>) -> Keyed<String, Either<Event, Event>> {
    let on = |side| events.clone().filter(move |event| event.side == Some(side));
    let key = |event: &Event| event.key.clone();
    on(Side::Left).connect(on(Side::Right)).key_by(key, key)
}

fn bound(ticks: i64, is_exclusive: bool) -> Bound<Offset> {
    let distance = Duration::from_nanos(ticks.unsigned_abs());
    let offset = if ticks < 0 { Offset::before(distance) } else { Offset::after(distance) };
    if is_exclusive { Bound::Excluded(offset) } else { Bound::Included(offset) }
}

fn value_of((Either::Left(event) | Either::Right(event)): &Either<Event, Event>) -> i64 {
    event.value
}

fn pair(left: &Event, right: &Event) -> Value {
    let shown = |event: &Event| [event.time, event.value];
    json!({"type": "pair", "key": left.key, "left": shown(left), "right": shown(right)})
}

fn values(events: &[&Event]) -> Vec<i64> {
    let mut values: Vec<i64> = events.iter().map(|event| event.value).collect();
    values.sort_unstable();
    values
}
