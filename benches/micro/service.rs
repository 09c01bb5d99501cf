//! What a service calls: pushes, requests, queries and outputs, on a running sum of 1,000 keys.

use crate::jobs::state_dir;
use criterion::{Criterion, Throughput};
use std::hint::black_box;
use swiftrill::*;

const KEYS: u64 = 1_000;
const PUSHES: u64 = 1_000_000;
const BATCH: u64 = 500;

fn sums(numbers: Stream<u64>) -> Stream<(u64, u64)> {
    numbers.key_by(|number| number % KEYS).sum("sums", |_| 1_u64)
}

type Pusher = fn(&Input<u64>, u64) -> Result<(), PushError<Vec<u64>>>;

fn one_by_one(
    mut push: impl FnMut(u64) -> Result<Ticket, PushError<u64>>,
    count: u64,
) -> Result<(), PushError<Vec<u64>>> {
    (0..count).try_for_each(|number| push(number).map(drop).map_err(|it| it.map(|it| vec![it])))
}

/// From the first push to the end of the stop, with checkpoints.
pub fn pushes(criterion: &mut Criterion) {
    let handle: Pusher = |input, count| one_by_one(|number| input.push(number), count);
    let producer: Pusher = |input, count| {
        let mut producer = input.producer();
        one_by_one(|number| producer.push(number), count)
    };
    let batches: Pusher = |input, count| {
        (0..count / BATCH).try_for_each(|_| input.push_all((0..BATCH).collect()).map(drop))
    };
    let mut group = criterion.benchmark_group("push");
    group.throughput(Throughput::Elements(PUSHES));
    for (kind, options) in
        [("volatile", InputOptions::volatile as fn(&str) -> _), ("journalled", InputOptions::new)]
    {
        for (way, push, threads) in [
            ("handle", handle, 1),
            ("producer", producer, 1),
            ("batches", batches, 1),
            ("8 threads", handle, 8),
        ] {
            group.bench_function(format!("{kind}/{way}"), |bencher| {
                bencher.iter(|| {
                    let state = state_dir().expect("there is a directory");
                    let job = Job::new(Config::new().state_dir(state.path()));
                    let (input, numbers) = job.input::<u64>(options("numbers"));
                    sums(numbers).for_each(|sum| _ = black_box(sum));
                    let running = job.start().expect("the job starts");
                    std::thread::scope(|scope| {
                        for _ in 0..threads {
                            scope.spawn(|| push(&input, PUSHES / threads).expect("the job runs"));
                        }
                    });
                    running.stop().expect("the job runs")
                });
            });
        }
    }
    group.finish();
}

/// One blocking call at a time, with the default settings.
pub fn calls(criterion: &mut Criterion) {
    let state = state_dir().expect("there is a directory");
    let job = Job::new(Config::new().state_dir(state.path()));
    let (echo, requests) = job.requests::<u64, u64>("requests");
    requests
        .key_by(|it| **it % KEYS)
        .process_fn::<_, ()>("echo", |it, last: &mut ValueState<u64>, _| {
            it.reply(last.take().unwrap_or(0));
            last.set(*it);
            Ok(())
        })
        .for_each(drop);
    let (input, numbers) = job.volatile_input("numbers");
    let sums = sums(numbers);
    let (query, mut output) = (sums.query::<u64, u64>(), sums.output(1024));
    let _running = job.start().expect("the job starts");

    let (early, mut group) = (echo.without_journal_wait(), criterion.benchmark_group("call"));
    for (name, asker) in [("ask", &echo), ("ask without the journal's sync", &early)] {
        group
            .bench_function(name, |it| it.iter(|| asker.ask(1, secs(10)).expect("it is answered")));
    }
    group.bench_function("push to output", |bencher| {
        bencher.iter(|| (input.push(1).is_ok(), output.recv().expect("the job runs")));
    });
    group.bench_function("query", |it| it.iter(|| query.get(1, secs(10)).expect("it is answered")));
    group.finish();
}
