//! Runs one workload and prints one line of JSON. `docs/performance.md` has the method.

mod events;
mod jobs;
mod latency;
mod memory;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use events::Events;
use jobs::{Onlookers, Outcome, Storage, WORKLOADS};
use latency::{Percentiles, Schedule};
use swiftrill::BoxError;

/// The allocator that the peers use.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LATENCY: &str = "latency";

#[derive(Parser)]
struct Options {
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|it| it.name).chain([LATENCY])))]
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
    #[command(flatten)]
    onlookers: Onlookers,
    #[command(flatten)]
    schedule: Schedule,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(serde::Serialize)]
struct Line {
    engine: &'static str,
    workload: String,
    workers: u16,
    events: u64,
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(flatten)]
    latency: Option<Percentiles>,
    peak_rss_mb: Option<u64>,
    peak_anon_mb: Option<u64>,
}

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    let schedule = (options.workload == LATENCY).then_some(options.schedule);
    let name = if schedule.is_some() { "running" } else { &options.workload };
    let workload = WORKLOADS.iter().find(|it| it.name == name).ok_or("no such workload")?;
    if schedule.is_some() && (options.workers != 1 || options.events.is_some()) {
        return Err(
            "latency has one worker, and its events follow from --rate and --seconds".into()
        );
    }
    let events = Events {
        count: schedule.map(|it| it.count()).or(options.events).unwrap_or(workload.default_events),
        keys: options.keys.unwrap_or(workload.default_keys),
        seed: options.seed,
        skew: options.skew,
    };
    let storage = match options.memory_mb {
        Some(megabytes) => Storage::Within((megabytes as usize) << 20),
        None if options.durable || options.schedule.journal => Storage::Durable,
        None => Storage::Volatile,
    };
    let ((outcome, latency), peak_anon_mb) = match schedule {
        // The thread that watches the memory would take turns on the two cores.
        Some(schedule) => {
            (schedule.run(storage, events, &options.onlookers).map(|it| (it.0, Some(it.1)))?, None)
        }
        None => {
            let run = || workload.run(options.workers.into(), storage, events, &options.onlookers);
            let (outcome, peak_anon_mb) = memory::watch_anonymous(run);
            ((outcome?, None), peak_anon_mb)
        }
    };
    let line = Line {
        engine: "swiftrill",
        workload: options.workload,
        workers: options.workers,
        events: events.count,
        outcome,
        latency,
        peak_rss_mb: memory::megabytes("VmHWM:"),
        peak_anon_mb,
    };
    println!("{}", serde_json::to_string(&line)?);
    Ok(())
}
