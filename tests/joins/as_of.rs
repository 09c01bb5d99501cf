//! The as-of join.

use crate::script::{Seen::*, Step::Watermark, *};
use crate::support::*;
use fastrand::Rng;
use std::time::Duration;
use swiftrill::Either;

fn player(tolerance: Duration) -> Outcome<Player<Seen<Option<i64>>>> {
    Player::new(volatile(2), 0, |sides| {
        seen(sides.as_of_join_within("join", tolerance, |_, right| right.map(|it| it.time)))
    })
}

fn model(script: &[Step], tolerance: i64) -> Vec<Seen<(Event, Option<Event>)>> {
    let match_of = |left: Event| {
        let known = arrivals(script).take_while(|(_, watermark)| *watermark < left.time);
        let rights = known.filter_map(|(record, _)| match record {
            Either::Right(right) if right.key == left.key => Some(right),
            _ => None,
        });
        let in_reach = rights.filter(|right| (0..=tolerance).contains(&(left.time - right.time)));
        in_reach.max_by_key(|right| (right.time, right.id))
    };
    let outcome = |(record, watermark): (Either<Event, Event>, i64)| match record {
        Either::Left(left) if left.time <= watermark => Some(LateLeft(left)),
        Either::Left(left) => Some(Joined(left.time, (left, match_of(left)))),
        Either::Right(right) => (right.time <= watermark).then_some(LateRight(right)),
    };
    arrivals(script).filter_map(outcome).collect()
}

#[test]
fn it_equals_a_search_of_all_right_records_known_when_the_watermark_arrives() -> Outcome {
    for seed in seeds(80) {
        let random = &mut Rng::with_seed(seed);
        let (script, tolerance) =
            (random_script(random, 6), random.bool().then(|| random.i64(0..9)));
        let both = |left, right: Option<&Event>| (left, right.copied());
        let build = |sides: Sides| match tolerance {
            Some(tolerance) => seen(sides.as_of_join_within("join", ticks(tolerance), both)),
            None => seen(sides.as_of_join("join", both)),
        };
        check(&script, random, build, model(&script, tolerance.unwrap_or(i64::MAX)))?;
    }
    Ok(())
}

#[test]
fn a_left_record_waits_until_the_watermark_reaches_it() -> Outcome {
    let mut job = player(Duration::MAX)?;
    assert_eq!(job.play([right(5), left(10), left(4), Watermark(9)])?, [Joined(4, None)]);
    assert_eq!(job.play([right(11), right(10), Watermark(10)])?, [Joined(10, Some(10))]);
    Ok(())
}

#[test]
fn a_late_right_record_is_reported_and_counts_for_results_to_come() -> Outcome {
    let mut job = player(Duration::MAX)?;
    assert_eq!(job.play([right(1), left(8), left(12), Watermark(10)])?, [Joined(8, Some(1))]);
    assert_eq!(job.play([right(7), right(6)])?, [LateRight(event(6)), LateRight(event(7))]);
    assert_eq!(job.finish()?, (vec![Joined(12, Some(7))], 2));
    Ok(())
}

#[test]
fn the_tolerance_is_inclusive() -> Outcome {
    let script = [right(10), left(10), left(13), left(14), Watermark(20)];
    let expected = [Joined(10, Some(10)), Joined(13, Some(10)), Joined(14, None)];
    assert_eq!(player(ticks(3))?.play(script)?, expected);
    Ok(())
}

#[test]
fn with_no_tolerance_the_first_time_serves_the_last() -> Outcome {
    let (first, last) = (i64::MIN + 1, i64::MAX - 1);
    let seen = player(Duration::MAX)?.play([right(first), left(last), Watermark(last)])?;
    assert_eq!(seen, [Joined(last, Some(first))]);
    Ok(())
}
