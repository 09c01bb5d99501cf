//! What the joins hold, write and compute, above all for one hot key.

use crate::script::{Step::Watermark, *};
use crate::support::*;
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use swiftrill::testing::SimDisk;
use swiftrill::{Either, Job, Keyed, Offset, Stream, Tumbling, Watermarks};

thread_local! {
    /// A simulation runs on the test's own thread.
    static DROPPED: Cell<i64> = const { Cell::new(0) };
}

#[derive(Clone, Serialize, Deserialize)]
struct Counted(i64);

impl Drop for Counted {
    fn drop(&mut self) {
        DROPPED.set(DROPPED.get() + 1);
    }
}

/// How many records `join` still holds after `count` in order, which are left and right in turn.
fn held_after(
    count: i64,
    keys: i64,
    join: impl FnOnce(Keyed<i64, Either<Counted, Counted>>) -> Stream<()>,
) -> Outcome<i64> {
    let job = Job::new(volatile(2));
    let (input, times) = job.input("times");
    let side = |time| if time % 2 == 0 { Either::Left } else { Either::Right }(Counted(time));
    let key = move |(Either::Left(it) | Either::Right(it)): &Either<Counted, Counted>| it.0 % keys;
    drop(join(in_order(times).map(side).key_by(key)));
    let mut simulation = job.simulate(0)?;
    DROPPED.set(0);
    (0..count).try_for_each(|time| input.try_push(time).map(drop))?;
    simulation.settle()?;
    Ok(count - DROPPED.get())
}

#[test]
fn an_interval_join_drops_a_busy_keys_records_at_once_and_a_quiet_keys_soon() -> Outcome {
    // The bounds need about 200 right records and 9 left ones.
    for (keys, expected) in [(1, 209..=211), (7, 209..=217), (5_000, 209..=860)] {
        let bounds = Offset::before(ticks(400))..=Offset::after(ticks(16));
        let held =
            held_after(5_000, keys, |it| it.interval_join("join", bounds, |_| ()).results())?;
        assert!(expected.contains(&held), "it holds {held} for {keys} keys");
    }
    Ok(())
}

#[test]
fn an_as_of_join_holds_only_the_right_records_that_can_still_match() -> Outcome {
    let latest = held_after(5_000, 7, |it| it.as_of_join("join", |_, _| ()).results())?;
    assert_eq!(latest, 7);
    let within = |it: Keyed<_, _>| it.as_of_join_within("join", ticks(10), |_, _| ()).results();
    assert_eq!(held_after(5_000, 5_000, within)?, 6);
    Ok(())
}

/// Work that grew with the key's state would make this take far too long.
fn assert_copes_with_a_hot_key(join: impl FnOnce(Sides) -> Stream<()>, results: usize) -> Outcome {
    const MANY: i64 = 20_000;
    let disk = SimDisk::new(0);
    let mut job = Player::new(durable(&disk, 1), 0, join)?;
    let (reversed, equal) = ((0..MANY).rev().map(left), (0..MANY).map(|_| left(MANY)));
    let mut count = job.play(reversed.chain(equal).chain((0..MANY).rev().map(right)))?.len();
    job.simulation.checkpoint()?;

    let before = disk.bytes_written();
    count += job.play([Watermark(3), left(2 * MANY), right(3 * MANY)])?.len();
    job.simulation.checkpoint()?;
    let bytes = disk.bytes_written() - before;
    assert!(bytes < 2_000, "a few changes took {bytes} bytes");
    assert_eq!(count + job.finish()?.0.len(), results);
    Ok(())
}

#[test]
fn an_interval_join_copes_with_a_hot_key() -> Outcome {
    let at_once = Offset::ZERO..=Offset::ZERO;
    assert_copes_with_a_hot_key(|it| it.interval_join("join", at_once, |_| ()).results(), 20_000)
}

#[test]
fn an_as_of_join_copes_with_a_hot_key() -> Outcome {
    assert_copes_with_a_hot_key(|it| it.as_of_join("join", |_, _| ()).results(), 40_001)
}

#[test]
fn a_window_join_makes_its_pairs_a_few_at_a_time() -> Outcome {
    let job = Job::new(volatile(1));
    let side = |name| job.iter(name, 0..3_000).event_time(|_| at(0), Watermarks::at_end());
    let both = side("left").connect(side("right")).key_by(|_| (), |_| ());
    let pairs = both.window(Tumbling::of(ticks(10))).join("join", |_, _| ()).results().collect();
    let mut simulation = job.simulate(0)?;
    let mut made = 0;
    while made == 0 {
        simulation.step()?;
        made = pairs.take().len();
    }
    assert!(made < 10_000, "one step made {made} of the nine million");
    Ok(())
}
