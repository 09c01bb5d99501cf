//! A shop's orders, with the dashboard on: open the address that it prints.
//!
//! Run it with `cargo run --release --features dashboard --example dashboard`.
//! Two things are wrong with the job on purpose, and the page soon names them.

use fastrand::Rng;
use std::path::Path;
use std::time::{Duration, Instant};
use swiftrill::{
    BoxError, Clock, Config, Input, Job, Running, SystemClock, Timestamp, Tumbling, Watermarks,
    count, millis, secs, sum,
};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Order {
    shop: String,
    product: u64,
    cents: u64,
    time: Timestamp,
}

fn start(port: u16, state: &Path) -> Result<(Input<Order>, Running), BoxError> {
    let job = Job::new(Config::new().workers(2).state_dir(state).dashboard(port));
    let (input, orders) = job.volatile_input::<Order>("orders");
    let orders = orders.event_time(|order| order.time, Watermarks::out_of_order(secs(1)));
    orders
        .clone()
        .key_by(|order| order.product)
        .window(Tumbling::of(secs(2)))
        .aggregate("sales", (count(), sum(|order: &Order| order.cents)))
        .results()
        .for_each(drop);
    orders
        .key_by(|order| order.shop.clone())
        .reduce("risk", score)
        .filter(|order| order.cents > 9_000)
        .for_each(drop);
    Ok((input, job.start()?))
}

/// Stands for a costly model.
fn score(_last: Order, order: Order) -> Order {
    let began = Instant::now();
    while began.elapsed() < Duration::from_micros(50) {}
    order
}

/// One shop has most of the orders, and one order in twenty is held up on its way.
fn order(random: &mut Rng) -> Order {
    let shop = format!("shop-{}", if random.u8(..10) < 7 { 1 } else { random.u32(..20_000) });
    let delay = if random.u8(..20) == 0 { random.u64(..6_000) } else { 0 };
    let time = SystemClock::default().now() - millis(delay);
    Order { shop, product: random.u64(..500), cents: random.u64(..10_000), time }
}

fn main() -> Result<(), BoxError> {
    let (state, mut random) = (tempfile::tempdir()?, Rng::with_seed(1));
    let (orders, running) = start(8081, state.path())?;
    running.dashboard_address().inspect(|address| println!("for five minutes: http://{address}/"));
    for number in 0..6_000_000 {
        orders.push(order(&mut random))?;
        if number % 200 == 0 {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    running.drain()?;
    Ok(())
}

#[test]
fn the_orders_are_counted_at_slash_metrics() -> Result<(), BoxError> {
    let (state, mut random) = (tempfile::tempdir()?, Rng::with_seed(1));
    let (orders, running) = start(0, state.path())?;
    (0..100).try_for_each(|_| orders.push(order(&mut random)).map(drop))?;
    running.checkpoint()?;
    let url = format!("http://{}/metrics", running.dashboard_address().ok_or("no dashboard")?);
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let text = agent.get(url).call()?.body_mut().read_to_string()?;
    let of_source = r#"swiftrill_records_out_total{operator="orders""#;
    let counts = text.lines().filter(|it| it.starts_with(of_source));
    assert_eq!(
        counts.filter_map(|it| it.rsplit(' ').next()?.parse::<u64>().ok()).sum::<u64>(),
        100
    );
    Ok(())
}
