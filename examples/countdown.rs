//! Counts numbers down to zero by feeding them back into a loop, which ends by itself.
//!
//! ```sh
//! cargo run --example countdown
//! ```

use swiftrill::{BoxError, Config, Job};

/// Each step of each countdown, as the number that it began with and the number that it is at.
fn count_down(starts: Vec<u32>) -> Result<Vec<(u32, u32)>, BoxError> {
    let job = Job::new(Config::new());
    let countdowns = job.iter("starts", starts).map(|start| (start, start));
    let steps = countdowns.iterate("countdown", |steps| {
        let again = steps.clone().filter(|(_, left)| *left > 0);
        (again.map(|(start, left)| (start, left - 1)), steps)
    });
    let steps = steps.collect();
    job.run()?;
    Ok(steps.take())
}

fn main() -> Result<(), BoxError> {
    count_down(vec![3, 1])?.iter().for_each(|(start, left)| println!("from {start}: {left}"));
    Ok(())
}

#[test]
fn each_number_goes_round_until_it_is_zero() {
    assert_eq!(count_down(vec![3, 1]).unwrap(), [(3, 3), (1, 1), (3, 2), (1, 0), (3, 1), (3, 0)]);
}
