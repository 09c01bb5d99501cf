//! Aggregates over a whole job.

use crate::rig::{Rig, run_through_crashes};
use crate::support::*;
use std::collections::BTreeMap;
use swiftrill::*;

#[test]
fn each_value_counts_once_through_crashes_on_both_sides_of_an_exchange() {
    for seed in seeds(30) {
        let build = |job: &Job| {
            let before = job.accumulator("total", sum(|n: &u64| *n));
            let after = job.accumulator("digits", histogram(|n: &u64| n % 2));
            let numbers = job.generate("numbers", 20_000, |n| n).filter(move |n| {
                before.add(*n);
                true
            });
            numbers.rebalance().filter_map(move |n| {
                after.add(n);
                None::<()>
            })
        };
        let (_, report) = run_through_crashes(seed, |config| config, build, |_| ());
        assert_eq!(report.accumulator("total"), Some(199_990_000u64), "seed {seed}");
        let digits = BTreeMap::from([(0u64, 10_000u64), (1, 10_000)]);
        assert_eq!(report.accumulator("digits"), Some(digits), "seed {seed}");
    }
}

#[test]
fn an_accumulator_can_be_read_while_the_job_runs() {
    let (mut rig, (input, least)) = Rig::new(volatile(2), |job| {
        let (input, numbers) = job.input::<i32>("numbers");
        let least = job.accumulator("least", min(|n: &i32| *n));
        let handle = least.clone();
        numbers.rebalance().for_each(move |n| handle.add(n));
        (input, least)
    });
    assert_eq!(least.get().unwrap(), None);
    rig.push(&input, [5, -2, 3]);
    assert_eq!(least.get().unwrap(), Some(-2));
    let report = rig.simulation.stop().unwrap();
    assert_eq!((report.accumulator("least"), report.accumulator::<i32>("other")), (Some(-2), None));
}

#[test]
fn a_sum_that_does_not_fit_is_an_error() {
    let outcome = finish(volatile(1), |job| {
        let total = job.accumulator("total", sum(|n: &u8| *n));
        job.iter("numbers", [200, 100]).for_each(move |n| total.add(n));
    });
    assert!(outcome.unwrap_err().to_string().starts_with("accumulator `total` failed: "));
}
