//! Random patterns find what a backtracking search over the sorted input does, whatever stops,
//! crashes and changes of worker count come between.

use crate::support::*;
use fastrand::Rng;
use swiftrill::testing::SimDisk;
use swiftrill::{Job, Pattern, Watermarks};

const DISORDER: i64 = 4;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
struct Event {
    time: i64,
    arrival: usize,
    key: u8,
    value: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Gap {
    Nothing,
    Misfits,
    Anything,
}

#[derive(Clone, Copy, Debug)]
struct Stage {
    gap: Gap,
    inner_gap: Gap,
    /// A bit for each value that fits.
    values: u8,
    /// An event must also be at least the stage's last one.
    rises: bool,
    least: u32,
    most: Option<u32>,
    is_optional: bool,
}

impl Stage {
    fn random(random: &mut Rng) -> Self {
        let [gap, inner_gap] =
            [(); 2].map(|()| [Gap::Nothing, Gap::Misfits, Gap::Anything][random.usize(..3)]);
        let least = random.u32(1..=2);
        let most = [Some(least), Some(least), Some(least + 1), None][random.usize(..4)];
        let (values, rises, is_optional) = (random.u8(1..8), random.bool(), random.u8(..4) == 0);
        Stage { gap, inner_gap, values, rises, least, most, is_optional }
    }

    fn fits(self, event: &Event, last: Option<&Event>) -> bool {
        self.values >> event.value & 1 == 1
            && !(self.rises && last.is_some_and(|last| event.value < last.value))
    }
}

fn pattern(stages: &[Stage], within: i64) -> Pattern<Event> {
    let mut pattern = Pattern::begin("0");
    for (index, &stage) in stages.iter().enumerate() {
        let name = index.to_string();
        pattern = match stage.gap {
            _ if index == 0 => pattern,
            Gap::Nothing => pattern.next(&name),
            Gap::Misfits => pattern.followed_by(&name),
            Gap::Anything => pattern.followed_by_any(&name),
        };
        pattern = pattern.where_(move |it| stage.fits(it, None));
        if stage.rises {
            pattern = pattern.where_with(move |it, earlier| stage.fits(it, earlier.last(&name)));
        }
        pattern = match stage.most {
            Some(most) => pattern.times(stage.least..=most),
            None => pattern.times_or_more(stage.least),
        };
        pattern = match stage.inner_gap {
            Gap::Nothing => pattern.consecutive(),
            Gap::Misfits => pattern,
            Gap::Anything => pattern.allow_combinations(),
        };
        pattern = if stage.is_optional { pattern.optional() } else { pattern };
    }
    pattern.within(ticks(within))
}

/// Each event of a match, with the number of its stage.
type Found = Vec<(usize, Event)>;

/// Finds every way to go on from `taken` at `stages[index]`, which has `count` of those events.
fn search(
    stages: &[Stage],
    (index, count): (usize, u32),
    rest: &[Event],
    taken: Found,
) -> Vec<Found> {
    let Some(&stage) = stages.get(index) else { return vec![taken] };
    let mut found = Vec::new();
    if count >= stage.least || (count == 0 && stage.is_optional) {
        found = search(stages, (index + 1, 0), rest, taken.clone());
    }
    let gap = if count == 0 { stage.gap } else { stage.inner_gap };
    for (at, event) in rest.iter().enumerate().filter(|_| Some(count) != stage.most) {
        let fits = stage.fits(event, taken.last().filter(|_| count > 0).map(|it| &it.1));
        if fits {
            let longer = [&taken[..], &[(index, *event)]].concat();
            found.extend(search(stages, (index, count + 1), &rest[at + 1..], longer));
        }
        if taken.is_empty() || gap == Gap::Nothing || (fits && gap == Gap::Misfits) {
            break;
        }
    }
    found
}

fn expected(stages: &[Stage], within: i64, events: &[Event]) -> Vec<Found> {
    let mut newest = i64::MIN + DISORDER;
    let on_time = events.iter().copied().filter(|event| {
        newest = newest.max(event.time);
        event.time >= newest - DISORDER
    });
    let on_time = sorted(on_time.collect());
    let from_each_start = on_time.iter().enumerate().flat_map(|(at, first)| {
        let in_reach = |it: &Event| it.key == first.key && it.time < first.time + within;
        let rest: Vec<_> = on_time[at..].iter().copied().filter(in_reach).collect();
        search(stages, (0, 0), &rest, Vec::new())
    });
    sorted(from_each_start.filter(|found| !found.is_empty()).collect())
}

fn run_in_pieces(
    pattern: &Pattern<Event>,
    events: &[Event],
    random: &mut Rng,
) -> Outcome<Vec<Found>> {
    let (disk, mut found) = (SimDisk::new(random.u64(..)), Vec::new());
    for piece in events.chunks(random.usize(5..=events.len())).chain([&[][..]]) {
        let job = Job::new(durable(&disk, random.usize(1..=4)));
        let (input, stream) = job.volatile_input::<Event>("events");
        let timed = stream.event_time(|it| at(it.time), Watermarks::out_of_order(ticks(DISORDER)));
        let matches = timed.key_by(|it| it.key).pattern("p", pattern.clone()).matches().collect();
        let mut simulation = job.simulate(random.u64(..))?;
        for event in piece {
            input.push(*event)?;
            if random.u8(..8) == 0 {
                simulation.checkpoint()?;
            }
        }
        if piece.is_empty() {
            simulation.drain()?;
            found.extend(matches.take());
        } else {
            simulation.checkpoint()?;
            found.extend(matches.take());
            // The crash must undo all that this completes and times out.
            input.push(Event { time: 1_000, ..piece[0] })?;
            simulation.settle()?;
            disk.power_cut();
        }
    }
    let numbered = found.iter().map(|found| {
        let stages = found.stages().map(|(name, events)| (name.parse().unwrap(), events));
        stages.flat_map(|(index, events)| events.iter().map(move |it| (index, *it))).collect()
    });
    Ok(sorted(numbered.collect()))
}

#[test]
fn random_patterns_find_what_a_search_does_across_crashes_and_rescaling() -> Outcome {
    let mut total = 0;
    for seed in seeds(150) {
        let random = &mut Rng::with_seed(seed);
        let stages: Vec<_> = (0..random.u8(1..=3)).map(|_| Stage::random(random)).collect();
        let within = random.i64(1..8);
        let event = |arrival| {
            let time = arrival as i64 / 2 - 10 + random.i64(0..DISORDER + 3);
            Event { time, arrival, key: random.u8(..3), value: random.u8(..3) }
        };
        let events: Vec<_> = (0..50).map(event).collect();
        let found = run_in_pieces(&pattern(&stages, within), &events, random)?;
        assert_same(&found, &expected(&stages, within, &events), &format!("seed {seed}"));
        total += found.len();
    }
    assert!(total > 1_000, "only {total} matches");
    Ok(())
}
