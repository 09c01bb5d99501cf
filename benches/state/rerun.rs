//! A re-execution and a backtest, beside the live run of the same job.

use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time::Instant;
use swiftrill::offline::{Backtest, Rerun};
use swiftrill::*;

const PUSHED: u64 = 5_000_000;
const READ: u64 = 50_000_000;
const BATCH: u64 = 1_000;

#[derive(Serialize, Deserialize)]
struct Order {
    micros: i64,
    key: u64,
    cents: u64,
}

fn sales(orders: Stream<Order>) {
    orders
        .event_time(|it| Timestamp::from_micros(it.micros), Watermarks::out_of_order(millis(10)))
        .key_by(|it| it.key)
        .window(Tumbling::of(secs(1)))
        .aggregate("sales", (count(), sum(|it: &Order| it.cents)))
        .results()
        .for_each(drop);
}

fn pushed(job: &Job) -> Input<Order> {
    let (input, orders) = job.input("orders");
    sales(orders);
    input
}

fn time(
    run: &str,
    events: u64,
    work: impl FnOnce() -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let began = Instant::now();
    work()?;
    let rate = events as f64 / began.elapsed().as_secs_f64() / 1e6;
    println!("{}", json!({"run": run, "events": events, "million_per_second": rate}));
    Ok(())
}

fn rerun<R>(rerun: Rerun, build: impl FnOnce(&Job) -> R) -> Result<(), BoxError> {
    let (comparison, _) = rerun.run(build)?;
    comparison.is_equal().then_some(()).ok_or_else(|| comparison.to_string().into())
}

pub fn measure(config: Config, keys: u64) -> Result<(), BoxError> {
    let order = move |number: u64| Order {
        micros: number.cast_signed(),
        key: number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) % keys,
        cents: number % 1_000,
    };
    let mut first = 0;
    time("journal, live", PUSHED, || {
        let job = Job::new(config.clone());
        let (input, running) = (pushed(&job), job.start()?);
        first = running.checkpoint()?;
        for start in (0..PUSHED).step_by(BATCH as usize) {
            input.push_all((start..start + BATCH).map(order).collect())?;
        }
        Ok(running.stop().map(drop)?)
    })?;
    time("journal, again", PUSHED, || rerun(Rerun::new(config.clone()).from(first), pushed))?;

    let dir = tempfile::tempdir()?;
    let (config, read) =
        (config.state_dir(dir.path()), |job: &Job| sales(job.iter("orders", (0..READ).map(order))));
    time("source, live", READ, || {
        let job = Job::new(config.clone());
        read(&job);
        Ok(job.run().map(drop)?)
    })?;
    time("source, again", READ, || rerun(Rerun::new(config.clone()), read))?;
    for (run, events, micros_apart) in [("backtest", READ, 1), ("backtest, sparse", PUSHED, 1_000)]
    {
        let dated = move |number: u64| {
            (Timestamp::from_micros(number.cast_signed() * micros_apart), order(number))
        };
        let backtest = Backtest::new(config.clone()).records("orders", (0..events).map(dated));
        time(run, events, || Ok(backtest.run(pushed).map(drop)?))?;
    }
    Ok(())
}
