//! The key map against a `HashMap`, and tables of each kind of cell against their snapshots.

use std::collections::{BTreeMap, HashMap};
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use swiftrill_state::{
    Cell, Change, Error, KEY_GROUPS, KeyMap, ListState, MapState, Prober, Record, Saver, SimDisk,
    StateId, Store, Stored, Summary, Table, ValueState, decode_key,
};

/// A key that shares its hash with all others of the same `number % HASHES`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Colliding<const HASHES: u32>(u32);

impl<const HASHES: u32> Hash for Colliding<HASHES> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.0 % HASHES).hash(hasher);
    }
}

/// Fills, thins out and drains one map several times, to sizes above and below the last.
fn check_key_map<K: Copy + Eq + Hash + std::fmt::Debug>(most_keys: u32, key_of: fn(u32) -> K) {
    let (prober, mut random, mut map) = (Prober::default(), Rng::with_seed(1), KeyMap::new());
    for keys in [most_keys / 3, most_keys, most_keys, 5, most_keys / 7, most_keys / 2] {
        let (mut model, mut most_held) = (HashMap::new(), 0);
        for removal_percent in [5, 80, 20] {
            for _ in 0..keys / 8 + 1 {
                // A batch is probed ahead, so its guesses go stale as the map changes.
                let batch = [(); 8].map(|()| {
                    let number = random.u32(..keys);
                    let mut probes = [prober.probe(&key_of(number))];
                    map.prefetch_buckets(&probes);
                    map.prefetch_entries(&mut probes);
                    (number, probes[0])
                });
                for (number, probe) in batch {
                    let (key, found) = (key_of(number), map.find(probe, &key_of(number)));
                    assert_eq!(found, model.get(&number).copied(), "an entry keeps its id");
                    match found {
                        None => _ = model.insert(number, map.insert(probe, key, number)),
                        Some(id) if random.u32(..100) < removal_percent => {
                            map.remove(id);
                            model.remove(&number);
                            assert_eq!(map.get(id), None);
                        }
                        Some(id) => assert_eq!(map.get(id), Some((&key, &number))),
                    }
                    most_held = most_held.max(model.len());
                    assert_eq!(map.len(), model.len());
                }
            }
        }
        assert_eq!(map.id_bound() as usize, most_held, "ids are reused");
        let mut take = |key, number| {
            assert_eq!(key, key_of(number));
            assert!(model.remove(&number).is_some());
        };
        while !map.drain_some(random.usize(1..50), &mut take) {}
        assert_eq!((model.len(), map.len()), (0, 0));
    }
}

#[test]
fn a_key_map_is_a_map_through_growth_removal_and_reuse() {
    check_key_map(20_000, |number| number);
}

#[test]
fn a_key_map_tells_apart_keys_whose_hashes_collide() {
    check_key_map(3_000, Colliding::<100>);
    check_key_map(300, Colliding::<1>);
}

/// A cell that can be changed at random, in step with a plain model of its contents.
trait Modelled: Cell {
    type Model: Clone + Default + PartialEq + std::fmt::Debug;

    fn change(&mut self, model: &mut Self::Model, random: &mut Rng);
    fn contents(&self) -> Self::Model;
}

impl Modelled for ValueState<u32> {
    type Model = Option<u32>;

    fn change(&mut self, model: &mut Option<u32>, random: &mut Rng) {
        let number = random.u32(..1_000);
        match random.u8(..4) {
            0 => assert_eq!(self.take(), model.take()),
            1 => self.set(*model.insert(number)),
            2 => [self.get_mut(), model.as_mut()].into_iter().flatten().for_each(|it| *it += 1),
            _ => assert_eq!(self.get_or_insert_with(|| number), model.get_or_insert(number)),
        }
    }

    fn contents(&self) -> Option<u32> {
        self.get().copied()
    }
}

impl Modelled for ListState<u32> {
    type Model = Vec<u32>;

    fn change(&mut self, model: &mut Vec<u32>, random: &mut Rng) {
        match random.u8(..12) {
            0 => assert_eq!(self.take(), std::mem::take(model)),
            1..=5 => assert_eq!(self.pop_front(), (!model.is_empty()).then(|| model.remove(0))),
            _ => {
                let number = random.u32(..);
                self.push(number);
                model.push(number);
            }
        }
    }

