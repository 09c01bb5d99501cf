//! Random jobs under random faults. The committed output must be that of a run with no faults.
//!
//! `SWIFTRILL_SEEDS=17` replays one seed and prints its story. `SWIFTRILL_SEEDS=0..100000` runs many.

mod event;
mod functions;
mod jobs;
mod stages;
mod world;

use crate::process::{passes, role, this_test};
use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use world::{Coverage, check_seed};

const SEEDS: &str = "SWIFTRILL_SEEDS";
const QUICK_SEEDS: Range<u64> = 0..300;

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var(SEEDS).ok()?;
    let number = |text: &str| text.parse::<u64>().expect("a seed, or a range such as 0..1000");
    Some(match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

/// Shares the seeds out among the CPUs, and stops at the first that fails.
fn check_seeds(seeds: Range<u64>) -> Coverage {
    let is_told = seeds.end == seeds.start + 1;
    let (left, failed) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let total = Mutex::new(Coverage::default());
    let next = || left.lock().unwrap().next().filter(|_| failed.lock().unwrap().is_empty());
    let work = || {
        while let Some(seed) = next() {
            match catch_unwind(|| check_seed(seed, is_told)) {
                Ok(coverage) => total.lock().unwrap().add(coverage),
                Err(_) => failed.lock().unwrap().push(seed),
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    if let Some(seed) = failed.into_inner().unwrap().into_iter().min() {
        panic!("replay the failure with {SEEDS}={seed}");
    }
    total.into_inner().unwrap()
}

#[test]
fn committed_output_is_that_of_a_run_with_no_faults() {
    let coverage = check_seeds(chosen_seeds().unwrap_or(QUICK_SEEDS));
    println!("{coverage:#?}");
    if chosen_seeds().is_none() {
        assert_eq!(coverage.missing(), [""; 0], "the quick seeds never come to these");
    }
}

/// Each process has hash seeds of its own.
#[test]
fn a_seed_makes_the_same_disk_calls_in_every_process() {
    let trace = || format!("trace {:x}", check_seeds(100..160).trace);
    match role() {
        Some(_) => println!("{}", trace()),
        None => assert!(passes(&mut this_test(&[], "replay")).contains(&trace())),
    }
}
