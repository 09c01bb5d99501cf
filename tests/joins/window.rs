//! The window join and the co-group.

use crate::script::{Seen::*, Step::Watermark, *};
use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use swiftrill::{Either, Sliding, Tumbling};

/// The ids of each side's records, by key and by the window's last instant.
fn groups(script: &[Step], size: i64, slide: i64) -> BTreeMap<(u8, i64), [Vec<usize>; 2]> {
    let mut groups = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (record, _) in arrivals(script) {
        let (Either::Left(event) | Either::Right(event)) = record;
        for start in (event.time - size + 1..=event.time).filter(|start| start % slide == 0) {
            let group = groups.entry((event.key, start + size - 1)).or_default();
            group[usize::from(matches!(record, Either::Right(_)))].push(event.id);
        }
    }
    groups
}

#[test]
fn both_equal_a_grouping_by_key_and_window() -> Outcome {
    for seed in seeds(15) {
        let random = &mut Rng::with_seed(seed);
        let (script, slide) = (random_script(random, -1), random.i64(2..8));
        let size = slide + random.i64(0..10);
        let windowed = |sides: Sides| sides.window(Sliding::of(ticks(size), ticks(slide)));
        let (mut pairs, mut whole) = (Vec::new(), Vec::new());
        for ((key, time), [lefts, rights]) in groups(&script, size, slide) {
            for left in &lefts {
                pairs.extend(rights.iter().map(|right| Joined(time, (*left, *right))));
            }
            whole.push(Joined(time, (key, lefts, rights)));
        }

        let join = |sides| seen(windowed(sides).join("join", |left, right| (left.id, right.id)));
        check(&script, random, join, pairs)?;

        let ids = |events: &[&Event]| events.iter().map(|event| event.id).collect();
        let co_group = |sides| {
            let groups =
                windowed(sides).co_group("groups", move |key, _, l, r| (*key, ids(l), ids(r)));
            groups.results().map(|it| Joined(it.window.max_time().as_nanos(), it.value))
        };
        check(&script, random, co_group, whole)?;
    }
    Ok(())
}

#[test]
fn a_record_within_the_allowed_lateness_gives_all_pairs_again_and_a_later_one_is_late() -> Outcome {
    let mut job = Player::new(volatile(2), 0, |sides| {
        let windowed = sides.window(Tumbling::of(ticks(10))).allowed_lateness(ticks(5));
        seen(windowed.join("join", |left, right| (left.time, right.time)))
    })?;
    assert_eq!(job.play([left(1), right(2), Watermark(9)])?, [Joined(9, (1, 2))]);
    assert_eq!(job.play([right(3)])?, [Joined(9, (1, 2)), Joined(9, (1, 3))]);
    assert_eq!(job.play([Watermark(14), left(4)])?, [LateLeft(event(4))]);
    Ok(())
}
