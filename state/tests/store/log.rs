//! Records come back as they were written.

use swiftrill_state::{
    Address, Block, Checkpoint, Compacted, Compaction, Error, LogWriter, MAX_RECORD_BYTES,
    Namespace, Record, SimDisk, StateId, Store,
};

use crate::model::{ALL, Rng, address, assert_replays, commit, files, open, put, read};

const WINDOW: Namespace = Namespace { start: 1, end: 2 };

fn drop_window(groups: std::ops::Range<u16>) -> Record<'static> {
    Record::DropNamespace { state: StateId(0), groups, namespace: WINDOW }
}

#[test]
fn records_of_every_shape_and_size_come_back_in_order() {
    let (mut rng, bytes) = (Rng(0), vec![7; 3 << 20]);
    let mut records: Vec<_> = (0..500).map(|_| rng.record()).collect();
    for len in [127, 128, 16_383, 16_384, bytes.len()] {
        let bytes = &bytes[..len];
        let state = StateId(len as u32);
        let address = Address { state, element: Some(bytes), ..address(3, bytes) };
        records.push(Record::Put { address, value: bytes, expires: Some(i64::MAX) });
    }
    let mut store = open(&SimDisk::new(0)).unwrap();
    commit(&mut store, 1, &records);
    assert_replays(&store, ALL, &records);
}

#[test]
fn the_bytes_of_a_record_are_as_documented() {
    let disk = SimDisk::new(0);
    let address = Address { namespace: Some(WINDOW), element: Some(b"e"), ..address(258, b"k") };
    let record = Record::Put { address, value: b"v", expires: Some(3) };
    commit(&mut open(&disk).unwrap(), 1, &[record]);
    let [one, two, three] = [1, 2, 3].map(i64::to_le_bytes);
    let expected = [&b"\x31\x02\x81\x00\x01k"[..], &one, &two, b"\x01e", &three, b"\x01v"].concat();
    assert_eq!(read(&disk, &files(&disk, "segment")[0])[24..], expected);
}

#[test]
fn replay_keeps_to_its_groups_and_clips_drops() {
    let mut store = open(&SimDisk::new(0)).unwrap();
    let [below, inside, above] = [9, 10, 20].map(|group| put(group, b"k", b"v"));
    commit(&mut store, 1, &[below, inside.clone(), above, drop_window(0..15), drop_window(20..30)]);
    assert_replays(&store, 10..20, &[inside, drop_window(10..15)]);
}

#[test]
fn a_writer_refuses_what_it_cannot_hold_and_adds_nothing() {
    let mut writer = LogWriter::new(10..20);
    for record in [put(20, b"", b""), put(u16::MAX, b"", b""), drop_window(5..15)] {
        assert!(matches!(writer.append(&record), Err(Error::ForeignGroup { .. })));
    }
    // Zeroed pages that are never touched take no memory.
    let huge = vec![0; MAX_RECORD_BYTES];
    assert!(matches!(writer.append(&put(10, b"k", &huge)), Err(Error::RecordTooLarge { .. })));
    writer.append(&drop_window(12..12)).unwrap();
    assert!(writer.flush().is_none());
}

#[test]
fn a_block_is_full_at_256_kib() {
    let mut writer = LogWriter::new(ALL);
    let block = std::iter::repeat_with(|| {
        writer.append(&put(0, b"k", &[0; 100])).unwrap();
        writer.take_full()
    });
    let len = block.flatten().next().unwrap().len();
    assert!((256 << 10..257 << 10).contains(&len));
}

#[test]
fn what_crosses_threads_can() {
    fn send<T: Send + 'static>() {}
    fn share<T: Send + Sync>() {}
    send::<(Store, Block, LogWriter, Compaction, Compacted)>();
    share::<(Checkpoint, Error, SimDisk)>();
}
