//! A command line that makes sense as a whole: which fields to read, and what to make of them.

use super::args::{Args, Format, is_pipe, is_stdin};
use super::time::TimeReader;
use glob::{MatchOptions, Pattern};
use jiff::SignedDuration;
use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use swiftrill::BoxError;

/// The index of the time among a query's fields.
pub const TIME_FIELD: usize = 0;
pub const ASK_FOR_DELAY: &str = "no window closes unless --max-delay says how far out of order \
                                 rows may be, as in --max-delay 10s";
const WINDOW_NAMES: [&str; 2] = ["window_start", "window_end"];
/// A fingerprint is printed when it does not match, so it must stay short.
const MOST_FILES_NAMED: usize = 3;

#[derive(Clone, Copy)]
pub enum Windows {
    Tumble(Duration),
    Slide(Duration, Duration),
    Session(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Sum,
    Min,
    Max,
    Mean,
    First,
    Last,
}

/// A value that each event carries.
#[derive(Clone, Copy, PartialEq)]
pub struct Input {
    pub field: usize,
    /// Whether it must be a number, or is passed on as it is.
    pub is_number: bool,
}

/// An aggregate of one field.
pub struct Measure {
    /// Its name in the output.
    pub name: String,
    pub function: Function,
    pub input: usize,
}

pub struct Query {
    pub args: Args,
    pub windows: Windows,
    pub times: TimeReader,
    /// The fields to read, each once.
    pub fields: Vec<String>,
    pub key_fields: Vec<usize>,
    pub inputs: Vec<Input>,
    pub counts: bool,
    pub measures: Vec<Measure>,
}

impl Query {
    /// An error is a mistake in the command line.
    pub fn new(args: Args) -> Result<Self, String> {
        let windows = (args.tumble.map(Windows::Tumble))
            .or(args.slide.map(|(size, slide)| Windows::Slide(size, slide)))
            .or(args.session.map(Windows::Session))
            .ok_or("one of --tumble, --slide and --session is required")?;
        let mut fields = vec![args.time.clone()];
        let key_fields = args.key.iter().map(|key| index_of(&mut fields, key.clone())).collect();
        let (mut inputs, mut measures) = (Vec::new(), Vec::new());
        for (function, prefix, names) in [
            (Function::Sum, "sum", &args.sum),
            (Function::Min, "min", &args.min),
            (Function::Max, "max", &args.max),
            (Function::Mean, "mean", &args.mean),
            (Function::First, "first", &args.first),
            (Function::Last, "last", &args.last),
        ] {
            for name in names {
                let field = index_of(&mut fields, name.clone());
                let is_number = !matches!(function, Function::First | Function::Last);
                let input = index_of(&mut inputs, Input { field, is_number });
                measures.push(Measure { name: format!("{prefix}_{name}"), function, input });
            }
        }
        let counts = args.count || measures.is_empty();
        let times = TimeReader::new(args.zone.rules.clone(), args.dst, args.date_order, args.epoch);
        let query = Query { args, windows, times, fields, key_fields, inputs, counts, measures };
        query.check_names()?;
        query.check_dirs()?;
        query.check_endless()?;
        Ok(query)
    }

    /// The names of what follows the keys in a result.
    pub fn value_names(&self) -> impl Iterator<Item = &str> {
        let count = self.counts.then_some("count");
        count.into_iter().chain(self.measures.iter().map(|measure| measure.name.as_str()))
    }

    /// The names of a result's fields.
    pub fn result_names(&self) -> impl Iterator<Item = &str> {
        let keys = self.args.key.iter().map(String::as_str);
        WINDOW_NAMES.into_iter().chain(keys).chain(self.value_names())
    }

    fn check_endless(&self) -> Result<(), String> {
        let (args, flag) = (&self.args, if self.args.watch { "--watch" } else { "--follow" });
        if args.is_endless() && args.reads_stdin() {
            return Err(format!("standard input is read as it comes; leave out {flag}"));
        }
        if args.is_endless() && args.max_delay.is_none() {
            return Err(format!("under {flag} the input never ends, so {ASK_FOR_DELAY}"));
        }
        match self.dirs().next().filter(|_| args.is_endless() && args.state.is_none()) {
            Some((output, _)) => Err(format!(
                "files appear when a checkpoint commits them, so under {flag}, {output} needs --state"
            )),
            None => Ok(()),
        }
    }

    fn check_names(&self) -> Result<(), String> {
        let mut seen = HashSet::new();
        match self.result_names().find(|&name| !seen.insert(name)) {
            Some(name) => Err(format!("a result would have two fields named `{name}`")),
            None => Ok(()),
        }
    }

    fn dirs(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let args = &self.args;
        let dirs = [
            ("--out", &args.out),
            ("--late", &args.late),
            ("--rejects", &args.rejects),
            ("--state", &args.state),
        ];
        dirs.into_iter().filter_map(|(flag, dir)| Some((flag, resolve(dir.as_ref()?))))
    }

