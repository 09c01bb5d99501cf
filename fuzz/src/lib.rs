//! What the fuzz targets share: a limit on memory, a state directory to spoil, and a way to read it.

use std::alloc::System;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use swiftrill_state::{
    Address, Disk, Error, LogWriter, Record, Result, SimDisk, StateId, Store, Summary,
};

/// The fuzzer's own limit on an allocation needs a sanitizer. Past this one, the process aborts.
#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, 64 << 20);

const DIR: &str = "state";
pub const HEADER_BYTES: usize = 24;

/// Sets the checksums of the block at the start of the segment called `name`.
pub fn seal(name: &str, block: &mut [u8]) {
    let payload_crc = crc32fast::hash(&block[HEADER_BYTES..]);
    block[16..20].copy_from_slice(&payload_crc.to_le_bytes());
    let (number, stamp) = (name[8..18].parse(), u64::from_str_radix(&name[19..35], 16));
    let place = [number.unwrap(), stamp.unwrap(), 0].map(u64::to_le_bytes);
    let header_crc = crc32fast::hash(&[place.as_flattened(), &block[..20]].concat());
    block[20..24].copy_from_slice(&header_crc.to_le_bytes());
}

/// A simulated disk with one checkpoint of one block.
pub struct Fixture(SimDisk);

impl Fixture {
    /// The block holds one put, with a value of `value_len` bytes.
    pub fn new(value_len: usize) -> Result<Self> {
        let fixture = Self(SimDisk::new(0));
        let address =
            Address { state: StateId(0), group: 0, key: b"", namespace: None, element: None };
        let mut writer = LogWriter::new(0..1025);
        writer.append(&Record::Put { address, value: &vec![0; value_len], expires: None })?;
        let mut store = fixture.open()?;
        store.append(writer.flush().expect("a record was appended"))?;
        store.commit(Summary { id: 1, ..Summary::default() })?;
        Ok(fixture)
    }

    /// Edits the file whose name begins with `prefix`.
    pub fn edit(&self, prefix: &str, edit: impl FnOnce(&str, &mut Vec<u8>)) -> std::io::Result<()> {
        let names = self.0.list(Path::new(DIR))?;
        let name = names.iter().filter_map(|name| name.to_str()).find(|n| n.starts_with(prefix));
        let name = name.expect("the fixture has such a file");
        let path = PathBuf::from_iter([DIR, name]);
        let map = self.0.map(&path, u64::MAX)?;
        let mut bytes = map.read(0..map.size())?.to_vec();
        edit(name, &mut bytes);
        self.0.remove(&path)?;
        self.0.write(&path, &bytes)
    }

    /// Restores and compacts. Damage may be reported, but what was read without
    /// complaint must still be readable after a compaction.
    ///
    /// The file called `sealed` has had its checksums made to hold. If one of them is what refuses
    /// it, the target no longer knows the format, and tests nothing.
    pub fn check(&self, sealed: Option<&str>) {
        match self.open().and_then(|store| Ok((count_puts(&store)?, store))) {
            Ok((before, store)) => assert!(compact(store).expect("the log was whole") <= before),
            Err(error) => {
                let Error::Damaged { path, .. } = &error else { panic!("{error}") };
                let is_sealed = sealed.is_some_and(|name| path.to_string_lossy().contains(name));
                assert!(!(is_sealed && error.to_string().contains("checksum")), "{error}");
            }
        }
    }

    fn open(&self) -> Result<Store> {
        Store::open(Arc::new(self.0.clone()), Path::new(DIR))
    }
}

fn count_puts(store: &Store) -> Result<usize> {
    let mut puts = 0;
    store.latest()?.expect("there is a manifest").replay(0..1025, |record| {
        puts += usize::from(matches!(record, Record::Put { .. }));
        Ok::<_, Error>(())
    })?;
    Ok(puts)
}

fn compact(mut store: Store) -> Result<usize> {
    store.set_compaction_floor(0);
    if let Some(compaction) = store.compaction() {
        store.adopt(compaction.run(&AtomicBool::new(false))?);
    }
    store.commit(Summary { id: 2, ..Summary::default() })?;
    count_puts(&store)
}
