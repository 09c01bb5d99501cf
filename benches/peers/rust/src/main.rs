//! Runs one workload on one Rust peer and prints one JSON line. See benches/peers/README.md.

mod engines;
mod events;
mod jobs;
mod latency;
mod options;

use engines::{Outcome, plain, renoir, timely};
use events::Tally;
use jobs::Job;
use latency::Schedule;
use options::{Options, USAGE};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match Options::parse(std::env::args().skip(1)).and_then(|options| run(&options)) {
        Ok(line) => {
            println!("{line}");
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}\n{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn run(options: &Options) -> Result<String, String> {
    match options.workload.as_str() {
        "stateless" => throughput::<jobs::Stateless>(options),
        "tumble" | "tumble-wide" => throughput::<jobs::Tumble>(options),
        "slide" => throughput::<jobs::Slide>(options),
        "session" => throughput::<jobs::Sessions>(options),
        "running" | "running-large" => throughput::<jobs::Running>(options),
        "words" => throughput::<jobs::Words>(options),
        "join" => throughput::<jobs::Join>(options),
        "timers" => throughput::<jobs::Timers>(options),
        "latency" => latency(options),
        other => Err(format!("unknown workload {other}")),
    }
}

fn throughput<J: Job>(options: &Options) -> Result<String, String> {
    let generator = options.generator;
    let Outcome { tally, elapsed } = match (options.engine.as_str(), options.workers) {
        ("generator", 1) => plain::generate(generator),
        ("loop", 1) => plain::run::<J>(generator),
        ("timely", workers) => timely::run::<J>(generator, workers),
        ("renoir", workers) => renoir::run::<J>(generator, workers),
        _ => return Err(unsupported(options)),
    };
    let seconds = elapsed.as_secs_f64();
    let speed = generator.events as f64 / seconds;
    let figures = format!(r#""seconds":{seconds:.4},"events_per_second":{speed:.0}"#);
    Ok(json(options, generator.events, &figures, tally))
}

fn latency(options: &Options) -> Result<String, String> {
    let Options { generator, rate, seconds, .. } = *options;
    let schedule = Schedule { generator, rate, seconds };
    let recorder = match (options.engine.as_str(), options.workers) {
        ("ring", 1) => plain::ring_latency(schedule),
        ("loop", 1) => plain::latency(schedule),
        ("timely", 1) => timely::latency(schedule),
        ("renoir", 1) => renoir::latency(schedule),
        _ => return Err(unsupported(options)),
    };
    let tally = recorder.tally;
    let figures = format!(r#""seconds":{seconds},"rate":{rate},{}"#, recorder.percentiles());
    Ok(json(options, schedule.total_events(), &figures, tally))
}

fn unsupported(Options { engine, workload, workers, .. }: &Options) -> String {
    format!("no engine {engine} that runs {workload} with {workers} worker(s)")
}

fn json(options: &Options, events: u64, figures: &str, tally: Tally) -> String {
    let Options { engine, workload, workers, .. } = options;
    let Tally { results, checksum } = tally;
    let rss = peak_rss_mb().map_or("null".into(), |mb| mb.to_string());
    format!(
        "{{\"engine\":\"{engine}\",\"workload\":\"{workload}\",\"workers\":{workers},\
         \"events\":{events},{figures},\"results\":{results},\"checksum\":\"{checksum:016x}\",\
         \"peak_rss_mb\":{rss}}}"
    )
}

fn peak_rss_mb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}