    fn check_dirs(&self) -> Result<(), String> {
        for (index, (flag, dir)) in self.dirs().enumerate() {
            if dir.exists() && !dir.is_dir() {
                return Err(format!("{flag} takes a directory, and {} is not one", dir.display()));
            }
            let is_csv = flag == "--out" && self.args.out_format == Format::Csv;
            let file = dir.join(match flag {
                "--state" => "file",
                _ if is_csv => "part-0.csv",
                _ => "part-0.jsonl",
            });
            let is_read = |input: &&PathBuf| lists(input, &dir) || matches(input, &file);
            if let Some(input) = self.args.files.iter().find(is_read) {
                return Err(format!(
                    "{flag} is inside {}, so it would be read as input; choose another directory",
                    input.display()
                ));
            }
            if let Some((other, _)) = self.dirs().take(index).find(|(_, other)| *other == dir) {
                return Err(format!("{other} and {flag} must be different directories"));
            }
        }
        Ok(())
    }

    /// Everything that decides what is written and where, in one spelling. `--rejects` is left out,
    /// so that it can be added to a run that a bad row has stopped.
    pub fn fingerprint(&self) -> Result<String, BoxError> {
        let args = &self.args;
        let show =
            |duration| SignedDuration::try_from(duration).map(|signed| format!("{signed:#}"));
        let mut text = "aggregate".to_owned();
        let quoted = |file: &PathBuf| match is_stdin(file) {
            true => " -".to_owned(),
            false => format!(" {:?}", resolve_input(file, args).display().to_string()),
        };
        let (named, others) = args.files.split_at(args.files.len().min(MOST_FILES_NAMED));
        text.extend(named.iter().map(quoted));
        if !others.is_empty() {
            let checksum =
                crc32fast::hash(others.iter().map(quoted).collect::<String>().as_bytes());
            write!(
                text,
                " (and {} more, whose paths have the checksum {checksum:08x})",
                others.len()
            )?;
        }
        write!(text, " --time {:?}", args.time)?;
        for key in &args.key {
            write!(text, " --key {key:?}")?;
        }
        match self.windows {
            Windows::Tumble(size) => write!(text, " --tumble {}", show(size)?),
            Windows::Slide(size, by) => write!(text, " --slide {}/{}", show(size)?, show(by)?),
            Windows::Session(gap) => write!(text, " --session {}", show(gap)?),
        }?;
        for name in self.value_names() {
            match name.split_once('_') {
                Some((function, field)) => write!(text, " --{function} {field:?}"),
                None => write!(text, " --{name}"),
            }?;
        }
        let settings = [
            ("--max-delay", args.max_delay.map(show).transpose()?),
            ("--lateness", Some(show(args.lateness)?)),
            ("--zone", Some(args.zone.name.clone())),
            ("--dst", spelling(args.dst)),
            ("--date-order", spelling(args.date_order)),
            ("--epoch", spelling(args.epoch)),
            ("--decimal", spelling(args.decimal)),
            ("--encoding", args.encoding.clone()),
            ("--format", spelling(args.format)),
            ("--out-format", spelling(Some(args.out_format))),
        ];
        for (flag, is_given) in [(" --follow", args.follow), (" --watch", args.watch)] {
            text.extend(is_given.then_some(flag));
        }
        for (flag, value) in settings {
            value.map_or(Ok(()), |value| write!(text, " {flag} {value}"))?;
        }
        for (flag, dir) in self.dirs().filter(|(flag, _)| matches!(*flag, "--out" | "--late")) {
            write!(text, " {flag} {:?}", dir.display().to_string())?;
        }
        Ok(text)
    }
}

/// Whether `input` is a directory whose files include those in `dir`.
fn lists(input: &Path, dir: &Path) -> bool {
    let is_shown = |name: &std::ffi::OsStr| !name.as_encoded_bytes().starts_with(b".");
    input.is_dir() && dir.strip_prefix(resolve(input)).is_ok_and(|rest| rest.iter().all(is_shown))
}

/// Whether `input` is a pattern that matches `file` or a directory above it.
fn matches(input: &Path, file: &Path) -> bool {
    let (require_literal_separator, require_literal_leading_dot) = (true, true);
    let options = MatchOptions {
        require_literal_separator,
        require_literal_leading_dot,
        ..MatchOptions::new()
    };
    let pattern = resolve(input).to_str().and_then(|it| Pattern::new(it).ok());
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
    let mut shown = file.ancestors().take_while(|path| !is_hidden(path));
    pattern
        .is_some_and(|it| !input.exists() && shown.any(|path| it.matches_path_with(path, options)))
}

fn spelling(choice: Option<impl clap::ValueEnum>) -> Option<String> {
    Some(choice?.to_possible_value()?.get_name().to_owned())
}

fn index_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// A pipe or a followed link is known by its own name, since what it leads to changes.
fn resolve_input(path: &Path, args: &Args) -> PathBuf {
    let as_given = std::path::absolute(path).ok().filter(|_| args.is_endless() || is_pipe(path));
    as_given.unwrap_or_else(|| resolve(path))
}

/// The canonical form that `path` has, or will have once it is created.
fn resolve(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        if component == std::path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}
