//! The command line, and the checks that one value needs by itself.

use super::number::DecimalMark;
use super::time::{DateOrder, Dst, EpochUnit};
use clap::ArgGroup;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, SpanRelativeTo};
use std::path::{Path, PathBuf};
use std::time::Duration;

const EXAMPLE: &str = "Example:
  swiftrill aggregate trips.csv --time pickup --key borough --tumble 1h --count --sum total";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE, group = ArgGroup::new("window").required(true))]
pub struct Args {
    /// CSV or JSON Lines files, gzipped or not; directories; patterns; or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The field with each row's time: RFC 3339, `2023-10-27 14:05:23` or an epoch time
    #[arg(long, value_name = "FIELD")]
    pub time: String,
    /// A field to group by, such as shop or user.zip; may be repeated. Without one, all rows are one group
    #[arg(long, value_name = "FIELD")]
    pub key: Vec<String>,

    /// Back-to-back windows of this size, such as 5m
    #[arg(long, value_name = "SIZE", value_parser = positive, group = "window")]
    #[arg(help_heading = "Window (choose one)")]
    pub tumble: Option<Duration>,
    /// Overlapping windows, such as 10m/1m: ten minutes long, one starting every minute
    #[arg(long, value_name = "SIZE/SLIDE", value_parser = size_and_slide, group = "window")]
    #[arg(help_heading = "Window (choose one)")]
    pub slide: Option<(Duration, Duration)>,
    /// Windows that end when a key has no row for this long
    #[arg(long, value_name = "GAP", value_parser = positive, group = "window")]
    #[arg(help_heading = "Window (choose one)")]
    pub session: Option<Duration>,

    /// The number of rows. This is the default if no aggregate is asked for
    #[arg(long, help_heading = "Aggregates")]
    pub count: bool,
    /// The exact sum of a field
    #[arg(long, value_name = "FIELD", help_heading = "Aggregates")]
    pub sum: Vec<String>,
    /// The smallest number in a field
    #[arg(long, value_name = "FIELD", help_heading = "Aggregates")]
    pub min: Vec<String>,
    /// The largest number in a field
    #[arg(long, value_name = "FIELD", help_heading = "Aggregates")]
    pub max: Vec<String>,
    /// The mean of a field
    #[arg(long, value_name = "FIELD", help_heading = "Aggregates")]
    pub mean: Vec<String>,
    /// The earliest value of a field, by time and then by position in the input
    #[arg(long, value_name = "FIELD", help_heading = "Aggregates")]
    pub first: Vec<String>,
    /// The latest value of a field, by time and then by position in the input
    #[arg(long, value_name = "FIELD", help_heading = "Aggregates")]
    pub last: Vec<String>,

    /// How far out of order a file may be. Without it, any order will do and nothing is late
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Late rows")]
    pub max_delay: Option<Duration>,
    /// How long a window still takes rows after its first result, each giving a corrected result
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Late rows")]
    #[arg(default_value = "0s")]
    pub lateness: Duration,
    /// Write the rows that came too late to this directory
    #[arg(long, value_name = "DIR", help_heading = "Late rows")]
    pub late: Option<PathBuf>,
    /// With input that has been quiet for this long, event time moves on with the clock
    #[arg(long, value_name = "DURATION", value_parser = positive, help_heading = "Late rows")]
    #[arg(requires = "max_delay")]
    pub idle: Option<Duration>,

    /// Keep reading as the files grow, are rotated or appear, until interrupted
    #[arg(long, help_heading = "Input")]
    pub follow: bool,
    /// Read each file that arrives whole in the directories, until interrupted
    #[arg(long, conflicts_with = "follow", help_heading = "Input")]
    pub watch: bool,
    /// The format of the input [default: by each file's name and first character]
    #[arg(long, help_heading = "Input")]
    pub format: Option<Format>,
    /// Write the rows that cannot be read to this directory, and go on
    #[arg(long, value_name = "DIR", help_heading = "Input")]
    pub rejects: Option<PathBuf>,

    /// The zone of times that name none, such as America/New_York or +05:30
    #[arg(long, value_parser = zone, default_value = "UTC", allow_hyphen_values = true)]
    #[arg(help_heading = "Reading values")]
    pub zone: Zone,
    /// Which instant a local time means if a change of the clocks repeats or skips it
    #[arg(long, value_name = "WHICH", help_heading = "Reading values")]
    pub dst: Option<Dst>,
    /// Whether 03/04/2019 has the day or the month first; ymd reads 20190403 as a date
    #[arg(long, value_name = "ORDER", help_heading = "Reading values")]
    pub date_order: Option<DateOrder>,
    /// The unit of times that are numbers [default: by their size]
    #[arg(long, value_name = "UNIT", help_heading = "Reading values")]
    pub epoch: Option<EpochUnit>,
    /// The decimal mark. The other of the two, or a space, may then group thousands [default: by each column's numbers]
    #[arg(long, value_name = "MARK", help_heading = "Reading values")]
    pub decimal: Option<DecimalMark>,
    /// The encoding of files with no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding, help_heading = "Reading values")]
    pub encoding: Option<String>,

