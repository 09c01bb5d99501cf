//! When a log is rewritten, and what that costs.

use std::ops::Range;

use swiftrill_state::{Address, LogWriter, Namespace, Record, SimDisk, StateId, StateInfo, Store};

use crate::compaction::compact_if_due;
use crate::model::{
    ALL, Model, NEVER, Rng, address, assert_replays, commit, files, open, put, summary,
};

const FLOOR: u64 = 10_000;

fn store_on(disk: &SimDisk) -> Store {
    let mut store = open(disk).unwrap();
    store.set_compaction_floor(FLOOR);
    store
}

/// Commits what `record` makes of each number's group and bytes, in blocks of the usual size.
fn commit_each(
    store: &mut Store,
    id: u64,
    numbers: Range<u32>,
    record: impl Fn(u16, &[u8]) -> Record<'_>,
) {
    let mut writer = LogWriter::new(ALL);
    for number in numbers {
        writer.append(&record((number % 1024) as u16, &number.to_le_bytes())).unwrap();
        writer.take_full().into_iter().for_each(|block| store.append(block).unwrap());
    }
    writer.flush().into_iter().for_each(|block| store.append(block).unwrap());
    store.commit(summary(id)).unwrap();
}

fn small(group: u16, key: &[u8]) -> Record<'_> {
    put(group, key, &[0; 25])
}

fn element(_: u16, element: &[u8]) -> Record<'_> {
    let address = Address { element: Some(element), ..address(7, b"hot") };
    Record::Put { address, value: &[0; 21], expires: None }
}

fn log_bytes(disk: &SimDisk) -> u64 {
    files(disk, "segment").iter().map(|it| crate::model::read(disk, it).len() as u64).sum()
}

#[test]
fn a_growing_log_is_not_rewritten_until_nearly_half_is_garbage() {
    let mut store = store_on(&SimDisk::new(0));
    for id in 0..20 {
        commit_each(&mut store, u64::from(id) + 1, id * 500..(id + 1) * 500, small);
        assert!(!compact_if_due(&mut store));
    }
    commit_each(&mut store, 21, 0..6_000, small);
    assert!(!compact_if_due(&mut store));
    commit_each(&mut store, 22, 0..4_000, small);
    assert!(compact_if_due(&mut store));
    // The estimate holds for the new segment too.
    commit_each(&mut store, 23, 0..6_000, small);
    assert!(!compact_if_due(&mut store));
    commit_each(&mut store, 24, 0..4_000, small);
    assert!(compact_if_due(&mut store));
}

#[test]
fn one_small_record_that_frees_most_of_the_state_brings_a_rewrite() {
    const WINDOW: Namespace = Namespace { start: 0, end: 10 };
    fn windowed(group: u16, key: &[u8]) -> Record<'_> {
        let address = Address { namespace: Some(WINDOW), ..address(group, key) };
        Record::Put { address, value: b"value", expires: None }
    }
    fn huge(_: u16, key: &[u8]) -> Record<'_> {
        if key == [0; 4] { put(9, b"huge", &[0; 100_000]) } else { put(9, b"tiny", b"") }
    }
    type Fill = fn(u16, &[u8]) -> Record<'_>;
    let cases: [(Fill, u32, Record<'_>); 3] = [
        (element, 3_000, Record::Delete { address: address(7, b"hot") }),
        (
            windowed,
            3_000,
            Record::DropNamespace { state: StateId(0), groups: ALL, namespace: WINDOW },
        ),
        (huge, 1, put(9, b"huge", b"")),
    ];
    for (restarts, (fill, count, removal)) in
        [false, true].into_iter().flat_map(|restarts| cases.clone().map(|it| (restarts, it)))
    {
        let disk = SimDisk::new(0);
        let mut store = store_on(&disk);
        commit_each(&mut store, 1, 0..2_000, small);
        commit_each(&mut store, 2, 0..count, fill);
        assert!(!compact_if_due(&mut store));
        commit(&mut store, 3, &[removal]);
        if restarts {
            drop(store);
            store = store_on(&disk);
        }
        assert!(compact_if_due(&mut store) && store.has_compacted());
        let before = disk.bytes_written();
        store.commit(summary(4)).unwrap();
        assert!(!store.has_compacted() && !compact_if_due(&mut store));
        assert!(disk.bytes_written() - before < 1_000);
    }
}

