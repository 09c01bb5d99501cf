//! `swiftrill aggregate`: builds the job for a query, runs it and sums it up.
//!
//! The set of results, and of late rows, depends only on the query and the files: not on the
//! number of workers, on timing or on restarts.

mod args;
mod decimal;
mod event;
mod number;
mod output;
mod query;
mod stdout;
mod summary;
pub mod time;

pub use args::Args;
pub use event::KEY_SEPARATOR;
pub use query::Query;

use crate::tell;
use event::Event;
use output::Line;
use query::Windows;
use std::path::Path;
use std::sync::Arc;
use stdout::Stdout;
use summary::Summarize;
use swiftrill::files::{JsonLines, Merged, Rows};
use swiftrill::{
    BoxError, Config, Error, ErrorKind, Job, Report, Session, Sliding, Stream, Tumbling, Watermarks,
};

pub fn run(query: Query) -> Result<(), BoxError> {
    let query = Arc::new(query);
    let args = &query.args;
    let job = Job::new(config(&query)?);

    let keyed = events(&job, &query).key_by(|event: &Event| event.key.clone());
    let windowed = match query.windows {
        Windows::Tumble(size) => keyed.window(Tumbling::of(size)),
        Windows::Slide(size, slide) => keyed.window(Sliding::of(size, slide)),
        Windows::Session(gap) => keyed.window(Session::with_gap(gap)),
    };
    let summarize = Summarize(Arc::clone(&query));
    let outputs = windowed.allowed_lateness(args.lateness).aggregate("aggregate", summarize);
    if let Some(dir) = &args.late {
        outputs.late().filter_map(|event: Event| event.row).sink("late", JsonLines::to_dir(dir));
    }
    let shared = Arc::clone(&query);
    let lines = outputs.results().map(move |result| Line { query: Arc::clone(&shared), result });
    let stdout = Stdout::default();
    match &args.out {
        Some(dir) => lines.sink("results", JsonLines::to_dir(dir)),
        None => lines.sink("results", stdout.clone()),
    }

    let dirs = [&args.out, &args.late].into_iter().flatten();
    let used_dirs: Vec<_> = dirs.filter(|dir| has_output(dir)).collect();
    let report = match job.run() {
        // A reader may have seen enough, but success would also vouch for the late rows.
        Err(_) if stdout.was_closed() && args.late.is_none() => return Ok(()),
        result => result.map_err(in_own_terms)?,
    };
    for dir in used_dirs.iter().filter(|_| report.restored.is_none()) {
        tell(format_args!("warning: {} also holds the output of an earlier run", dir.display()));
    }
    if let Some(warning) = query.times.warning() {
        tell(format_args!("warning: {warning}"));
    }
    tell(summary_line(args, &report));
    Ok(())
}

/// Replaces a way out that only a program can take.
fn in_own_terms(error: Error) -> BoxError {
    let remedy = match error.kind() {
        ErrorKind::Storage => "put the file back",
        ErrorKind::IncompatibleState => "run the version of swiftrill that wrote it",
        _ => return error.into(),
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
    let mut config = Config::new();
    if let Some(workers) = args.workers {
        config = config.workers(workers.into());
    }
    if let Some(dir) = &args.state {
        config = config
            .state_dir(dir)
            .checkpoint_every(args.checkpoint_every)
            .fingerprint(query.fingerprint()?);
    }
    Ok(config)
}

fn events(job: &Job, query: &Arc<Query>) -> Stream<Event> {
    let (args, decoding) = (&query.args, Arc::clone(query));
    let mut files =
        Rows::from_files(&args.files, &query.fields, move |row| Event::decode(&decoding, row));
    if let Some(encoding) = &args.encoding {
        files = files.encoding(encoding);
    }
    let Some(delay) = args.max_delay else {
        return job
            .source("files", files)
            .event_time(|e: &Event| e.place.time, Watermarks::at_end());
    };
    let watermarks = Watermarks::punctuated(move |m: &Merged<Event>| Some(m.watermark(delay)));
    job.source("files", files.merged_by(|event| event.place.time))
        .event_time(|m: &Merged<Event>| m.record.place.time, watermarks)
        .map(|merged| merged.record)
}

fn has_output(dir: &Path) -> bool {
    let mut entries = dir.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "jsonl"))
}

fn summary_line(args: &Args, report: &Report) -> String {
    let (rows, late) = (report.records_read, report.late_records);
    let mut line = format!("{rows} {} read, {late} late", if rows == 1 { "row" } else { "rows" });
    if late > 0 && args.late.is_none() {
        line += " and left out (--late DIR keeps them)";
    }
    if let Some(checkpoint) = report.restored {
        line += &format!("; resumed from checkpoint {checkpoint}");
    }
    line
}
