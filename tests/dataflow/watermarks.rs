//! Periodic and custom watermarks, idleness, following the clock, and alignment.

use crate::feed::Feed;
use crate::rig::{Committed, Rig};
use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

type Windows = (Collected<(i64, u64)>, Collected<i64>);

/// Records are seconds. The start and count of each ten-second window, and the late records.
fn by_tens(seconds: Stream<i64>, watermarks: Watermarks<i64>) -> Windows {
    let timed = seconds.event_time(|second| Timestamp::from_secs(*second), watermarks);
    let counts = timed.window_all(Tumbling::of(secs(10))).aggregate("tens", count());
    let results = counts.results().map(|it| (it.window.start.as_millis() / 1000, it.value));
    (results.collect(), counts.late().collect())
}

fn over(feed: &Feed, workers: usize, watermarks: Watermarks<i64>) -> (Rig, Windows) {
    Rig::new(volatile(workers), |job| by_tens(job.source("feed", feed.clone()), watermarks))
}

fn idling() -> Watermarks<i64> {
    Watermarks::monotonic().with_idleness(secs(60))
}

#[test]
fn a_periodic_watermark_moves_only_with_its_period() {
    let feed = Feed::new(1);
    let (mut rig, (counts, late)) = over(&feed, 2, Watermarks::periodic(secs(2), millis(200)));
    feed.add(0, [1, 25, 3]);
    rig.wait(millis(199));
    assert_eq!(counts.take(), []);
    rig.wait(millis(1));
    assert_eq!(counts.take(), [(0, 2)]);
    feed.add(0, [4, 23]);
    rig.settle();
    assert_eq!(late.take(), [4]);
}

#[test]
fn each_partition_has_its_own_generator() {
    /// Trusts every second event.
    #[derive(Clone)]
    struct EveryOther(bool);

    impl WatermarkGenerator<i64> for EveryOther {
        fn on_event(&mut self, _: &i64, time: Timestamp) -> Option<Timestamp> {
            self.0 = !self.0;
            self.0.then_some(time)
        }
    }

    let feed = Feed::new(2);
    let (mut rig, (counts, _)) = over(&feed, 1, Watermarks::custom(EveryOther(true), secs(1)));
    feed.add(0, [1, 12, 35]);
    feed.add(1, [45]);
    rig.settle();
    assert_eq!(counts.take(), []);
    feed.add(1, [46]);
    rig.settle();
    assert_eq!(counts.take(), [(0, 1)]);
}

#[test]
fn an_idle_partition_stops_holding_the_watermark_until_its_next_record() {
    for workers in 1..=3 {
        let feed = Feed::new(2);
        let (mut rig, (counts, late)) = over(&feed, workers, idling());
        feed.add(0, [1]);
        rig.settle();
        rig.wait(secs(59));
        feed.add(1, [2, 25]);
        rig.settle();
        assert_eq!(counts.take(), []);
        rig.wait(secs(1));
        assert_eq!(counts.take(), [(0, 2)]);

        feed.add(0, [5, 26]);
        rig.settle();
        feed.add(1, [55]);
        rig.settle();
        assert_eq!((counts.take(), late.take()), (vec![], vec![5]));
        feed.add(0, [31]);
        rig.settle();
        assert_eq!(counts.take(), [(20, 2)]);
    }
}

#[test]
fn when_all_are_idle_the_watermark_stops_at_the_highest_of_them() {
    for workers in 1..=4 {
        let feed = Feed::new(2);
        let (mut rig, (counts, late)) = over(&feed, workers, idling());
        feed.add(0, [1, 15]);
        feed.add(1, [2]);
        rig.settle();
        rig.wait(hours(1));
        assert_eq!(counts.take(), [(0, 2)]);
        feed.add(1, [16]);
        rig.simulation.settle().unwrap();
        rig.simulation.drain().unwrap();
        assert_eq!((counts.take(), late.take()), (vec![(10, 2)], vec![]));
    }
}

#[test]
fn a_partition_that_is_cut_off_is_not_idle() {
    let feed = Feed::new(2);
    let (mut rig, (counts, late)) = over(&feed, 2, idling());
    feed.cut_off(0, true);
    feed.add(0, [1, 2, 30]);
    feed.add(1, [3, 40]);
    rig.wait(hours(1));
    rig.wait(hours(1));
    feed.cut_off(0, false);
    rig.settle();
    assert_eq!((counts.take(), late.take()), (vec![(0, 3)], vec![]));
}

/// A sink that takes records only while it is open.
#[derive(Clone)]
struct Valve(Arc<AtomicBool>);

