//! The trailing window.

use crate::events::*;
use crate::support::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use swiftrill::*;

/// A hash of the ids that depends on their order. It also counts its merges.
#[derive(Clone, Default)]
struct Sequence(Arc<AtomicU64>);

fn append(hash: u64, id: usize) -> u64 {
    hash.wrapping_mul(1_000_003).wrapping_add(id as u64 + 1)
}

impl Aggregate<Event> for Sequence {
    /// The length and the hash.
    type Accumulator = (u32, u64);
    type Output = u64;

    fn empty(&self) -> (u32, u64) {
        (0, 0)
    }

    fn add(&self, held: &mut (u32, u64), event: &Event, _: Timestamp) {
        *held = (held.0 + 1, append(held.1, event.id));
    }

    fn merge(&self, held: &mut (u32, u64), (length, hash): &(u32, u64)) {
        self.0.fetch_add(1, Relaxed);
        let shifted = held.1.wrapping_mul(1_000_003_u64.wrapping_pow(*length));
        *held = (held.0 + length, shifted.wrapping_add(*hash));
    }

    fn result(&self, held: &(u32, u64)) -> Outcome<u64> {
        Ok(held.1)
    }
}

/// The events of the window of `event`, in time order.
fn window_of(event: &Event, input: &[Event], span: i64) -> Vec<Event> {
    let is_within = |other: &&Event| {
        other.key == event.key
            && other.time <= event.time
            && other.time.abs_diff(event.time) < span as u64
    };
    let mut window: Vec<_> = input[..=event.id].iter().filter(is_within).copied().collect();
    window.sort_by_key(|other| other.time);
    window
}

fn answer(event: &Event, input: &[Event], span: i64) -> (Event, (u64, i64)) {
    let window = window_of(event, input, span);
    let hash = window.iter().fold(0, |hash, other| append(hash, other.id));
    (*event, (hash, window.iter().map(|other| other.value).min().unwrap()))
}

fn trail(events: Stream<Event>, span: i64, lateness: i64) -> Outputs<(Event, (u64, i64)), Event> {
    let trailing = events.key_by(|event| event.key).trailing(ticks(span));
    let aggregate = (Sequence::default(), min(|event: &Event| event.value));
    collect(trailing.allowed_lateness(ticks(lateness)).aggregate("trail", aggregate))
}

#[test]
fn each_answer_is_the_aggregate_of_what_has_arrived_within_the_span() {
    for_random_events(120, |input, random, context| {
        let span = [1, 7, 30, 64, 150, 301][random.usize(..6)];
        let lateness = [0, 0, 5, 100][random.usize(..4)];
        let mut actual = run_somehow(input, random, |events| trail(events, span, lateness));
        let (late, on_time): (Vec<Event>, Vec<Event>) =
            input.iter().partition(|event| event.time + lateness <= event.watermark);
        let expected = sorted(on_time.iter().map(|event| answer(event, input, span)).collect());
        assert_same(by_key(&mut actual.results, |it| it.0.key), &expected, context);
        actual.assert_late(late, context);
    });
}

#[test]
fn a_late_event_gets_no_answer_and_counts_in_later_ones() {
    let input = events(0, [(0, 10, 5), (0, 8, 1), (0, 11, 7), (0, 18, 9)]);
    let actual = run(&input, 1, |events| trail(events, 10, 0));
    assert_eq!(actual.results.iter().map(|it| it.1.1).collect::<Vec<_>>(), [5, 1, 5]);
    actual.assert_late(vec![input[1]], "one late event");
}

#[test]
fn the_ends_of_time_and_the_longest_span_do_not_overflow() {
    let ends = |nth: i64| [i64::MAX - 1 - nth, i64::MIN + 1 + nth, nth - 10];
    let mut input = events(0, (0..20).flat_map(ends).map(|time| (0, time, time % 7)));
    input.iter_mut().for_each(|event| event.next_watermark = i64::MIN);
    for span in [3, i64::MAX / 2, i64::MAX] {
        let expected: Vec<_> = input.iter().map(|event| answer(event, &input, span)).collect();
        assert_same(&run(&input, 1, |events| trail(events, span, span)).results, &expected, "ends");
    }
}

/// The merges that an event takes on average, when a window holds a quarter of these times.
fn merges_per_event(times: impl Iterator<Item = i64>, delay: i64) -> u64 {
    let (input, sequence) = (events(delay, times.map(|time| (0, time, 0))), Sequence::default());
    let span = input.len() as i64 / 4;
    let actual = run(&input, 1, |events| {
        collect(events.key_by(|_| ()).trailing(ticks(span)).aggregate("trail", sequence.clone()))
    });
    assert_same(&actual.late, &[], "a delay that covers the disorder");
    let (event, hash) = actual.results[input.len() * 7 / 8];
    assert_eq!(hash, answer(&event, &input, span).1.0);
    sequence.0.load(Relaxed) / input.len() as u64
}

#[test]
fn the_cost_of_an_event_in_order_does_not_grow_with_the_window() {
    for count in [400, 40_000] {
        assert!(merges_per_event(0..count, 0) <= 6);
        assert!(merges_per_event((0..count).map(|_| 5), 0) <= 1);
    }
}

#[test]
fn the_cost_of_an_event_out_of_order_is_logarithmic() {
    const COUNT: i64 = 8_000;
    assert!(merges_per_event((0..COUNT).rev(), COUNT) < 64);
    assert!(merges_per_event((0..COUNT).map(|time| time ^ 1), 1) < 64);
    assert!(merges_per_event((0..COUNT).map(|time| time * 4_999 % COUNT), COUNT) < 64);
}

#[test]
fn a_zero_span_and_missing_timestamps_are_mistakes() {
    let outcome = finish(volatile(1), |job| {
        let keyed = job.iter("numbers", [1]).key_by(|_| ());
        drop(keyed.trailing(Duration::ZERO).aggregate("trail", count()));
    });
    let message = "invalid job: the span of `trail` must be above zero; operator `trail` needs timestamps, \
                   but no `event_time` comes before it";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}

#[test]
fn state_that_was_kept_for_another_span_is_refused() {
    let disk = testing::SimDisk::new(0);
    let start = |span| {
        feed(durable(&disk, 1), events(0, [(0, 1, 1)]), |events| trail(timed(events), span, 0))
    };
    start(10).unwrap();
    let error = start(20).err().unwrap().to_string();
    assert!(error.contains("`trail`") && error.contains("trailing 10ns"), "{error}");
}
