//! `swiftrill export`: one state as JSON Lines or CSV.
//!
//! In CSV, a struct or a tuple gets a column for each field, and what is nested in it is JSON.

use super::args::{Export, Format};
use super::dump::write_entry;
use super::rows::Lines;
use super::stdout::Stdout;
use super::{Console, Outcome, tame};
use std::fmt::Write;
use swiftrill::Timestamp;
use swiftrill::offline::{Checkpoint, Datum, Select, Shape, StoredState};

pub fn run(console: &Console, args: &Export) -> Outcome {
    let dir = console.open(&args.dir)?;
    let checkpoint = dir.at(args.at.find(&dir, console)?)?;
    let all = checkpoint.overview().states().iter().filter(|it| !it.is_progress());
    let state = match (&args.state, &Vec::from_iter(all)[..]) {
        (Some(name), _) => checkpoint.state(name)?,
        (None, [only]) => only,
        (None, all) => {
            return Err(format!("name a state with --state; the states are {all:?}").into());
        }
    };
    let select = Select::all().state(state.name());
    match args.format {
        Format::Csv => write_csv(console.stdout(), &checkpoint, state, &select),
        Format::Jsonl => {
            let mut lines = Lines::new(console.stdout());
            checkpoint.for_each(&select, |entry| write_entry(&mut lines, &entry))?;
            lines.finish().map(drop)
        }
    }
}

/// How a key or a value is spread over columns.
enum Columns {
    One,
    /// The items of a tuple, or the fields of a key, which are stored by place.
    Items(Vec<String>),
    Fields(Vec<String>),
}

impl Columns {
    fn by_place(shape: &Shape) -> Self {
        match shape {
            Shape::Tuple(items) if !items.is_empty() => {
                Columns::Items((0..items.len()).map(|it| it.to_string()).collect())
            }
            Shape::Struct(fields) if !fields.is_empty() => {
                Columns::Items(fields.iter().map(|it| it.0.clone()).collect())
            }
            _ => Columns::One,
        }
    }

    /// Values may be of earlier versions of their type, so only a look at them all finds every field.
    fn of_values(checkpoint: &Checkpoint, select: &Select, shape: &Shape) -> Outcome<Self> {
        if !matches!(shape, Shape::Struct(_)) {
            return Ok(Columns::by_place(shape));
        }
        let mut names = Vec::<String>::new();
        checkpoint.for_each(select, |entry| {
            for name in entry.value.members().into_iter().flatten().filter_map(|it| it.0.as_str()) {
                names.extend((!names.iter().any(|it| it == name)).then(|| name.into()));
            }
            Ok(())
        })?;
        Ok(if names.is_empty() { Columns::by_place(shape) } else { Columns::Fields(names) })
    }

    fn header(&self, whole: &str) -> Vec<String> {
        match self {
            Columns::One => vec![whole.into()],
            Columns::Items(names) | Columns::Fields(names) => {
                names.iter().map(|name| tame(&format!("{whole}.{name}"))).collect()
            }
        }
    }

    fn write(&self, datum: Datum<'_>, out: &mut Cells) -> Outcome {
        // What is not of the expected form goes whole into the first column.
        let odd = |is_odd: bool, column: usize| (is_odd && column == 0).then_some(datum);
        match self {
            Columns::One => out.datum(Some(datum)),
            Columns::Items(names) => {
                let mut items = datum
                    .items()
                    .filter(|_| datum.items().map(Iterator::count) == Some(names.len()));
                (0..names.len()).try_for_each(|at| {
                    out.datum(odd(items.is_none(), at).or_else(|| items.as_mut()?.next()))
                })
            }
            Columns::Fields(names) => {
                let is_odd = datum.members().is_none();
                let mut names = names.iter().enumerate();
                names.try_for_each(|(at, name)| out.datum(odd(is_odd, at).or(datum.field(name))))
            }
        }
    }
}

fn is_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

struct Cells {
    csv: csv::Writer<Stdout>,
    text: String,
}

impl Cells {
    /// Text that a spreadsheet or a terminal would act on is written as `'` and its JSON escape.
    fn datum(&mut self, datum: Option<Datum<'_>>) -> Outcome {
        let Cells { csv, text: json } = self;
        json.clear();
        datum.into_iter().for_each(|datum| datum.write_json(json));
        // Where the separator is taken to be `;`, quotes protect only the first column.
        if json.split(';').skip(1).any(|it| is_formula(it.trim_start_matches([' ', '\\', '"']))) {
            *json = json.replace(';', "\\u003b");
        }
        let Some(escaped) = json.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
            return Ok(csv.write_field(if json == "null" { "" } else { json })?);
        };
        let text = datum.and_then(Datum::as_str).unwrap_or(escaped);
        let has_escapes = escaped.len() > text.len() + text.matches(['"', '\\']).count();
        let looks_escaped = text.trim_start().starts_with('\'');
        match is_formula(text) || has_escapes || looks_escaped || text.is_empty() {
            true => Ok(csv.write_field(format!("'{escaped}"))?),
            false => Ok(csv.write_field(text)?),
        }
    }

    fn time(&mut self, time: Timestamp) -> Outcome {
        self.text.clear();
        write!(self.text, "{time}")?;
        Ok(self.csv.write_field(&self.text)?)
    }
}

fn write_csv(
    out: Stdout,
    checkpoint: &Checkpoint,
    state: &StoredState,
    select: &Select,
) -> Outcome {
    let keys = Columns::by_place(state.key_shape());
    let values = Columns::of_values(checkpoint, select, state.value_shape())?;
    let mut header = keys.header("key");
    header.extend(
        ["window_start", "window_end"]
            .map(String::from)
            .into_iter()
            .filter(|_| state.has_windows()),
    );
    header.extend(state.has_timers().then(|| "timer".into()));
    header.extend(values.header("value"));

    let mut format = csv::WriterBuilder::new();
    // Where the separator is taken to be `;`, unquoted text could begin another cell.
    format.quote_style(csv::QuoteStyle::NonNumeric).buffer_capacity(64 << 10);
    let mut out = Cells { csv: format.from_writer(out), text: String::new() };
    out.csv.write_record(header)?;
    checkpoint.for_each(select, |entry| {
        keys.write(entry.key, &mut out)?;
        let times = entry.window.into_iter().flat_map(|it| [it.start, it.end]).chain(entry.timer);
        times.into_iter().try_for_each(|time| out.time(time))?;
        values.write(entry.value, &mut out)?;
        Ok(out.csv.write_record(None::<&[u8]>)?)
    })?;
    Ok(out.csv.flush()?)
}
