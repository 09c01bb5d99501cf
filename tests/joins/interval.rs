//! The interval join.

use crate::script::{Seen::*, Step::Watermark, *};
use crate::support::*;
use fastrand::Rng;
use std::ops::{Bound, RangeBounds};
use std::time::Duration;
use swiftrill::testing::SimDisk;
use swiftrill::{BoxError, BroadcastProcess, Context, Either, ErrorKind, Job, Offset, Stream};
use swiftrill::{Timestamp, ValueState, Watermarks};

fn offset(count: i64) -> Offset {
    if count < 0 { Offset::before(ticks(-count)) } else { Offset::after(ticks(count)) }
}

fn times(sides: Sides, bounds: impl RangeBounds<Offset>) -> Stream<Seen<(i64, i64)>> {
    seen(
        sides.interval_join("join", bounds, |it| {
            (it.left_time.as_nanos(), it.right_time.as_nanos())
        }),
    )
}

fn player(bounds: impl RangeBounds<Offset>) -> Outcome<Player<Seen<(i64, i64)>>> {
    Player::new(volatile(2), 0, |sides| times(sides, bounds))
}

fn model(script: &[Step], bounds: impl RangeBounds<i64>) -> Vec<Seen<(u8, Event, Event)>> {
    let (mut lefts, mut rights, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    for (record, watermark) in arrivals(script) {
        match record {
            Either::Left(left) if left.time < watermark => expected.push(LateLeft(left)),
            Either::Right(right) if right.time < watermark => expected.push(LateRight(right)),
            Either::Left(left) => lefts.push(left),
            Either::Right(right) => rights.push(right),
        }
    }
    for left in lefts {
        let is_match = |it: &&Event| it.key == left.key && bounds.contains(&(it.time - left.time));
        let pair = |it: &Event| Joined(left.time.max(it.time), (left.key, left, *it));
        expected.extend(rights.iter().filter(is_match).map(pair));
    }
    expected
}

#[test]
fn it_equals_a_nested_loop_over_the_records_that_are_in_time() -> Outcome {
    for seed in seeds(80) {
        let random = &mut Rng::with_seed(seed);
        let lower = random.i64(-40..15);
        let [lower, upper] = [lower, lower + random.i64(0..50)].map(|ticks| match random.u8(..9) {
            0 => Bound::Unbounded,
            1..4 => Bound::Excluded(ticks),
            _ => Bound::Included(ticks),
        });
        let (script, bounds) = (random_script(random, 3), (lower.map(offset), upper.map(offset)));
        let build = |sides: Sides| {
            seen(sides.interval_join("join", bounds, |it| (*it.key, *it.left, *it.right)))
        };
        check(&script, random, build, model(&script, (lower, upper)))?;
    }
    Ok(())
}

#[test]
fn a_pair_leaves_as_soon_as_its_second_record_comes() -> Outcome {
    let mut job = player(offset(-2)..=offset(3))?;
    assert_eq!(job.play([left(10), right(14)])?, []);
    assert_eq!(job.play([right(8)])?, [Joined(10, (10, 8))]);
    assert_eq!(job.play([left(11)])?, [Joined(14, (11, 14))]);
    Ok(())
}

#[test]
fn a_record_at_the_watermark_finds_all_its_partners_and_one_below_is_late() -> Outcome {
    let mut job = player(offset(0)..=offset(5))?;
    let seen = job.play([left(10), Watermark(15), right(15), right(14), left(14)])?;
    assert_eq!(seen, [Joined(15, (10, 15)), LateLeft(event(14)), LateRight(event(14))]);
    Ok(())
}

/// Passes on the records of both the stream and the broadcast.
#[derive(Clone)]
struct Both;

impl BroadcastProcess<i64, i64> for Both {
    type Shared = ValueState<()>;
    type Output = i64;

    fn on_broadcast(
        &mut self,
        record: i64,
        shared: &mut Self::Shared,
        cx: &mut Context<'_, (), i64>,
    ) -> Result<(), BoxError> {
        self.on_record(record, shared, cx)
    }

    fn on_record(
        &mut self,
        record: i64,
        _: &Self::Shared,
        cx: &mut Context<'_, (), i64>,
    ) -> Result<(), BoxError> {
        cx.emit(record);
        Ok(())
    }
}

#[test]
fn a_record_from_before_there_was_any_event_time_is_late_and_not_lost() -> Outcome {
    let job = Job::new(volatile(1));
    let timeless = job.iter("timeless", [0]).broadcast().load_first();
    let joined = job
        .iter("timed", [1, 2])
        .event_time(|it| Timestamp::from_nanos(*it), Watermarks::out_of_order(ticks(0)))
        .process_with("both", timeless, Both)
        .map(|it| if it < 2 { Either::Left(it) } else { Either::Right(it) })
        .key_by(|_| 'k')
        .interval_join("join", .., |it| (*it.left, *it.right));
    let (late, pairs) = (joined.late().collect(), joined.results().collect());
    job.run()?;
    assert_eq!((late.take(), pairs.take()), (vec![Either::Left(0)], vec![(1, 2)]));
    Ok(())
}

#[test]
fn the_widest_bounds_join_the_first_time_with_the_last() -> Outcome {
    let (first, last) = (i64::MIN + 1, i64::MAX - 1);
    let script = [left(first), right(first), Watermark(last), right(last), left(last)];
    let mut all = player(Offset::before(Duration::MAX)..=Offset::after(Duration::MAX))?;
    assert_eq!(all.play(script)?.len(), 4);
    assert_eq!(player(..)?.play(script)?.len(), 4);
    assert_eq!(player(Offset::after(Duration::MAX)..)?.play(script)?, []);
    assert_eq!(player(..Offset::before(Duration::MAX))?.play(script)?, []);
    assert_eq!(player(offset(1)..)?.play(script)?, [Joined(last, (first, last))]);
    assert_eq!(all.finish()?, (vec![], 0));
    Ok(())
}

#[test]
fn reversed_bounds_are_a_mistake() {
    assert_fails(
        feed(volatile(1), [], |steps| times(sides(steps), offset(2)..=offset(-1))),
        ErrorKind::InvalidJob,
        "invalid job: join `join`: its lower bound, 2ns, is above its upper bound, -1ns",
    );
}

#[test]
fn a_side_with_no_event_time_is_a_mistake() {
    let outcome = finish(volatile(1), |job| {
        let both = in_order(job.iter("timed", [1])).connect(job.iter("untimed", [1]));
        both.key_by(|_| (), |_| ()).interval_join("join", .., |_| ())
    });
    let message =
        "invalid job: operator `join` needs timestamps, but no `event_time` comes before it";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}

#[test]
fn state_written_with_other_bounds_is_refused() {
    let disk = SimDisk::new(0);
    let run = |upper| {
        feed(durable(&disk, 1), [left(1)], |steps| times(sides(steps), offset(0)..=offset(upper)))
    };
    assert!(run(5).is_ok());
    assert_eq!(run(6).err().map(|error| error.kind()), Some(ErrorKind::IncompatibleState));
}
