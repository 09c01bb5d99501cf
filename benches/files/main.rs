//! Records a second through each file source and sink, on two workers with a checkpoint a second.
//!
//! `cargo bench --features files --bench files [-- ROWS]`

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::fs::{self, File};
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;
use swiftrill::files::{Csv, FileSink, FileSource, JsonLines, Lines};
use swiftrill::{BoxError, Config, Job, Timestamp, hours, secs};

const RUNS: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    second: i64,
    shop: u64,
    customer: u64,
    quantity: u64,
    cents: u64,
}

impl fmt::Display for Sale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sale { second, shop, customer, quantity, cents } = self;
        write!(f, "{second} {shop} {customer} {quantity} {cents}")
    }
}

fn sale(number: u64) -> Sale {
    let mut random = fastrand::Rng::with_seed(number);
    Sale {
        second: 1_700_000_000 + (number / 100) as i64,
        shop: random.u64(..10),
        customer: random.u64(..1_000_000),
        quantity: random.u64(1..10),
        cents: random.u64(..50_000),
    }
}

/// Prints the median rate of a job that `build` makes, given a directory that is new for each run.
fn measure(name: &str, build: impl Fn(&Job, &Path)) -> Result<(), BoxError> {
    let mut rates = Vec::new();
    for _ in 0..RUNS {
        let dir = tempfile::tempdir()?;
        let config = Config::new().workers(2).state_dir(dir.path().join("state"));
        let job = Job::new(config.checkpoint_every(secs(1)));
        build(&job, &dir.path().join("out"));
        let started = Instant::now();
        rates.push(job.run()?.records_read as f64 / started.elapsed().as_secs_f64());
    }
    rates.sort_by(f64::total_cmp);
    println!("{name:32} {:5.1} M records/s", rates[RUNS / 2] / 1e6);
    Ok(())
}

fn reading<T: Send + 'static>(
    name: &str,
    open: impl Fn() -> FileSource<T>,
) -> Result<(), BoxError> {
    measure(name, |job, _| job.source("in", open()).for_each(|it| drop(black_box(it))))
}

fn writing(name: &str, rows: u64, open: impl Fn(&Path) -> FileSink<Sale>) -> Result<(), BoxError> {
    measure(name, |job, out| job.generate("in", rows, sale).sink("out", open(out)))
}

fn main() -> Result<(), BoxError> {
    let rows = std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(10_000_000);
    let inputs = tempfile::tempdir()?;
    let path = |name| inputs.path().join(name);
    let job = Job::new(Config::new().workers(1));
    let sales = job.generate("sales", rows, sale);
    sales.clone().sink("csv", Csv::to_dir(path("csv")).roll_at_bytes(u64::MAX));
    sales.sink("jsonl", JsonLines::to_dir(path("jsonl")).roll_at_bytes(u64::MAX));
    job.run()?;
    let csv = fs::read_dir(path("csv"))?.next().ok_or("there are no rows")??.path();
    let mut packed = GzEncoder::new(File::create(path("csv.gz"))?, Compression::fast());
    std::io::copy(&mut File::open(&csv)?, &mut packed)?;
    packed.finish()?;

    reading("read CSV", || Csv::from_files::<Sale>([&csv]))?;
    reading("read CSV in gzip", || Csv::from_files::<Sale>([path("csv.gz")]))?;
    reading("read JSON Lines", || JsonLines::from_files::<Sale>([path("jsonl")]))?;
    reading("read text", || Lines::from_files([&csv]))?;
    writing("write CSV", rows, |out| Csv::to_dir(out))?;
    writing("write JSON Lines", rows, |out| JsonLines::to_dir(out))?;
    writing("write text", rows, |out| Lines::to_dir(out))?;
    writing("write JSON Lines in buckets", rows, |out| {
        JsonLines::to_dir(out)
            .bucket_by_time(hours(1), |sale: &Sale| Timestamp::from_secs(sale.second))
            .bucket_by(|sale| sale.shop)
    })
}
