//! Keeps statistics on a job's input beside its work, and reads them from its report.
//!
//! ```sh
//! cargo run --example accumulators
//! ```

use std::collections::BTreeMap;
use swiftrill::{BoxError, Config, Job, count, histogram, max, min, sum};

fn run() -> Result<Vec<String>, BoxError> {
    let job = Job::new(Config::new());
    let rejected = job.accumulator("rejected", count());
    let value = |cents: &u64| *cents;
    let amounts = job.accumulator("amounts", (sum(value), min(value), max(value)));
    let digits = job.accumulator("digits", histogram(|length: &usize| *length));

    job.iter("lines", ["120", "7", "seven", "980", "", "45"]).rebalance().for_each(move |line| {
        let Ok(cents) = line.parse() else { return rejected.add(()) };
        amounts.add(cents);
        digits.add(line.len());
    });
    let report = job.run()?;

    let rejected: u64 = report.accumulator("rejected").unwrap_or(0);
    let (total, least, most): (u64, u64, u64) =
        report.accumulator("amounts").ok_or("no amounts")?;
    let digits: BTreeMap<usize, u64> = report.accumulator("digits").unwrap_or_default();
    Ok(vec![
        format!("{rejected} lines rejected"),
        format!("{total} in all, from {least} to {most}"),
        format!("amounts by their number of digits: {digits:?}"),
    ])
}

fn main() -> Result<(), BoxError> {
    println!("{}", run()?.join("\n"));
    Ok(())
}

#[test]
fn the_report_has_what_all_workers_added() {
    assert_eq!(
        run().unwrap(),
        [
            "2 lines rejected",
            "1152 in all, from 7 to 980",
            "amounts by their number of digits: {1: 1, 2: 1, 3: 2}"
        ]
    );
}
