//! A table under a memory budget against a `BTreeMap`, and what its spill takes of the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use swiftrill_state::{
    Alarmed, Alarms, Cell, EntryId, KEY_GROUPS, Memory, Prober, Saver, Scratch, SimDisk, StateId,
    Table, ValueState,
};

type Text = ValueState<String>;

/// Sets both alarms of a cell for its length.
struct ByLength;

impl Alarmed<Text> for ByLength {
    fn take(&mut self, cell: &mut Text) -> Alarms {
        [cell.get().map(|text| text.len() as i64); 2]
    }
}

struct Rig {
    disk: Arc<SimDisk>,
    memory: Rc<Memory>,
    table: Table<u16, Text>,
    saver: Saver,
    model: BTreeMap<u16, String>,
}

impl Rig {
    fn new(budget: usize) -> Self {
        let disk = Arc::new(SimDisk::new(1));
        let scratch = Scratch { disk: disk.clone(), path: "/spill".into(), spawn: None };
        let memory = Rc::new(Memory::new(budget, scratch));
        let table = Table::new([StateId(1)].into()).within(Some(&memory));
        Rig { disk, memory, table, saver: Saver::new(0..KEY_GROUPS), model: BTreeMap::new() }
    }

    /// A length of zero deletes.
    fn set(&mut self, key: u16, length: usize) -> EntryId {
        self.table.warm([key].iter(), &mut ByLength).unwrap();
        let (probe, text) = (Prober::default().probe(&key), "x".repeat(length));
        let id = self.table.update(probe, key, Text::fresh, &mut self.saver, |id, _, cell| {
            assert_eq!(cell.take(), self.model.remove(&key));
            if length > 0 {
                cell.set(text.clone());
                self.model.insert(key, text);
            }
            id
        });
        self.table.release_if_vacant(id);
        self.table.account(&[probe]);
        id
    }

    fn relieve(&mut self) {
        for _ in 0..8 {
            self.table.relieve(Some(&mut self.saver), true, &mut ByLength).unwrap();
        }
        while self.saver.log().flush().is_some() {}
    }

    fn hot_keys(&self) -> Vec<u16> {
        let entries = self.table.entries();
        let all = (0..entries.id_bound()).filter_map(|id| entries.get(id));
        all.filter(|(_, cell)| cell.get().is_some()).map(|(key, _)| *key).collect()
    }

    fn check_walk_and_peek(&mut self) {
        let mut keys = self.hot_keys();
        if let Some(mut scan) = self.table.begin_scan() {
            while !self.table.scan_keys(&mut scan, |key| keys.push(key)).unwrap() {
                self.memory.collect_some(16).unwrap();
            }
        }
        keys.sort_unstable();
        assert!(keys.iter().eq(self.model.keys()));
        let mut seen = BTreeMap::new();
        let note = |place, cell: &Text| seen.extend(cell.get().map(|it| (keys[place], it.clone())));
        self.table.peek(keys.iter(), note).unwrap();
        assert!(seen == self.model);
    }

    fn check_alarms(&mut self, queue: usize, until: i64) {
        while self.table.next_cold_alarm(queue).is_some_and(|time| time <= until) {
            self.table.wake_some(queue, until, &mut ByLength).unwrap();
        }
        let hot = BTreeSet::from_iter(self.hot_keys());
        assert!(self.model.iter().all(|(key, it)| it.len() as i64 > until || hot.contains(key)));
    }

    fn collect_all(&self) {
        assert!((0..10_000).any(|_| !self.memory.collect_some(16).unwrap()), "it never ends");
    }
}

#[test]
fn a_table_is_a_map_within_any_budget() {
    for (seed, budget) in (0..).zip([0, 3_000, 20_000, 100_000, usize::MAX / 2]) {
        let (mut rig, mut random) = (Rig::new(budget), Rng::with_seed(seed));
        for _ in 0..150 {
            for _ in 0..random.usize(..40) {
                let longest = [1, 20, 20, 200, 200, 5_000][random.usize(..6)];
                rig.set(random.u16(..300), random.usize(..longest));
            }
            rig.relieve();
            match random.u8(..12) {
                0 => rig.check_walk_and_peek(),
                1 => rig.check_alarms(random.usize(..2), random.i64(..300)),
                2 => rig.collect_all(),
                3 => {
                    rig.table.begin_snapshot();
                    while !rig.table.save_some(100, &mut rig.saver) {}
                }
                _ => drop(rig.memory.collect_some(random.usize(..20)).unwrap()),
            }
        }
        rig.check_walk_and_peek();
    }
}

#[test]
fn collecting_ends_though_alarms_take_room() {
    let mut rig = Rig::new(0);
    (0..50).for_each(|key| _ = rig.set(key, 1));
    rig.relieve();
    rig.collect_all();
}

#[test]
fn collecting_keeps_up_with_large_entries_behind_small_ones() {
    let mut rig = Rig::new(50_000);
    (100..900).for_each(|key| _ = rig.set(key, 1));
    for _ in 0..30 {
        (0..20).for_each(|key| _ = rig.set(key, 8_000));
        rig.relieve();
        rig.memory.collect_some(16).unwrap();
    }
    let steps_behind = (0..).take_while(|_| rig.memory.collect_some(16).unwrap()).count();
    assert!(steps_behind < 60, "{steps_behind}");
}

#[test]
fn files_grow_with_the_spill_so_that_mappings_do_not_run_out() {
    let mut rig = Rig::new(0);
    let mut calls_to_add = |keys: std::ops::Range<u16>| {
        let before = rig.disk.calls();
        for key in keys {
            rig.set(key, 100);
            rig.relieve();
        }
        rig.disk.calls() - before
    };
    let (first, _, last) =
        (calls_to_add(0..200), calls_to_add(200..2_600), calls_to_add(2_600..2_800));
    assert!(last < first / 2, "{first} {last}");
}

#[test]
fn a_change_after_the_barrier_stays_out_of_the_checkpoint_when_its_entry_moves() {
    let mut rig = Rig::new(20_000);
    let ids: Vec<_> = (0..1_000).map(|key| rig.set(key, 1)).collect();
    (0..999).for_each(|key| _ = rig.set(key, 0));
    rig.table.begin_snapshot();
    while !rig.table.save_some(100, &mut rig.saver) {}
    rig.saver.log().flush();

    // As a walk over all ids does.
    ids[..999].iter().for_each(|id| assert!(rig.table.touch(*id, &mut rig.saver).is_none()));
    rig.table.begin_snapshot();
    let before = rig.set(999, 2);
    rig.table.relieve(Some(&mut rig.saver), false, &mut ByLength).unwrap();
    assert_ne!(rig.set(999, 3), before);
    while !rig.table.save_some(100, &mut rig.saver) {}
    assert!(rig.saver.log().flush().is_none());
}
