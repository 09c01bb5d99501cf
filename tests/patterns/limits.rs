//! What a pattern may cost.

use crate::support::*;
use crate::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use swiftrill::testing::SimDisk;
use swiftrill::{ErrorKind, Job};

#[test]
fn too_many_partial_matches_fail_the_job_with_the_remedy() {
    let exponential = a().one_or_more().allow_combinations().followed_by("b").where_(is('b'));
    // The first event's partial match never ends, so the later ones' matches wait for it.
    let waiting = Pattern::begin("any")
        .followed_by("same")
        .skip_to_next()
        .where_with(|it: &Event, earlier| earlier.last("any").is_some_and(|first| first.1 == it.1));
    for pattern in [exponential, a_then_b(), waiting] {
        let events = spelled(&format!("x{}", "a".repeat(2_000)));
        assert_fails(
            feed(volatile(1), events, |it| matching(it, 0, pattern.max_partial_matches(1_000))),
            ErrorKind::Operator,
            "pattern `p` failed: key 7 has more than 1000 partial matches; bound the pattern with \
             `within`, `until` or stricter conditions, or raise `max_partial_matches`",
        );
    }
}

#[test]
fn a_hot_key_copes_with_reversed_input_and_equal_times() {
    const MANY: i64 = 20_000;
    let events = (1..=MANY).rev().map(|index| (index / 5_000, 'a')).chain([(MANY, 'b')]);
    // Each event moves the newest partial match, and must not visit all those that wait for `b`.
    let pattern = a().times(2).followed_by("b").where_(is('b'));
    let matches = without_hanging(|| {
        finish(volatile(1), |job| {
            matching(job.iter("events", events), MANY, pattern).matches().collect()
        })
    });
    assert_eq!(matches.unwrap().take().len(), MANY as usize - 1);
}

#[test]
fn a_checkpoint_writes_only_the_events_and_partial_matches_that_changed() {
    let disk = SimDisk::new(0);
    let job = Job::new(durable(&disk, 1));
    let (input, events) = job.input("events");
    let _ = matching(events, 1_000, a_then_b());
    let mut simulation = job.simulate(0).unwrap();
    let mut cost = |times: std::ops::Range<i64>| {
        let before = disk.bytes_written();
        times.for_each(|time| _ = input.try_push((time, 'a')).unwrap());
        simulation.checkpoint().unwrap();
        disk.bytes_written() - before
    };
    assert!(cost(0..2_000) > 100_000);
    let bytes = cost(2_000..2_002);
    assert!(bytes < 3_000, "it took {bytes} bytes");
}

#[test]
fn an_event_is_held_once_and_only_while_a_partial_match_needs_it() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Tracked(Event, #[serde(skip)] Arc<AtomicUsize>);

    let token = Arc::new(AtomicUsize::new(0));
    let pattern = Pattern::begin("a").where_(|it: &Tracked| it.0.1 == 'a').one_or_more();
    let pattern = pattern.allow_combinations().followed_by("b").where_(|it| it.0.1 == 'b');
    let job = Job::new(volatile(1));
    let (input, events) = job.input::<Tracked>("events");
    let timed = events.event_time(|it| at(it.0.0), Watermarks::out_of_order(ticks(0)));
    let found = timed.key_by(|_| ()).pattern("p", pattern.within(ticks(20)).skip_to_next());
    found.matches().for_each(|it| _ = it.events()[0].1.fetch_add(1, Relaxed));
    let mut simulation = job.simulate(0).unwrap();
    let mut held_after = |events: Vec<Event>| {
        events
            .into_iter()
            .for_each(|it| assert!(input.try_push(Tracked(it, token.clone())).is_ok()));
        simulation.settle().unwrap();
        // The newest event is still in the buffer.
        Arc::strong_count(&token) - 2
    };
    assert_eq!(held_after(spelled("aaxaaxax")), 5);
    assert_eq!(held_after(vec![(9, 'b'), (10, 'x')]), 0);
    assert_eq!(held_after(vec![(11, 'a'), (12, 'a'), (13, 'x')]), 2);
    assert_eq!(held_after(vec![(40, 'x')]), 0);
    assert_eq!(token.load(Relaxed), 5);
}

#[test]
fn a_key_with_no_partial_match_and_no_buffered_event_is_dropped() {
    #[derive(Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
    struct Tracked(i64, #[serde(skip)] Arc<()>);

    let (token, disk) = (Arc::new(()), SimDisk::new(0));
    let (job, in_keys) = (Job::new(durable(&disk, 1)), Arc::downgrade(&token));
    let (input, times) = job.input::<i64>("times");
    let keyed = in_order(times).key_by(move |time| Tracked(*time, in_keys.upgrade().unwrap()));
    let _ = keyed.pattern("p", Pattern::begin("a").next("b").within(ticks(1_000)));
    let mut simulation = job.simulate(0).unwrap();
    let mut keys_after = |times: std::ops::Range<i64>| {
        times.for_each(|time| _ = input.try_push(time).unwrap());
        simulation.checkpoint().unwrap();
        Arc::strong_count(&token) - 1
    };
    assert_eq!(keys_after(0..100), 100);
    assert_eq!(keys_after(5_000..5_001), 1);
}
