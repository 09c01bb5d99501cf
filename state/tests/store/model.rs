//! What the records mean, as a `BTreeMap`, and helpers that the tests share.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use swiftrill_state::{
    Address, Checkpoint, Disk, Error, LogWriter, Namespace, Options, Progress, Record, Result,
    Retention, SimDisk, Start, StateId, StateInfo, Store, Summary,
};

pub const DIR: &str = "var/state";
pub const ALL: Range<u16> = 0..1025;
pub static NEVER: AtomicBool = AtomicBool::new(false);

pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % bound
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize].clone()
    }

    /// A record among few addresses, so that records often meet.
    pub fn record(&mut self) -> Record<'static> {
        let state = StateId(self.pick(&[0, u32::MAX]));
        let namespace = Namespace { start: self.pick(&[i64::MIN, 0]), end: 10 };
        let address = Address {
            state,
            group: self.pick(&[0, 511, 512, 1024]),
            key: self.pick(&[&b""[..], b"key"]),
            namespace: self.pick(&[None, Some(namespace)]),
            element: self.pick(&[None, Some(&b""[..]), Some(b"x")]),
        };
        match self.below(12) {
            0 => {
                let groups = self.pick(&[0..1, 0..512, 512..1025]);
                Record::DropNamespace { state, groups, namespace }
            }
            1..=3 => Record::Delete { address },
            _ => Record::Put {
                address,
                value: &b"abcdefghijklmnopqrstuvwxyz"[self.below(27) as usize..],
                expires: self.pick(&[None, Some(-5)]),
            },
        }
    }
}

type Key = (StateId, u16, Vec<u8>);

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    namespace: Option<Namespace>,
    element: Option<Vec<u8>>,
    value: Vec<u8>,
    expires: Option<i64>,
}

/// Each key's entries, in the order in which they were last put.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model(BTreeMap<Key, Vec<Entry>>);

impl Model {
    pub fn apply(&mut self, record: &Record<'_>) {
        match *record {
            Record::Put { address, value, expires } => {
                let (namespace, element) = (address.namespace, address.element.map(Vec::from));
                let entries = self.0.entry(key(address)).or_default();
                entries.retain(|old| (old.namespace, &old.element) != (namespace, &element));
                entries.push(Entry { namespace, element, value: value.into(), expires });
            }
            Record::Delete { address } => {
                self.0.entry(key(address)).or_default().retain(|old| {
                    old.namespace != address.namespace
                        || address.element.is_some() && old.element.as_deref() != address.element
                });
                self.0.retain(|_, entries| !entries.is_empty());
            }
            Record::DropNamespace { state, ref groups, namespace } => {
                self.0.retain(|key, entries| {
                    if key.0 == state && groups.contains(&key.1) {
                        entries.retain(|old| old.namespace != Some(namespace));
                    }
                    !entries.is_empty()
                });
            }
        }
    }

    /// Restores with a split of the groups that no writer had.
    pub fn restore(checkpoint: &Checkpoint) -> Result<Self> {
        let mut model = Self::default();
        for groups in [0..300, 300..1025] {
            checkpoint.replay(groups, |record| {
                model.apply(&record);
                Ok::<_, Error>(())
            })?;
        }
        Ok(model)
    }

    pub fn of(store: &Store) -> Self {
        Self::restore(&store.latest().unwrap().unwrap()).unwrap()
    }

    /// Appends `count` random records, from two writers, to the store and to itself.
    pub fn scribble(&mut self, store: &mut Store, rng: &mut Rng, count: u64) -> Result<()> {
        let mut writers = [LogWriter::new(0..512), LogWriter::new(512..1025)];
        for _ in 0..count {
            let record = rng.record();
            assert_eq!(writers.iter_mut().filter_map(|w| w.append(&record).ok()).count(), 1);
            self.apply(&record);
        }
        writers.iter_mut().filter_map(LogWriter::flush).try_for_each(|block| store.append(block))
    }
}

fn key(address: Address<'_>) -> Key {
    (address.state, address.group, address.key.into())
}

pub fn summary(id: u64) -> Summary {
    let (name, kind, settings) = ("sales".into(), "window".into(), "tumble 5m".into());
    Summary {
        id,
        time: -(id as i64),
        finished: id.is_multiple_of(2),
        fingerprint: "job".into(),
        states: vec![StateInfo { id: StateId(0), name, kind, settings, ..StateInfo::default() }],
        progress: vec![Progress { state: StateId(1), key: "a.csv".into(), value: vec![id as u8] }],
        journal: swiftrill_state::JournalMark { position: id, bytes: 2 * id },
    }
}

pub fn address(group: u16, key: &[u8]) -> Address<'_> {
    Address { state: StateId(0), group, key, namespace: None, element: None }
}

pub fn put<'a>(group: u16, key: &'a [u8], value: &'a [u8]) -> Record<'a> {
    Record::Put { address: address(group, key), value, expires: None }
}

pub fn open(disk: &SimDisk) -> Result<Store> {
    open_from(disk, None)
}

/// It retains two checkpoints, so that short tests reach pruning.
pub fn open_from(disk: &SimDisk, start: Option<Start>) -> Result<Store> {
    let options = Options { retention: Retention::default().count(2), start, ..Options::default() };
    Store::open_with(Arc::new(disk.clone()), Path::new(DIR), &options)
}

/// Appends `records` as one block.
pub fn append(store: &mut Store, records: &[Record<'_>]) {
    let mut writer = LogWriter::new(ALL);
    records.iter().for_each(|record| writer.append(record).unwrap());
    store.append(writer.flush().unwrap()).unwrap();
}

/// Commits `records` as checkpoint `id`, and prunes.
pub fn commit(store: &mut Store, id: u64, records: &[Record<'_>]) {
    append(store, records);
    store.commit(summary(id)).unwrap();
    store.prune().unwrap();
}

#[track_caller]
pub fn assert_replays(store: &Store, groups: Range<u16>, expected: &[Record<'_>]) {
    let mut expected = expected.iter();
    let checkpoint = store.latest().unwrap().unwrap();
    let each = |record: Record<'_>| {
        assert_eq!(Some(&record), expected.next());
        Ok::<_, Error>(())
    };
    checkpoint.replay(groups, each).unwrap();
    assert_eq!(expected.next(), None);
}

/// The files in [`DIR`] whose names begin with `prefix`, sorted.
pub fn files(disk: &SimDisk, prefix: &str) -> Vec<PathBuf> {
    let mut names = disk.list(Path::new(DIR)).unwrap();
    names.retain(|name| name.to_string_lossy().starts_with(prefix));
    names.sort();
    names.iter().map(|name| Path::new(DIR).join(name)).collect()
}

pub fn read(disk: &SimDisk, path: &Path) -> Vec<u8> {
    let map = disk.map(path, u64::MAX).unwrap();
    map.read(0..map.size()).unwrap().to_vec()
}

pub fn replace(disk: &SimDisk, path: &Path, bytes: &[u8]) {
    disk.remove(path).unwrap();
    disk.write(path, bytes).unwrap();
}
