//! Random jobs whose results are determined, recorded under random schedules, crashes and rescaling.

use crate::event::{Event, MAX_DELAY};
use crate::numbers::Numbers;
use crate::rig::{Book, Rig};
use crate::stages::{Events, IN_ANY_ORDER, IN_KEY_ORDER, ON_ONE_PARTITION, Site, Stage};
use crate::support::{Outcome, at, seeds, ticks};
use fastrand::Rng;
use swiftrill::offline::{Backtest, Datum, Select, StateDir};
use swiftrill::*;

const COUNT: u64 = 700;

/// How many expired entries these still hold depends on the steps in which the watermark has moved.
const LAZY: [&str; 2] = ["interval join", "as-of join"];

type Line = (u16, u64);

/// Whether its job has one partition with late events, into stages that mind their order. The others
/// have no late events, and stages in a row.
fn is_unruly(seed: u64) -> bool {
    seed.is_multiple_of(2)
}

/// The job of a seed, and its input if it has one.
fn build(job: &Job, seed: u64, book: &Book<Line>) -> Option<Input<u64>> {
    let mut random = Rng::with_seed(seed);
    let (is_unruly, mut input) = (is_unruly(seed), None);
    let partitions = if is_unruly { 1 } else { random.u64(1..4) };
    let numbers = match random.u8(..4) {
        0 | 1 => {
            let (handle, numbers) = job.input("numbers");
            input = Some(handle);
            numbers
        }
        2 if is_unruly => job.iter("numbers", 0..COUNT),
        2 => job.generate("numbers", COUNT, |number| number),
        _ => {
            let per_read = random.u64(1..20);
            job.source("numbers", Numbers { count: COUNT, partitions, per_read, ends: true })
        }
    };
    let (keys, delay) = (random.u16(3..40), if is_unruly { 3 } else { MAX_DELAY + 2 });
    let events = numbers.map(move |number| Event::numbered(number, keys, seed));
    let events = events.event_time(|it| at(it.time), Watermarks::out_of_order(ticks(delay)));

    let mut added = 0;
    let mut add = |stages: &[Stage], events: Events| {
        // A checkpoint may cut through a loop anywhere.
        let stages = Vec::from_iter(stages.iter().filter(|stage| stage.0 != "loop"));
        let (kind, stage) = stages[random.usize(..stages.len())];
        added += 1;
        let (name, follows_source) = (format!("{kind} {added}"), is_unruly || added == 1);
        stage(events, &mut Site { job, name, random: random.fork(), follows_source })
    };
    let results = if is_unruly {
        add(ON_ONE_PARTITION, events.clone()).union(add(IN_KEY_ORDER, events))
    } else {
        let first = add(IN_ANY_ORDER, events);
        add(IN_ANY_ORDER, first)
    };
    let total = job.accumulator("total", sum(|value: &u64| *value));
    let lines = results.map(move |event| {
        total.add(event.value);
        (event.key, event.value)
    });
    lines.sink("lines", book.clone());
    input
}

/// Each checkpoint, and how much output it had committed. The last is finished.
fn record(rig: &Rig, seed: u64, book: &Book<Line>, random: &mut Rng) -> Vec<(u64, usize)> {
    let (mut checkpoints, mut next) = (Vec::new(), 0);
    let length = || book.committed().map_or(0, |lines| lines.len());
    loop {
        let job = Job::new(rig.config.clone().workers(random.usize(1..5)));
        let input = build(&job, seed, book);
        let mut simulation = job.simulate(random.u64(..)).unwrap();
        if input.is_some() && checkpoints.is_empty() {
            // The journal is kept from the oldest checkpoint on.
            checkpoints.push((simulation.checkpoint().unwrap(), 0));
        }
        while random.u8(..5) > 0 && simulation.report().is_none() {
            for _ in 0..random.u8(..12) {
                rig.clock.advance(ticks(random.i64(0..2_000_000)));
                if let Some(input) = &input {
                    let end = COUNT.min(next + random.u64(..40));
                    let ticket = input.push_all(Vec::from_iter(next..end)).unwrap();
                    next = end;
                    if random.u8(..8) == 0 {
                        simulation.block_on(ticket).unwrap().unwrap();
                    }
                }
                simulation.step().unwrap();
            }
            checkpoints.extend(simulation.checkpoint().ok().map(|id| (id, length())));
        }
        if simulation.report().is_some() || checkpoints.len() > 8 {
            checkpoints.push((simulation.drain().unwrap().last_checkpoint.unwrap(), length()));
            return checkpoints;
        }
        // The crash comes with events that only the journal has.
        if let Some(input) = input.filter(|_| next < COUNT) {
            simulation.block_on(input.push(next).unwrap()).unwrap().unwrap();
            next += 1;
        }
        if simulation.report().is_some() {
            return checkpoints;
        }
    }
}

