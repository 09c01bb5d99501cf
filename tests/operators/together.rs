//! The keyed operators give the same results however the job around them is run.

use crate::events::*;
use crate::support::*;
use fastrand::Rng;
use std::fmt::Debug;
use swiftrill::*;

fn shown<T: Debug + Send + 'static>(name: &'static str, stream: Stream<T>) -> Stream<String> {
    stream.map(move |it| format!("{name} {it:?}"))
}

/// Operators whose results do not depend on how two streams interleave, and every kind of state.
fn operators(events: Stream<Event>) -> Stream<String> {
    let keyed = || events.clone().key_by(|it| it.key);
    let sides = || {
        let side = |rest| events.clone().filter(move |it| it.id % 2 == rest);
        side(0).connect(side(1)).key_by(|it| it.key, |it| it.key)
    };
    let (tumbling, value) = (Tumbling::of(ticks(20)), |it: &Event| it.value);
    let sessions = keyed().window(Session::with_gap(ticks(5)).max_length(ticks(60)));
    let sessions = sessions.trigger(CountTrigger::of(3)).evictor(CountEvictor::of(4));
    let purged = keyed().window(Session::with_gap(ticks(7)));
    let purged = purged.trigger(PurgingTrigger::of(CountTrigger::of(2)));
    let early = keyed().window(tumbling).trigger(CountTrigger::of(1));
    let early = early.aggregate("early", sum(value)).results().fill_gaps("filled", 2, |it| it - 1);
    let counts = keyed().window(tumbling).aggregate("counts", count()).results();
    let pairs = sides().window(tumbling).trigger(ContinuousEventTimeTrigger::of(ticks(20)));
    let near = Offset::before(ticks(9))..=Offset::after(ticks(9));
    let rising = Pattern::begin("low").where_(|it: &Event| it.value < -4).one_or_more();
    let rising = rising.followed_by("high").where_(|it| it.value > 6).within(ticks(15));
    let ids = |_: &u8, _, events: &[Event]| Vec::from_iter(events.iter().map(|it| it.id));
    let streams = [
        shown("sessions", sessions.apply("sessions", ids).results()),
        shown("purged", purged.aggregate("purged", sum(value)).results()),
        shown("early", early.top_n("best-sums", 2, |it| *it).results()),
        shown("counts", counts.top_n("best-counts", 2, |it| *it).results()),
        shown("pairs", pairs.join("pairs", |left, right| (left.id, right.id)).results()),
        shown(
            "near",
            sides().interval_join("near", near, |it| (it.left.id, it.right.id)).results(),
        ),
        shown("as-of", sides().as_of_join("as-of", |it, to| (it.id, to.copied())).results()),
        shown("rising", keyed().pattern("rising", rising).matches()),
        shown("trailing", keyed().trailing(ticks(30)).aggregate("trailing", max(value)).results()),
        shown("unique", keyed().deduplicate("unique", ticks(6)).results()),
        shown("sorted", keyed().sort_by_time("sorted").results()),
    ];
    streams.into_iter().reduce(Stream::union).unwrap()
}

/// Events a little out of order, and none late.
fn input(random: &mut Rng) -> Vec<Event> {
    events(8, (0..240).map(|now| (random.u8(..3), now - random.i64(0..8), random.i64(-9..=9))))
}

fn outputs(events: Stream<Event>) -> Outputs<String, Event> {
    (operators(events.clone()).collect(), events.filter(|_| false).collect())
}

/// Each restart adds an extent to the log, and more than 64 of those make a compaction due.
#[test]
fn a_compacted_log_restores_every_kind_of_state() {
    for seed in seeds(1) {
        let random = &mut Rng::with_seed(seed);
        let input = input(random);
        let (actual, expected) =
            (run_in_pieces(&input, 2, random, outputs), run(&input, 1, outputs));
        assert_eq!((actual.late_count, expected.late_count), (0, 0));
        assert_same(&sorted(actual.results), &sorted(expected.results), &format!("seed {seed}"));
    }
}

#[test]
fn batch_mode_and_a_loop_change_no_result() {
    for seed in seeds(3) {
        let input = input(&mut Rng::with_seed(seed));
        let expected = sorted(run(&input, 1, outputs).results);
        for (config, in_loop) in
            [(volatile(3).batch(), false), (volatile(3), true), (volatile(2).batch(), true)]
        {
            let actual = finish(config, |job| {
                let events = timed(job.iter("events", input.clone()));
                if !in_loop {
                    return operators(events).collect();
                }
                events.iterate("once", |it| (it.clone().filter(|_| false), operators(it))).collect()
            });
            assert_same(&sorted(actual.unwrap().take()), &expected, &format!("seed {seed}"));
        }
    }
}