impl Sink<i64> for Valve {
    type Writer = Valve;
    type Receipt = ();

    fn recover(&mut self, _: Vec<()>, _: &Host) -> Outcome {
        Ok(())
    }
    fn open(&mut self, _: &Host) -> Outcome<Valve> {
        Ok(self.clone())
    }
    fn prepare(&mut self, (): ()) -> Outcome {
        Ok(())
    }
    fn commit(&mut self, (): ()) -> Outcome {
        Ok(())
    }
}

impl Writer<i64> for Valve {
    type Output = ();

    fn is_ready(&mut self) -> Outcome<bool> {
        Ok(self.0.load(Relaxed))
    }
    fn write(&mut self, _: i64) -> Outcome {
        Ok(())
    }
    fn hand_over(&mut self, _: u64) -> Outcome<Option<()>> {
        Ok(None)
    }
}

#[test]
fn an_input_that_is_held_back_by_another_branch_is_not_idle() {
    let (slow, fast, is_open) = (Feed::new(1), Feed::new(1), Arc::new(AtomicBool::new(false)));
    slow.add(0, (0..20_000).map(|n| n / 2000));
    fast.add(0, [100]);
    let (mut rig, (counts, late)) = Rig::new(volatile(2), |job| {
        let timed = |stream: Stream<i64>| stream.event_time(|n| at(*n), idling());
        let slow = job.source("slow", slow.clone());
        slow.clone().sink("valve", Valve(Arc::clone(&is_open)));
        count_by_tens(timed(slow).union(timed(job.source("fast", fast.clone()))))
    });
    rig.wait(hours(1));
    rig.wait(hours(1));
    assert!(slow.read(0) < 20_000);
    is_open.store(true, Relaxed);
    rig.settle();
    assert_eq!((counts.take(), late.take()), (vec![], vec![]));
    rig.wait(hours(1));
    assert_eq!(counts.take(), [(0, 20_000)]);
}

#[test]
fn past_an_exchange_a_worker_with_no_records_can_go_idle() {
    let feed = Feed::new(1);
    let (mut rig, (counts, _)) =
        Rig::new(volatile(3), |job| by_tens(job.source("feed", feed.clone()).global(), idling()));
    rig.wait(secs(59));
    feed.add(0, [1, 12]);
    rig.settle();
    assert_eq!(counts.take(), []);
    rig.wait(secs(1));
    assert_eq!(counts.take(), [(0, 1)]);
}

#[test]
fn following_the_clock_closes_the_last_window_when_its_time_has_passed() {
    let feed = Feed::new(2);
    let watermarks = Watermarks::out_of_order(secs(2)).follow_clock(secs(1));
    let (mut rig, (counts, _)) = over(&feed, 2, watermarks);
    rig.wait(hours(1));
    // The other partition never has a record.
    feed.add(0, [1001, 1003]);
    rig.settle();
    rig.wait(millis(8900));
    assert_eq!(counts.take(), []);
    rig.wait(millis(100));
    assert_eq!(counts.take(), [(1000, 2)]);
}

#[test]
fn an_outage_does_not_make_the_backlog_late() {
    let (mut rig, (input, (counts, late))) = Rig::new(volatile(2), |job| {
        let (input, seconds) = job.input("seconds");
        (input, by_tens(seconds, Watermarks::monotonic().follow_clock(secs(1))))
    });
    rig.push(&input, [1]);
    input.set_caught_up(false);
    rig.wait(hours(1));
    rig.push(&input, [2, 11]);
    rig.wait(hours(1));
    rig.push(&input, [12]);
    input.set_caught_up(true);
    rig.wait(secs(7));
    assert_eq!((counts.take(), late.take()), (vec![(0, 2)], vec![]));
    rig.wait(secs(1));
    assert_eq!(counts.take(), [(10, 2)]);
}

#[test]
fn the_time_for_which_a_job_was_down_does_not_move_its_watermark() {
    let (disk, clock, feed) = (SimDisk::new(0), SimClock::default(), Feed::new(1));
    let start = || {
        let watermarks = Watermarks::monotonic().follow_clock(secs(1));
        Rig::on(&clock, durable(&disk, 2), |job| {
            by_tens(job.source("feed", feed.clone()), watermarks)
        })
    };
    feed.add(0, [1]);
    start().0.simulation.stop().unwrap();
    clock.advance(hours(1));
    let (mut rig, (counts, late)) = start();
    rig.wait(secs(2));
    feed.add(0, [5]);
    rig.settle();
    rig.wait(secs(5));
    assert_eq!((counts.take(), late.take()), (vec![(0, 2)], vec![]));
}

