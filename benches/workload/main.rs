//! Runs one workload and prints one line of JSON. `docs/performance.md` has the method.

mod events;
mod jobs;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use events::Events;
use jobs::{Outcome, WORKLOADS};
use swiftrill::BoxError;

/// The allocator that the peers use.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|it| it.name)))]
    workload: String,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: u16,
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    events: Option<u64>,
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    keys: Option<u64>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Makes a few keys much more frequent than the rest
    #[arg(long)]
    skew: bool,
    /// Syncs a checkpoint to disk every second
    #[arg(long)]
    durable: bool,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(serde::Serialize)]
struct Line {
    engine: &'static str,
    workload: &'static str,
    workers: u16,
    events: u64,
    #[serde(flatten)]
    outcome: Outcome,
    peak_rss_mb: Option<u64>,
}

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    let workload =
        WORKLOADS.iter().find(|it| it.name == options.workload).ok_or("no such workload")?;
    let events = Events {
        count: options.events.unwrap_or(workload.default_events),
        keys: options.keys.unwrap_or(workload.default_keys),
        seed: options.seed,
        skew: options.skew,
    };
    let line = Line {
        engine: "swiftrill",
        workload: workload.name,
        workers: options.workers,
        events: events.count,
        outcome: workload.run(options.workers.into(), options.durable, events)?,
        peak_rss_mb: peak_rss_mb(),
    };
    println!("{}", serde_json::to_string(&line)?);
    Ok(())
}

fn peak_rss_mb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Some(kilobytes?.trim().parse::<u64>().ok()? / 1024)
}
