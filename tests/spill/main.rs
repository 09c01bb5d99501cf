//! A job whose state is past its memory budget gives what it gives with all of it in memory.
//!
//! The fault simulation and the conformance cases run under small budgets too.

#[allow(dead_code)]
#[path = "../dataflow/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

use rig::{Rig, run_through_crashes};
use std::fmt::Debug;
use support::*;
use swiftrill::testing::SimDisk;
use swiftrill::*;

const BUDGET: usize = 64 << 10;

/// The numbers below `count`, each once, with a watermark that some are behind.
fn disordered(job: &Job, count: i64) -> Stream<i64> {
    let numbers = job.iter("numbers", (0..count).map(|n| n ^ ((n * 7) >> 8 & 255)));
    numbers.event_time(|n| at(*n), Watermarks::out_of_order(ticks(100)))
}

/// Spreads numbers over thousands of keys, of which a few are hot.
fn key(n: &i64) -> i64 {
    if n % 3 == 0 { n % 5 } else { n * 7919 % 2500 }
}

#[track_caller]
fn check<U: Stored + Ord + Debug>(build: impl Fn(Stream<i64>) -> Stream<U>) {
    let build = |job: &Job| build(disordered(job, 8192));
    let expected = sorted(finish(volatile(1), |job| build(job).collect()).unwrap().take());
    assert!(expected.len() > 2000);
    for seed in seeds(2) {
        let within = |config: Config| config.memory_budget(BUDGET);
        let (results, _) = run_through_crashes(seed, within, build, |_| ());
        assert_same(&sorted(results), &expected, &format!("seed {seed}"));
    }
}

#[test]
fn sliding_windows_merge_their_spilled_slices_and_take_late_records() {
    check(|numbers| {
        let windows = numbers.key_by(key).window(Sliding::of(ticks(3000), ticks(1000)));
        windows.allowed_lateness(ticks(50)).aggregate("sums", sum(|n: &i64| *n)).results()
    });
}

#[test]
fn tumbling_windows_keep_the_order_of_their_records() {
    check(|numbers| {
        let windows = numbers.key_by(key).window(Tumbling::of(ticks(4000)));
        windows.reduce("hashes", |held, next| (held * 31 + next) % 1009).results()
    });
}

#[test]
fn sessions_with_their_records_fire_from_the_spill() {
    check(|numbers| {
        let windows = numbers.key_by(key).window(Session::with_gap(ticks(3000)));
        windows.apply("records", |_, _, records| sorted(records.to_vec())).results()
    });
}

#[test]
fn timers_of_spilled_keys_fire_in_the_order_of_their_times() {
    let fired = finish(durable(&SimDisk::new(0), 1).memory_budget(BUDGET), |job| {
        let scattered = job.iter("times", (0..10_000).map(|n| n * 7919 % 10_000));
        let timed = scattered.event_time(|n| at(*n), Watermarks::at_end());
        timed.key_by(|n| n % 3000).process("remind", Remind(ticks(0))).collect()
    });
    assert_same(&fired.unwrap().take(), &(0..10_000).collect::<Vec<_>>(), "one worker");
}

/// Keeps each key for a second of processing time. A broadcast record lists the keys.
#[derive(Clone)]
struct Roll;

type Cx<'a, K> = Context<'a, K, (&'static str, i64)>;

impl KeyedBroadcastProcess<i64, i64, ()> for Roll {
    type Shared = ValueState<()>;
    type State = ProcessingTimers;
    type Output = (&'static str, i64);

    fn on_broadcast(&mut self, (): (), _: &mut ValueState<()>, _: &mut Cx<'_, ()>) -> Outcome {
        Ok(())
    }

    fn on_record(
        &mut self,
        _: i64,
        _: &ValueState<()>,
        timers: &mut Self::State,
        cx: &mut Cx<'_, i64>,
    ) -> Outcome {
        timers.register(cx.now() + secs(1));
        Ok(())
    }

    fn concerns_keys(&self, (): &()) -> bool {
        true
    }

    fn on_key(
        &mut self,
        (): &(),
        _: &ValueState<()>,
        _: &mut Self::State,
        cx: &mut Cx<'_, i64>,
    ) -> Outcome {
        cx.emit(("listed", *cx.key()));
        Ok(())
    }

    fn on_processing_timer(
        &mut self,
        _: &ValueState<()>,
        _: &mut Self::State,
        cx: &mut Cx<'_, i64>,
    ) -> Outcome {
        cx.emit(("expired", *cx.key()));
        Ok(())
    }
}

#[test]
fn the_clock_and_a_broadcast_reach_spilled_keys_after_a_restore() {
    let disk = SimDisk::new(0);
    let start = |workers| {
        Rig::new(durable(&disk, workers).memory_budget(BUDGET), |job| {
            let ((keys, main), (calls, rules)) = (job.input::<i64>("keys"), job.input("calls"));
            (
                keys,
                calls,
                main.key_by(|n| *n).process_with("roll", rules.broadcast(), Roll).collect(),
            )
        })
    };
    let (mut rig, (keys, ..)) = start(1);
    rig.push(&keys, 0..5000);
    rig.simulation.stop().unwrap();

    let (mut rig, (_, calls, seen)) = start(2);
    let all = |what| (0..5000).map(|key| (what, key)).collect::<Vec<_>>();
    rig.push(&calls, [()]);
    assert_same(&sorted(seen.take()), &all("listed"), "the first call");
    rig.wait(secs(1));
    rig.push(&calls, [()]);
    assert_same(&sorted(seen.take()), &all("expired"), "the second call");
}

#[test]
fn hot_keys_stay_in_memory_while_cold_ones_pass_through() {
    /// Counts how often it has been read back.
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    #[serde(from = "u32")]
    struct Revivals(u32);

    impl From<u32> for Revivals {
        fn from(before: u32) -> Self {
            Revivals(before + 1)
        }
    }

    let revivals = finish(durable(&SimDisk::new(0), 1).memory_budget(1 << 20), |job| {
        let keys = job.iter("keys", (0..200_000).map(|n| if n % 2 == 0 { n % 400 } else { n }));
        let revivals =
            keys.key_by(|n| *n).process_fn("hot", |key, held: &mut ValueState<Revivals>, cx| {
                let count = held.get_or_default().0;
                (key == 0).then(|| cx.emit(count));
                Ok(())
            });
        revivals.collect()
    });
    // Before the first eviction, nothing tells the hot keys from the others.
    assert!(revivals.unwrap().take().last().is_some_and(|count| *count <= 1));
}

#[test]
fn a_disk_too_full_to_spill_to_is_an_error_that_names_the_file() {
    let disk = SimDisk::new(0);
    disk.set_capacity(1000);
    let outcome = finish(durable(&disk, 1).memory_budget(BUDGET), |job| {
        job.iter("keys", 0..5000).key_by(|n| *n).sum("sums", |_| 1).for_each(drop);
    });
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Storage);
    assert!(error.to_string().starts_with("cannot write state/.spill-0: "), "{error}");
}

#[test]
fn a_budget_with_nowhere_to_spill_to_is_a_mistake() {
    let outcome = finish(volatile(1).memory_budget(BUDGET), |job| drop(job.iter("keys", [1])));
    let message = "invalid job: it has a memory budget, but no state directory to spill to";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}
