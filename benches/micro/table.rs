//! The keyed table, beside the standard hash map with the same hasher.

use ahash::AHashMap;
use criterion::{Criterion, Throughput};
use swiftrill_state::{KeyMap, Prober};

const BATCH: usize = 256;

fn count_batch(map: &mut KeyMap<u64, u64>, prober: &Prober, keys: &[u64; BATCH]) {
    let mut probes = keys.map(|key| prober.probe(&key));
    map.prefetch_buckets(&probes);
    map.prefetch_entries(&mut probes);
    for (key, probe) in keys.iter().zip(probes) {
        match map.find_mut(probe, key) {
            Some(count) => *count += 1,
            None => _ = map.insert(probe, *key, 1),
        }
    }
}

fn filled(keys: u64) -> KeyMap<u64, u64> {
    let (mut map, prober) = (KeyMap::new(), Prober::default());
    for first in (0..keys).step_by(BATCH) {
        count_batch(&mut map, &prober, &std::array::from_fn(|i| first + i as u64));
    }
    map
}

fn filled_standard(keys: u64) -> AHashMap<u64, u64> {
    let mut map = AHashMap::new();
    (0..keys).for_each(|key| _ = map.insert(key, 1));
    map
}

pub fn updates(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("table/update");
    group.throughput(Throughput::Elements(BATCH as u64));
    for keys in [10_000, 1_000_000, 10_000_000] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut batch = || std::array::from_fn(|_| random.u64(..keys));
        let (mut ours, mut standard, prober) = (None, None, Prober::default());
        group.bench_function(format!("{keys} keys"), |bencher| {
            let map = ours.get_or_insert_with(|| filled(keys));
            bencher.iter(|| count_batch(map, &prober, &batch()));
        });
        group.bench_function(format!("{keys} keys, HashMap"), |bencher| {
            let map = standard.get_or_insert_with(|| filled_standard(keys));
            bencher.iter(|| batch().into_iter().for_each(|key| *map.entry(key).or_default() += 1));
        });
    }
    group.finish();
}

pub fn growth(criterion: &mut Criterion) {
    const KEYS: u64 = 4_000_000;
    let mut group = criterion.benchmark_group("table/grow");
    group.throughput(Throughput::Elements(KEYS));
    group.bench_function("from empty", |bencher| bencher.iter(|| filled(KEYS)));
    group.bench_function("from empty, HashMap", |bencher| bencher.iter(|| filled_standard(KEYS)));
    group.finish();
}
