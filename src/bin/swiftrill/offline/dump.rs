//! `swiftrill dump`: the entries of one checkpoint, or its largest keys.

use super::args::Dump;
use super::rows::{Lines, Place, Rows};
use super::{Console, Outcome, tame};
use indicatif::HumanBytes;
use swiftrill::offline::{Checkpoint, Entry, Select};

pub fn run(console: &Console, args: &Dump) -> Outcome {
    let dir = console.open(&args.listing.dir)?;
    let checkpoint = dir.at(args.at.find(&dir, console)?)?;
    let select = args.filter.select(&[checkpoint.overview()]);
    let rows = |columns| Rows::new(console, args.listing.json, columns);
    let is_empty = match args.top {
        Some(count) => top(rows(&["STATE", "KEY", "SIZE"]), &checkpoint, &select, count)?,
        None => entries(rows(&["STATE", "KEY", "WINDOW", "TIMER", "VALUE"]), &checkpoint, &select)?,
    };
    if is_empty && args.top != Some(0) {
        let ended =
            if checkpoint.overview().is_finished() { ", where the input had ended," } else { "" };
        args.filter.note_nothing(
            console,
            &format!("checkpoint {}{ended} has no entries", checkpoint.id()),
        );
    }
    Ok(())
}

fn place<'a>(&Entry { state, key, window, timer, .. }: &Entry<'a>) -> Place<'a> {
    Place { state, key, window, timer }
}

#[inline]
pub fn write_entry(lines: &mut Lines, entry: &Entry<'_>) -> Outcome {
    lines.line(|line| {
        line.place(place(entry));
        line.datum("value", Some(entry.value));
    })
}

fn entries(mut rows: Rows, checkpoint: &Checkpoint, select: &Select) -> Outcome<bool> {
    checkpoint.for_each(select, |entry| match &mut rows {
        Rows::Json(lines) => write_entry(lines, &entry),
        Rows::Table(table) => {
            let cells = place(&entry).cells().into_iter().chain([entry.value.to_string()]);
            table.row(place(&entry).rank(0), cells)
        }
    })?;
    rows.finish()
}

fn top(mut rows: Rows, checkpoint: &Checkpoint, select: &Select, count: usize) -> Outcome<bool> {
    for size in checkpoint.largest(select, count)? {
        let (state, key) = (size.state, size.key());
        match &mut rows {
            Rows::Json(lines) => lines.line(|line| {
                line.place(Place { state, key, window: None, timer: None });
                line.number("bytes", size.bytes);
            }),
            Rows::Table(table) => {
                let cells =
                    [tame(state.name()), key.to_string(), HumanBytes(size.bytes).to_string()];
                table.row(Default::default(), cells)
            }
        }?;
    }
    rows.finish()
}