    fn contents(&self) -> Vec<u32> {
        self.iter().copied().collect()
    }
}

/// A map of plain values is logged in another way than one of boxes.
impl<V> Modelled for MapState<u8, V>
where
    V: Stored + Clone + PartialEq + std::fmt::Debug + From<u32>,
{
    type Model = BTreeMap<u8, V>;

    fn change(&mut self, model: &mut Self::Model, random: &mut Rng) {
        let (key, number) = (random.u8(..4), V::from(random.u32(..1_000)));
        match random.u8(..30) {
            0 => {
                self.clear();
                model.clear();
            }
            // Enough to change how the map is laid out.
            1 => (0..50).for_each(|key| {
                assert_eq!(self.insert(key, 0.into()), model.insert(key, 0.into()))
            }),
            2..=14 => assert_eq!(self.remove(&key), model.remove(&key)),
            15..=19 => {
                let held = [self.get_mut(&key), model.get_mut(&key)];
                held.into_iter().flatten().for_each(|it| *it = number.clone());
            }
            _ => assert_eq!(self.insert(key, number.clone()), model.insert(key, number)),
        }
        assert_eq!(self.first_from(&key), model.range(key..).next());
    }

    fn contents(&self) -> Self::Model {
        self.iter().map(|(key, value)| (*key, value.clone())).collect()
    }
}

impl<A: Modelled, B: Modelled> Modelled for (A, B) {
    type Model = (A::Model, B::Model);

    fn change(&mut self, (a, b): &mut Self::Model, random: &mut Rng) {
        if random.bool() { self.0.change(a, random) } else { self.1.change(b, random) }
    }

    fn contents(&self) -> Self::Model {
        (self.0.contents(), self.1.contents())
    }
}

/// The keys that hold anything.
type Model<C> = BTreeMap<u16, <C as Modelled>::Model>;

fn contents<C: Modelled>(table: &Table<u16, C>) -> Model<C> {
    let entries = (0..table.entries().id_bound()).filter_map(|id| table.entries().get(id));
    let all = entries.map(|(key, cell)| (*key, cell.contents()));
    all.filter(|(_, contents)| *contents != C::Model::default()).collect()
}

fn restore<C: Modelled>(store: &Store) -> Table<u16, C> {
    let mut table = Table::new((0..C::PARTS as u32).map(StateId).collect());
    let Some(checkpoint) = store.latest().unwrap() else { return table };
    let load = |record: Record<'_>| {
        let (address, value) = match record {
            Record::Put { address, value, .. } => (address, Some(value)),
            Record::Delete { address } => (address, None),
            Record::DropNamespace { .. } => unreachable!("the table has no namespace"),
        };
        let key: u16 = decode_key(address.key).unwrap();
        let id = table.find_or_insert(Prober::default().probe(&key), key, C::default);
        let (part, element) = (address.state.0 as usize, address.element);
        let change = Change { part, namespace: None, element, value };
        table.get_unlogged(id).unwrap().1.load(change).unwrap();
        table.release_if_vacant(id);
        Ok::<_, Error>(())
    };
    checkpoint.replay(0..KEY_GROUPS, load).unwrap();
    table
}

fn change_some<C: Modelled>(
    (table, model): (&mut Table<u16, C>, &mut Model<C>),
    keys: u16,
    saver: &mut Saver,
    random: &mut Rng,
) {
    for _ in 0..random.u16(..=keys) {
        let key = random.u16(..keys);
        let id = table.find_or_insert(Prober::default().probe(&key), key, C::default);
        table.touch(id, saver).unwrap().1.change(model.entry(key).or_default(), random);
        table.release_if_vacant(id);
    }
    model.retain(|_, contents| *contents != C::Model::default());
}

