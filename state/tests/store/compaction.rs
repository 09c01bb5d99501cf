//! Compaction changes the size of the log and nothing else.

use std::sync::atomic::AtomicBool;

use swiftrill_state::{Address, Error, Namespace, Record, SimDisk, Store};

use crate::model::{
    ALL, Model, NEVER, Rng, address, assert_replays, commit, files, open, put, summary,
};

pub fn compact_if_due(store: &mut Store) -> bool {
    let mut has_rewritten = false;
    while let Some(step) = store.compaction() {
        has_rewritten |= step.rewrites();
        store.adopt(step.run(&NEVER).unwrap());
    }
    has_rewritten
}

fn eager(disk: &SimDisk) -> Store {
    let mut store = open(disk).unwrap();
    store.set_compaction_floor(0);
    store
}

#[test]
fn a_compaction_can_be_put_off_only_until_the_log_has_used_its_slack() {
    let (disk, value) = (SimDisk::new(0), vec![7; 64 << 20]);
    let mut store = open(&disk).unwrap();
    // Twice the 64 MiB that are live, and 512 MiB more.
    for id in 1..=11 {
        commit(&mut store, id, &[put(0, b"k", &value)]);
        assert_eq!(store.can_put_off_compaction(), id < 10, "{id}");
    }
    assert!(compact_if_due(&mut store) && store.can_put_off_compaction());
}

#[test]
fn disk_use_levels_off_under_steady_overwriting() {
    let (disk, mut model, mut rng) = (SimDisk::new(0), Model::default(), Rng(0));
    let mut store = open(&disk).unwrap();
    store.set_compaction_floor(5_000);
    let mut compactions = 0;
    for id in 1..=200 {
        model.scribble(&mut store, &mut rng, 40).unwrap();
        // Before the commit, so that one extent holds both covered and new blocks.
        compactions += u32::from(compact_if_due(&mut store));
        store.commit(summary(id)).unwrap();
        store.prune().unwrap();
        assert_eq!(Model::of(&store), model);
        assert!(disk.bytes_stored() < 25_000);
    }
    assert!((20..70).contains(&compactions), "{compactions}");
}

#[test]
fn a_log_of_many_blocks_and_uneven_groups_survives_a_compaction() {
    let disk = SimDisk::new(0);
    let mut store = eager(&disk);
    let keys: Vec<_> = (0..4_000_u16).map(u16::to_le_bytes).collect();
    let group = |i: usize| if i.is_multiple_of(2) { 5 } else { i as u16 % 1025 };
    let round = |value| keys.iter().enumerate().map(move |(i, key)| put(group(i), key, value));
    commit(&mut store, 1, &round(&[1; 200]).collect::<Vec<_>>());
    commit(&mut store, 2, &round(&[2; 200]).collect::<Vec<_>>());
    let (model, before) = (Model::of(&store), disk.bytes_stored());

    assert!(compact_if_due(&mut store));
    assert!(!compact_if_due(&mut store));
    (3..=4).for_each(|id| store.commit(summary(id)).unwrap());
    store.prune().unwrap();
    assert_eq!(Model::of(&store), model);
    assert!(disk.bytes_stored() < before * 51 / 100);
}

#[test]
fn an_element_is_never_taken_for_a_namespace_with_the_same_bytes() {
    let mut store = eager(&SimDisk::new(0));
    let namespace = Some(Namespace { start: 15, end: 0 });
    let addresses = [
        Address { namespace, ..address(0, b"k") },
        Address { element: Some(&[0; 15]), ..address(0, b"k") },
    ];
    let records = addresses.map(|address| Record::Put { address, value: b"v", expires: None });
    commit(&mut store, 1, &records);
    assert!(compact_if_due(&mut store));
    store.commit(summary(2)).unwrap();
    assert_replays(&store, ALL, &records);
}

#[test]
fn state_that_is_all_deleted_leaves_no_segment_but_an_open_checkpoint_reads_on() {
    let disk = SimDisk::new(0);
    let mut store = eager(&disk);
    commit(&mut store, 1, &[put(0, b"k", b"v")]);
    let (old, model) = (store.latest().unwrap().unwrap(), Model::of(&store));
    commit(&mut store, 2, &[Record::Delete { address: address(0, b"k") }]);
    assert!(compact_if_due(&mut store));
    (3..=4).for_each(|id| store.commit(summary(id)).unwrap());
    store.prune().unwrap();
    assert!(files(&disk, "segment").is_empty());
    assert_eq!(Model::restore(&old).unwrap(), model);
}

#[test]
fn one_is_offered_at_a_time_and_again_after_a_cancel() {
    let disk = SimDisk::new(0);
    let mut store = eager(&disk);
    commit(&mut store, 1, &[put(0, b"k", b"v")]);
    let first = store.compaction().unwrap();
    assert!(store.compaction().is_none());
    assert!(matches!(first.run(&AtomicBool::new(true)), Err(Error::Cancelled { .. })));

    let second = store.compaction().unwrap().run(&NEVER).unwrap();
    assert!(store.compaction().is_none());
    drop(second);
    store.prune().unwrap();
    assert_eq!(files(&disk, "segment").len(), 1);
}

#[test]
fn a_compaction_from_before_a_restart_is_discarded() {
    let disk = SimDisk::new(0);
    let mut store = eager(&disk);
    commit(&mut store, 1, &[put(0, b"k", b"v")]);
    let stale = store.compaction().unwrap().run(&NEVER).unwrap();
    drop(store);

    let mut store = eager(&disk);
    store.adopt(stale);
    store.commit(summary(2)).unwrap();
    assert_replays(&store, ALL, &[put(0, b"k", b"v")]);
}

#[test]
fn many_restarts_do_not_pile_up_segments() {
    let disk = SimDisk::new(0);
    for id in 1..=100 {
        let mut store = open(&disk).unwrap();
        compact_if_due(&mut store);
        commit(&mut store, id, &[put(0, b"k", b"v")]);
    }
    assert!(files(&disk, "segment").len() < 50);
}
