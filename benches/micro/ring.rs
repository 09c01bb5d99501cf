//! The rings between workers, through the smallest jobs that cross them.

use criterion::{Criterion, Throughput};
use std::hint::{black_box, spin_loop};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use swiftrill::{Config, Job, Stream, ValueState};

/// Sends each number to the owner of one of 64 keys, which does next to nothing with it.
fn exchange(numbers: Stream<u64>) -> Stream<u64> {
    numbers.key_by(|n| n % 64).process_fn("pass", |n, seen: &mut ValueState<bool>, cx| {
        seen.set(true);
        cx.emit(n);
        Ok(())
    })
}

pub fn throughput(criterion: &mut Criterion) {
    const RECORDS: u64 = 10_000_000;
    let mut group = criterion.benchmark_group("ring");
    group.throughput(Throughput::Elements(RECORDS));
    for workers in [1, 2] {
        group.bench_function(format!("exchange/{workers} workers"), |bencher| {
            bencher.iter(|| {
                let job = Job::new(Config::new().workers(workers));
                exchange(job.generate("numbers", RECORDS, |n| n)).for_each(|n| _ = black_box(n));
                job.run().expect("the job runs")
            });
        });
    }
    group.finish();
}

/// From a push to the callback and back, one record at a time, with a spinning worker.
pub fn round_trip(criterion: &mut Criterion) {
    criterion.bench_function("ring/round trip", |bencher| {
        let job = Job::new(Config::new().spin_for(Duration::MAX));
        let (input, numbers) = job.volatile_input("numbers");
        let answered = Arc::new(AtomicU64::new(0));
        let answer = Arc::clone(&answered);
        exchange(numbers).for_each(move |n| answer.store(n, Ordering::Release));
        let _running = job.start().expect("the job starts");
        let mut next = 0;
        bencher.iter(|| {
            next += 1;
            input.push(next).expect("the job runs");
            while answered.load(Ordering::Acquire) != next {
                spin_loop();
            }
        });
    });
}
