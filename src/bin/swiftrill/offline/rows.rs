//! The two forms of output: JSON Lines, and a table for a terminal.

use super::stdout::Stdout;
use super::{Console, Outcome, tame};
use std::fmt::{Display, Write as _};
use std::io::Write;
use swiftrill::offline::{Datum, StoredState};
use swiftrill::{Timestamp, Window};
use tabwriter::TabWriter;

const BUFFER_BYTES: usize = 64 << 10;
/// A longer table is printed in pages, each with its own header.
const PAGE_ROWS: usize = 10_000;
const PAGE_BYTES: usize = 8 << 20;

pub enum Rows {
    Json(Lines),
    Table(Table),
}

impl Rows {
    pub fn new(console: &Console, is_json: bool, columns: &'static [&'static str]) -> Self {
        let out = console.stdout();
        match out.is_terminal && !is_json {
            true => Rows::Table(Table { out, columns, rows: Vec::new(), bytes: 0, count: 0 }),
            false => Rows::Json(Lines::new(out)),
        }
    }

    /// Prints the rest, and says whether there was no row at all.
    pub fn finish(self) -> Outcome<bool> {
        match self {
            Rows::Json(lines) => lines.finish(),
            Rows::Table(mut table) => table.print_page().map(|()| table.count == 0),
        }
    }
}

pub struct Lines {
    out: Stdout,
    buffer: String,
    is_empty: bool,
    /// Windows mostly repeat, and formatting one costs more than the rest of a line.
    last_window: (Option<Window>, String),
}

impl Lines {
    pub fn new(out: Stdout) -> Self {
        Lines { out, buffer: String::new(), is_empty: true, last_window: Default::default() }
    }

    /// Adds the object whose fields `write` gives.
    #[inline]
    pub fn line(&mut self, write: impl FnOnce(&mut Object<'_>)) -> Outcome {
        Object::write(&mut self.buffer, &mut self.last_window, write);
        self.buffer.push('\n');
        self.is_empty = false;
        if self.buffer.len() >= BUFFER_BYTES {
            self.out.write_all(self.buffer.as_bytes())?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Outcome<bool> {
        self.out.write_all(self.buffer.as_bytes())?;
        Ok(self.out.flush().map(|()| self.is_empty)?)
    }
}

/// A JSON object that is being written.
pub struct Object<'a> {
    out: &'a mut String,
    last_window: &'a mut (Option<Window>, String),
}

impl Object<'_> {
    #[inline]
    fn write(
        out: &mut String,
        last_window: &mut (Option<Window>, String),
        write: impl FnOnce(&mut Object<'_>),
    ) {
        out.push('{');
        write(&mut Object { out, last_window });
        out.push('}');
    }

    #[inline]
    fn field(&mut self, name: &'static str) -> &mut String {
        self.out.push_str(if self.out.ends_with('{') { "\"" } else { ",\"" });
        self.out.push_str(name);
        self.out.push_str("\":");
        self.out
    }

    #[inline]
    pub fn text(&mut self, name: &'static str, text: &str) {
        Datum::write_text(text, self.field(name));
    }

    #[inline]
    pub fn number(&mut self, name: &'static str, number: u64) {
        self.field(name).push_str(itoa::Buffer::new().format(number));
    }

    /// For numbers and flags, and arrays of them.
    pub fn plain(&mut self, name: &'static str, value: impl Into<serde_json::Value>) {
        let _ = write!(self.field(name), "{}", value.into());
    }

    pub fn time(&mut self, name: &'static str, time: Option<Timestamp>) {
        match time {
            Some(time) => _ = write!(self.field(name), "\"{time}\""),
            None => self.field(name).push_str("null"),
        }
    }

    #[inline]
    pub fn datum(&mut self, name: &'static str, datum: Option<Datum<'_>>) {
        match datum {
            Some(datum) => datum.write_json(self.field(name)),
            None => self.field(name).push_str("null"),
        }
    }

    pub fn objects<T>(
        &mut self,
        name: &'static str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Object<'_>, T),
    ) {
        self.field(name).push('[');
        for item in items {
            self.out.push_str(if self.out.ends_with('[') { "" } else { "," });
            Object::write(self.out, self.last_window, |object| write(object, item));
        }
        self.out.push(']');
    }

    /// The fields that say which entry a line is about.
    #[inline]
    pub fn place(&mut self, Place { state, key, window, timer }: Place<'_>) {
        self.text("state", state.name());
        self.datum("key", Some(key));
        if let Some(Window { start, end }) = window {
            if self.last_window.0 != window {
                *self.last_window = (window, format!(r#"{{"start":"{start}","end":"{end}"}}"#));
            }
            self.field("window");
            self.out.push_str(&self.last_window.1);
        }
        if timer.is_some() {
            self.time("timer", timer);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub state: &'a StoredState,
    pub key: Datum<'a>,
    pub window: Option<Window>,
    pub timer: Option<Timestamp>,
}

/// Orders a table's rows: by checkpoint, by state, and then by key as a number or as text.
type Rank = (u64, String, Option<i128>, String);

impl Place<'_> {
    pub fn cells(self) -> [String; 4] {
        let window = match self.window {
            Some(Window::GLOBAL) => "global".into(),
            window => cell(window),
        };
        [tame(self.state.name()), self.key.to_string(), window, cell(self.timer)]
    }

    pub fn rank(self, checkpoint: u64) -> Rank {
        let key = self.key.to_string();
        (checkpoint, self.state.name().into(), key.parse().ok(), key)
    }
}

pub fn cell(value: Option<impl Display>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

pub struct Table {
    out: Stdout,
    columns: &'static [&'static str],
    rows: Vec<(Rank, Vec<String>)>,
    bytes: usize,
    count: usize,
}

impl Table {
    /// Rows of the same rank keep their order. No cell may have a control character.
    pub fn row(&mut self, rank: Rank, cells: impl IntoIterator<Item = String>) -> Outcome {
        let cells = Vec::from_iter(cells);
        self.bytes += cells.iter().map(String::len).sum::<usize>();
        self.rows.push((rank, cells));
        self.count += 1;
        let is_full = self.rows.len() >= PAGE_ROWS || self.bytes >= PAGE_BYTES;
        if is_full { self.print_page() } else { Ok(()) }
    }

    /// A column with nothing in it is left out.
    fn print_page(&mut self) -> Outcome {
        let (mut rows, mut page) = (std::mem::take(&mut self.rows), TabWriter::new(Vec::new()));
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        let is_used = |column: &usize| rows.iter().any(|(_, cells)| !cells[*column].is_empty());
        let used = Vec::from_iter((0..self.columns.len()).filter(is_used));
        let header = Vec::from_iter(self.columns.iter().map(|it| it.to_string()));
        for cells in
            [&header].into_iter().chain(rows.iter().map(|it| &it.1)).filter(|_| !used.is_empty())
        {
            writeln!(page, "{}", Vec::from_iter(used.iter().map(|it| &cells[*it][..])).join("\t"))?;
        }
        self.bytes = 0;
        Ok(self.out.write_all(&page.into_inner()?)?)
    }
}
