//! The best keys of each window.

use crate::events::*;
use crate::support::*;
use std::collections::BTreeMap;
use swiftrill::*;

const SIZE: i64 = 40;

type Sums = Stream<WindowResult<usize, i64>>;
type Best = Vec<(usize, i64)>;

fn player(event: &Event) -> usize {
    event.id % 11
}

fn value(event: &Event) -> i64 {
    event.value
}

fn sums(events: Stream<Event>, lateness: i64) -> Sums {
    let windows = events.key_by(player).window(Tumbling::of(ticks(SIZE)));
    windows.allowed_lateness(ticks(lateness)).aggregate("sums", sum(value)).results()
}

fn last_instant(event: &Event) -> i64 {
    event.time.div_euclid(SIZE) * SIZE + SIZE - 1
}

/// The ranking of each window, over the events that are at most `lateness` late for it.
fn model(input: &[Event], n: usize, lateness: i64) -> Vec<(i64, Best)> {
    let mut windows = BTreeMap::<i64, BTreeMap<usize, i64>>::new();
    for event in input.iter().filter(|event| last_instant(event) + lateness > event.watermark) {
        *windows.entry(last_instant(event)).or_default().entry(player(event)).or_default() +=
            event.value;
    }
    let best = |sums: BTreeMap<usize, i64>| {
        let mut all: Best = sums.into_iter().collect();
        by_key(&mut all, |(_, sum)| -sum).iter().take(n).copied().collect()
    };
    windows.into_iter().map(|(window, sums)| (window, best(sums))).collect()
}

fn plain(ranking: Ranking<usize, i64>) -> (i64, Best) {
    (ranking.window.max_time().as_nanos(), ranking.value)
}

#[test]
fn a_ranking_is_of_the_on_time_results_and_corrections_are_late() {
    for_random_events(50, |input, random, context| {
        let n = random.usize(1..=12);
        let actual = run_somehow(input, random, |events| {
            collect(sums(events, 1_000).top_n("best", n, |sum| *sum))
        });
        let corrections = input.iter().filter(|event| last_instant(event) <= event.watermark);
        let corrections = corrections.count();
        assert_eq!((actual.late.len(), actual.late_count as usize), (corrections, corrections));
        let rankings = sorted(actual.results.into_iter().map(plain).collect());
        assert_same(&rankings, &model(input, n, 0), context);
    });
}

#[test]
fn an_updating_ranking_ends_as_that_of_the_corrected_results() {
    for_random_events(50, |input, random, context| {
        let (n, lateness) = (random.usize(1..=5), [0, 20, 1_000][random.usize(..3)]);
        let actual = run_somehow(input, random, |events| {
            collect(sums(events, 1_000).updating_top_n("best", n, ticks(lateness), |sum| *sum))
        });
        let latest: BTreeMap<_, _> = actual.results.into_iter().map(plain).collect();
        assert_same(&Vec::from_iter(latest), &model(input, n, lateness), context);
    });
}

#[test]
fn a_correction_emits_again_only_if_it_touches_the_ranking() {
    // Players 0 and 1 are on time. Then 3 comes in below them, and 0 falls below 1.
    let mut input = events(0, [(0, 1, 9), (0, 1, 5), (0, SIZE, 0), (0, 1, 1), (0, 1, -7)]);
    input[4].id = 0;
    let actual = run(&input, 1, |events| {
        collect(sums(events, 5).updating_top_n("best", 1, ticks(5), |sum| *sum))
    });
    let rankings: Vec<_> = actual.results.into_iter().map(|it| it.value).collect();
    assert_eq!(rankings, [[(0, 9)], [(1, 5)], [(2, 0)]]);
}

#[test]
fn a_key_that_fires_early_counts_with_its_latest_result() {
    for_random_events(20, |input, random, context| {
        let actual = run_somehow(input, random, |events| {
            let windows = events.key_by(player).window(Tumbling::of(ticks(SIZE)));
            let sums = windows.trigger(CountTrigger::of(1)).aggregate("sums", sum(value));
            collect(sums.results().top_n("best", 3, |sum| *sum))
        });
        let rankings = sorted(actual.results.into_iter().map(plain).collect());
        assert_same(&rankings, &model(input, 3, 0), context);
    });
}

#[test]
fn a_correction_is_late_even_if_it_overtakes_the_watermark() {
    let job = Job::new(volatile(1));
    let ((input, fast), (_slow_input, slow)) = (job.input("fast"), job.input("slow"));
    let slow = timed(slow).map(|_| window_result(0, 0..SIZE, 0));
    let (rankings, late) =
        collect(sums(timed(fast), 1_000).union(slow).top_n("best", 1, |sum| *sum));
    let mut simulation = job.simulate(0).unwrap();
    events(0, [(0, 1, 1), (0, SIZE, 0), (0, 1, 5)])
        .into_iter()
        .for_each(|it| _ = input.push(it).unwrap());
    simulation.settle().unwrap();
    simulation.drain().unwrap();
    assert_eq!((rankings.take()[0].value.clone(), late.take().len()), (vec![(0, 1)], 1));
}

#[test]
fn a_result_from_a_worker_that_was_idle_is_late_and_leaves_the_ranking_alone() {
    let clock = swiftrill::testing::SimClock::default();
    let job = Job::new(volatile(2).clock(clock.clone()));
    let (input, stream) = job.input::<WindowResult<usize, i64>>("results");
    let watermarks = Watermarks::out_of_order(ticks(0)).with_idleness(secs(1));
    let spread = stream.partition_by(|it, _| it.key).event_time(|it| it.window.start, watermarks);
    let (rankings, late) = collect(spread.top_n("best", 1, |sum| *sum));
    let mut simulation = job.simulate(0).unwrap();
    for (key, start) in [(0, 0), (0, 10), (0, 10), (0, 20), (1, 0)] {
        input.try_push(window_result(key, start..start + 10, 0)).unwrap();
        simulation.settle().unwrap();
        clock.advance(millis(700));
        simulation.settle().unwrap();
    }
    assert_eq!(simulation.drain().unwrap().late_records, 1);
    let rankings = sorted(rankings.take().into_iter().map(plain).collect());
    assert_eq!(rankings, [9, 19, 29].map(|end| (end, vec![(0, 0)])));
    assert_eq!(late.take()[0].key, 1);
}

#[test]
fn sessions_that_can_replace_each_other_are_a_mistake() {
    let outcome = finish(volatile(1), |job| {
        let sessions =
            timed(job.iter("none", [])).key_by(player).window(Session::with_gap(secs(1)));
        let sums = sessions.allowed_lateness(secs(1)).aggregate("sums", sum(value)).results();
        sums.updating_top_n("best", 1, secs(1), |sum| *sum)
    });
    let message = "invalid job: `best` cannot rank windows that merge after they have fired: give \
                   them no trigger and no allowed lateness";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}

#[test]
fn nan_ranks_last_and_ties_go_to_the_lesser_key() {
    let input = events(0, [0, 2, 0, 3, 2].map(|value| (0, 1, value)));
    let score = |sum: &i64| if *sum == 0 { f64::NAN } else { *sum as f64 };
    let actual = run(&input, 3, |events| collect(sums(events, 0).top_n("best", 4, score)));
    assert_eq!(actual.results[0].value, [(3, 3), (1, 2), (4, 2), (0, 0)]);
}

#[test]
fn a_top_of_none_is_a_mistake() {
    let outcome =
        finish(volatile(1), |job| sums(timed(job.iter("none", [])), 0).top_n("best", 0, |_| 0));
    assert_fails(outcome, ErrorKind::InvalidJob, "invalid job: `best` must rank at least one key");
}
