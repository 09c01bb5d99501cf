//! Where one feature meets another.

use crate::feed::Feed;
use crate::rig::{Rig, at_once, echo};
use crate::support::*;
use swiftrill::testing::SimDisk;
use swiftrill::*;

/// Each record goes round that often, and leaves as its time.
fn lapping(
    times: Stream<i64>,
    laps: u64,
    lap: impl FnOnce(Stream<(i64, u64)>) -> Stream<(i64, u64)>,
) -> Stream<i64> {
    times.map(move |time| (time, laps)).iterate("laps", |inside| {
        let inside = lap(inside);
        let again = inside.clone().filter_map(|(time, laps)| Some((time, laps.checked_sub(1)?)));
        (again, inside.filter_map(|(time, laps)| (laps == 0).then_some(time)))
    })
}

/// Emits each rule as it comes, and for each record the number of rules so far.
#[derive(Clone)]
struct Relay;

impl BroadcastProcess<i64, i64> for Relay {
    type Shared = ListState<i64>;
    type Output = i64;

    fn on_broadcast(
        &mut self,
        rule: i64,
        rules: &mut Self::Shared,
        cx: &mut Context<'_, (), i64>,
    ) -> Outcome {
        rules.push(rule);
        cx.emit(rule);
        Ok(())
    }

    fn on_record(
        &mut self,
        _: i64,
        rules: &Self::Shared,
        cx: &mut Context<'_, (), i64>,
    ) -> Outcome {
        cx.emit(rules.len() as i64);
        Ok(())
    }
}

/// Holds every record until the end, and then adds a 7.
#[derive(Clone)]
struct Hoard;

impl Process<i64> for Hoard {
    type Item = i64;
    type Output = i64;

    fn on_record(
        &mut self,
        n: i64,
        held: &mut ListState<i64>,
        _: &mut Context<'_, (), i64>,
    ) -> Outcome {
        held.push(n);
        Ok(())
    }

    fn on_end(&mut self, held: &mut ListState<i64>, cx: &mut Context<'_, (), i64>) -> Outcome {
        held.take().into_iter().chain([7]).for_each(|n| cx.emit(n));
        Ok(())
    }
}

#[test]
fn a_loop_waits_for_a_stream_that_it_takes_in_from_outside() {
    let (rig, (input, (counts, late))) = Rig::new(volatile(2), |job| {
        let (input, outside) = job.input("outside");
        let outside = in_order(outside).map(|time| (time, 200));
        let times = in_order(job.iter("times", [0]));
        (input, count_by_tens(lapping(times, 0, |inside| inside.union(outside))))
    });
    [1, 15].into_iter().for_each(|time| _ = input.try_push(time).unwrap());
    rig.simulation.drain().unwrap();
    assert_eq!((counts.take(), late.take()), (vec![(0, 2), (10, 1)], vec![]));
}

#[test]
fn a_stream_kept_from_inside_a_loop_can_meet_its_output() {
    let times = finish(volatile(2), |job| {
        let mut visits = None;
        let left = lapping(job.iter("times", [5]), 2, |inside| visits.insert(inside).clone());
        let both = left.union(visits.unwrap().map(|(_, laps)| laps as i64));
        both.iterate("another", |inside| (inside.clone().filter(|_| false), inside)).collect()
    });
    assert_eq!(sorted(times.unwrap().take()), [0, 1, 2, 5]);
}

#[test]
fn a_loop_is_not_idle_while_records_go_round() {
    let (mut rig, (inputs, (counts, late))) = Rig::new(volatile(1), |job| {
        let ((looped, times), (direct, others)) = (job.input("looped"), job.input("direct"));
        let times = times.event_time(|n| at(*n), Watermarks::monotonic().with_idleness(secs(1)));
        let left = lapping(times, 1000, |inside| inside);
        ([looped, direct], count_by_tens(left.union(in_order(others))))
    });
    rig.push(&inputs[1], [25]);
    inputs[0].try_push(1).unwrap();
    (0..100).for_each(|_| _ = rig.simulation.step().unwrap());
    rig.wait(secs(1));
    assert_eq!((counts.take(), late.take()), (vec![(0, 1)], vec![]));
}

