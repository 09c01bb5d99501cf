//! What the topics share.

use crate::support::durable;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use swiftrill::testing::SimDisk;
use swiftrill::{Collected, Disk, Error, ErrorKind, Job, Key, Stored, Stream, ValueState};

/// Every file in the state directory, with its bytes.
pub fn files(disk: &SimDisk) -> BTreeMap<OsString, Vec<u8>> {
    let (dir, mut files) = (Path::new("state"), BTreeMap::new());
    let mut names = disk.list(dir).unwrap();
    while let Some(name) = names.pop() {
        if let Ok(inner) = disk.list(&dir.join(&name)) {
            names.extend(inner.iter().map(|it| Path::new(&name).join(it).into()));
        } else {
            let map = disk.map(&dir.join(&name), u64::MAX).unwrap();
            files.insert(name, map.read(0..map.size()).unwrap().to_vec());
        }
    }
    files
}

/// The size of the segments that the newest checkpoint needs.
pub fn needed_bytes(disk: &SimDisk) -> u64 {
    let store = swiftrill_state::Store::open(std::sync::Arc::new(disk.clone()), "state".as_ref());
    let blocks = store.unwrap().latest().unwrap().unwrap().blocks().unwrap();
    blocks.iter().map(|block| block.bytes()).sum()
}

/// Keeps each key's last value in the state `name.state`, and emits the one that it replaces.
pub fn swap<K: Key, V: Stored>(name: &str, pairs: Stream<(K, V)>) -> Collected<V> {
    let swap = |(_, value), held: &mut ValueState<V>, cx: &mut swiftrill::Context<'_, K, V>| {
        held.take().into_iter().for_each(|old| cx.emit(old));
        held.set(value);
        Ok(())
    };
    pairs.key_by(|pair| pair.0.clone()).process_fn(name, swap).collect()
}

/// One run of a job that gives `pairs` to [`swap`] under the name `last`, and stops.
pub fn run<K: Key, V: Stored>(
    disk: &SimDisk,
    pairs: impl IntoIterator<Item = (K, V)>,
    declare: impl FnOnce(&Job),
) -> Result<Vec<V>, Error> {
    let job = Job::new(durable(disk, 2));
    let (input, stream) = job.input("input");
    let replaced = swap("last", stream);
    declare(&job);
    let mut simulation = job.simulate(0)?;
    for pair in pairs {
        assert!(input.try_push(pair).is_ok());
        simulation.settle()?;
    }
    simulation.stop().map(|_| replaced.take())
}

/// Checks that a start is refused with each of `words`, and leaves the directory as it was.
#[track_caller]
pub fn assert_refused<T>(disk: &SimDisk, start: impl FnOnce() -> Result<T, Error>, words: &[&str]) {
    let before = files(disk);
    let error = start().err().unwrap_or_else(|| panic!("no error, instead of {words:?}"));
    assert_eq!(error.kind(), ErrorKind::IncompatibleState, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    assert!(files(disk) == before, "the directory has changed");
}
