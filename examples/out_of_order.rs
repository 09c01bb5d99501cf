//! Shows what a watermark's delay buys: the same readings, counted with no delay and with five
//! seconds of it.
//!
//! ```sh
//! cargo run --example out_of_order
//! ```

use std::time::Duration;
use swiftrill::{BoxError, Config, Job, Timestamp, Tumbling, Watermarks, count, secs};

/// Event times in seconds, in the order in which the readings arrive.
const READINGS: [i64; 8] = [1, 4, 11, 8, 13, 21, 19, 7];

fn count_with(delay: Duration) -> Result<String, BoxError> {
    let job = Job::new(Config::new());
    let counts = job
        .iter("readings", READINGS)
        .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(delay))
        .window_all(Tumbling::of(secs(10)))
        .aggregate("counts", count());
    let (results, late) = (counts.results().map(|it| it.value).collect(), counts.late().collect());
    job.run()?;
    Ok(format!("delay {delay:?}: counts {:?}, late {:?}", results.take(), late.take()))
}

fn main() -> Result<(), BoxError> {
    println!("{}\n{}", count_with(secs(0))?, count_with(secs(5))?);
    Ok(())
}

#[test]
fn a_longer_delay_leaves_fewer_readings_late() {
    assert_eq!(count_with(secs(0)).unwrap(), "delay 0ns: counts [2, 2, 1], late [8, 19, 7]");
    assert_eq!(count_with(secs(5)).unwrap(), "delay 5s: counts [3, 3, 1], late [7]");
}