#[test]
fn a_checkpoint_waits_for_a_broadcast_that_loads_through_requests() {
    let config = durable(&SimDisk::new(0), 1).checkpoint_every(secs(1));
    let (mut rig, (input, seen, _tasks)) = Rig::new(config, |job| {
        let ((input, main), (unrun, tasks)) = (job.input("main"), std::sync::mpsc::channel());
        let options = AsyncIo::new(move |task| unrun.send(task), secs(5));
        let rules = job
            .iter("rules", [100])
            .map_async("lookups", options, |rule| async move { Outcome::Ok(rule) });
        let rules = rules.map(|outcome| outcome.unwrap_err().record).broadcast().load_first();
        (input, main.process_with("relay", rules, Relay).collect(), tasks)
    });
    rig.push(&input, [0]);
    rig.wait(secs(1));
    rig.wait(secs(4));
    assert_eq!(seen.take(), [100, 1]);
    rig.simulation.checkpoint().unwrap();
}

#[test]
fn a_bounded_broadcast_has_loaded_only_with_what_its_end_brings() {
    let seen = finish(volatile(1), |job| {
        let rules = lapping(job.iter("rules", [100]), 50, |inside| inside).broadcast();
        job.iter("main", [0]).process_with("relay", rules.load_first(), Relay).collect()
    });
    assert_eq!(seen.unwrap().take(), [100, 1]);
}

#[test]
fn a_live_broadcast_has_loaded_once_its_records_have_left_a_loop() {
    for workers in 1..=2 {
        let (_rig, seen) = Rig::new(volatile(workers), |job| {
            let feed = Feed::new(1);
            feed.add(0, [100]);
            let rules = lapping(job.source("rules", feed), 50, |inside| inside).broadcast();
            let seen = job.iter("main", [0]).process_with("relay", rules.load_first(), Relay);
            seen.filter(|n| *n < 100).collect()
        });
        assert_eq!(seen.take(), [1], "{workers} workers");
    }
}

#[test]
fn past_a_loop_on_one_partition_a_worker_with_no_records_can_go_idle() {
    let (mut rig, (input, (counts, _))) = Rig::new(volatile(2), |job| {
        let (input, times) = job.input("times");
        let watermarks = Watermarks::monotonic().with_idleness(secs(1));
        let times = lapping(times, 3, |inside| inside).global().event_time(|n| at(*n), watermarks);
        (input, count_by_tens(times))
    });
    rig.push(&input, [1, 12]);
    rig.wait(secs(1));
    assert_eq!(counts.take(), [(0, 1)]);
}

/// Gives a broadcast `rules` after its main stream has ended, and drains the job.
fn after_the_end(
    rules: &[i64],
    then: impl FnOnce(Stream<i64>) -> Stream<i64>,
) -> Result<Vec<i64>, Error> {
    let (rig, (input, output)) = Rig::new(durable(&SimDisk::new(0), 1), |job| {
        let (input, rules) = job.input("rules");
        (
            input,
            then(job.iter("main", []).process_with("relay", rules.broadcast(), Relay)).collect(),
        )
    });
    rules.iter().for_each(|rule| _ = input.try_push(*rule).unwrap());
    rig.simulation.drain().map(|_| output.take())
}

#[test]
fn requests_that_follow_the_last_watermark_are_answered() {
    let rules: Vec<i64> = (0..100).collect();
    let answers = after_the_end(&rules, |it| echo(it, "echo", at_once().capacity(1)));
    assert_eq!(answers.unwrap(), rules);
}

#[test]
fn records_that_enter_a_loop_after_its_end_are_not_lost_in_silence() {
    let error = after_the_end(&[1], |it| lapping(it, 1000, |it| it)).unwrap_err().to_string();
    assert!(error.contains("came after the end of its input"), "{error}");
}

#[test]
fn what_a_function_emits_at_the_end_can_be_given_a_time() {
    let (counts, late) = finish(volatile(1), |job| {
        count_by_tens(in_order(job.iter("times", [1, 2]).process("hoard", Hoard)))
    })
    .unwrap();
    assert_eq!((counts.take(), late.take()), (vec![(0, 3)], vec![]));
}

#[test]
fn a_worker_with_no_partition_has_a_watermark_generator_too() {
    let times = finish(volatile(2), |job| {
        let times = job.iter("times", [1]).process("hoard", Hoard);
        times.event_time(|n| at(*n), Watermarks::punctuated(|_| None)).collect()
    });
    assert_eq!(sorted(times.unwrap().take()), [1, 7, 7]);
}
