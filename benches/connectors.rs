//! Sends JSON orders through one connector, with a checkpoint each second, and prints one line of
//! JSON. The other side runs in this process, on loopback. `docs/connectors.md` has the figures.

use clap::{Parser, ValueEnum};
use rdkafka::mocking::MockCluster;
use serde::{Deserialize, Serialize};
use std::hint::black_box;
use std::io::{self, Write};
use std::net::TcpListener;
use std::time::Instant;
use swiftrill::format::Json;
use swiftrill::kafka::Kafka;
use swiftrill::tcp::{TcpSink, TcpSource};
use swiftrill::{AsyncDestination, BatchSink, BoxError, Config, Job, Stream, secs};

/// The mock cluster keeps 5 MiB of each, which is 4 million orders in all.
const PARTITIONS: i32 = 64;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    connector: Connector,
    #[arg(long, default_value_t = 1)]
    workers: usize,
    #[arg(long, default_value_t = 3_000_000)]
    records: u64,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Connector {
    TcpSource,
    TcpSink,
    BatchSink,
    KafkaSource,
    KafkaSink,
    KafkaExactlyOnce,
}

#[derive(Serialize, Deserialize)]
struct Order {
    category: u32,
    time: u64,
    cents: u64,
}

fn order(number: u64) -> Order {
    Order {
        category: (number % 10_007) as u32,
        time: 1_698_415_200_000 + number,
        cents: number % 9_973,
    }
}

/// A database that takes no time.
struct Nowhere;

impl AsyncDestination<Order> for Nowhere {
    type Connection = ();

    async fn connect(&self) -> Result<(), BoxError> {
        Ok(())
    }

    async fn write(&self, (): &mut (), batch: &[Order]) -> Result<(), BoxError> {
        black_box(batch);
        Ok(())
    }
}

fn consume(orders: Stream<Order>) {
    orders.for_each(|order| _ = black_box(order));
}

fn main() -> Result<(), BoxError> {
    let Options { connector, workers, records, .. } = Options::parse();
    let (state, cluster) = (tempfile::tempdir()?, MockCluster::new(1)?);
    cluster.create_topic("orders", PARTITIONS, 1)?;
    cluster.create_topic("progress", 1, 1)?;
    let kafka = Kafka::new(cluster.bootstrap_servers());
    let topic =
        kafka.sink("orders", Json).key(|it: &Order, key| key.extend(it.category.to_be_bytes()));
    let (listener, runtime) = (TcpListener::bind("127.0.0.1:0")?, tokio::runtime::Runtime::new()?);
    let (address, handle) = (listener.local_addr()?.to_string(), runtime.handle().clone());

    let job =
        Job::new(Config::new().workers(workers).state_dir(state.path()).checkpoint_every(secs(1)));
    let orders = |job: &Job| job.generate("orders", records, order);
    match connector {
        Connector::TcpSource => {
            let mut lines = Vec::new();
            for number in 0..records {
                serde_json::to_writer(&mut lines, &order(number))?;
                lines.push(b'\n');
            }
            std::thread::spawn(move || listener.accept()?.0.write_all(&lines));
            consume(job.source("orders", TcpSource::new(address, Json).until_closed()));
        }
        Connector::TcpSink => {
            std::thread::spawn(move || io::copy(&mut listener.accept()?.0, &mut io::sink()));
            orders(&job).sink("out", TcpSink::new(address, Json));
        }
        Connector::BatchSink => {
            let spawn = move |task| handle.spawn(task);
            orders(&job).sink("out", BatchSink::asynchronous(Nowhere, spawn, secs(10)));
        }
        Connector::KafkaSource => {
            let filling = Job::new(Config::new());
            orders(&filling).sink("out", topic);
            filling.run()?;
            consume(job.source("orders", kafka.source(["orders"], Json).bounded()));
        }
        Connector::KafkaSink => orders(&job).sink("out", topic),
        Connector::KafkaExactlyOnce => orders(&job).sink("out", topic.exactly_once("progress")),
    }

    let began = Instant::now();
    if job.run()?.records_read != records {
        return Err("the mock cluster has dropped some records: ask for fewer".into());
    }
    let per_second = (records as f64 / began.elapsed().as_secs_f64()) as u64;
    println!(
        "{}",
        serde_json::json!({"connector": connector, "workers": workers, "records_per_second": per_second})
    );
    Ok(())
}
