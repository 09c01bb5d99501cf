//! The ready aggregates, and the states that fold.

use crate::events::*;
use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use swiftrill::*;

/// Adds the records in runs of random lengths, some of them empty, and merges those.
fn fold_in_runs<A: Aggregate<Event>>(of: &A, mut rest: &[Event], random: &mut Rng) -> A::Output {
    let mut whole = of.empty();
    while !rest.is_empty() {
        let mut part = of.empty();
        let run = rest.split_off(..random.usize(..=rest.len().min(30))).unwrap();
        run.iter().for_each(|event| of.add(&mut part, event, at(event.time)));
        of.merge(&mut whole, &part);
    }
    of.result(&whole).unwrap()
}

fn fold<T, A: Aggregate<T>>(aggregate: A, records: &[T]) -> A::Output {
    let mut whole = aggregate.empty();
    records.iter().for_each(|record| aggregate.add(&mut whole, record, at(0)));
    aggregate.result(&whole).unwrap()
}

fn itself<T: Copy>(number: &T) -> T {
    *number
}

#[test]
fn any_grouping_gives_the_textbook_results() {
    for_random_events(100, |input, random, context| {
        let input = &input[..random.usize(2..input.len())];
        let (value, id) = (|event: &Event| event.value, |event: &Event| event.id);
        let n = input.len() as f64;
        let average = input.iter().map(value).sum::<i64>() as f64 / n;
        let mut counts = BTreeMap::new();
        input.iter().for_each(|event| *counts.entry(event.value).or_default() += 1);
        let in_time = sorted(input.iter().map(|event| (event.time, event.id)).collect());

        let exact = (mean(value), first(id), last(id), distinct_count(value), histogram(value));
        let (earliest, latest) = (in_time[0].1, in_time[input.len() - 1].1);
        let expected = (average, earliest, latest, counts.len() as u64, counts);
        assert_eq!(fold_in_runs(&exact, input, random), expected, "with {context}");

        let squares: f64 = input.iter().map(|event| (event.value as f64 - average).powi(2)).sum();
        let (population, sample) = (squares / n, squares / (n - 1.0));
        let spreads =
            (variance(value), variance(value).sample(), std_dev(value), std_dev(value).sample());
        let actual: [f64; 4] = fold_in_runs(&spreads, input, random).into();
        let expected = [population, sample, population.sqrt(), sample.sqrt()];
        assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10), "with {context}");
    });
}

#[test]
fn the_mean_of_the_largest_integers_does_not_overflow() {
    assert_eq!(fold(mean(itself), &[u64::MAX; 3]), u64::MAX as f64);
    assert_eq!(fold(mean(itself), &[i64::MIN, i64::MIN, i64::MAX, i64::MAX]), -0.5);
}

#[test]
fn the_variance_of_large_close_values_keeps_its_digits() {
    assert_eq!(fold(variance(itself).sample(), &[4.0, 7.0, 13.0, 16.0].map(|it| it + 1e12)), 30.0);
}

#[test]
fn what_has_no_value_is_nan() {
    let both = (mean(itself), variance(itself));
    for numbers in [&[f64::NAN][..], &[1.0, f64::NAN, 2.0]] {
        let (mean, variance) = fold(both, numbers);
        assert!(mean.is_nan() && variance.is_nan());
    }
    assert!(fold(variance(itself), &[f64::INFINITY]).is_nan());
    assert!(fold(variance(itself).sample(), &[1]).is_nan());
    assert_eq!(fold(variance(itself), &[1]), 0.0);
}

#[test]
fn rounding_and_ties_are_not_order_free() {
    let (integer, float) = (itself::<i64>, itself::<f64>);
    assert!((mean(integer), distinct_count(integer), histogram(integer)).is_order_free());
    assert!(!mean(float).is_order_free() && !variance(integer).is_order_free());
    assert!(!first(integer).is_order_free() && !last(integer).is_order_free());
}

#[test]
fn accumulators_come_back_from_a_checkpoint() {
    for_random_events(10, |input, random, context| {
        let (value, huge) = (|event: &Event| event.value, |event: &Event| !(event.id as u64));
        let odd = |event: &Event| (event.id % 2 == 1).then_some(event.id);
        let all = (mean(huge), variance(value), first(odd), last(odd), distinct_count(odd));
        let build = |events: Stream<Event>| {
            let windows = events.key_by(|event| event.key).window(Tumbling::of(ticks(100)));
            let outputs = windows.aggregate("all", (all, histogram(odd)));
            (outputs.results().collect(), outputs.late().collect())
        };
        let [mut actual, mut expected] = [run_somehow(input, random, build), run(input, 1, build)];
        let place = |it: &WindowResult<u8, _>| (it.key, it.window);
        assert_same(
            by_key(&mut actual.results, place),
            by_key(&mut expected.results, place),
            context,
        );
    });
}

/// Emits the reduction and the count since the last zero, which clears them.
#[derive(Clone)]
struct SinceZero;

impl KeyedProcess<u8, Event> for SinceZero {
    type State = (ReducingState<i64>, AggregatingState<u64>);
    type Output = (usize, Option<i64>, Option<u64>);
    const STATE_NAMES: &[&str] = &["difference", "count"];

    fn on_record(
        &mut self,
        event: Event,
        (difference, seen): &mut Self::State,
        cx: &mut Context<'_, u8, Self::Output>,
    ) -> Outcome {
        difference.add(event.value, |held, next| held - next);
        seen.add(&count(), &event, cx.time());
        if event.value == 0 {
            difference.take();
            seen.clear();
        }
        cx.emit((event.id, difference.get().copied(), seen.get::<Event, _>(&count())?));
        Ok(())
    }
}

#[test]
fn folding_states_fold_in_order_of_arrival_until_cleared() {
    for_random_events(10, |input, random, context| {
        let actual = run_somehow(input, random, |events| {
            let none = events.clone().filter(|_| false).collect();
            (events.key_by(|event| event.key).process("since", SinceZero).collect(), none)
        });
        let mut held = BTreeMap::<u8, Vec<i64>>::new();
        let expected = input.iter().map(|event| {
            let values = held.entry(event.key).or_default();
            if event.value == 0 {
                values.clear()
            } else {
                values.push(event.value)
            }
            let difference = values.iter().copied().reduce(|held, next| held - next);
            (event.id, difference, difference.map(|_| values.len() as u64))
        });
        assert_same(&sorted(actual.results), &expected.collect::<Vec<_>>(), context);
    });
}