#[test]
fn records_that_a_loop_brings_after_the_last_watermark_are_counted_as_late() {
    let input = input(&mut Rng::with_seed(0));
    let job = Job::new(volatile(3).batch());
    let output = timed(job.iter("events", input.clone())).iterate("again", |events| {
        let first_round = events.clone().filter(|it| it.value < 100);
        let held = first_round.sort_by_time("held").results();
        (held.map(|it| Event { value: 100, ..it }), operators(events))
    });
    let output = output.collect();
    let late = job.simulate(0).unwrap().wait().unwrap().late_records;
    assert_eq!(late, 11 * input.len() as u64);
    assert_same(&sorted(output.take()), &sorted(run(&input, 1, outputs).results), "a loop");
}

#[test]
fn windows_on_the_clock_are_filled_and_ranked_with_no_further_input() {
    let clock = swiftrill::testing::SimClock::default();
    let job = Job::new(volatile(3).clock(clock.clone()));
    let (input, letters) = job.volatile_input::<char>("letters");
    let windows = letters.key_by(|it| *it).window(Tumbling::of(secs(10))).processing_time();
    let early = windows.trigger(ContinuousProcessingTimeTrigger::of(secs(1)));
    let filled = early.aggregate("counts", count()).results().fill_gaps("filled", 1, |_| 0);
    let fewest = filled.top_n("fewest", 1, |count| std::cmp::Reverse(*count));
    let fewest = fewest.results().map(|it| it.value).collect();
    let mut simulation = job.simulate(0).unwrap();
    for (letters, wait) in [("abb", 2), ("aa", 8), ("a", 10)] {
        letters.chars().for_each(|letter| _ = input.try_push(letter).unwrap());
        simulation.settle().unwrap();
        clock.advance(secs(wait));
        simulation.settle().unwrap();
    }
    assert_eq!(fewest.take(), [[('b', 2)], [('b', 0)]]);
}

#[test]
fn a_window_join_pairs_all_that_it_holds_at_each_firing_of_its_trigger() {
    let pairs = |is_purging: bool| {
        let pairs = finish(volatile(1), |job| {
            let side =
                |time: i64| if time % 2 == 0 { Either::Left(time) } else { Either::Right(time) };
            let windows = in_order(job.iter("times", 0..4)).map(side).window_all(Global);
            let (second, pair) = (CountTrigger::of(2), |left: &i64, right: &i64| (*left, *right));
            if is_purging {
                windows.trigger(PurgingTrigger::of(second)).join("pairs", pair).results().collect()
            } else {
                windows.trigger(second).join("pairs", pair).results().collect()
            }
        });
        pairs.unwrap().take()
    };
    assert_eq!(pairs(false), [(0, 1), (0, 1), (0, 3), (2, 1), (2, 3)]);
    assert_eq!(pairs(true), [(0, 1), (2, 3)]);
}

#[test]
fn results_that_a_union_brings_from_other_windows_are_an_error() {
    let error = |is_filled: bool| {
        let outcome = finish(volatile(1), |job| {
            let windows =
                |name, size| in_order(job.iter(name, [1])).window_all(Tumbling::of(ticks(size)));
            let early = windows("b", 7).trigger(CountTrigger::of(1)).aggregate("early", count());
            let both = windows("a", 5).aggregate("plain", count()).results().union(early.results());
            if is_filled {
                both.fill_gaps("filled", 1, |_| 0).for_each(drop);
            } else {
                both.top_n("best", 1, |count| *count).results().for_each(drop);
            }
        });
        outcome.unwrap_err().to_string()
    };
    assert!(error(true).contains("only between windows of 5ns every 5ns"), "{}", error(true));
    assert!(error(false).contains("before any union"), "{}", error(false));
}

#[test]
fn the_final_values_of_a_batch_reach_the_operators_after_them() {
    let counts = finish(volatile(2).batch(), |job| {
        let totals =
            in_order(job.iter("times", [1, 2, 13])).key_by(|it| it / 10).sum("sum", |it| *it);
        count_by_tens(totals.sort_by_time("sorted").results().map(|it| it.1)).0
    });
    assert_eq!(sorted(counts.unwrap().take()), [(0, 1), (10, 1)]);
}