fn sorted<T: Ord>(mut lines: Vec<T>) -> Vec<T> {
    lines.sort_unstable();
    lines
}

fn bag(list: Option<Datum<'_>>) -> Outcome<Vec<String>> {
    let items: Vec<serde_json::Value> = serde_json::from_str(&list.ok_or("no entry")?.to_string())?;
    Ok(sorted(items.iter().map(ToString::to_string).collect()))
}

#[test]
fn a_determined_job_reaches_the_same_state_and_output_with_any_workers() {
    for seed in seeds(40) {
        let (rig, book, mut random) = (Rig::new(), Book::new(), Rng::with_seed(!seed));
        let checkpoints = record(&rig, seed, &book, &mut random);
        let committed = book.committed().unwrap();
        for _ in 0..3 {
            let last = random.usize(..checkpoints.len());
            let (to, end) = checkpoints[last];
            let from = random.usize(..=last).checked_sub(1).map(|first| checkpoints[first]);
            let from = from.filter(|(id, _)| *id < to);
            let mut rerun = rig.with(|it| it.workers(random.usize(1..6))).rerun().to(to);
            if let Some((id, _)) = from {
                rerun = rerun.from(id);
            }
            let (lines, unopened) = (rerun.collect::<Line>("lines"), Book::new());
            let story = format!("seed {seed}, from {from:?} to {to}");
            let (comparison, _) = rerun.run(|job| build(job, seed, &unopened)).expect(&story);
            // Where streams have met, records wait in the order in which they happened to come.
            let checked = comparison.differences(&Select::all(), |change| {
                if LAZY.iter().any(|stage| change.state.name().starts_with(stage)) {
                    return Ok(());
                }
                assert!(!is_unruly(seed), "{story}: {change}");
                assert_eq!(bag(change.old)?, bag(change.new)?, "{story}: {change}");
                Ok(())
            });
            checked.expect(&story);
            let expected = committed[from.map_or(0, |(_, start)| start)..end].to_vec();
            assert_eq!(sorted(lines.take()), sorted(expected), "{story}");
            assert_eq!(unopened.committed(), None);
        }
    }
}

#[test]
fn a_backtest_over_the_journal_gives_the_live_output_in_the_same_order_every_time() {
    let mut tried = 0;
    for seed in seeds(16) {
        let (rig, book, mut random) = (Rig::new(), Book::new(), Rng::with_seed(!seed));
        if build(&Job::new(Config::new()), seed, &book).is_none() {
            continue;
        }
        record(&rig, seed, &book, &mut random);
        let (dir, workers) = (StateDir::on(rig.disk.clone(), "state").unwrap(), random.usize(1..5));
        let [first, second] = [(); 2].map(|()| {
            let backtest = Backtest::new(rig.config.clone().workers(workers)).journal(&dir);
            let lines = backtest.collect::<Line>("lines");
            backtest.run(|job| build(job, seed, &Book::new())).unwrap();
            lines.take()
        });
        assert_eq!(first, second, "seed {seed}");
        assert_eq!(sorted(first), sorted(book.committed().unwrap()), "seed {seed}");
        tried += 1;
    }
    assert!(tried > 0);
}
