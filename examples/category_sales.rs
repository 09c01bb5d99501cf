//! Sales by category in five-minute windows, with checkpoints on.
//!
//! One order comes after its window has fired and corrects the result. Another comes too late even
//! for that. Halfway through, the job stops and goes on from its checkpoint with two workers.

use std::path::Path;
use std::sync::mpsc::{Sender, channel};
use swiftrill::{
    BoxError, Config, Input, Job, Running, Timestamp, Tumbling, Watermarks, count, mins, secs, sum,
};

#[derive(serde::Serialize, serde::Deserialize)]
struct Order {
    category: String,
    time: Timestamp,
    cents: u64,
}

/// An order at that many minutes and seconds past 14:00 on 27 October 2023.
fn order(category: &str, (minute, second): (u64, u64), cents: u64) -> Order {
    let time = Timestamp::from_secs(1_698_415_200) + mins(minute) + secs(second);
    Order { category: category.into(), time, cents }
}

fn start(
    state: &Path,
    workers: usize,
    lines: &Sender<String>,
) -> Result<(Input<Order>, Running), BoxError> {
    let job = Job::new(Config::new().workers(workers).state_dir(state).checkpoint_every(secs(1)));
    let (orders, stream) = job.input::<Order>("orders");
    let sales = stream
        .event_time(|order| order.time, Watermarks::out_of_order(secs(10)))
        .key_by(|order| order.category.clone())
        .window(Tumbling::of(mins(5)))
        .allowed_lateness(mins(1))
        .aggregate("sales", (count(), sum(|order: &Order| order.cents)));

    let (results, late) = (lines.clone(), lines.clone());
    sales.results().try_for_each(move |sale| {
        let (orders, cents) = sale.value;
        results.send(format!("{} {}: {orders} order(s), {cents} cents", sale.window, sale.key))
    });
    sales.late().try_for_each(move |order| {
        late.send(format!("too late: {} at {}, {} cents", order.category, order.time, order.cents))
    });
    Ok((orders, job.start()?))
}

fn run() -> Result<Vec<String>, BoxError> {
    let (state, (lines, output)) = (tempfile::tempdir()?, channel());

    let (orders, running) = start(state.path(), 1, &lines)?;
    orders.push(order("electronics", (5, 23), 1999))?;
    orders.push(order("books", (5, 24), 50))?;
    // This moves the watermark past 14:10, and both windows fire.
    orders.push(order("books", (10, 23), 30))?;
    running.stop()?;
    lines.send("-- stopped; going on from the checkpoint --".into())?;

    let (orders, running) = start(state.path(), 2, &lines)?;
    // Within the allowed minute, so its window fires again.
    orders.push(order("electronics", (8, 43), 2999))?;
    orders.push(order("books", (11, 10), 20))?;
    // That minute is over now.
    orders.push(order("electronics", (9, 59), 499))?;
    running.checkpoint()?;
    running.drain()?;
    Ok(output.try_iter().collect())
}

fn main() -> Result<(), BoxError> {
    println!("{}", run()?.join("\n"));
    Ok(())
}

#[test]
fn one_order_corrects_its_window_and_one_is_too_late() {
    let mut lines = run().unwrap();
    // Keys fire in no particular order, and the late orders are a stream of their own.
    lines[..2].sort();
    lines[3..].sort();
    assert_eq!(
        lines,
        [
            "[2023-10-27T14:05:00Z, 2023-10-27T14:10:00Z) books: 1 order(s), 50 cents",
            "[2023-10-27T14:05:00Z, 2023-10-27T14:10:00Z) electronics: 1 order(s), 1999 cents",
            "-- stopped; going on from the checkpoint --",
            "[2023-10-27T14:05:00Z, 2023-10-27T14:10:00Z) electronics: 2 order(s), 4998 cents",
            "[2023-10-27T14:10:00Z, 2023-10-27T14:15:00Z) books: 2 order(s), 50 cents",
            "too late: electronics at 2023-10-27T14:09:59Z, 499 cents",
        ]
    );
}