#[test]
fn records_of_a_dropped_state_go_however_few_they_are() {
    let mut store = open(&SimDisk::new(0)).unwrap();
    let address = Address { state: StateId(1), ..address(0, b"k") };
    commit(
        &mut store,
        1,
        &[put(0, b"k", b"v"), Record::Put { address, value: b"", expires: None }],
    );
    let mut next = summary(2);
    let kind = StateInfo::DROPPED.into();
    next.states.push(StateInfo { id: StateId(1), kind, ..next.states[0].clone() });
    store.commit(next.clone()).unwrap();
    assert!(!store.can_put_off_compaction());
    let survey = store.compaction().unwrap();
    store.adopt(survey.run(&NEVER).unwrap());
    assert!(!store.can_put_off_compaction());
    assert!(compact_if_due(&mut store));
    next.id = 3;
    store.commit(next).unwrap();
    assert!(store.can_put_off_compaction());
    assert_replays(&store, ALL, &[put(0, b"k", b"v")]);
}

#[test]
fn any_amount_of_memory_gives_the_same_state() {
    for (seed, memory) in [0, 300, 3_000, 1 << 20].into_iter().cycle().take(40).enumerate() {
        let (disk, mut model, mut rng) = (SimDisk::new(0), Model::default(), Rng(seed as u64));
        let mut store = open(&disk).unwrap();
        store.set_compaction_floor(0);
        store.set_compaction_memory(memory);
        for id in 1..=4 {
            for _ in 0..=rng.below(8) {
                // Some groups then overflow the smallest sieve.
                let count = rng.pick(&[3, 30, 600]);
                model.scribble(&mut store, &mut rng, count).unwrap();
            }
            store.commit(summary(2 * id)).unwrap();
            assert!(compact_if_due(&mut store));
            store.commit(summary(2 * id + 1)).unwrap();
            assert_eq!(Model::of(&store), model, "seed {seed}");
        }
    }
}

#[test]
fn the_scratch_file_is_written_once_and_only_if_memory_is_short() {
    let fills = [small as fn(u16, &[u8]) -> Record<'_>, element];
    for (fill, memory) in fills.into_iter().flat_map(|it| [(it, 1 << 20), (it, 64 << 20)]) {
        let disk = SimDisk::new(0);
        let mut store = store_on(&disk);
        store.set_compaction_memory(memory);
        (1..=3).for_each(|id| commit_each(&mut store, id, 0..40_000, fill));
        let (log, before) = (log_bytes(&disk), disk.bytes_written());
        assert!(compact_if_due(&mut store));
        let output = log_bytes(&disk) - log;
        assert!(output.abs_diff(log / 3) < 1_000, "{output} of {log}");
        let scratch = disk.bytes_written() - before - output;
        assert!(scratch.abs_diff(if memory > 1 << 20 { 0 } else { log }) < 1_000, "{scratch}");
    }
}

#[test]
fn a_block_that_is_sorted_in_parts_keeps_its_order() {
    let mut store = open(&SimDisk::new(0)).unwrap();
    store.compact_eagerly();
    let values: Vec<_> = (0..20).map(|n| vec![n; 100_000]).collect();
    let records: Vec<_> =
        values.iter().map(|it| put(3, &[0, 1, 2][..it[0] as usize % 3], it)).collect();
    commit(&mut store, 1, &records);
    assert!(compact_if_due(&mut store));
    store.commit(summary(2)).unwrap();
    assert_replays(&store, ALL, &records[17..]);
}
