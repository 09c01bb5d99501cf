//! Runs conformance cases, and prints a line of results for each one that the engine supports.
//!
//! ```sh
//! cargo run --release --example conformance -- tests/conformance/cases/*.jsonl --workers 4
//! ```
//!
//! With `--restore`, each job is checkpointed, stopped or crashed, and restored with another number
//! of workers, at points of its input that `--seed` decides.
//!
//! `tests/conformance/cases/README.md` describes the cases.

mod case;
mod jobs;
mod joins;
mod pattern;
mod process;
mod restore;
mod windows;

use case::Case;
use clap::Parser;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::Write;
use std::process::ExitCode;
use swiftrill::BoxError;

#[derive(Parser)]
struct Arguments {
    /// Files of cases, one on each line.
    #[arg(required = true)]
    cases: Vec<String>,
    #[arg(long, default_value_t = 1)]
    workers: usize,
    /// Interrupts each job, and restores it with another number of workers.
    #[arg(long)]
    restore: bool,
    /// Decides where.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = arguments.cases.iter().try_for_each(|path| run_file(path, &arguments));
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run_file(path: &str, arguments: &Arguments) -> Result<(), BoxError> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    let mut random = Rng::with_seed(arguments.seed);
    for case in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        let case = case.map_err(|error| format!("{path}: {error}"))?;
        match answer(&case, arguments, &mut random) {
            Ok(answer) => writeln!(std::io::stdout(), "{answer}")?,
            Err(error) => eprintln!("no results for {}: {error}", case["name"]),
        }
    }
    Ok(())
}

fn answer(case: &Value, arguments: &Arguments, random: &mut Rng) -> Result<Value, BoxError> {
    let case = Case::deserialize(case)?;
    let results = if arguments.restore {
        restore::run(&case, arguments.workers, random)?
    } else {
        jobs::run(&case, arguments.workers)?
    };
    Ok(json!({"name": case.name, "results": results}))
}