/// Each checkpoint must hold the table as it was at the barrier, though changes go on while it is
/// saved, the log is compacted, and the table is now and then replaced by a restored one.
fn check_table<C: Modelled>() {
    for (seed, keys) in [(0, 2), (1, 10), (2, 150)] {
        let mut store = Store::open(Arc::new(SimDisk::new(seed)), Path::new("state")).unwrap();
        store.set_compaction_floor(500);
        let (mut random, mut saver) = (Rng::with_seed(seed), Saver::new(0..KEY_GROUPS));
        let (mut table, mut model) = (restore::<C>(&store), Model::<C>::new());
        for id in 1..60 {
            change_some((&mut table, &mut model), keys, &mut saver, &mut random);
            table.begin_snapshot();
            let at_barrier = model.clone();
            loop {
                change_some((&mut table, &mut model), keys, &mut saver, &mut random);
                if table.save_some(random.usize(1..40), &mut saver) {
                    break;
                }
            }
            assert!(saver.take_failure().is_none());
            saver.log().flush().into_iter().for_each(|block| store.append(block).unwrap());
            store.commit(Summary { id, ..Summary::default() }).unwrap();

            let restored = restore::<C>(&store);
            assert_eq!(contents(&table), model, "seed {seed}, checkpoint {id}");
            assert_eq!(contents(&restored), at_barrier, "seed {seed}, checkpoint {id}");
            assert_eq!(restored.entries().len(), at_barrier.len(), "an empty key takes no entry");
            if random.u8(..5) == 0 {
                (table, model) = (restored, at_barrier);
            }
            if let Some(compaction) = store.compaction() {
                store.adopt(compaction.run(&false.into()).unwrap());
            }
        }
        table.begin_snapshot();
        while !table.save_some(100, &mut saver) {}
        assert_eq!(table.entries().len(), model.len(), "a key goes once its delete is logged");
    }
}

#[test]
fn a_snapshot_holds_values_as_they_were_at_the_barrier() {
    check_table::<ValueState<u32>>();
}

#[test]
fn a_snapshot_holds_lists_as_they_were_at_the_barrier() {
    check_table::<ListState<u32>>();
}

#[test]
fn a_snapshot_holds_maps_as_they_were_at_the_barrier() {
    check_table::<MapState<u8, u32>>();
    check_table::<MapState<u8, Box<u32>>>();
}

#[test]
fn a_snapshot_keeps_the_parts_of_a_nested_tuple_apart() {
    check_table::<((ValueState<u32>, ListState<u32>), (MapState<u8, u32>, ValueState<u32>))>();
}

/// Fills and then empties one key after another, so that 2,000 are filled at a time. Returns the
/// most entries that the table had, and how many of the second half of the keys it had to insert.
fn churn(mut next_key: impl FnMut() -> u32) -> (usize, usize) {
    let mut table = Table::<u32, ValueState<u8>>::new([StateId(0)].into());
    let (mut saver, mut filled) = (Saver::new(0..KEY_GROUPS), std::collections::VecDeque::new());
    let (mut most_entries, mut inserts) = (0, 0);
    for turn in 0..100_000 {
        let key = next_key();
        let fresh = || {
            inserts += usize::from(turn >= 50_000);
            ValueState::fresh()
        };
        let id = table.find_or_insert(Prober::default().probe(&key), key, fresh);
        let (_, cell) = table.touch(id, &mut saver).unwrap();
        if cell.get().is_none() {
            cell.set(1);
            filled.push_back(id);
        }
        if filled.len() > 2_000 {
            let id = filled.pop_front().unwrap();
            assert_eq!(table.touch(id, &mut saver).unwrap().1.take(), Some(1));
            table.release_later(id);
        }
        table.limit_idle(1);
        most_entries = most_entries.max(table.entries().len());
    }
    while table.release_some_idle() {}
    assert_eq!(table.entries().len(), 2_000);
    (most_entries, inserts)
}

#[test]
fn emptied_entries_stay_only_where_their_keys_come_back() {
    let mut random = Rng::with_seed(1);
    let (most_entries, inserts) = churn(|| random.u32(..3_500));
    assert_eq!((most_entries, inserts), (3_500, 0));

    let mut unique = 0..;
    let (most_entries, _) = churn(|| unique.next().unwrap());
    assert!(most_entries < 2_300, "{most_entries}");
}
