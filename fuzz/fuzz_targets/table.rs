//! Any operations on a table of cells, with checkpoints, compactions and restores in between. The
//! table must equal a `BTreeMap`, and each checkpoint that map as it was at the barrier.

#![no_main]

use std::collections::{BTreeMap, VecDeque};
use std::mem::{swap, take};
use std::path::Path;
use std::sync::Arc;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use swiftrill_fuzz as _;
use swiftrill_state::{
    Cell, Change, Error, KEY_GROUPS, ListState, MapState, Prober, Record, Saver, SimDisk, StateId,
    Store, Summary, Table, ValueState, decode_key,
};

type Half = (ValueState<u8>, ListState<u8>, MapState<u8, u8>);
type Cells = (Half, Half);
type Plain = (Option<u8>, VecDeque<u8>, BTreeMap<u8, u8>);
type Model = BTreeMap<u8, (Plain, Plain)>;

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Edit {
    Set(u8),
    Take,
    Push(u8),
    PopFront,
    ClearList,
    Insert(u8, u8),
    /// Enough entries at once to take a map through each of its forms.
    Fill(u8),
    Bump(u8),
    Remove(u8),
    PopFirst,
    ClearMap,
    SwapHalves,
    Replace,
}

#[derive(Arbitrary, Debug)]
enum Op {
    Edit(u8, Edit),
    /// The same edit to many keys, so that the table grows and ids are reused.
    EditMany(u8, Edit),
    /// Begins a checkpoint if none is under way, and saves so many entries.
    Save(u8),
    Compact,
    Crash,
}

fn edit(cells: &mut Cells, model: &mut (Plain, Plain), edit: Edit) {
    let ((value, list, map), (plain_value, plain_list, plain_map)) = (&mut cells.0, &mut model.0);
    match edit {
        Edit::Set(new) => value.set(*plain_value.insert(new)),
        Edit::Take => assert_eq!(value.take(), plain_value.take()),
        Edit::Push(item) => {
            list.push(item);
            plain_list.push_back(item);
        }
        Edit::PopFront => assert_eq!(list.pop_front(), plain_list.pop_front()),
        Edit::ClearList => assert_eq!(*take(plain_list).make_contiguous(), list.take()),
        Edit::Insert(key, new) => assert_eq!(map.insert(key, new), plain_map.insert(key, new)),
        Edit::Fill(count) => {
            (0..count % 24).for_each(|n| assert_eq!(map.insert(n, n), plain_map.insert(n, n)));
        }
        Edit::Bump(key) => {
            [map.get_mut(&key), plain_map.get_mut(&key)]
                .into_iter()
                .flatten()
                .for_each(|it| *it ^= 1);
        }
        Edit::Remove(key) => assert_eq!(map.remove(&key), plain_map.remove(&key)),
        Edit::PopFirst => assert_eq!(map.pop_first(), plain_map.pop_first()),
        Edit::ClearMap => {
            map.clear();
            plain_map.clear();
        }
        Edit::SwapHalves => {
            swap(&mut cells.0, &mut cells.1);
            swap(&mut model.0, &mut model.1);
        }
        Edit::Replace => (cells.0, model.0) = Default::default(),
    }
    cells.settle(0, true);
}

fn contents(table: &Table<u8, Cells>) -> Model {
    let plain = |(value, list, map): &Half| -> Plain {
        let entries = map.iter().map(|(key, value)| (*key, *value));
        (value.get().copied(), list.iter().copied().collect(), entries.collect())
    };
    let entries = (0..table.entries().id_bound()).filter_map(|id| table.entries().get(id));
    let all = entries.map(|(key, cells)| (*key, (plain(&cells.0), plain(&cells.1))));
    all.filter(|(_, held)| *held != Default::default()).collect()
}

fn restore(store: &Store) -> Table<u8, Cells> {
    let states = Arc::from_iter((0..Cells::PARTS as u32).map(StateId));
    let mut table = Table::new(Arc::clone(&states));
    let load = |record: Record<'_>| {
        let (key, change) = Change::of(&record, &states).unwrap();
        let key: u8 = decode_key(key).unwrap();
        let id = table.find_or_insert(Prober::default().probe(&key), key, Cells::fresh);
        table.get_unlogged(id).unwrap().1.load(change).unwrap();
        table.release_if_vacant(id);
        Ok::<_, Error>(())
    };
    if let Some(checkpoint) = store.latest().unwrap() {
        checkpoint.replay(0..KEY_GROUPS, load).unwrap();
    }
    table
}

/// One run of a job, from a restore to a crash.
struct Run {
    store: Store,
    saver: Saver,
    table: Table<u8, Cells>,
    model: Model,
    at_barrier: Option<Model>,
}

impl Run {
    fn start(disk: &SimDisk, committed: &Model) -> Run {
        let mut store = Store::open(Arc::new(disk.clone()), Path::new("state")).unwrap();
        store.set_compaction_floor(0);
        let (table, saver) = (restore(&store), Saver::new(0..KEY_GROUPS));
        assert_eq!(contents(&table), *committed);
        Run { store, saver, table, model: committed.clone(), at_barrier: None }
    }

    fn edit(&mut self, key: u8, how: Edit) {
        let id = self.table.find_or_insert(Prober::default().probe(&key), key, Cells::fresh);
        let (_, cells) = self.table.touch(id, &mut self.saver).unwrap();
        let held = self.model.entry(key).or_default();
        edit(cells, held, how);
        if *held == Default::default() {
            self.model.remove(&key);
        }
        self.table.release_if_vacant(id);
    }

    /// Returns what the checkpoint holds, if that has completed it.
    fn save(&mut self, limit: usize, id: u64) -> Option<Model> {
        if self.at_barrier.is_none() {
            self.table.begin_snapshot();
            self.at_barrier = Some(self.model.clone());
        }
        let is_complete = self.table.save_some(limit, &mut self.saver);
        let committed = self.at_barrier.take_if(|_| is_complete)?;
        assert!(self.saver.take_failure().is_none());
        self.saver.log().flush().into_iter().for_each(|block| self.store.append(block).unwrap());
        self.store.commit(Summary { id, ..Summary::default() }).unwrap();
        self.store.prune().unwrap();

        let restored = restore(&self.store);
        assert_eq!(contents(&restored), committed);
        assert_eq!(restored.entries().len(), committed.len(), "an empty key takes no entry");
        Some(committed)
    }
}

fuzz_target!(|ops: Vec<Op>| {
    let (disk, mut committed) = (SimDisk::new(0), Model::new());
    let mut run = Run::start(&disk, &committed);
    // The first may only finish a checkpoint that is under way.
    let ending = [Op::Save(u8::MAX), Op::Save(u8::MAX)];
    for (id, op) in (1..).zip(ops.into_iter().take(100).chain(ending)) {
        match op {
            Op::Edit(key, how) => run.edit(key % 8, how),
            Op::EditMany(keys, how) => (0..keys % 80).for_each(|key| run.edit(key, how)),
            Op::Save(limit) => committed = run.save(limit.into(), id).unwrap_or(committed),
            Op::Compact => {
                if let Some(compaction) = run.store.compaction() {
                    run.store.adopt(compaction.run(&false.into()).unwrap());
                }
            }
            Op::Crash => {
                assert_eq!(contents(&run.table), run.model);
                drop(run);
                disk.power_cut();
                run = Run::start(&disk, &committed);
            }
        }
    }
    assert_eq!(committed, run.model);
    assert_eq!(run.table.entries().len(), committed.len(), "a key goes once its delete is logged");
});
