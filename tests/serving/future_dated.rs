use crate::push;
use crate::support::*;
use std::time::Duration;
use swiftrill::testing::SimClock;
use swiftrill::*;

fn second(second: &i64) -> Timestamp {
    Timestamp::from_secs(*second)
}

/// The records that are late for windows of a second.
fn late(timed: Stream<i64>) -> Collected<i64> {
    timed.window_all(Tumbling::of(secs(1))).aggregate("counts", count()).late().collect()
}

fn at_1970() -> Config {
    volatile(2).clock(SimClock::default())
}

#[test]
fn under_every_strategy_a_future_event_is_processed_but_makes_nothing_late() {
    let punctuated = Watermarks::punctuated(|it| Some(second(it)));
    for watermarks in [Watermarks::monotonic(), Watermarks::periodic(secs(0), secs(1)), punctuated]
    {
        let clock = SimClock::default();
        let job = Job::new(volatile(2).clock(clock.clone()));
        let (input, seconds) = job.volatile_input("seconds");
        let timed = seconds.event_time(second, watermarks);
        let (all, late) = (timed.clone().collect(), late(timed));
        let mut simulation = job.simulate(0).unwrap();
        for record in [10, 5000, 20, 15] {
            push(&mut simulation, &input, [record]);
            clock.advance(secs(1));
            simulation.settle().unwrap();
        }
        assert_eq!((all.take(), late.take()), (vec![10, 5000, 20, 15], vec![15]));
    }
}

#[test]
fn the_limit_is_inclusive_settable_and_only_for_live_streams() {
    let late_of = |watermarks, first| {
        feed(at_1970(), [first, 1], |it| late(it.event_time(second, watermarks))).unwrap().take()
    };
    assert_eq!(late_of(Watermarks::monotonic(), 60), [1]);
    assert_eq!(late_of(Watermarks::monotonic(), 61), [0; 0]);
    assert_eq!(late_of(Watermarks::monotonic().with_future_limit(secs(5)), 6), [0; 0]);
    assert_eq!(late_of(Watermarks::monotonic().with_future_limit(Duration::MAX), 1 << 32), [1]);

    let stored = finish(at_1970(), |job| {
        late(job.iter("seconds", [5000, 1]).event_time(second, Watermarks::monotonic()))
    });
    assert_eq!(stored.unwrap().take(), [1]);
}

#[test]
fn diverting_leaves_the_other_records_and_their_watermarks_in_place() {
    let (all, late, future) = feed(at_1970(), [900, 5, i64::MAX, 800, 9, 7, 700, 10], |seconds| {
        let (timed, future) = seconds.event_time_diverting(second, Watermarks::monotonic());
        (timed.clone().collect(), late(timed), future.collect())
    })
    .unwrap();
    assert_eq!((all.take(), late.take()), (vec![5, 9, 7, 10], vec![7]));
    assert_eq!(future.take(), [900, i64::MAX, 800, 700]);
}

#[test]
fn the_limit_moves_with_the_clock_also_past_a_union_and_an_exchange() {
    type Shape = fn(&Job, Stream<i64>) -> Stream<i64>;
    let shapes: [Shape; 2] = [|_, it| it, |job, it| job.iter("none", []).union(it).global()];
    for shape in shapes {
        let clock = SimClock::default();
        let job = Job::new(volatile(2).clock(clock.clone()));
        let (input, seconds) = job.volatile_input("seconds");
        let (timed, future) =
            shape(&job, seconds).event_time_diverting(second, Watermarks::at_end());
        let (timed, future) = (timed.collect(), future.collect());
        let mut simulation = job.simulate(0).unwrap();
        push(&mut simulation, &input, [1, 100]);
        clock.advance(secs(50));
        push(&mut simulation, &input, [101, 200]);
        assert_eq!((timed.take(), future.take()), (vec![1, 101], vec![100, 200]));
    }
}
