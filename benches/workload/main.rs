//! Runs one workload and prints one line of JSON. `docs/performance.md` has the method.

mod events;
mod jobs;
mod memory;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use events::Events;
use jobs::{Outcome, Storage, WORKLOADS};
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
    /// The memory budget, which implies --durable
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    memory_mb: Option<u32>,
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
    peak_anon_mb: Option<u64>,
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
    let storage = match options.memory_mb {
        Some(megabytes) => Storage::Within((megabytes as usize) << 20),
        None if options.durable => Storage::Durable,
        None => Storage::Volatile,
    };
    let (outcome, peak_anon_mb) =
        memory::watch_anonymous(|| workload.run(options.workers.into(), storage, events));
    let outcome = outcome?;
    let line = Line {
        engine: "swiftrill",
        workload: workload.name,
        workers: options.workers,
        events: events.count,
        outcome,
        peak_rss_mb: memory::megabytes("VmHWM:"),
        peak_anon_mb,
    };
    println!("{}", serde_json::to_string(&line)?);
    Ok(())
}
