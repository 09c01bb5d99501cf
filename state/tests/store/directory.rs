//! Opening a directory, and what is kept in it.

use std::path::Path;

use swiftrill_state::{Disk, Error, SimDisk};

use crate::model::{ALL, DIR, append, assert_replays, commit, files, open, put, read, summary};

fn disk_with(names: &[&str]) -> SimDisk {
    let disk = SimDisk::new(0);
    ["var", DIR].iter().for_each(|dir| disk.create_dir(Path::new(dir)).unwrap());
    names.iter().for_each(|name| disk.write(&Path::new(DIR).join(name), b"mine").unwrap());
    disk
}

#[test]
fn a_second_store_is_locked_out_until_the_first_is_gone() {
    let disk = SimDisk::new(0);
    let first = open(&disk).unwrap();
    assert_eq!(
        open(&disk).unwrap_err().to_string(),
        "state directory var/state is locked by another job; stop that job, or give this one a \
         directory of its own"
    );
    disk.power_cut();
    let second = open(&disk).unwrap();
    assert_eq!((second.job_id(), second.incarnation()), (first.job_id(), 0));
    drop(first);
    assert!(matches!(open(&disk), Err(Error::Locked { .. })));
    drop(second);
    open(&disk).unwrap();
}

#[test]
fn a_foreign_directory_is_refused_and_left_as_it_was() {
    let disk = disk_with(&["segment-1.log"]);
    assert!(matches!(open(&disk), Err(Error::ForeignDirectory { .. })));
    assert_eq!(files(&disk, "").len(), 1);
}

#[test]
fn files_that_are_not_ours_are_never_deleted() {
    let disk = disk_with(&[".keep", "lost+found"]);
    drop(open(&disk).unwrap());
    let added = ["notes.tmp", "checkpoint-1.manifest", "segment-1-2.log"];
    added.iter().for_each(|name| disk.write(&Path::new(DIR).join(name), b"mine").unwrap());

    let mut store = open(&disk).unwrap();
    (1..5).for_each(|id| commit(&mut store, id, &[put(0, b"k", b"v")]));
    for name in added.iter().chain(&[".keep", "lost+found"]) {
        assert_eq!(read(&disk, &Path::new(DIR).join(name)), b"mine");
    }
}

#[test]
fn blocks_that_were_never_committed_are_not_restored() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk).unwrap();
    commit(&mut store, 1, &[put(0, b"k", b"1")]);
    assert!(!store.has_increment());
    append(&mut store, &[put(0, b"k", b"lost")]);
    assert!(store.has_increment());
    drop(store);

    let mut store = open(&disk).unwrap();
    commit(&mut store, 2, &[put(0, b"k", b"2")]);
    assert_replays(&store, ALL, &[put(0, b"k", b"1"), put(0, b"k", b"2")]);
}

#[test]
fn a_checkpoint_id_must_increase() {
    let mut store = open(&SimDisk::new(0)).unwrap();
    store.commit(summary(5)).unwrap();
    assert!(matches!(store.commit(summary(5)), Err(Error::StaleCheckpoint { .. })));
    store.commit(summary(9)).unwrap();
}

#[test]
fn many_checkpoints_leave_two_small_manifests_and_one_segment() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk).unwrap();
    (1..=300).for_each(|id| commit(&mut store, id, &[put(0, b"k", b"v")]));
    assert_eq!((files(&disk, "checkpoint").len(), files(&disk, "segment").len()), (2, 1));

    let before = disk.bytes_written();
    store.commit(summary(301)).unwrap();
    assert!(disk.bytes_written() - before < 400, "an idle checkpoint is one small manifest");
}
