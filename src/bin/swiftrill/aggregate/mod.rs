//! `swiftrill aggregate`: builds the job for a query, runs it and sums it up.
//!
//! For files that are read once, the set of results, and of late rows, depends only on the query
//! and the files: not on the number of workers, on timing or on restarts.

mod args;
mod decimal;
mod event;
mod input;
mod lookalikes;
mod number;
mod output;
mod query;
mod spelling;
mod stdout;
mod summary;
mod terminal;
pub mod time;
mod waiting;

pub use args::Args;
pub use event::KEY_SEPARATOR;
pub use query::Query;

use args::Format;
use event::Event;
use input::{Input, REJECTED};
use lookalikes::Lookalikes;
use output::Printer;
use query::Windows;
use std::path::Path;
use std::sync::Arc;
use stdout::Stdout;
use summary::Summarize;
use swiftrill::files::{FileSink, JsonLines};
use swiftrill::{
    BoxError, Config, Error, ErrorKind, Job, Report, Session, Sliding, Tumbling, Undecodable,
};
use terminal::{Terminal, printable};

pub fn run(query: Query) -> Result<(), BoxError> {
    run_job(&Arc::new(query)).map_err(|error| printable(&error.to_string()).into())
}

fn run_job(query: &Arc<Query>) -> Result<(), BoxError> {
    let args = &query.args;
    let (job, terminal) = (Job::new(config(query)?), Terminal::new());
    let Input { events, progress } = input::read(&job, query, &terminal);

    let keyed = events.key_by(|event: &Event| event.key.clone());
    let windowed = match query.windows {
        Windows::Tumble(size) => keyed.window(Tumbling::of(size)),
        Windows::Slide(size, slide) => keyed.window(Sliding::of(size, slide)),
        Windows::Session(gap) => keyed.window(Session::with_gap(gap)),
    };
    let summarize = Summarize(Arc::clone(query));
    let outputs = windowed.allowed_lateness(args.lateness).aggregate("aggregate", summarize);
    if let Some(dir) = &args.late {
        let rows = outputs.late().filter_map(|event: Event| event.row);
        rows.sink("late", rolled(JsonLines::to_dir(dir), args));
    }
    let lookalikes = Arc::new(Lookalikes::new(terminal.clone()));
    let results = outputs.results().map(move |result| {
        lookalikes.check(&result.key);
        result
    });
    let printer = Printer::new(query)?;
    let stdout = Stdout::new(printer.clone(), terminal.clone());
    match &args.out {
        Some(dir) => {
            let extension = if args.out_format == Format::Csv { "csv" } else { "jsonl" };
            let (header, files) = (printer.header(), FileSink::new(dir, extension, printer));
            results.sink("results", rolled(header.into_iter().fold(files, FileSink::header), args));
        }
        None => results.sink("results", stdout.clone()),
    }

    let dirs = [&args.out, &args.late, &args.rejects].into_iter().flatten();
    let used_dirs: Vec<_> = dirs.filter(|dir| has_output(dir)).collect();
    let report = match waiting::run(job, args, &progress, &terminal)? {
        // A reader may have seen enough, but success would also vouch for the rows set aside.
        Err(_) if stdout.was_closed() && args.late.is_none() && args.rejects.is_none() => {
            return Ok(());
        }
        result => result.map_err(in_own_terms)?,
    };
    for dir in used_dirs.iter().filter(|_| report.restored.is_none()) {
        terminal.warn(format_args!("{} also holds the output of an earlier run", dir.display()));
    }
    query.times.warning().into_iter().for_each(|warning| terminal.warn(warning));
    terminal.tell(summary_line(args, &report));
    Ok(())
}

fn rolled<T: 'static>(files: FileSink<T>, args: &Args) -> FileSink<T> {
    files.roll_after(args.roll_after.unwrap_or_default())
}

/// Names the way out that the command has, in place of any that only a program can take.
fn in_own_terms(error: Error) -> BoxError {
    let remedy = match error.kind() {
        ErrorKind::Storage => "put the file back",
        ErrorKind::IncompatibleState => "run the version of swiftrill that wrote it",
        _ => {
            let row = error.cause().and_then(|cause| cause.downcast_ref::<Undecodable>());
            let hint = |row| format!("{row} (--rejects DIR sets such rows aside)");
            return row.map(hint).map_or_else(|| error.into(), BoxError::from);
        }
    };
    match error.to_string().rsplit_once("; ") {
        Some((problem, way_out)) if way_out.contains("`Config::") || way_out.contains("`Job::") => {
            let afresh = "start again with new directories for --state and for any output";
            format!("{problem}; {remedy}, or {afresh}").into()
        }
        _ => error.into(),
    }
}

fn config(query: &Query) -> Result<Config, BoxError> {
    let args = &query.args;
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let mut config = Config::new().workers(args.workers.map_or_else(cores, usize::from));
    if let Some(dir) = &args.state {
        config = config
            .state_dir(dir)
            .checkpoint_every(args.checkpoint_every)
            .fingerprint(query.fingerprint()?);
    }
    Ok(args.dashboard.iter().fold(config, Config::dashboard))
}

fn has_output(dir: &Path) -> bool {
    let mut entries = dir.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"part-"))
}

fn summary_line(args: &Args, report: &Report) -> String {
    let (rows, late) = (report.records_read, report.late_records);
    let mut line = format!("{rows} {} read, {late} late", if rows == 1 { "row" } else { "rows" });
    if late > 0 && args.late.is_none() {
        line += " and left out (--late DIR keeps them)";
    }
    if args.rejects.is_some() {
        line += &format!(", {} rejected", report.accumulator::<u64>(REJECTED).unwrap_or(0));
    }
    if let Some(checkpoint) = report.restored {
        line += &format!("; resumed from checkpoint {checkpoint}");
    }
    if !report.finished {
        line += "; stopped with its windows open, and the same command goes on";
    }
    line
}
