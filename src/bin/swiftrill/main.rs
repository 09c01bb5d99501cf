//! The `swiftrill` command. It uses the library only through its public API.
//!
//! It exits with 2 if the command line is wrong, and with 1 if the run fails.

mod aggregate;
mod offline;

use clap::{Parser, Subcommand};
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// Event-time stream processing on your own files, and a look into any job's checkpoints.
#[derive(Parser)]
#[command(name = "swiftrill", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Aggregate CSV or JSON Lines files by key and window of time
    Aggregate(aggregate::Args),
    #[command(flatten)]
    Offline(offline::Command),
}

fn main() -> ExitCode {
    let args = match Cli::parse().command {
        Command::Aggregate(args) => args,
        Command::Offline(command) => return offline::run(command),
    };
    let query = match aggregate::Query::new(args) {
        Ok(query) => query,
        Err(mistake) => return fail(2, mistake),
    };
    aggregate::run(query).map_or_else(|error| fail(1, error), |()| ExitCode::SUCCESS)
}

fn fail(code: u8, error: impl Display) -> ExitCode {
    tell(format_args!("error: {error}"));
    ExitCode::from(code)
}

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn tell(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
