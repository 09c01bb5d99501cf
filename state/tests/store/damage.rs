//! Bad bytes give an error that names the file, and never wrong data.

use std::path::Path;

use swiftrill_state::{Disk, Error, LogWriter, Result, SimDisk, Start, Summary};

use crate::model::{
    Model, NEVER, Rng, append, assert_replays, commit, files, open, open_from, put, read, replace,
    summary,
};

/// Two checkpoints, the newer with compacted, earlier and incremental extents.
fn fixture() -> (SimDisk, Model) {
    let (disk, mut model, mut rng) = (SimDisk::new(1), Model::default(), Rng(1));
    let mut store = open(&disk).unwrap();
    store.set_compaction_floor(0);
    for id in 1..=3 {
        model.scribble(&mut store, &mut rng, 8).unwrap();
        store.commit(summary(id)).unwrap();
        if id == 1 {
            let compacted = store.compaction().unwrap().run(&NEVER).unwrap();
            store.adopt(compacted);
        }
    }
    store.prune().unwrap();
    (disk, model)
}

fn restore(disk: &SimDisk) -> Result<(Summary, Model)> {
    let checkpoint = open(disk)?.latest()?.unwrap();
    Ok((checkpoint.summary().clone(), Model::restore(&checkpoint)?))
}

#[track_caller]
fn assert_damaged(disk: &SimDisk, file: &Path) {
    let result = restore(disk);
    assert!(matches!(&result, Err(Error::Damaged { path, .. }) if path == file), "{result:?}");
}

/// Edits a manifest and gives it a checksum that holds.
fn reseal(disk: &SimDisk, path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = read(disk, path);
    bytes.truncate(bytes.len() - 4);
    edit(&mut bytes);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    replace(disk, path, &bytes);
}

#[test]
fn flipping_any_byte_or_truncating_anywhere_is_noticed() {
    let (disk, model) = fixture();
    let older_manifest = files(&disk, "checkpoint").remove(0);
    for path in files(&disk, "") {
        let whole = read(&disk, &path);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1 << (at % 8);
            for bytes in [&flipped[..], &whole[..at]] {
                replace(&disk, &path, bytes);
                if path == older_manifest {
                    assert_eq!(restore(&disk).unwrap(), (summary(3), model.clone()));
                } else {
                    assert_damaged(&disk, &path);
                }
            }
        }
        replace(&disk, &path, &whole);
    }
    assert_eq!(restore(&disk).unwrap(), (summary(3), model));
}

#[test]
fn a_missing_segment_or_job_file_is_named() {
    for prefix in ["segment", "swiftrill.job"] {
        let (disk, _) = fixture();
        let path = files(&disk, prefix).remove(0);
        disk.remove(&path).unwrap();
        assert_damaged(&disk, &path);
    }
}

#[test]
fn a_block_verifies_only_where_it_was_written() {
    let disk = SimDisk::new(0);
    for id in 1..=2 {
        let mut store = open(&disk).unwrap();
        append(&mut store, &[put(0, b"k", b"1")]);
        commit(&mut store, id, &[put(0, b"k", b"2")]);
    }
    let [first, second] = &files(&disk, "segment")[..] else { panic!("one segment a start") };

    let mut swapped = read(&disk, second);
    let block_len = swapped.len() / 2;
    swapped.rotate_left(block_len);
    for bytes in [swapped, read(&disk, first)] {
        replace(&disk, second, &bytes);
        assert_damaged(&disk, second);
    }
}

#[test]
fn a_damaged_newest_manifest_names_a_way_out_that_works() {
    let (disk, _) = fixture();
    let newest = files(&disk, "checkpoint").pop().unwrap();
    replace(&disk, &newest, b"not a manifest at all");
    assert_eq!(
        open(&disk).unwrap_err().to_string(),
        "var/state/checkpoint-0000000003.manifest is damaged at byte 0 (wrong magic number); \
         put the file back, or name a checkpoint before 3, a savepoint or a backup in \
         `Config::start_from`, which repeats the output that was committed since"
    );
    let store = open_from(&disk, Some(Start::checkpoint(2))).unwrap();
    assert_eq!((store.latest().unwrap().unwrap().summary(), store.last_id()), (&summary(2), 3));
}

#[test]
fn a_newer_format_is_refused_as_such() {
    let (disk, _) = fixture();
    reseal(&disk, &files(&disk, "checkpoint")[1], |bytes| bytes[8] = 2);
    assert!(matches!(open(&disk), Err(Error::NewerFormat { found: 2, supported: 1, .. })));
}

#[test]
fn a_manifest_of_another_job_or_checkpoint_is_refused() {
    let other = SimDisk::new(2);
    commit(&mut open(&other).unwrap(), 3, &[put(0, b"k", b"v")]);
    let (disk, _) = fixture();
    let [older, newest] = &files(&disk, "checkpoint")[..] else { panic!("two are kept") };
    for bytes in [read(&other, newest), read(&disk, older)] {
        replace(&disk, newest, &bytes);
        assert_damaged(&disk, newest);
    }
}

#[test]
fn a_nonsensical_manifest_with_a_good_checksum_causes_no_panic() {
    let (disk, _) = fixture();
    let newest = files(&disk, "checkpoint").pop().unwrap();
    let whole = read(&disk, &newest);
    // As MessagePack markers: a small number, a huge string, a huge array.
    for (at, byte) in (12..whole.len() - 4).flat_map(|at| [0x01, 0xdb, 0xdd].map(|b| (at, b))) {
        replace(&disk, &newest, &whole);
        reseal(&disk, &newest, |bytes| bytes[at] = byte);
        assert!(matches!(restore(&disk), Ok(_) | Err(Error::Damaged { .. })));
    }
    // An unknown field that nests without end.
    reseal(&disk, &newest, |bytes| {
        bytes.truncate(12);
        bytes.extend([0x81, 0xa1, b'x'].iter().chain(&[0x91; 100_000]));
    });
    assert_damaged(&disk, &newest);
}

#[test]
fn a_restore_does_not_read_the_blocks_of_other_groups() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk).unwrap();
    for group in [1, 2] {
        let mut writer = LogWriter::new(group..group + 1);
        writer.append(&put(group, b"k", b"v")).unwrap();
        store.append(writer.flush().unwrap()).unwrap();
    }
    store.commit(summary(1)).unwrap();
    let segment = files(&disk, "segment").remove(0);
    let mut bytes = read(&disk, &segment);
    *bytes.last_mut().unwrap() ^= 1;
    replace(&disk, &segment, &bytes);

    assert_replays(&store, 0..2, &[put(1, b"k", b"v")]);
    store.set_compaction_floor(0);
    assert!(matches!(store.compaction().unwrap().run(&NEVER), Err(Error::Damaged { .. })));
}
