//! The jobs of kind `cep`.

use crate::case::Event;
use crate::jobs::stamped;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::time::Duration;
use swiftrill::{Keyed, Match, Pattern, Stream};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PatternSpec {
    pattern: Vec<StageSpec>,
    within: Option<u64>,
    skip: Option<Skip>,
    #[serde(default)]
    timeouts: bool,
    #[serde(default)]
    late_output: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Skip {
    ToNext,
    PastLastEvent,
    ToFirst(String),
    ToLast(String),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StageSpec {
    name: String,
    link: Link,
    values: Option<Vec<i64>>,
    above: Option<String>,
    or: Option<Vec<i64>>,
    times: Option<u32>,
    up_to: Option<u32>,
    or_more: bool,
    optional: bool,
    greedy: bool,
    consecutive: bool,
    combinations: bool,
    until: Option<Vec<i64>>,
    until_sum: Option<i64>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Link {
    #[default]
    Begin,
    Next,
    FollowedBy,
    FollowedByAny,
    NotNext,
    NotFollowedBy,
}

pub fn build(spec: &PatternSpec, events: Keyed<String, Event>) -> Stream<Value> {
    let found = events.pattern("pattern", pattern(spec));
    let mut results = found.matches().map(|it| shown("match", &it));
    if spec.timeouts {
        results = both(results, found.timeouts().map(|it| shown("timeout", &it)));
    }
    if spec.late_output {
        let late = found.late().map(|it| json!({"type": "late", "key": it.key, "value": it.value}));
        results = both(results, stamped(late));
    }
    results
}

fn both(left: Stream<Value>, right: Stream<Value>) -> Stream<Value> {
    left.connect(right).map(|it| it, |it| it)
}

fn shown(kind: &str, found: &Match<String, Event>) -> Value {
    let brief = |events: &[Event]| events.iter().map(|it| json!([it.time, it.value])).collect();
    let stages: Map<_, _> = found.stages().map(|(name, it)| (name.into(), brief(it))).collect();
    json!({"type": kind, "key": found.key, "stages": stages})
}

fn pattern(spec: &PatternSpec) -> Pattern<Event> {
    // The first stage is a `begin`, which replaces this.
    let pattern = spec.pattern.iter().cloned().fold(Pattern::begin(""), add_stage);
    let pattern = spec.within.map(Duration::from_nanos).into_iter().fold(pattern, Pattern::within);
    match &spec.skip {
        None => pattern.no_skip(),
        Some(Skip::ToNext) => pattern.skip_to_next(),
        Some(Skip::PastLastEvent) => pattern.skip_past_last_event(),
        Some(Skip::ToFirst(stage)) => pattern.skip_to_first(stage),
        Some(Skip::ToLast(stage)) => pattern.skip_to_last(stage),
    }
}

fn add_stage(pattern: Pattern<Event>, stage: StageSpec) -> Pattern<Event> {
    let among = |values: Vec<i64>| move |event: &Event| values.contains(&event.value);
    let name = stage.name;
    let mut pattern = match stage.link {
        Link::Begin => Pattern::begin(&name),
        Link::Next => pattern.next(&name),
        Link::FollowedBy => pattern.followed_by(&name),
        Link::FollowedByAny => pattern.followed_by_any(&name),
        Link::NotNext => pattern.not_next(&name),
        Link::NotFollowedBy => pattern.not_followed_by(&name),
    };
    pattern = stage.values.map(among).into_iter().fold(pattern, Pattern::where_);
    if let Some(other) = stage.above {
        pattern = pattern
            .where_with(move |it, earlier| earlier.last(&other).is_none_or(|e| it.value > e.value));
    }
    pattern = stage.or.map(among).into_iter().fold(pattern, Pattern::or);
    pattern = match stage.times {
        None => pattern,
        Some(least) if stage.or_more => pattern.times_or_more(least),
        Some(least) => pattern.times(least..=stage.up_to.unwrap_or(least)),
    };
    let options: [(bool, fn(_) -> _); 4] = [
        (stage.optional, Pattern::optional),
        (stage.greedy, Pattern::greedy),
        (stage.consecutive, Pattern::consecutive),
        (stage.combinations, Pattern::allow_combinations),
    ];
    pattern = options.iter().filter(|it| it.0).fold(pattern, |pattern, (_, set)| set(pattern));
    pattern = stage.until.map(among).into_iter().fold(pattern, Pattern::until);
    match stage.until_sum {
        None => pattern,
        Some(limit) => pattern.until_with(move |_, earlier| {
            earlier.events(&name).map(|it| it.value).sum::<i64>() >= limit
        }),
    }
}
