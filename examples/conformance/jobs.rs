//! Builds a case's job on the public API. A case's numbers are ticks, which are nanoseconds.

use crate::case::{Case, Event, JobSpec, Kind, RollingOp, Step};
use crate::{joins, pattern, windows};
use serde_json::{Value, json};
use std::time::Duration;
use swiftrill::{Collected, Config, Error, Job, Keyed, Stream, Timestamp, Watermarks};

/// The results of running `case` to its end.
pub fn run(case: &Case, workers: usize) -> Result<Vec<Value>, Error> {
    let job = Job::new(Config::new().workers(workers));
    let results = build(&case.job, job.iter("steps", case.input.clone()));
    job.run()?;
    Ok(results.take())
}

pub fn build(spec: &JobSpec, steps: Stream<Step>) -> Collected<Value> {
    let events = timed(steps, spec.out_of_orderness);
    let by_key = |events: Stream<Event>| events.key_by(|event| event.key.clone());
    let results = match &spec.kind {
        Kind::Window(window) => windows::build(window, "window", events),
        Kind::Rolling { op } => rolling(*op, by_key(events)),
        Kind::Process(process) => stamped(by_key(events).process("process", *process)),
        Kind::IntervalJoin(interval) => joins::interval_join(*interval, events),
        Kind::WindowJoin { window } => joins::window_join(*window, events),
        Kind::CoGroup { window } => joins::co_group(*window, events),
        Kind::Cep(pattern) => pattern::build(pattern, by_key(events)),
    };
    results.collect()
}

fn timed(steps: Stream<Step>, out_of_orderness: Option<u64>) -> Stream<Event> {
    let watermarks = match out_of_orderness {
        Some(bound) => Watermarks::out_of_order(Duration::from_nanos(bound)),
        None => Watermarks::punctuated(|step| match step {
            Step::Event(_) => None,
            Step::Watermark { watermark } => Some(Timestamp::from_nanos(*watermark)),
        }),
    };
    // A case's times have nothing to do with the clock.
    let watermarks = watermarks.with_future_limit(Duration::MAX);
    let time_of = |step: &Step| match step {
        Step::Event(event) => Timestamp::from_nanos(event.time),
        // The step is dropped next, so any time will do.
        Step::Watermark { .. } => Timestamp::from_nanos(0),
    };
    steps.event_time(time_of, watermarks).filter_map(|step| match step {
        Step::Event(event) => Some(event),
        Step::Watermark { .. } => None,
    })
}

/// Adds to each result the time that the engine gave it.
pub fn stamped(results: Stream<Value>) -> Stream<Value> {
    results.with_time().map(|(time, mut result)| {
        result["time"] = time.as_nanos().into();
        result
    })
}

fn rolling(op: RollingOp, events: Keyed<String, Event>) -> Stream<Value> {
    let result = |key: String, value: i64| json!({"type": "rolling", "key": key, "value": value});
    let picked = move |event: Event| {
        let mut result = result(event.key, event.value);
        result["picked_time"] = event.time.into();
        result
    };
    let value = |event: &Event| event.value;
    let hash = |held: Event, next: Event| Event {
        value: (held.value * 31 + next.value).rem_euclid(1009),
        ..next
    };
    stamped(match op {
        RollingOp::Sum => events.sum("rolling", value).map(move |(key, sum)| result(key, sum)),
        RollingOp::Reduce => events.reduce("rolling", hash).map(move |it| result(it.key, it.value)),
        RollingOp::MinBy => events.min_by("rolling", value).map(picked),
        RollingOp::MaxBy => events.max_by("rolling", value).map(picked),
    })
}