    /// Write the results to this directory, each exactly once, instead of standard output
    #[arg(long, value_name = "DIR", help_heading = "Running")]
    pub out: Option<PathBuf>,
    /// The format of the results
    #[arg(long, value_name = "FORMAT", default_value = "jsonl", help_heading = "Running")]
    pub out_format: Format,
    /// Keep each output file open for this long [default: until the next checkpoint]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Running")]
    pub roll_after: Option<Duration>,
    /// Keep checkpoints in this directory. The same command then resumes where it stopped
    #[arg(long, value_name = "DIR", help_heading = "Running")]
    pub state: Option<PathBuf>,
    /// The time between checkpoints
    #[arg(long, value_name = "DURATION", value_parser = positive, help_heading = "Running")]
    #[arg(default_value = "1s")]
    pub checkpoint_every: Duration,
    /// The number of worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=128))]
    #[arg(help_heading = "Running")]
    pub workers: Option<u16>,
    /// Serve a live page and /metrics at this address, such as 127.0.0.1:8081 or 8081
    #[arg(long, value_name = "ADDRESS", help_heading = "Running")]
    pub dashboard: Option<String>,
}

impl Args {
    /// Whether the input never ends.
    pub fn is_endless(&self) -> bool {
        self.follow || self.watch
    }

    /// Whether an input is standard input or a named pipe, which may or may not end.
    pub fn reads_a_pipe(&self) -> bool {
        // After `< file`, standard input is sure to end.
        let is_redirected = Path::new("/dev/stdin").is_file();
        self.files.iter().any(|file| is_stdin(file) && !is_redirected || is_pipe(file))
    }

    pub fn reads_stdin(&self) -> bool {
        self.files.iter().any(|file| is_stdin(file))
    }
}

pub fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

pub fn is_stdin(file: &Path) -> bool {
    file.as_os_str() == "-"
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
}

#[derive(Clone)]
pub struct Zone {
    pub name: String,
    pub rules: TimeZone,
}

fn zone(text: &str) -> Result<Zone, String> {
    let rules = if text.eq_ignore_ascii_case("UTC") {
        // The database takes longer to open than a small file takes to aggregate.
        TimeZone::UTC
    } else {
        let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
        parsed.map_err(|_| "expected a zone such as Europe/Paris, or an offset such as +05:30")?
    };
    let offset = || rules.to_fixed_offset().ok().as_ref().map(Offset::to_string);
    let name = rules.iana_name().map(str::to_owned).or_else(offset);
    Ok(Zone { name: name.unwrap_or_else(|| text.to_owned()), rules })
}

fn encoding(text: &str) -> Result<String, &'static str> {
    let encoding = encoding_rs::Encoding::for_label_no_replacement(text.as_bytes());
    Ok(encoding.ok_or("expected a name such as windows-1252 or utf-16le")?.name().to_owned())
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a duration such as 500ms, 10s, 5m, 1h30m or 7d";
    const HUNDRED_YEARS: Duration = Duration::from_hours(100 * 366 * 24);
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let span: Span = text.parse().map_err(|_| EXPECTED)?;
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err("months and years vary in length; give days, such as 30d");
    }
    let signed = span.to_duration(SpanRelativeTo::days_are_24_hours()).map_err(|_| EXPECTED)?;
    let duration = Duration::try_from(signed).map_err(|_| "it must not be negative")?;
    if duration > HUNDRED_YEARS { Err("it must not be over a hundred years") } else { Ok(duration) }
}

fn positive(text: &str) -> Result<Duration, &'static str> {
    // The longest window that the engine takes.
    const FIFTY_YEARS: Duration = Duration::from_hours(50 * 366 * 24);
    match duration(text)? {
        Duration::ZERO => Err("it must be more than zero"),
        duration if duration > FIFTY_YEARS => Err("it must not be over fifty years"),
        duration => Ok(duration),
    }
}

fn size_and_slide(text: &str) -> Result<(Duration, Duration), &'static str> {
    let (size, slide) =
        text.split_once('/').ok_or("expected a size and a slide, such as 10m/1m")?;
    let (size, slide) = (positive(size)?, positive(slide)?);
    if slide > size {
        return Err("the size comes first, as in 10m/1m; a slide longer than it would skip rows");
    }
    Ok((size, slide))
}
