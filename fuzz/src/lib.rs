//! What the fuzz targets share: a state directory to spoil, and a way to read it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use swiftrill_state::{
    Address, Disk, Error, LogWriter, Record, Result, SimDisk, StateId, Store, Summary,
};

const DIR: &str = "state";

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
    pub fn check(&self) {
        match self.open().and_then(|store| Ok((count_puts(&store)?, store))) {
            Ok((before, store)) => assert!(compact(store).expect("the log was whole") <= before),
            Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{error}"),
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
