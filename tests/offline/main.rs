//! Reading checkpoints with none of the job's code, and writing savepoints.

#[allow(dead_code)]
#[path = "../format/job.rs"]
mod every_kind;
#[allow(dead_code)]
#[path = "../dataflow/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

mod damage;
mod journal;
mod meaning;
mod model;
mod reading;
mod savepoints;

use std::collections::BTreeMap;
use support::*;
use swiftrill::offline::{At, Checkpoint, Select, StateDir};
use swiftrill::testing::SimDisk;
use swiftrill::{Config, Window};

/// A state's name, a key as JSON, a window and a timer.
type Place = (String, String, Option<Window>, Option<swiftrill::Timestamp>);
/// Each entry's value, as JSON.
type Dump = BTreeMap<Place, String>;

fn open(disk: &SimDisk) -> StateDir {
    StateDir::on(disk.clone(), "state").unwrap()
}

fn dump(checkpoint: &Checkpoint, select: &Select) -> Dump {
    let mut entries = Dump::new();
    let read = checkpoint.for_each(select, |it| {
        let place = (it.state.name().into(), it.key.to_string(), it.window, it.timer);
        assert_eq!(entries.insert(place, it.value.to_string()), None, "{it:?} comes twice");
        Ok(())
    });
    read.map(|()| entries).unwrap()
}

fn differences(old: &Checkpoint, new: &Checkpoint) -> Vec<String> {
    let mut changes = Vec::new();
    let read = old.diff(new, &Select::all(), |change| {
        changes.push(change.to_string());
        Ok(())
    });
    read.map(|()| sorted(changes)).unwrap()
}

fn history(dir: &StateDir, select: &Select) -> Result<Vec<String>, swiftrill::Error> {
    let mut changes = Vec::new();
    let read = dir.replay(None, At::Latest, select, |change| {
        changes.push(format!("{} {change}", change.checkpoint));
        Ok(())
    });
    read.map(|()| changes)
}

/// Runs a job that sums by key in the state `sums`, and takes one checkpoint.
fn add(config: Config, records: impl IntoIterator<Item = (u64, u64)>) {
    let records: Vec<Vec<_>> = vec![records.into_iter().collect()];
    let build = |batches: swiftrill::Stream<Vec<(u64, u64)>>| {
        batches.flat_map(|it| it).key_by(|it| it.0).sum("sums", |it| it.1).for_each(drop);
    };
    feed(config, records, build).unwrap();
}
