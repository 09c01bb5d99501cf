//! Both sides of a join as one sequence, so that their order and what is late are certain.

use crate::support::*;
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use std::convert::identity;
use swiftrill::testing::{SimDisk, Simulation};
use swiftrill::{Collected, Config, Either, Input, Job, Keyed, Stream, Watermarks, WithLate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    pub key: u8,
    pub time: i64,
    pub id: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Left(Event),
    Right(Event),
    Watermark(i64),
}

pub type Sides = Keyed<u8, Either<Event, Event>>;

/// A result with its time, or a late record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seen<U> {
    Joined(i64, U),
    LateLeft(Event),
    LateRight(Event),
}

pub fn event(time: i64) -> Event {
    Event { key: 0, time, id: 0 }
}

pub fn left(time: i64) -> Step {
    Step::Left(event(time))
}

pub fn right(time: i64) -> Step {
    Step::Right(event(time))
}

pub fn sides(steps: Stream<Step>) -> Sides {
    let time_of = |step: &Step| match step {
        Step::Left(event) | Step::Right(event) => at(event.time),
        Step::Watermark(_) => at(0),
    };
    let watermarks = Watermarks::punctuated(|step| match step {
        Step::Watermark(time) => Some(at(*time)),
        _ => None,
    });
    let records = steps.event_time(time_of, watermarks).filter_map(|step| match step {
        Step::Left(event) => Some(Either::Left(event)),
        Step::Right(event) => Some(Either::Right(event)),
        Step::Watermark(_) => None,
    });
    records.key_by(|(Either::Left(event) | Either::Right(event))| event.key)
}

pub fn seen<U: Send + 'static>(outputs: WithLate<U, Either<Event, Event>>) -> Stream<Seen<U>> {
    let joined = outputs.results().with_time().map(|(time, it)| Seen::Joined(time.as_nanos(), it));
    joined.connect(outputs.late()).map(identity, |late| match late {
        Either::Left(event) => Seen::LateLeft(event),
        Either::Right(event) => Seen::LateRight(event),
    })
}

/// From sparse keys to one crowded with equal times. Records are up to `lateness` below the
/// watermark, or above it if that is negative.
pub fn random_script(random: &mut Rng, lateness: i64) -> Vec<Step> {
    let (keys, spread, pace) = (random.u8(1..8), random.i64(2..40), random.u8(2..40));
    let (mut watermark, left_share) = (random.i64(-100..100), random.u8(1..10));
    let step = |id| {
        if random.u8(..pace) == 0 {
            watermark += random.i64(1..12);
            return Step::Watermark(watermark);
        }
        let time = watermark + random.i64(-lateness..=spread);
        let event = Event { key: random.u8(..keys), time, id };
        if random.u8(..10) < left_share { Step::Left(event) } else { Step::Right(event) }
    };
    (0..200).map(step).collect()
}

/// The records of a script, each with the watermark that it meets.
pub fn arrivals(script: &[Step]) -> impl Iterator<Item = (Either<Event, Event>, i64)> {
    let mut watermark = i64::MIN;
    script.iter().filter_map(move |step| match *step {
        Step::Left(event) => Some((Either::Left(event), watermark)),
        Step::Right(event) => Some((Either::Right(event), watermark)),
        Step::Watermark(time) => {
            watermark = watermark.max(time);
            None
        }
    })
}

/// A job that is given its script a piece at a time.
pub struct Player<U> {
    pub simulation: Simulation,
    input: Input<Step>,
    output: Collected<U>,
}

impl<U: Ord + Send + 'static> Player<U> {
    pub fn new(config: Config, seed: u64, build: impl FnOnce(Sides) -> Stream<U>) -> Outcome<Self> {
        let job = Job::new(config);
        let (input, steps) = job.volatile_input("steps");
        let output = build(sides(steps)).collect();
        Ok(Player { simulation: job.simulate(seed)?, input, output })
    }

    /// What these steps bring out, sorted.
    pub fn play(&mut self, steps: impl IntoIterator<Item = Step>) -> Outcome<Vec<U>> {
        for step in steps {
            self.input.push(step)?;
            self.simulation.step()?;
        }
        self.simulation.settle()?;
        Ok(sorted(self.output.take()))
    }

    /// What the end of input brings out, sorted, and the count of late records.
    pub fn finish(self) -> Outcome<(Vec<U>, u64)> {
        let report = self.simulation.drain()?;
        Ok((sorted(self.output.take()), report.late_records))
    }
}

/// Runs the script straight through, and again with checkpoints, crashes and changes in the number
/// of workers. Both must give `expected`, in any order.
pub fn check<U: Ord + std::fmt::Debug + Send + 'static>(
    script: &[Step],
    random: &mut Rng,
    build: impl Fn(Sides) -> Stream<Seen<U>>,
    expected: Vec<Seen<U>>,
) -> Outcome {
    let late = expected.iter().filter(|it| !matches!(it, Seen::Joined(..))).count() as u64;
    let (expected, context) = (sorted(expected), format!("{script:?}"));
    for is_interrupted in [false, true] {
        let (disk, mut rest, mut actual) = (SimDisk::new(random.u64(..)), script, Vec::new());
        let start = |random: &mut Rng| {
            Player::new(durable(&disk, random.usize(1..=4)), random.u64(..), &build)
        };
        let mut player = start(random)?;
        while is_interrupted && !rest.is_empty() {
            let piece = rest.split_off(..random.usize(1..=rest.len().min(20))).unwrap();
            actual.extend(player.play(piece.iter().copied())?);
            player.simulation.checkpoint()?;
            if random.u8(..3) == 0 {
                // The crash must undo these, since the next run gets them again.
                player.play(rest.iter().take(5).copied())?;
                drop(player);
                disk.power_cut();
                player = start(random)?;
            }
        }
        actual.extend(player.play(rest.iter().copied())?);
        let (last, counted) = player.finish()?;
        actual.extend(last);
        assert_same(&sorted(actual), &expected, &context);
        assert_eq!(counted, late, "with {context}");
    }
    Ok(())
}
