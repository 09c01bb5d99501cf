//! Sales by category, from JSON messages to JSON messages, in processes of their own.

use crate::cluster::{Cluster, config, read, without_checksums};
use crate::process::{Doomed, passes, role, this_test};
use crate::support::{Outcome, assert_same, sorted, volatile, wait_until};
use fastrand::Rng;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use swiftrill::format::Json;
use swiftrill::kafka::Kafka;
use swiftrill::{Job, Timestamp, Tumbling, Watermarks, count, millis, mins, secs, sum};

pub const PARTITIONS: i32 = 4;
const KILLS: usize = 5;
const ORDERS: i64 = 12_000;

#[derive(Serialize, Deserialize)]
struct Order {
    category: String,
    second: i64,
    cents: u64,
}

/// Orders that are a little out of order, and the messages that they must lead to.
fn orders_and_sales() -> (Vec<Order>, Vec<String>) {
    let (mut random, mut sales) = (Rng::with_seed(0), BTreeMap::<_, (u64, u64)>::new());
    let order = |number| {
        let (category, second) = (format!("c{}", random.u32(..20)), number + random.i64(0..10));
        Order { category, second, cents: random.u64(..10_000) }
    };
    let orders: Vec<_> = (0..ORDERS).map(order).collect();
    for order in &orders {
        let sale = sales.entry((order.category.clone(), order.second / 300 * 300)).or_default();
        *sale = (sale.0 + 1, sale.1 + order.cents);
    }
    let line =
        |((category, start), value)| serde_json::to_string(&(category, start, value)).unwrap();
    (orders, sorted(sales.into_iter().map(line).collect()))
}

/// What a child is told. Its topics are `PREFIX-orders`, `PREFIX-sales` and `PREFIX-progress`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub brokers: String,
    pub prefix: String,
    workers: usize,
    split: (u32, u32),
    is_exactly_once: bool,
    /// It waits for more orders until it is killed.
    is_doomed: bool,
}

/// Plays the part, if this process is a child.
pub fn as_child() -> Option<Outcome> {
    role().map(|part| serde_json::from_str::<Part>(&part)?.play())
}

impl Part {
    pub fn new(brokers: &str, prefix: &str, is_exactly_once: bool) -> Self {
        let (brokers, prefix) = (brokers.into(), prefix.into());
        Part { brokers, prefix, workers: 2, split: (0, 1), is_exactly_once, is_doomed: false }
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}-{name}", self.prefix)
    }

    fn play(self) -> Outcome {
        let kafka = Kafka::new(&self.brokers);
        let job = Job::new(volatile(self.workers).state_dir("state").checkpoint_every(millis(10)));
        let orders = kafka.source([self.topic("orders")], Json).split(self.split.0, self.split.1);
        let sales = job
            .source("orders", if self.is_doomed { orders } else { orders.bounded() })
            .event_time(
                |order: &Order| Timestamp::from_secs(order.second),
                Watermarks::out_of_order(secs(10)),
            )
            .key_by(|order| order.category.clone())
            .window(Tumbling::of(mins(5)))
            .aggregate("sales", (count(), sum(|order: &Order| order.cents)))
            .results()
            .map(|it| (it.key, it.window.start.as_nanos() / 1_000_000_000, it.value));
        let sink = without_checksums(kafka).sink(self.topic("sales"), Json);
        if self.is_exactly_once {
            sales.sink("out", sink.exactly_once(self.topic("progress")));
        } else {
            sales.sink("out", sink);
        }
        assert_eq!(job.run()?.late_records, 0);
        Ok(())
    }

    fn command(&self, dir: &Path) -> Command {
        let mut command = this_test(&[], serde_json::to_string(self).unwrap());
        command.arg("--include-ignored");
        command.current_dir(dir);
        command
    }

    /// Writes the orders, keyed by category.
    fn place(&self, orders: &[Order]) -> Outcome {
        let producer: BaseProducer = config(&self.brokers).set("max.in.flight", "1").create()?;
        for order in orders {
            let (topic, value) = (self.topic("orders"), serde_json::to_string(order)?);
            producer
                .send(BaseRecord::to(&topic).key(&order.category).payload(&value))
                .map_err(|it| it.0)?;
        }
        Ok(producer.flush(secs(60))?)
    }

    fn sales(&self) -> Vec<String> {
        sorted(read(&self.brokers, &self.topic("sales"), 0))
    }

    /// Kills the job several times and lets it finish. Returns its sales, and the right ones.
    pub fn run_through_kills(&self) -> Outcome<(Vec<String>, Vec<String>)> {
        let ((orders, expected), dir) = (orders_and_sales(), tempfile::tempdir()?);
        let watcher: BaseProducer = config(&self.brokers).create()?;
        let written =
            || watcher.client().fetch_watermarks(&self.topic("sales"), 0, secs(60)).unwrap().1;
        for (round, orders) in orders.chunks(orders.len() / KILLS).enumerate() {
            let doomed = Part { workers: 1 + round % 3, is_doomed: true, ..self.clone() };
            let before = written();
            self.place(orders)?;
            let Doomed(child) =
                &mut Doomed(doomed.command(dir.path()).stdout(Stdio::null()).spawn()?);
            wait_until(|| child.try_wait().unwrap().is_some() || written() > before + 1);
            // Some kills come in the middle of the output, and some after its checkpoint.
            std::thread::sleep(millis([0, 300, 5][round % 3]));
            assert_eq!(child.try_wait()?, None, "round {round} ended by itself");
        }
        passes(&mut self.command(dir.path()));
        Ok((self.sales(), expected))
    }
}

fn cluster() -> Cluster {
    Cluster::new(&[("shop-orders", PARTITIONS), ("shop-sales", 1), ("shop-progress", 1)])
}

fn each_sale_is_right_through_kills(is_exactly_once: bool) -> Outcome {
    let cluster = cluster();
    let (mut sales, expected) =
        Part::new(&cluster.brokers, "shop", is_exactly_once).run_through_kills()?;
    sales.dedup();
    assert_same(&sales, &expected, "kills");
    Ok(())
}

#[test]
fn each_sale_is_right_through_kills_and_rescales() -> Outcome {
    as_child().unwrap_or_else(|| each_sale_is_right_through_kills(false))
}

/// The mock shows the messages of a transaction that a kill has cut short, so some may repeat.
#[test]
fn transactions_lose_no_sale_through_kills_and_rescales() -> Outcome {
    as_child().unwrap_or_else(|| each_sale_is_right_through_kills(true))
}

#[test]
fn two_processes_that_split_the_topic_give_each_sale_once() -> Outcome {
    if let Some(outcome) = as_child() {
        return outcome;
    }
    let cluster = cluster();
    let whole = Part::new(&cluster.brokers, "shop", true);
    let ((orders, expected), dirs) =
        (orders_and_sales(), [tempfile::tempdir()?, tempfile::tempdir()?]);
    whole.place(&orders)?;
    std::thread::scope(|scope| {
        for (index, dir) in (0..).zip(&dirs) {
            let mut command = Part { split: (index, 2), ..whole.clone() }.command(dir.path());
            scope.spawn(move || passes(&mut command));
        }
    });
    assert_same(&whole.sales(), &expected, "two processes");
    Ok(())
}
