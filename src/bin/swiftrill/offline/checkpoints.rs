//! `swiftrill checkpoints`: one line for each checkpoint.

use super::args::Listing;
use super::rows::{Object, Rows, cell};
use super::{Console, Outcome, ranges, tame};
use indicatif::HumanBytes;
use std::cmp::Reverse;
use swiftrill::Timestamp;
use swiftrill::offline::{Datum, Overview, Position, StateSize};

const COLUMNS: &[&str] =
    &["ID", "TIME", "WATERMARK", "JOURNAL", "ADDED", "SIZE", "NOTE", "POSITIONS", "STATES"];
/// A table's line has only this much. JSON has it all.
const MOST_STATES: usize = 4;
const MOST_POSITION_CHARS: usize = 60;
const SEE_VERIFY: &str = "`swiftrill verify` tells which checkpoints are whole";

pub fn run(console: &Console, args: &Listing) -> Outcome {
    let dir = console.open(&args.dir)?;
    let ids = dir.ids()?;
    // Damage to a log must not hide what the manifests say.
    let (listed, failure) = match dir.sizes() {
        Ok(sized) => (Vec::from_iter(sized.into_iter().map(|(it, sizes)| (it, Some(sizes)))), None),
        Err(error) => (dir.checkpoints()?.into_iter().map(|it| (it, None)).collect(), Some(error)),
    };
    let (mut rows, mut before) = (Rows::new(console, args.json, COLUMNS), None);
    let has_journal = listed.iter().any(|(overview, _)| overview.journal_position() > 0);
    for (overview, sizes) in &listed {
        match &mut rows {
            Rows::Json(lines) => lines.line(|line| write(line, overview, sizes.as_deref())),
            Rows::Table(table) => table
                .row(Default::default(), cells(overview, sizes.as_deref(), before, has_journal)),
        }?;
        before = Some(overview);
    }
    rows.finish()?;
    if let Some(error) = failure {
        return Err(format!("cannot measure the states: {error}").into());
    }
    let (retained, is_listed) =
        (dir.ids()?, |id| listed.binary_search_by_key(&id, |it| it.0.id()).is_ok());
    match Vec::from_iter(ids.into_iter().filter(|id| !is_listed(*id) && retained.contains(id)))[..]
    {
        [] => Ok(()),
        ref lost => {
            Err(format!("cannot read the manifest of {}; {SEE_VERIFY}", ranges(lost)).into())
        }
    }
}

fn write(line: &mut Object<'_>, overview: &Overview, sizes: Option<&[StateSize]>) {
    line.number("id", overview.id());
    line.time("time", Some(overview.time()));
    line.time("watermark", overview.watermark());
    line.objects("positions", overview.positions(), |object, it| {
        object.text("source", it.source);
        object.text("partition", it.partition);
        object.datum("position", Some(it.position));
        object.plain("ended", it.has_ended);
    });
    line.number("journal", overview.journal_position());
    line.number("bytes_added", overview.added_bytes());
    line.number("bytes", overview.bytes());
    let states = overview.states().iter().filter(|it| !it.is_progress());
    line.objects("states", states, |object, state| {
        let size = sizes.and_then(|sizes| sizes.iter().find(|it| it.state == state.name()));
        object.text("name", state.name());
        object.text("kind", state.kind());
        object.plain("keys", size.map(|it| it.keys));
        object.plain("bytes", size.map(|it| it.bytes));
    });
    line.plain("previous", overview.previous());
    line.number("incarnation", overview.incarnation());
    line.plain("finished", overview.is_finished());
}

/// `has_journal` is whether any checkpoint has covered an event.
fn cells(
    overview: &Overview,
    sizes: Option<&[StateSize]>,
    before: Option<&Overview>,
    has_journal: bool,
) -> [String; 9] {
    let is_start = before.is_some_and(|it| it.incarnation() != overview.incarnation());
    let note = match overview.previous() {
        Some(previous) if is_start => format!("started from {previous}"),
        _ => cell(overview.is_finished().then_some("finished")),
    };
    let watermark = match overview.watermark() {
        Some(Timestamp::MAX) => "end of input".into(),
        watermark => cell(watermark),
    };
    [
        overview.id().to_string(),
        overview.time().to_string(),
        watermark,
        cell(has_journal.then(|| overview.journal_position())),
        HumanBytes(overview.added_bytes()).to_string(),
        HumanBytes(overview.bytes()).to_string(),
        note,
        positions(overview),
        states(sizes.unwrap_or_default()),
    ]
}

fn positions(overview: &Overview) -> String {
    let all = Vec::from_iter(overview.positions());
    let of_source = |own: &[Position<'_>]| {
        let positions = Vec::from_iter(own.iter().map(|it| brief(it.position)));
        format!("{}: {}", own[0].source, positions.join(" "))
    };
    let text = Vec::from_iter(all.chunk_by(|a, b| a.source == b.source).map(of_source)).join("; ");
    match text.char_indices().nth(MOST_POSITION_CHARS) {
        Some((end, _)) => tame(&text[..end]) + "...",
        None => tame(&text),
    }
}

/// Leaves out the names and checksums that a position has around its offsets.
fn brief(position: Datum<'_>) -> String {
    let inner = || position.field("position").or_else(|| position.field("offset")).map(brief);
    let items = position.items().map(|items| Vec::from_iter(items.map(brief)).join(","));
    items.or_else(inner).unwrap_or_else(|| position.to_string())
}

/// The largest come first.
fn states(sizes: &[StateSize]) -> String {
    let mut held = Vec::from_iter(sizes.iter().filter(|it| it.keys > 0));
    held.sort_by_key(|it| Reverse(it.bytes));
    let size = |StateSize { state, keys, bytes, .. }: &&StateSize| {
        format!("{state}: {keys} key{}, {}", if *keys == 1 { "" } else { "s" }, HumanBytes(*bytes))
    };
    let more = held.len().checked_sub(MOST_STATES).filter(|more| *more > 0);
    let parts = held.iter().take(MOST_STATES).map(size).chain(more.map(|it| format!("{it} more")));
    tame(&Vec::from_iter(parts).join("; "))
}
