//! Criterion benchmarks of the rings, the table, a checkpoint and whole jobs.

mod checkpoint;
#[path = "../workload/events.rs"]
mod events;
#[path = "../workload/jobs.rs"]
mod jobs;
#[allow(dead_code)]
#[path = "../workload/memory.rs"]
mod memory;
mod ring;
mod table;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use events::Events;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each workload from start to end, on a tenth of its default input, without checkpoints, with
/// them, and with a small memory budget too.
fn whole_jobs(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("job");
    for workload in jobs::WORKLOADS {
        let count = workload.default_events / 10;
        let events = Events { count, keys: workload.default_keys, seed: 0, skew: false };
        group.throughput(Throughput::Elements(count));
        for (mode, storage) in [
            ("memory", jobs::Storage::Volatile),
            ("durable", jobs::Storage::Durable),
            ("16-mb", jobs::Storage::Within(16 << 20)),
        ] {
            group.bench_function(format!("{}/{mode}", workload.name), |bencher| {
                bencher.iter(|| {
                    workload.run(2, storage, events, &Default::default()).expect("the job runs")
                });
            });
        }
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(3));
    targets = ring::throughput, ring::round_trip, table::updates, table::growth, checkpoint::by_share_changed, whole_jobs
}
criterion_main!(benches);
