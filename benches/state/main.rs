//! Measures restarts, checkpoints and long runs on a real disk, and prints lines of JSON.
//! `docs/performance.md` has the method.

#[path = "../workload/memory.rs"]
#[expect(dead_code, reason = "only the workloads watch for a peak")]
mod memory;
mod offline;

use clap::{Parser, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use swiftrill::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    measure: Measure,
    #[arg(long, global = true, default_value_t = 2)]
    workers: usize,
    #[arg(long, global = true, default_value_t = 10_000_000)]
    keys: u64,
    /// The memory budget
    #[arg(long, global = true)]
    memory_mb: Option<usize>,
    /// Cargo passes this to every benchmark
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Measure {
    /// The time from a start to the first result
    Restart,
    /// A checkpoint's bytes and time against the share of keys changed
    Checkpoint,
    /// The rate of updates to one key in a hundred, once the others have gone cold
    Hot,
    /// The time and memory of the offline commands, beside `cat`. It needs `--features cli`.
    Offline,
    /// Memory and disk while keys are overwritten at full speed
    Soak {
        #[arg(long, default_value_t = 600)]
        seconds: u64,
    },
}

#[derive(Default, Serialize, Deserialize)]
struct CountSum {
    count: u64,
    sum: u64,
}

/// Updates `count` keys, `stride` apart.
struct Sweep {
    count: u64,
    stride: u64,
}

/// A running job that keeps a count and a sum for each key.
struct Bench {
    running: Running,
    sweeps: Input<Sweep>,
    /// Hears of the last key of each sweep.
    done: mpsc::Receiver<()>,
}

impl Bench {
    fn start(config: Config, keys: u64) -> Result<Bench, BoxError> {
        let (job, (swept, done)) = (Job::new(config), mpsc::channel());
        let (sweeps, stream) = job.volatile_input::<Sweep>("sweeps");
        stream
            .flat_map(move |Sweep { count, stride }| {
                (0..count).rev().map(move |n| n * stride % keys)
            })
            .key_by(|key| *key)
            .process_fn("totals", |key, totals: &mut ValueState<CountSum>, cx| {
                let totals = totals.get_or_default();
                (totals.count, totals.sum) = (totals.count + 1, totals.sum + key % 1000);
                (key == 0).then(|| cx.emit(()));
                Ok(())
            })
            .try_for_each(move |()| swept.send(()));
        Ok(Bench { running: job.start()?, sweeps, done })
    }

    fn sweep(&self, count: u64, stride: u64) -> Result<(), BoxError> {
        self.sweeps.push(Sweep { count, stride })?;
        Ok(self.done.recv()?)
    }
}

fn directory_bytes(dir: &Path) -> std::io::Result<u64> {
    // A file may be pruned between the listing and the look at it.
    Ok(std::fs::read_dir(dir)?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum())
}

fn restart(config: &Config, keys: u64) -> Result<(), BoxError> {
    let first = Bench::start(config.clone(), keys)?;
    first.sweep(keys, 1)?;
    first.running.stop()?;
    for _ in 0..5 {
        let began = Instant::now();
        let bench = Bench::start(config.clone(), keys)?;
        bench.sweep(1, 1)?;
        println!("{}", json!({"keys": keys, "first_result_s": began.elapsed().as_secs_f64()}));
    }
    Ok(())
}

fn checkpoint(config: Config, dir: &Path, keys: u64) -> Result<(), BoxError> {
    let bench = Bench::start(config.checkpoint_every(hours(1)), keys)?;
    for stride in
        std::iter::once(1).chain([10_000, 1000, 100, 10].into_iter().flat_map(|it| [it; 5]))
    {
        bench.sweep(keys / stride, stride)?;
        let (before, began) = (directory_bytes(dir)?, Instant::now());
        bench.running.checkpoint()?;
        let (ms, bytes) = (began.elapsed().as_secs_f64() * 1e3, directory_bytes(dir)? - before);
        println!("{}", json!({"changed": keys / stride, "bytes": bytes, "ms": ms}));
    }
    Ok(())
}

fn hot(config: Config, keys: u64) -> Result<(), BoxError> {
    const STRIDE: u64 = 100;
    const SWEEPS: u64 = 300;
    let bench = Bench::start(config, keys)?;
    bench.sweep(keys, 1)?;
    for _ in 0..5 {
        let began = Instant::now();
        (0..SWEEPS).try_for_each(|_| bench.sweep(keys / STRIDE, STRIDE))?;
        let per_second = (keys / STRIDE * SWEEPS) as f64 / began.elapsed().as_secs_f64();
        let anon_mb = memory::megabytes("RssAnon:");
        println!("{}", json!({"updates_per_second": per_second.round(), "anon_mb": anon_mb}));
    }
    Ok(())
}

fn soak(config: &Config, dir: &Path, keys: u64, length: Duration) -> Result<(), BoxError> {
    let (bench, began) = (Bench::start(config.clone(), keys)?, Instant::now());
    let mut updates = 0;
    for tenth in 1..=10 {
        let mut peaks = [0; 3];
        while began.elapsed() < length * tenth / 10 {
            // A prime stride visits every key, in no useful order.
            bench.sweep(keys, 1_000_003)?;
            updates += keys;
            let newest = bench.running.checkpoints()?.last().map_or(0, |it| it.bytes);
            let now = [
                memory::megabytes("RssAnon:").unwrap_or(0),
                directory_bytes(dir)? >> 20,
                newest >> 20,
            ];
            peaks = std::array::from_fn(|place| now[place].max(peaks[place]));
        }
        let [anon_mb, directory_mb, checkpoint_mb] = peaks;
        let line = json!({
            "seconds": began.elapsed().as_secs(),
            "updates": updates,
            "anon_mb": anon_mb,
            "directory_mb": directory_mb,
            "checkpoint_mb": checkpoint_mb,
        });
        println!("{line}");
    }
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let Options { measure, workers, keys, memory_mb, .. } = Options::parse();
    std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR"))?;
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let mut config = Config::new().workers(workers).state_dir(dir.path());
    if let Some(megabytes) = memory_mb {
        config = config.memory_budget(megabytes << 20);
    }
    match measure {
        Measure::Restart => restart(&config, keys),
        Measure::Checkpoint => checkpoint(config, dir.path(), keys),
        Measure::Hot => hot(config, keys),
        Measure::Offline => offline::measure(config, dir.path(), keys),
        Measure::Soak { seconds } => soak(&config, dir.path(), keys, secs(seconds)),
    }
}
