//! The jobs of kind `window`.

use crate::case::{Event, Output, Shape, TriggerSpec, WindowSpec};
use crate::jobs::stamped;
use serde_json::{Value, json};
use std::convert::identity;
use std::time::Duration;
use swiftrill::{
    Aggregate, ContinuousEventTimeTrigger, CountEvictor, CountTrigger, DefaultTrigger, Keyed,
    PurgingTrigger, Session, Sliding, Stream, Trigger, Tumbling, WindowOutputs, Windowed, Windows,
    count, max, min, sum,
};

/// The count, sum, minimum and maximum.
type Totals = (u64, i64, i64, i64);

pub fn build(spec: &WindowSpec, name: &str, events: Stream<Event>) -> Stream<Value> {
    let all = spec.all;
    let events = events.key_by(move |event| if all { String::new() } else { event.key.clone() });
    if let Shape::Count { size, slide } = spec.window {
        return counted(spec.output, name, events, size, slide);
    }
    let windows = time_windows(spec.window, |event: &Event| event.value);
    let windowed = events.window(windows).allowed_lateness(ticks(spec.lateness));
    let (firings, late) = match spec.trigger {
        None => triggered(spec, name, windowed, DefaultTrigger),
        Some(TriggerSpec::Count { every }) => {
            triggered(spec, name, windowed, CountTrigger::of(every))
        }
        Some(TriggerSpec::Continuous { every }) => {
            triggered(spec, name, windowed, ContinuousEventTimeTrigger::of(ticks(every)))
        }
    };
    let results = match &spec.then {
        Some(next) => build(next, &format!("after-{name}"), firings.try_map(firing_as_event)),
        None => firings,
    };
    if !spec.late_output {
        return results;
    }
    let late = late.map(|event| json!({"type": "late", "key": event.key, "value": event.value}));
    results.connect(stamped(late)).map(identity, identity)
}

fn triggered(
    spec: &WindowSpec,
    name: &str,
    windowed: Windowed<String, Event>,
    trigger: impl Trigger<Event>,
) -> (Stream<Value>, Stream<Event>) {
    if spec.purge {
        evaluated(spec, name, windowed.trigger(PurgingTrigger::of(trigger)))
    } else {
        evaluated(spec, name, windowed.trigger(trigger))
    }
}

fn evaluated(
    spec: &WindowSpec,
    name: &str,
    windowed: Windowed<String, Event, impl Trigger<Event>>,
) -> (Stream<Value>, Stream<Event>) {
    let sorts = matches!(spec.window, Shape::Session { .. } | Shape::DynamicSession);
    let list = move |_: &String, _, events: &[Event]| values(events, sorts);
    match (spec.output, spec.keep_last.map(CountEvictor::of)) {
        (Output::Aggregate, None) => shown(windowed.aggregate(name, totals()), show_totals),
        (Output::Values, None) => shown(windowed.apply(name, list), show_values),
        (Output::Aggregate, Some(last)) => {
            shown(windowed.evictor(last).aggregate(name, totals()), show_totals)
        }
        (Output::Values, Some(last)) => {
            shown(windowed.evictor(last).apply(name, list), show_values)
        }
    }
}

pub fn time_windows<T: 'static>(shape: Shape, value_of: fn(&T) -> i64) -> Windows<T> {
    match shape {
        Shape::Tumbling { size, offset } => {
            Tumbling::of(ticks(size)).offset(phase(offset, size)).into()
        }
        Shape::Sliding { size, slide, offset } => {
            Sliding::of(ticks(size), ticks(slide)).offset(phase(offset, slide)).into()
        }
        Shape::Session { gap } => Session::with_gap(ticks(gap)).into(),
        Shape::DynamicSession => {
            Session::with_dynamic_gap(move |it| ticks(value_of(it).try_into().unwrap_or(0))).into()
        }
        // It is no time window, so the job is to be refused, as one with an empty window is.
        Shape::Count { .. } => Tumbling::of(Duration::ZERO).into(),
    }
}

fn counted(
    output: Output,
    name: &str,
    events: Keyed<String, Event>,
    size: u64,
    slide: Option<u64>,
) -> Stream<Value> {
    let list = |_: &String, events: &[Event]| values(events, false);
    match output {
        Output::Aggregate => match slide {
            None => events.count_window(size).aggregate(name, totals()),
            Some(slide) => events.sliding_count_window(size, slide).aggregate(name, totals()),
        }
        .map(|(key, totals)| show_totals(key, totals)),
        Output::Values => match slide {
            None => events.count_window(size).apply(name, list),
            Some(slide) => events.sliding_count_window(size, slide).apply(name, list),
        }
        .map(|(key, values)| show_values(key, values)),
    }
}

fn ticks(count: u64) -> Duration {
    Duration::from_nanos(count)
}

/// An offset, which may be negative, as the same place within a slide.
fn phase(offset: Option<i64>, slide: u64) -> Duration {
    let phase = offset.unwrap_or(0).checked_rem_euclid(slide.cast_signed());
    ticks(phase.unwrap_or(0).cast_unsigned())
}

fn totals() -> impl Aggregate<Event, Output = Totals> {
    let value = |event: &Event| event.value;
    (count(), sum(value), min(value), max(value))
}

fn values(events: &[Event], sorts: bool) -> Vec<i64> {
    let mut values: Vec<i64> = events.iter().map(|event| event.value).collect();
    if sorts {
        values.sort_unstable();
    }
    values
}

fn show_totals(key: String, (count, sum, min, max): Totals) -> Value {
    json!({"type": "window", "key": key, "count": count, "sum": sum, "min": min, "max": max})
}

fn show_values(key: String, values: Vec<i64>) -> Value {
    json!({"type": "window", "key": key, "values": values})
}

/// The firings as results, and the late events.
fn shown<V: Send + 'static>(
    outputs: WindowOutputs<String, V, Event>,
    show: fn(String, V) -> Value,
) -> (Stream<Value>, Stream<Event>) {
    let firings = outputs.results().map(move |firing| {
        let mut result = show(firing.key, firing.value);
        result["start"] = firing.window.start.as_nanos().into();
        result["end"] = firing.window.end.as_nanos().into();
        result
    });
    (stamped(firings), outputs.late())
}

fn firing_as_event(mut firing: Value) -> serde_json::Result<Event> {
    firing["value"] = firing["sum"].take();
    serde_json::from_value(firing)
}
