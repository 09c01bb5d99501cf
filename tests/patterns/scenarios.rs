//! One behaviour at a time.

use crate::support::*;
use crate::*;
use std::time::Duration;
use swiftrill::Job;

/// The matches and the timeouts.
fn run(pattern: Pattern<Event>, events: Vec<Event>) -> (Vec<String>, Vec<String>) {
    let (matches, timeouts) = finish(volatile(1), |job| {
        let found = matching(job.iter("events", events), 100, pattern);
        (found.matches().map(shown).collect(), found.timeouts().map(shown).collect())
    })
    .unwrap();
    (sorted(matches.take()), sorted(timeouts.take()))
}

#[track_caller]
fn check(pattern: Pattern<Event>, letters: &str, matches: &[&str]) {
    assert_eq!(run(pattern, spelled(letters)).0, matches);
}

#[test]
fn the_link_decides_what_may_lie_between_two_stages() {
    check(a().next("b").where_(is('b')), "axbab", &["a4 b5"]);
    check(a_then_b(), "axbb", &["a1 b3"]);
    check(a().followed_by_any("b").where_(is('b')), "axbb", &["a1 b3", "a1 b4"]);
    check(a().not_next("x").where_(is('x')).followed_by("b").where_(is('b')), "axayxb", &["a3 b6"]);
}

#[test]
fn a_greedy_loop_leaves_the_next_stage_nothing_that_it_could_take() {
    let then_c = |pattern: Pattern<Event>| pattern.followed_by("c").where_(is('c'));
    check(then_c(a_then_b().one_or_more()), "abbc", &["a1 b2 b3 c4", "a1 b2 c4"]);
    check(then_c(a_then_b().one_or_more().greedy()), "abbc", &["a1 b2 b3 c4"]);
}

#[test]
fn partial_matches_at_many_different_counts_all_go_on() {
    let pattern = a().times(40).followed_by("b").where_(is('b'));
    let (matches, _) = run(pattern, spelled(&format!("{}b", "ax".repeat(100))));
    assert_eq!(matches.len(), 61);
    assert!(matches.iter().all(|it| it.matches('a').count() == 40));
}

#[test]
fn until_ends_a_loop() {
    check(a_then_b().one_or_more().until(is('x')), "abbxb", &["a1 b2", "a1 b2 b3"]);
}

#[test]
fn each_skip_strategy_discards_its_own_matches() {
    let pattern = || a().times(2..=3).consecutive().next("b").where_(is('b')).or(is('a'));
    let all = ["a1 a2 a3", "a1 a2 a3 a4", "a2 a3 a4", "a2 a3 a4 b5", "a3 a4 b5"];
    check(pattern(), "aaaab", &all);
    check(pattern().skip_to_next(), "aaaab", &[all[0], all[2], all[4]]);
    check(pattern().skip_past_last_event(), "aaaab", &[all[0]]);
    check(pattern().skip_to_first("b"), "aaaab", &[all[0], all[4]]);
    check(pattern().skip_to_last("a"), "aaaab", &[all[0], all[2], all[4]]);
}

#[test]
fn conditions_join_from_left_to_right() {
    let pattern = a().or(is('b')).where_(|it| it.0 > 2).or_with(|it, _| it.1 == 'x');
    check(pattern, "xaaby", &["a3", "b4", "x1"]);
}

#[test]
fn a_condition_sees_the_events_of_its_own_partial_match() {
    let pattern = a().times(2).followed_by_any("x").followed_by("b").where_with(|it, earlier| {
        let times: Vec<_> = earlier.events("a").map(|it| it.0).collect();
        assert_eq!(times, [earlier.first("a").unwrap().0, earlier.last("a").unwrap().0]);
        assert_eq!((earlier.last("b"), earlier.first("unknown")), (None, None));
        it.1 == 'b' && earlier.last("x").unwrap().1 == 'y'
    });
    check(pattern, "aaxyb", &["a1 a2 y4 b5"]);
}

#[test]
fn a_match_gives_its_events_by_stage() {
    let pattern = a().times(2).next("x").where_(is('x')).optional().next("b");
    let events = spelled("aab");
    let found = finish(volatile(1), |job| {
        matching(job.iter("events", events.clone()), 0, pattern).matches().collect()
    });
    let found = found.unwrap().take().remove(0);
    assert_eq!(
        (found.get("a"), found.get("x"), found.events()),
        (&events[..2], &[][..], &events[..])
    );
    assert_eq!(format!("{found:?}"), r#"7: {"a": [(1, 'a'), (2, 'a')], "b": [(3, 'b')]}"#);
}

#[test]
fn results_leave_when_the_watermark_reaches_them_and_late_events_are_counted() {
    let job = Job::new(volatile(2));
    let (input, events) = job.input("events");
    let found = matching(events, 0, a_then_b().within(ticks(10)));
    let timed = |it: Stream<Match<u8, Event>>| it.map(shown).with_time().collect();
    let (matches, timeouts) = (timed(found.matches()), timed(found.timeouts()));
    let late = found.late().collect();
    let mut simulation = job.simulate(0).unwrap();
    let mut push = |events: &[Event]| {
        events.iter().for_each(|event| _ = input.try_push(*event).unwrap());
        simulation.settle().unwrap();
        (matches.take(), timeouts.take())
    };
    assert_eq!(push(&[(1, 'a'), (2, 'b')]), (vec![], vec![]));
    assert_eq!(push(&[(3, 'a')]), (vec![(at(2), "a1 b2".into())], vec![]));
    assert_eq!(push(&[(13, 'b'), (12, 'b')]), (vec![], vec![]));
    assert_eq!(push(&[(14, 'x')]), (vec![], vec![(at(13), "a3".into())]));
    assert_eq!(simulation.drain().unwrap().late_records, 1);
    assert_eq!(late.take(), [(12, 'b')]);
}

#[test]
fn times_at_the_ends_of_the_range_time_out_like_any_other() {
    let events = vec![(i64::MIN + 200, 'a'), (-5, 'a'), (i64::MAX - 1, 'a')];
    for within in [ticks(10), Duration::MAX] {
        assert_eq!(run(a_then_b().within(within), events.clone()).1.len(), 3);
    }
    check(a().times(u32::MAX), "aa", &[]);
}

#[test]
fn a_jump_of_the_watermark_does_not_time_out_what_a_match_would_have_skipped() {
    let absence = a().next("b").not_followed_by("x").where_(is('x'));
    let (matches, timeouts) = run(absence.within(ticks(10)).skip_past_last_event(), spelled("aa"));
    assert_eq!((matches, timeouts), (vec!["a1 a2".to_owned()], vec![]));
}
