//! `swiftrill journal` and `swiftrill set-aside`.

use super::args::{Journal, SetAside};
use super::rows::{Rows, cell};
use super::{Console, Outcome, tame};
use std::collections::BTreeSet;
use swiftrill::Config;
use swiftrill::offline::{At, Event};

const COLUMNS: &[&str] = &["NUMBER", "INPUT", "ARRIVED", "NOTE", "VALUE"];

pub fn run(console: &Console, args: &Journal) -> Outcome {
    let dir = console.open(&args.listing.dir)?;
    let [from, to] = [args.from, args.to].map(|at| at.map(|at| at.find(&dir, console)).transpose());
    let (mut rows, mut inputs) = (Rows::new(console, args.listing.json, COLUMNS), BTreeSet::new());
    let read = dir.events(from?, to?, |event| {
        if args.input.as_ref().is_none_or(|name| name == event.input) {
            return write(&mut rows, &event);
        }
        if !inputs.contains(event.input) {
            inputs.insert(event.input.to_owned());
        }
        Ok(())
    });
    // The events before any damage are genuine.
    let is_empty = rows.finish()?;
    read?;
    if !is_empty {
        return Ok(());
    }
    if let Ok(newest) = dir.overview(At::Latest) {
        inputs.extend(newest.positions().map(|it| it.source.to_owned()));
    }
    match &args.input {
        Some(name) if !inputs.contains(name) => {
            return Err(format!(
                "there is no input {name:?}; the job has {:?}",
                Vec::from_iter(inputs)
            )
            .into());
        }
        _ => console.note("there are no such events in the journal"),
    }
    Ok(())
}

fn write(rows: &mut Rows, event: &Event<'_>) -> Outcome {
    let Event { number, input, arrived, value, watermark, is_set_aside, .. } = *event;
    match rows {
        Rows::Json(lines) => lines.line(|line| {
            line.number("number", number);
            line.text("input", input);
            line.time("arrived", Some(arrived));
            line.datum("value", value);
            watermark.into_iter().for_each(|time| line.time("watermark", Some(time)));
            is_set_aside.then(|| line.plain("set_aside", true));
        }),
        Rows::Table(table) => {
            let value = watermark.map_or_else(|| cell(value), |time| format!("watermark {time}"));
            let note = cell(is_set_aside.then_some("set aside"));
            let cells = [number.to_string(), tame(input), arrived.to_string(), note, value];
            table.row(Default::default(), cells)
        }
    }
}

pub fn set_aside(console: &Console, &SetAside { ref dir, number }: &SetAside) -> Outcome {
    let newest = console.open(dir)?.overview(At::Latest).ok();
    Config::new().state_dir(dir).set_aside(number)?;
    console.note(match newest.filter(|newest| newest.journal_position() > number) {
        Some(newest) => format!(
            "event {number} is set aside, but checkpoint {} already counts it; only a start from \
             a checkpoint before the event leaves it out",
            newest.id()
        ),
        None => format!("event {number} is set aside; the job's next start leaves it out"),
    });
    Ok(())
}
