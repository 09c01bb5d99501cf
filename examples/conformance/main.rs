//! Runs conformance cases, and prints a line of results for each one that the engine supports.
//!
//! ```sh
//! cargo run --release --example conformance -- tests/conformance/cases/*.jsonl --workers 4
//! ```
//!
//! `tests/conformance/cases/README.md` describes the cases.

mod case;
mod jobs;
mod pattern;
mod process;
mod windows;

use case::Case;
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::Write;
use std::process::ExitCode;
use swiftrill::BoxError;

const USAGE: &str = "usage: conformance CASES.jsonl... [--workers N]";

fn main() -> ExitCode {
    let outcome = arguments()
        .and_then(|(paths, workers)| paths.iter().try_for_each(|path| run_file(path, workers)));
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn arguments() -> Result<(Vec<String>, usize), BoxError> {
    let (mut paths, mut workers) = (Vec::new(), 1);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--workers" => workers = arguments.next().and_then(|n| n.parse().ok()).ok_or(USAGE)?,
            flag if flag.starts_with('-') => return Err(USAGE.into()),
            _ => paths.push(argument),
        }
    }
    if paths.is_empty() { Err(USAGE.into()) } else { Ok((paths, workers)) }
}

fn run_file(path: &str, workers: usize) -> Result<(), BoxError> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    for case in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        let case = case.map_err(|error| format!("{path}: {error}"))?;
        match answer(&case, workers) {
            Ok(answer) => writeln!(std::io::stdout(), "{answer}")?,
            Err(error) => eprintln!("no results for {}: {error}", case["name"]),
        }
    }
    Ok(())
}

fn answer(case: &Value, workers: usize) -> Result<Value, BoxError> {
    let case = Case::deserialize(case)?;
    Ok(json!({"name": case.name, "results": jobs::run(&case, workers)?}))
}
