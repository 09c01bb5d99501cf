//! Pattern matching. `tests/conformance` compares it with Flink.

mod limits;
mod mistakes;
mod model;
mod scenarios;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

use support::at;
use swiftrill::{Match, Pattern, PatternOutputs, Stream, Watermarks};

/// A time, and a letter that says which stages the event fits.
type Event = (i64, char);

fn is(letter: char) -> impl Fn(&Event) -> bool {
    move |event| event.1 == letter
}

fn a() -> Pattern<Event> {
    Pattern::begin("a").where_(is('a'))
}

fn a_then_b() -> Pattern<Event> {
    a().followed_by("b").where_(is('b'))
}

/// One event for each letter, at the times 1, 2, 3 and so on.
fn spelled(letters: &str) -> Vec<Event> {
    (1..).zip(letters.chars()).collect()
}

/// The events of a match, as in `a1 b3`.
fn shown<K>(found: Match<K, Event>) -> String {
    let events = found.into_events().into_iter().map(|(time, letter)| format!("{letter}{time}"));
    events.collect::<Vec<_>>().join(" ")
}

/// All events have one key, and may be `disorder` ticks out of order.
fn matching(
    events: Stream<Event>,
    disorder: i64,
    pattern: Pattern<Event>,
) -> PatternOutputs<u8, Event> {
    let watermarks = Watermarks::out_of_order(support::ticks(disorder));
    events.event_time(|event| at(event.0), watermarks).key_by(|_| 7).pattern("p", pattern)
}
