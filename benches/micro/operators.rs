//! Each operator that no workload covers, on one worker, over few keys and over many.

use criterion::{Criterion, Throughput};
use std::hint::black_box;
use swiftrill::*;

const EVENTS: u64 = 1_000_000;

/// A key, and the event's number, which is also its time in microseconds.
type Event = (u64, u64);

fn consume<T: Send + 'static>(stream: Stream<T>) {
    stream.for_each(|record| drop(black_box(record)));
}

fn by_key(events: Stream<Event>) -> Keyed<u64, Event> {
    events.key_by(|event| event.0)
}

fn sides(events: Stream<Event>) -> Keyed<u64, Either<Event, Event>> {
    let (left, right) =
        (events.clone().filter(|it| it.1 % 2 == 0), events.filter(|it| it.1 % 2 == 1));
    left.connect(right).key_by(|it| it.0, |it| it.0)
}

fn tumbling(events: Stream<Event>) -> Windowed<u64, Event> {
    by_key(events).window(Tumbling::of(millis(250)))
}

fn rising_twice() -> Pattern<Event> {
    let first = Pattern::begin("first").where_(|it: &Event| it.1.is_multiple_of(3));
    first.next("second").where_(|it| it.1 % 3 == 1).within(millis(100))
}

fn at_once() -> AsyncIo {
    let run = |mut task: Task| {
        task.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
    };
    AsyncIo::new(run, secs(10))
}

type Build = fn(Stream<Event>);

const OPERATORS: &[(&str, Build)] = &[
    ("rebalance", |it| consume(it.rebalance())),
    ("loop-of-two-laps", |it| {
        consume(it.map(|it| (it.0, 1)).iterate("laps", |laps| {
            (laps.clone().filter_map(|(key, left)| Some((key, u64::checked_sub(left, 1)?))), laps)
        }));
    }),
    ("async", |it| {
        consume(it.map_async("async", at_once(), |it| async move { Ok::<_, BoxError>(it) }))
    }),
    ("ttl", |it| {
        consume(by_key(it).state_ttl(StateTtl::event_time(millis(100))).sum("sum", |it| it.1))
    }),
    ("full-window", |it| consume(tumbling(it).apply("apply", |_, _, all| all.len()).results())),
    ("count-trigger", |it| {
        consume(tumbling(it).trigger(CountTrigger::of(5)).aggregate("n", count()).results())
    }),
    ("top-n", |it| {
        consume(tumbling(it).aggregate("n", count()).results().top_n("top", 10, |n| *n).results())
    }),
    ("trailing", |it| {
        consume(by_key(it).trailing(millis(100)).aggregate("max", max(|it: &Event| it.1)).results())
    }),
    ("deduplicate", |it| consume(by_key(it).deduplicate("once", millis(100)).results())),
    ("sort", |it| consume(by_key(it).sort_by_time("sort").results())),
    ("as-of-join", |it| {
        consume(sides(it).as_of_join("as-of", |left, right| (left, right.copied())).results())
    }),
    ("table-join", |it| {
        consume(sides(it).table_join("table", Some, |left, right| (left, right.copied())))
    }),
    ("pattern", |it| consume(by_key(it).pattern("pattern", rising_twice()).matches())),
];

pub fn operators(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("operator");
    group.throughput(Throughput::Elements(EVENTS));
    for ((name, build), keys) in OPERATORS.iter().flat_map(|it| [(it, 100), (it, 100_000)]) {
        group.bench_function(format!("{name}/{keys}"), |bencher| {
            bencher.iter(|| {
                let job = Job::new(Config::new().workers(1));
                let event = move |n: u64| ((n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % keys, n);
                let time = |event: &Event| Timestamp::from_micros(event.1.cast_signed());
                let watermarks = Watermarks::out_of_order(millis(10));
                build(job.generate("events", EVENTS, event).event_time(time, watermarks));
                job.run().expect("the job runs")
            });
        });
    }
    group.finish();
}
