//! Random jobs under random faults. The committed output must be that of a run with no faults.

mod event;
mod functions;
mod jobs;
mod stages;
mod world;

use crate::process::{passes, role, this_test};
use crate::seeds::{check_seeds, chosen_seeds};
use std::ops::Range;
use world::{FAULTS, check_seed};

const QUICK_SEEDS: Range<u64> = 0..300;

#[test]
fn committed_output_is_that_of_a_run_with_no_faults() {
    let coverage = check_seeds(chosen_seeds().unwrap_or(QUICK_SEEDS), check_seed);
    println!("{coverage:#?}");
    if chosen_seeds().is_none() {
        coverage.assert_has(jobs::stage_names().chain(FAULTS));
    }
}

/// Each process has hash seeds of its own.
#[test]
fn a_seed_makes_the_same_disk_calls_in_every_process() {
    let trace = || format!("trace {:x}", check_seeds(100..160, check_seed).trace);
    match role() {
        Some(_) => println!("{}", trace()),
        None => assert!(passes(&mut this_test(&[], "replay")).contains(&trace())),
    }
}
