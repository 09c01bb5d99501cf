//! Times each operator and interface beside a hand-written loop that must give the same checksum,
//! and lists them by their ratio, the worst first. `docs/operator-speed.md` has the method.

#[path = "../workload/events.rs"]
mod events;
#[allow(dead_code)]
#[path = "../workload/jobs.rs"]
mod jobs;
#[allow(dead_code)]
#[path = "../workload/memory.rs"]
mod memory;
mod ordered;
mod service;
mod state;
mod streams;
mod trial;
mod windows;

use clap::Parser;
use swiftrill::BoxError;
use trial::{Case, Side, Size, Trial};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CASES: &[&[Case]] =
    &[streams::CASES, state::CASES, ordered::CASES, windows::CASES, service::CASES];
const SIZES: [(&str, Size); 2] = [
    ("small", Size { events: 500_000, keys: 100 }),
    ("large", Size { events: 2_000_000, keys: 100_000 }),
];

#[derive(Parser)]
struct Options {
    /// Runs the cases whose names contain one of these
    names: Vec<String>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Multiplies the events and the keys
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    scale: u64,
    #[arg(long, value_parser = SIZES.map(|(name, _)| name))]
    size: Option<String>,
    /// Gives the jobs a state directory. Those that serve calls always have one.
    #[arg(long)]
    durable: bool,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}

/// The engine's nanoseconds for each event or call, and the loop's.
fn measure(case: &Case, size: Size, options: &Options) -> Result<(f64, f64), BoxError> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..options.runs {
        let mut trial = Trial::new(size, options.durable);
        (case.1)(&mut trial)?;
        let [engine, plain] = [&trial.engine, &trial.plain].map(Side::answer);
        if engine != plain || plain.0 == 0 {
            return Err(
                format!("{}: the engine has {engine:?}, and the loop {plain:?}", case.0).into()
            );
        }
        ours.push(trial.engine.took.as_nanos() as f64 / trial.size.events as f64);
        theirs.push(trial.plain.took.as_nanos() as f64 / trial.size.events as f64);
    }
    Ok((median(ours), median(theirs)))
}

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    let is_chosen = |case: &&Case| {
        options.names.is_empty() || options.names.iter().any(|name| case.0.contains(name))
    };
    let sizes = SIZES.iter().filter(|it| options.size.as_ref().is_none_or(|size| size == it.0));
    let mut rows = Vec::new();
    for case in CASES.iter().copied().flatten().filter(is_chosen) {
        let (mut worst, mut row) = (f64::MAX, format!("| {} |", case.0));
        for (_, Size { events, keys }) in sizes.clone() {
            let size = Size { events: events * options.scale, keys: keys * options.scale };
            let (engine, plain) = measure(case, size, &options)?;
            worst = worst.min(plain / engine);
            row += &format!(" {engine:.1} | {plain:.1} | {:.2} |", plain / engine);
        }
        eprintln!("{row}");
        rows.push((worst, row));
    }
    if rows.is_empty() {
        return Err("no case has such a name".into());
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    println!("Nanoseconds for each event or call. A ratio above 1 is faster than the loop.\n");
    let heads: String =
        sizes.clone().map(|it| format!(" Engine, {} | Loop | Ratio |", it.0)).collect();
    println!("| Case |{heads}\n|---|{}", "--:|".repeat(3 * sizes.count()));
    rows.iter().for_each(|(_, row)| println!("{row}"));
    Ok(())
}
