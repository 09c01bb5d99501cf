//! Loops.

use crate::rig::{Rig, crashing};
use crate::support::*;
use swiftrill::testing::SimDisk;
use swiftrill::*;

/// Each `(id, laps)` goes round that often, by way of `lap`, and leaves as its id.
fn lapping(
    records: Stream<(i64, u64)>,
    lap: impl FnOnce(Stream<(i64, u64)>) -> Stream<(i64, u64)>,
) -> Stream<i64> {
    records.iterate("laps", |inside| {
        let inside = lap(inside);
        let again = inside.clone().filter_map(|(id, laps)| Some((id, laps.checked_sub(1)?)));
        (again, inside.filter_map(|(id, laps)| (laps == 0).then_some(id)))
    })
}

fn by_changing_key(inside: Stream<(i64, u64)>) -> Stream<(i64, u64)> {
    let keyed = inside.key_by(|(id, laps)| (id % 11, *laps));
    keyed.process_fn("visits", |record, visits: &mut ValueState<u64>, cx| {
        *visits.get_or_default() += 1;
        cx.emit(record);
        Ok(())
    })
}

#[test]
fn records_in_flight_come_out_once_and_on_time_through_crashes() {
    for seed in seeds(60) {
        let counts = crashing(seed, |job| {
            let records =
                in_order(job.generate("ids", 6000, |n| n as i64)).map(|id| (id, id as u64 % 13));
            let ids = lapping(records, |inside| match seed % 4 {
                0 => inside,
                1 => inside.rebalance().global(),
                2 => by_changing_key(inside),
                _ => by_changing_key(inside).confine(Workers::count(2)),
            });
            let counts = ids.window_all(Tumbling::of(ticks(100))).aggregate("counts", count());
            counts.results().map(|it| it.value)
        });
        assert_eq!(counts, [100; 60], "seed {seed}");
    }
}

#[test]
fn a_loop_that_multiplies_its_records_far_past_the_rings_ends_on_threads() {
    let report = without_hanging(|| {
        let job = Job::new(volatile(3));
        let leaves = job.accumulator("leaves", count());
        let roots = job.iter("roots", [(0, 8), (1, 8)]);
        let split = |(id, laps)| (0..4).map(move |child| (4 * id + child, laps));
        lapping(roots, |inside| by_changing_key(inside.flat_map(split)))
            .for_each(move |id| leaves.add(id));
        job.run().unwrap()
    });
    assert_eq!(report.accumulator("leaves"), Some(2 * 4u64.pow(9)));
}

#[test]
fn watermarks_pass_a_loop_on_live_input() {
    let (mut rig, (input, (counts, late))) = Rig::new(volatile(3), |job| {
        let (input, times) = job.input("times");
        let records = in_order(times).map(|time| (time, 50 - time as u64));
        (input, count_by_tens(lapping(records, by_changing_key)))
    });
    rig.push(&input, [1, 2, 15]);
    assert_eq!(counts.take(), [(0, 2)]);
    rig.push(&input, [16, 49]);
    assert_eq!((counts.take(), late.take()), (vec![(10, 2)], vec![]));
}

#[test]
fn an_idle_loop_does_not_hold_back_a_stream_that_it_meets() {
    let (mut rig, (inputs, (counts, _))) = Rig::new(volatile(2), |job| {
        let ((looped, times), (direct, others)) = (job.input("looped"), job.input("direct"));
        let times = times.event_time(|n| at(*n), Watermarks::monotonic().with_idleness(secs(1)));
        let left = lapping(times.map(|time| (time, 3)), by_changing_key);
        ([looped, direct], count_by_tens(left.union(in_order(others))))
    });
    rig.push(&inputs[0], [1]);
    rig.push(&inputs[1], [25]);
    assert_eq!(counts.take(), []);
    rig.wait(secs(1));
    assert_eq!(counts.take(), [(0, 1)]);
    rig.push(&inputs[0], [26]);
    rig.push(&inputs[1], [99]);
    assert_eq!(counts.take(), []);
}

#[test]
fn a_loop_ends_only_after_what_its_last_timers_feed_back() {
    let (counts, late) = finish(volatile(2), |job| {
        let times = in_order(job.iter("times", [1, 2])).iterate("timers", |inside| {
            let fired = inside.key_by(|n| *n).process("remind", Remind(ticks(10)));
            (fired.clone().filter(|time| *time < 30), fired)
        });
        count_by_tens(times)
    })
    .unwrap();
    assert_eq!((counts.take(), late.take()), (vec![(10, 2), (20, 2), (30, 2)], vec![]));
}

#[test]
fn a_loop_can_take_in_a_stream_from_outside() {
    let ids = finish(volatile(2), |job| {
        let extra = job.iter("extra", [(2, 5)]);
        lapping(job.iter("records", [(1, 3)]), |inside| inside.union(extra)).collect()
    });
    assert_eq!(sorted(ids.unwrap().take()), [1, 2]);
}

#[test]
fn a_loop_that_never_ends_can_still_be_checkpointed_and_stopped() {
    let disk = SimDisk::new(0);
    let run = |workers, is_endless: bool| {
        let job = Job::new(durable(&disk, workers));
        let records = job.generate("ids", 100_000, |n| (n as i64, 1));
        let ids = lapping(records, |inside| {
            inside.map(move |(id, _)| (id, is_endless.into())).rebalance()
        });
        let ids = ids.collect();
        let mut simulation = job.simulate(0).unwrap();
        (0..500).for_each(|_| _ = simulation.step().unwrap());
        if is_endless {
            simulation.checkpoint().unwrap();
            assert!(simulation.stop().unwrap().records_read < 100_000);
        } else {
            simulation.wait().unwrap();
        }
        ids.take()
    };
    assert!(run(2, true).is_empty());
    assert_same(&sorted(run(3, false)), &(0..100_000).collect::<Vec<_>>(), "the second run");
}

#[test]
fn loops_that_cannot_be_seen_to_end_are_mistakes() {
    let outcome = finish(volatile(1), |job| {
        let outside = job.iter("outside", [1]);
        drop(job.iter("numbers", [1]).iterate("outer", |inside| {
            (outside, inside.iterate("inner", |inside| (inside.clone().filter(|_| false), inside)))
        }));
    });
    let message = "invalid job: loop `inner` is inside another loop; loop `outer` must make both \
        its streams from the one that it is given";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}
