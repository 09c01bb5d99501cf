//! `swiftrill diff` and `swiftrill replay`, which both print changes.

use super::args::{Diff, Replay};
use super::rows::{Place, Rows, cell};
use super::{Console, Outcome};
use std::collections::HashMap;
use swiftrill::offline::{Change, Datum};

const COLUMNS: &[&str] = &["CHECKPOINT", "CHANGE", "STATE", "KEY", "WINDOW", "TIMER", "VALUE"];
/// In a table, a longer change shows only the members or items that differ.
const SHORT_CHANGE_BYTES: usize = 100;

pub fn diff(console: &Console, args: &Diff) -> Outcome {
    let dir = console.open(&args.listing.dir)?;
    let from = dir.at(args.from.find(&dir, console)?)?;
    let to = dir.at(args.to.find(&dir, console)?)?;
    let select = args.filter.select(&[from.overview(), to.overview()]);
    let mut rows = Rows::new(console, args.listing.json, COLUMNS);
    from.diff(&to, &select, |change| write(&mut rows, None, &change))?;
    if rows.finish()? {
        let nothing = format!("checkpoints {} and {} do not differ", from.id(), to.id());
        args.filter.note_nothing(console, &nothing);
    }
    Ok(())
}

pub fn replay(console: &Console, args: &Replay) -> Outcome {
    let dir = console.open(&args.listing.dir)?;
    let from = args.from.map(|it| it.find(&dir, console)).transpose()?;
    let to = args.to.find(&dir, console)?;
    let first = match from {
        Some(from) => Some(dir.overview(from)?),
        // A running job may have just pruned it, and the replay tells of any other failure.
        None => dir.overview(dir.ids()?[0]).ok(),
    };
    if let Some(oldest) = first.as_ref().filter(|it| from.is_none() && it.previous().is_some()) {
        console.note(format!(
            "the history before checkpoint {} is gone, so all that it holds shows as added",
            oldest.id()
        ));
    }
    let select = args.filter.select(&Vec::from_iter(first.iter().chain([&dir.overview(to)?])));
    let mut rows = Rows::new(console, args.listing.json, COLUMNS);
    dir.replay(from, to, &select, |change| write(&mut rows, Some(change.checkpoint), &change))?;
    if rows.finish()? {
        args.filter.note_nothing(console, "there are no changes");
    }
    Ok(())
}

#[inline]
fn write(rows: &mut Rows, checkpoint: Option<u64>, change: &Change<'_>) -> Outcome {
    let Change { state, key, window, timer, old, new, .. } = *change;
    let place = Place { state, key, window, timer };
    let verb = match (old, new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    };
    match rows {
        Rows::Json(lines) => lines.line(|line| {
            checkpoint.into_iter().for_each(|id| line.number("checkpoint", id));
            line.text("change", verb);
            line.place(place);
            line.datum("old", old);
            line.datum("new", new);
        }),
        Rows::Table(table) => {
            let value =
                old.zip(new).map_or_else(|| cell(old.or(new)), |(old, new)| contrast(old, new));
            let cells = [cell(checkpoint), verb.into()].into_iter().chain(place.cells());
            table.row(place.rank(change.checkpoint), cells.chain([value]))
        }
    }
}

fn contrast(old: Datum<'_>, new: Datum<'_>) -> String {
    let whole = format!("{old} -> {new}");
    let shorter = || differing_members(old, new).or_else(|| differing_items(old, new));
    (whole.len() > SHORT_CHANGE_BYTES).then(shorter).flatten().unwrap_or(whole)
}

/// Such as `{..., "a": 1 -> 2, +"b": 3, -"c": 4}`.
fn differing_members(old: Datum<'_>, new: Datum<'_>) -> Option<String> {
    let mut gone: HashMap<_, _> = old.members()?.map(|(key, value)| (key.bytes(), value)).collect();
    let mut parts = vec!["...".to_owned()];
    parts.extend(new.members()?.filter_map(|(key, new)| match gone.remove(key.bytes()) {
        Some(old) => (old != new).then(|| format!("{key}: {}", contrast(old, new))),
        None => Some(format!("+{key}: {new}")),
    }));
    let removed = old.members()?.filter(|(key, _)| gone.contains_key(key.bytes()));
    parts.extend(removed.map(|(key, old)| format!("-{key}: {old}")));
    Some(format!("{{{}}}", parts.join(", ")))
}

/// Such as `[-1, ... 98 kept, +100]`, for a list that lost items at its front and gained at its end.
fn differing_items(old: Datum<'_>, new: Datum<'_>) -> Option<String> {
    let (old, new) = (Vec::from_iter(old.items()?), Vec::from_iter(new.items()?));
    let first = new.first()?;
    let lost = old.iter().position(|it| it == first).filter(|at| new.starts_with(&old[*at..]))?;
    let kept = old.len() - lost;
    let parts = (old[..lost].iter().map(|item| format!("-{item}")))
        .chain([format!("... {kept} kept")])
        .chain(new[kept..].iter().map(|item| format!("+{item}")));
    Some(format!("[{}]", Vec::from_iter(parts).join(", ")))
}
