//! Any bytes laid over a block of the journal: an error or some entries, never a panic.

#![no_main]

use libfuzzer_sys::fuzz_target;
use std::path::Path;
use std::sync::Arc;
use swiftrill_fuzz::{HEADER_BYTES, seal};
use swiftrill_state::{Disk, Error, Pushed, Result, SimDisk, StateInfo, Store};

fn count_entries(store: &Store) -> Result<u64> {
    let mut reader = store.uncovered_journal()?;
    while reader.next_entry()?.is_some() {}
    Ok(reader.position())
}

fuzz_target!(|input: &[u8]| {
    let (disk, dir) = (SimDisk::new(0), Path::new("state/journal"));
    let open = || Store::open(Arc::new(disk.clone()), Path::new("state")).unwrap();
    let mut entries = Vec::new();
    Pushed::Event(b"event").encode(0, 1, &mut entries);
    Pushed::Watermark(7).encode(0, 2, &mut entries);
    open().open_journal(&[StateInfo::default()]).unwrap().append(&entries, 2).unwrap();

    let name = disk.list(dir).unwrap().remove(0).into_string().unwrap();
    let path = dir.join(&name);
    let mut block = disk.map(&path, u64::MAX).unwrap().bytes().to_vec();
    block[HEADER_BYTES..].iter_mut().zip(input).for_each(|(byte, flips)| *byte ^= flips);
    seal(&name, &mut block);
    disk.remove(&path).unwrap();
    disk.write(&path, &block).unwrap();

    let mut store = open();
    match count_entries(&store) {
        Ok(count) => {
            assert!(count == 2 || input.iter().any(|flips| *flips != 0));
            assert_eq!(store.open_journal(&[]).unwrap().position(), count);
            assert_eq!(count_entries(&store).unwrap(), count);
        }
        Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{error}"),
    }
});
