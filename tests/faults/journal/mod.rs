//! Random pushes into journalled inputs, under random faults. What was confirmed counts exactly
//! once, and the committed output is what a model makes of the pushes that survived.

mod job;
mod model;
mod world;

use crate::seeds::{check_seeds, chosen_seeds};

#[test]
fn committed_output_is_that_of_the_pushes_that_survived() {
    let coverage = check_seeds(chosen_seeds().unwrap_or(0..200), world::check_seed);
    println!("{coverage:#?}");
    if chosen_seeds().is_none() {
        coverage.assert_has(world::FAULTS);
    }
}