/// Which records are late depends on timing, but each is either late or in its window's one result.
#[test]
fn with_partitions_idling_and_crashes_every_record_counts_once() {
    for seed in seeds(150) {
        let random = &mut Rng::with_seed(seed);
        let (disk, clock, feed) = (SimDisk::new(seed), SimClock::default(), Feed::new(3));
        let (committed, mut times, mut expected) = (Committed::new(), [0; 3], BTreeMap::new());
        for run in 0..5 {
            let job = Job::new(durable(&disk, random.usize(1..=4)).clock(clock.clone()));
            let watermarks = Watermarks::monotonic().with_idleness(millis(40));
            let timed = job.source("feed", feed.clone()).event_time(|n| at(*n), watermarks);
            let counts =
                timed.key_by(|n| n % 5).window(Tumbling::of(ticks(10))).aggregate("n", count());
            let results =
                counts.results().map(|it| (it.key, it.window.start.as_nanos(), Some(it.value)));
            committed.gather(results.union(counts.late().map(|n| (n % 5, n / 10 * 10, None))));
            let mut simulation = job.simulate(random.u64(..)).unwrap();
            for _ in 0..300 {
                match random.u8(..40) {
                    0..6 => {
                        let partition = random.usize(..3).min(random.usize(..3));
                        times[partition] += random.i64(0..8);
                        let time = times[partition];
                        feed.add(partition, [time]);
                        *expected.entry((time % 5, time / 10 * 10)).or_default() += 1;
                    }
                    6..10 => clock.advance(millis(25)),
                    10 => _ = simulation.checkpoint().unwrap(),
                    _ => drop(simulation.step().unwrap()),
                }
            }
            if run == 4 {
                simulation.settle().unwrap();
                simulation.drain().unwrap();
            }
            disk.power_cut();
        }
        let (mut counted, mut fired) = (BTreeMap::new(), BTreeMap::new());
        for (key, start, count) in committed.take() {
            *counted.entry((key, start)).or_insert(0) += count.unwrap_or(1);
            assert!(count.is_none() || fired.insert((key, start), ()).is_none(), "seed {seed}");
        }
        assert_eq!(counted, expected, "seed {seed}");
    }
}

#[test]
fn alignment_stops_a_fast_partition_until_the_slow_one_moves_or_idles() {
    for workers in 1..=2 {
        let (fast, slow, disk) = (Feed::new(1), Feed::new(2), SimDisk::new(0));
        fast.add(0, 0..100_000);
        (0..2).for_each(|partition| slow.add(partition, [0]));
        let (mut rig, ()) = Rig::new(durable(&disk, workers), |job| {
            for (name, feed) in [("fast", &fast), ("slow", &slow)] {
                let watermarks = idling().with_alignment("both", ticks(10_000));
                job.source(name, feed.clone()).event_time(|n| at(*n), watermarks).for_each(drop);
            }
        });
        assert!((10_000..13_000).contains(&fast.read(0)), "{}", fast.read(0));
        rig.simulation.checkpoint().unwrap();
        (0..2).for_each(|partition| slow.add(partition, [30_000 + 5000 * partition as i64]));
        rig.settle();
        assert!((40_000..43_000).contains(&fast.read(0)), "{}", fast.read(0));
        rig.wait(secs(60));
        assert_eq!(fast.read(0), 100_000);
    }
}

#[test]
fn aligned_partitions_of_any_length_all_run_to_their_end() {
    let counts = without_hanging(|| {
        let job = Job::new(volatile(3));
        let watermarks = Watermarks::monotonic().with_alignment("all", ticks(0));
        let short = job.iter("short", 0..10).event_time(|n| at(*n), watermarks.clone());
        let long = job.generate("long", 50_000, |n| n as i64).event_time(|n| at(*n), watermarks);
        let (counts, _) = count_by_tens(short.union(long));
        job.run().unwrap();
        counts.take()
    });
    assert_eq!(counts.iter().map(|(_, count)| count).sum::<u64>(), 50_010);
}

#[test]
fn watermarks_that_cannot_work_are_mistakes() {
    let outcome = finish(volatile(1), |job| {
        let watermarks = Watermarks::periodic(secs(1), secs(0)).with_alignment("group", secs(1));
        by_tens(job.iter("seconds", [1]).rebalance(), watermarks)
    });
    let message = "invalid job: the event_time after `seconds` has alignment, which pauses a \
        source's partitions: move it to before the point where they mix; the event_time after \
        `seconds` has a period of zero";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}
