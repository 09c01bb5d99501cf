//! The start of the job: rows in event time, and the way out for those that cannot be read.

use super::args::{Format, is_stdin};
use super::event::Event;
use super::query::Query;
use super::rolled;
use super::terminal::Terminal;
use std::sync::{Arc, Once};
use swiftrill::files::{FileSource, JsonLines, Merged, Progress, Row, Rows};
use swiftrill::{Job, Reader, Source, Stream, Undecodable, Watermarks, count};

/// The accumulator that counts the rejected rows.
pub const REJECTED: &str = "rejected";

pub struct Input {
    pub events: Stream<Event>,
    pub progress: Progress,
}

pub fn read(job: &Job, query: &Arc<Query>, terminal: &Terminal) -> Input {
    let (args, files) = (&query.args, files(query));
    let progress = files.progress();
    let time = |event: &Event| event.place.time;
    let is_one_file =
        !args.follow && matches!(&args.files[..], [it] if is_stdin(it) || it.is_file());
    let events = match args.max_delay {
        None => add(job, files, query, terminal).event_time(time, Watermarks::at_end()),
        Some(delay) if args.watch || is_one_file => {
            let watermarks = moving_on(Watermarks::out_of_order(delay), query);
            add(job, files, query, terminal).event_time(time, watermarks)
        }
        Some(delay) => {
            let watermarks =
                Watermarks::punctuated(move |m: &Merged<Event>| Some(m.watermark(delay)));
            add(job, files.merged_by(time), query, terminal)
                .event_time(move |merged| time(&merged.record), moving_on(watermarks, query))
                .map(|merged| merged.record)
        }
    };
    Input { events, progress }
}

fn moving_on<T>(watermarks: Watermarks<T>, query: &Query) -> Watermarks<T> {
    query.args.idle.into_iter().fold(watermarks, Watermarks::follow_clock)
}

fn files(query: &Arc<Query>) -> FileSource<Event> {
    let (args, decoding) = (&query.args, Arc::clone(query));
    let decode = move |row: &Row<'_>| Event::decode(&decoding, row);
    let files = match args.format {
        None => Rows::from_files(&args.files, &query.fields, decode),
        Some(Format::Csv) => Rows::from_csv(&args.files, &query.fields, decode),
        Some(Format::Jsonl) => Rows::from_json_lines(&args.files, &query.fields, decode),
    };
    let files = args.encoding.iter().fold(files, FileSource::encoding);
    match (args.follow, args.watch) {
        (true, _) => files.follow(),
        (_, true) => files.watch(),
        _ => files,
    }
}

fn add<S: Source>(
    job: &Job,
    source: S,
    query: &Query,
    terminal: &Terminal,
) -> Stream<<S::Reader as Reader>::Record> {
    let Some(dir) = &query.args.rejects else { return job.source("files", source) };
    let (records, rejects) = job.source_with_dead_letters("files", source);
    let (rejected, terminal) = (job.accumulator(REJECTED, count()), terminal.clone());
    let first = Arc::new(Once::new());
    let noted = rejects.map(move |row: Undecodable| {
        // A flag that is missing may be about to cost every row.
        first.call_once(|| terminal.warn(format_args!("the first row to be rejected is {row}")));
        rejected.add(());
        row
    });
    noted.sink("rejects", rolled(JsonLines::to_dir(dir), &query.args));
    records
}
