//! Nexmark's queries 0 to 8, 11 and 12, on two workers. Each is first checked against a batch
//! computation. The events are made beforehand, and a job reads them by reference.

mod batch;
mod closing;
mod queries;
mod suite;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use std::hint::black_box;
use std::sync::{LazyLock, Once};
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EVENTS: usize = 2_000_000;
const WORKERS: usize = 2;

fn nexmark(criterion: &mut Criterion) {
    let events = LazyLock::new(|| suite::events(EVENTS, 10_000));
    let mut group = criterion.benchmark_group("nexmark");
    group.throughput(Throughput::Elements(EVENTS as u64));
    for query in suite::QUERIES {
        let checked = Once::new();
        group.bench_function(query.name, |bencher| {
            checked.call_once(|| query.check(*events, WORKERS));
            bencher.iter(|| {
                query.run(*events, WORKERS, |rows| rows.for_each(|row| _ = black_box(row)));
            });
        });
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3));
    targets = nexmark
}
criterion_main!(benches);
