//! Every build restores the checkpoint of each format version in this directory.

#[allow(dead_code)]
#[path = "../dataflow/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

mod job;
mod journal;

use job::{Event, Lines};
use rig::Rig;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::*;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{Disk, Input, StorageError, hours, secs};
use swiftrill_state::{Record, Store, UNKEYED_GROUP};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format/1");
const STATE_DIR: &str = "state";

fn start(
    disk: &SimDisk,
    workers: usize,
    second: u64,
    lines: &Lines,
) -> (Rig, (Input<Event>, Input<u8>)) {
    let (clock, is_new) = (SimClock::default(), disk.bytes_stored() == 0);
    clock.advance(secs(second));
    let config = durable(disk, workers).checkpoint_every(hours(1));
    Rig::on(&clock, config, |job| job::build(job, is_new, lines))
}

/// One at a time, so that the output does not depend on how streams interleave.
fn play(rig: &mut Rig, input: &Input<Event>, events: &[Event]) {
    for event in events {
        rig.push(input, [*event]);
        rig.wait(secs(1));
    }
}

/// The second checkpoint is an increment, with deletes and dropped slices.
fn write_checkpoint() -> Outcome<SimDisk> {
    let disk = SimDisk::new(1);
    let (mut rig, (events, numbers)) = start(&disk, 2, 100, &Lines::default());
    play(&mut rig, &events, &[('a', -15), ('a', 4), ('b', 5)]);
    rig.simulation.checkpoint()?;
    play(&mut rig, &events, &[('a', 8), ('a', 12), ('b', 13), ('a', 11), ('b', 2)]);
    numbers.push(41)?;
    rig.simulation.stop()?;
    Ok(disk)
}

/// Each directory of a fixture, and its place on a simulated disk.
fn directories(fixture: &str) -> [(PathBuf, PathBuf); 2] {
    ["", "journal"].map(|dir| (Path::new(fixture).join(dir), Path::new(STATE_DIR).join(dir)))
}

fn load(fixture: &str) -> Outcome<SimDisk> {
    let disk = SimDisk::new(0);
    for (stored, dir) in directories(fixture).into_iter().filter(|it| it.0.exists()) {
        disk.create_dir(&dir)?;
        for file in fs::read_dir(stored)? {
            let file = file?;
            if file.file_type()?.is_file() {
                disk.write(&dir.join(file.file_name()), &fs::read(file.path())?)?;
            }
        }
    }
    Ok(disk)
}

fn store(disk: &SimDisk, fixture: &str) -> Outcome {
    if Path::new(fixture).exists() {
        fs::remove_dir_all(fixture)?;
    }
    for (stored, dir) in directories(fixture) {
        fs::create_dir(&stored)?;
        let names = disk.list(&dir)?.into_iter();
        for name in names.filter(|it| it != "swiftrill.lock" && it != "journal") {
            let file = disk.map(&dir.join(&name), u64::MAX)?;
            fs::write(stored.join(name), file.read(0..file.size())?)?;
        }
    }
    Ok(())
}

fn check_output_after_restore(disk: &SimDisk, workers: usize) -> Outcome {
    let lines = Lines::default();
    let (mut rig, (events, _numbers)) = start(disk, workers, 110, &lines);
    play(&mut rig, &events, &[('a', 14), ('b', 16), ('a', 3)]);
    let report = rig.simulation.drain()?;
    lines.add("seen", report.accumulator::<u64>("seen"));
    lines.add("read and late", (report.records_read, report.late_records));
    let actual = sorted(lines.0.lock().unwrap().clone());
    let expected = Vec::from_iter(include_str!("output.txt").lines().map(String::from));
    assert_same(&actual, &expected, &format!("{workers} worker(s)"));
    Ok(())
}

#[test]
fn format_1_restores_on_any_number_of_workers() -> Outcome {
    [1, 3].into_iter().try_for_each(|it| check_output_after_restore(&load(FORMAT_1)?, it))
}

/// If only the test above fails, the format has changed. If this does too, an operator has.
#[test]
fn a_checkpoint_of_this_build_restores_to_the_same_output() -> Outcome {
    check_output_after_restore(&write_checkpoint()?, 2)
}

#[test]
fn format_1_holds_something_of_every_documented_kind_and_no_other() -> Outcome {
    let tables = include_str!("../../docs/state-format.md").split("\n| Kind |").skip(1);
    let rows = tables.flat_map(|table| table.lines().skip(1).take_while(|row| !row.is_empty()));
    let documented = rows.filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0));

    let store = Store::open(Arc::new(load(FORMAT_1)?), STATE_DIR.as_ref())?;
    let checkpoint = store.latest()?.ok_or("there is no checkpoint")?;
    let mut used = BTreeSet::from_iter(checkpoint.summary().progress.iter().map(|it| it.state));
    checkpoint.replay(0..UNKEYED_GROUP + 1, |record| {
        used.extend(matches!(record, Record::Put { .. }).then(|| record.state()));
        Ok::<_, StorageError>(())
    })?;
    let held = checkpoint.summary().states.iter().filter(|state| used.contains(&state.id));
    assert_eq!(BTreeSet::from_iter(held.map(|it| &*it.kind)), BTreeSet::from_iter(documented));
    Ok(())
}

#[test]
#[ignore = "it replaces the stored checkpoint, which only an unreleased format may do"]
fn write_format_1_anew() -> Outcome {
    store(&write_checkpoint()?, FORMAT_1)?;
    store(&journal::write()?, journal::STORED)
}
