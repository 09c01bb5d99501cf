//! Queues are bounded, and full ones never deadlock.

use crate::ledger::Ledger;
use crate::partitions::Partitions;
use crate::support::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use swiftrill::testing::SimDisk;
use swiftrill::{Context, Job, Stream, Tumbling, ValueState, Watermarks, count, millis, sum};

/// More records than the queues of these jobs hold together.
const QUEUED: u64 = 200_000;

/// Counts the records that were made, and fails the test if they pile up.
#[derive(Clone)]
struct Meter {
    count: Arc<AtomicU64>,
    bound: u64,
}

impl Meter {
    fn tick(&self, record: u64) -> u64 {
        assert!(self.count.fetch_add(1, Relaxed) < self.bound, "the producer ran away");
        record
    }
}

/// A stalled sink must bring an endless producer to rest, and a ready one must set it going again.
fn check_held_back(bound: u64, build: impl FnOnce(&Job, Meter) -> Stream<u64>) -> Outcome {
    let (job, ledger) = (Job::new(volatile(2)), Ledger::default());
    let meter = Meter { count: Arc::default(), bound };
    let passed = build(&job, meter.clone()).key_by(|n| n % 64).reduce("last", |_, next| next);
    passed.map(|_| String::new()).sink("ledger", ledger.clone());
    let mut simulation = job.simulate(0)?;
    ledger.set_stalled(true);
    simulation.settle()?;
    assert!(meter.count.swap(0, Relaxed) > 0);

    ledger.set_stalled(false);
    wait_until(|| {
        (0..20).for_each(|_| _ = simulation.step().unwrap());
        meter.count.load(Relaxed) > 0
    });
    Ok(())
}

#[test]
fn a_slow_sink_holds_back_the_source() -> Outcome {
    check_held_back(QUEUED, |job, meter| job.generate("numbers", u64::MAX, move |n| meter.tick(n)))
}

#[test]
fn a_slow_sink_holds_back_an_endless_flat_map() -> Outcome {
    check_held_back(QUEUED, |job, meter| {
        job.iter("seed", [0]).flat_map(move |first| {
            let meter = meter.clone();
            (first..).map(move |n| meter.tick(n))
        })
    })
}

/// Emits `0..count` for the record `count`.
fn flood(count: u64, _: &mut ValueState<()>, cx: &mut Context<'_, u64, u64>) -> Outcome {
    (0..count).for_each(|n| cx.emit(n));
    Ok(())
}

#[test]
fn a_slow_sink_holds_back_a_process_function_that_floods() -> Outcome {
    // Room is checked between batches, so the bound is on calls, whatever each one emits.
    check_held_back(2_000, |job, meter| {
        let counts = job.iter("counts", std::iter::repeat(300)).key_by(|count| *count);
        counts.process_fn("flood", move |count, state, cx| flood(meter.tick(count), state, cx))
    })
}

#[test]
fn a_watermark_queues_behind_a_flood() -> Outcome {
    let (fired, late) = finish(volatile(3), |job| {
        let counts = in_order(job.iter("times", [5, 15])).map(|_| 50_000).key_by(|count| *count);
        let spread = counts.process_fn("flood", flood).key_by(|n| n % 100);
        count_by_tens(spread.reduce("spread", |_, next| next).map(u64::cast_signed))
    })?;
    assert_eq!((fired.take(), late.take()), (vec![(0, 50_000), (10, 50_000)], vec![]));
    Ok(())
}

/// Threads that park at once, with checkpoints, where the first exchange feeds the second more
/// than it takes itself.
fn check_exchanges_in_a_row(workers: usize) -> Outcome {
    const RECORDS: u64 = 40_000;
    let config = volatile(workers).state_dir("state").disk(SimDisk::new(0));
    let job = Job::new(config.checkpoint_every(millis(5)).spin_for(millis(0)));
    let totals = job
        .generate("numbers", RECORDS, |n| n)
        .event_time(|_| at(0), Watermarks::at_end())
        .key_by(|n| n % 101)
        .reduce("first", |_, next| next)
        .flat_map(|n| [n; 4])
        .key_by(|n| n % 3)
        .reduce("second", |_, next| next)
        .window_all(Tumbling::of(ticks(1)))
        .aggregate("totals", (count(), sum(|n: &u64| *n)))
        .results()
        .map(|it| it.value)
        .collect();
    without_hanging(|| job.run())?;
    assert_eq!(totals.take(), [(4 * RECORDS, 2 * RECORDS * (RECORDS - 1))]);
    Ok(())
}

#[test]
fn exchanges_in_a_row_do_not_deadlock() -> Outcome {
    [1, 2].into_iter().try_for_each(check_exchanges_in_a_row)
}

#[test]
fn sixteen_workers_do_not_deadlock() -> Outcome {
    check_exchanges_in_a_row(16)
}

#[test]
fn a_worker_whose_records_are_all_filtered_out_holds_back_no_other() -> Outcome {
    const AHEAD: i64 = 600_000;
    const BEHIND: i64 = 20_000;
    let partitions = Partitions::new(4);
    partitions.append(0, 1..=AHEAD);
    partitions.end(2);
    // The other worker's two partitions start with a backlog, and have nothing to keep after it.
    for behind in [1, 3] {
        partitions.append(behind, std::iter::repeat_n(0, BEHIND as usize / 2));
        partitions.append(behind, std::iter::repeat_n(-1, AHEAD as usize));
    }
    let [kept, dropped] = [(); 2].map(|()| Arc::new(AtomicU64::new(0)));
    let (keeping, dropping) = (Arc::clone(&kept), Arc::clone(&dropped));
    let job = Job::new(volatile(2));
    let times = job.source("times", partitions).filter(move |time| {
        dropping.fetch_add(u64::from(*time < 0), Relaxed);
        *time >= 0
    });
    in_order(times).for_each(move |_| _ = keeping.fetch_add(1, Relaxed));
    let mut simulation = job.simulate(0)?;
    while dropped.load(Relaxed) < AHEAD as u64 * 3 / 2 {
        simulation.step()?;
    }
    assert_eq!(kept.load(Relaxed), (AHEAD + BEHIND) as u64);
    Ok(())
}
