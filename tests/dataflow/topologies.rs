//! Random jobs, made of parts that each leave the records and their times as they are.

use crate::feed::Feed;
use crate::rig::{Committed, at_once, echo, run_through_crashes};
use crate::support::*;
use fastrand::Rng;
use std::time::Duration;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

const RECORDS: u64 = 2000;
const RULES: u64 = 40;

/// A time, and the laps that it has yet to go in a loop.
type Lapping = (i64, u64);

/// Passes a record on if it has heard this many rules.
#[derive(Clone)]
struct AfterRules(u64);

impl BroadcastProcess<Lapping, u64> for AfterRules {
    type Shared = ValueState<u64>;
    type Output = Lapping;

    fn on_broadcast(
        &mut self,
        _: u64,
        heard: &mut Self::Shared,
        _: &mut Context<'_, (), Lapping>,
    ) -> Outcome {
        *heard.get_or_default() += 1;
        Ok(())
    }

    fn on_record(
        &mut self,
        record: Lapping,
        heard: &Self::Shared,
        cx: &mut Context<'_, (), Lapping>,
    ) -> Outcome {
        if heard.get().copied().unwrap_or(0) >= self.0 {
            cx.emit(record);
        }
        Ok(())
    }
}

struct Builder<'a> {
    job: &'a Job,
    random: Rng,
    names: usize,
    sources: u64,
    is_in_loop: bool,
    /// Whether the sources go idle, rather than end.
    is_live: bool,
}

impl Builder<'_> {
    fn name(&mut self) -> String {
        self.names += 1;
        self.names.to_string()
    }

    fn source(&mut self) -> Stream<Lapping> {
        self.sources += 1;
        let watermarks = match self.random.u8(..3) {
            0 => Watermarks::monotonic(),
            1 => Watermarks::monotonic().with_alignment("all", ticks(100)),
            _ => Watermarks::monotonic().with_idleness(Duration::MAX),
        };
        let name = self.name();
        let watermarks = if self.is_live { watermarks.with_idleness(secs(1)) } else { watermarks };
        let records = match self.random.bool() {
            _ if self.is_live => {
                let feed = Feed::new(3);
                (0..RECORDS).for_each(|time| feed.add(time as usize % 2, [time as i64]));
                self.job.source(&name, feed).map(|time| (time, 0))
            }
            true => self.job.generate(&name, RECORDS, |time| (time as i64, 0)),
            false => self.job.iter(&name, (0..RECORDS).map(|time| (time as i64, 0))),
        };
        records.event_time(|(time, _)| at(*time), watermarks)
    }

    fn requests<T: Stored + Clone>(&mut self, records: Stream<T>, most: usize) -> Stream<T> {
        let options = at_once().capacity(self.random.usize(most / 10..most));
        echo(records, &self.name(), if self.random.bool() { options.unordered() } else { options })
    }

    fn parts(&mut self, records: Stream<Lapping>, depth: u8) -> Stream<Lapping> {
        (0..self.random.u8(..=depth)).fold(records, |records, _| self.part(records, depth - 1))
    }

    fn part(&mut self, records: Stream<Lapping>, depth: u8) -> Stream<Lapping> {
        let name = self.name();
        match self.random.u8(..11) {
            0 => records.rebalance(),
            1 => records.global(),
            2 => records.rebalance().confine(Workers::count(2)),
            3 => records.key_by(|(time, laps)| (time % 7, *laps)).process_fn(
                &name,
                |record, visits: &mut ValueState<u64>, cx| {
                    *visits.get_or_default() += 1;
                    cx.emit(record);
                    Ok(())
                },
            ),
            4 => {
                let even = self.parts(records.clone().filter(|it| it.0 % 2 == 0), depth);
                even.union(self.parts(records.filter(|it| it.0 % 2 == 1), depth))
            }
            5 => self.requests(records, 500),
            6 => {
                let rules = self.job.generate(&self.name(), RULES, |rule| rule);
                let rules = match self.random.u8(..3) {
                    0 => rules,
                    1 => self.requests(rules, 20),
                    _ => rules.iterate(&self.name(), |rules| {
                        let again = rules.clone().filter_map(|rule| rule.checked_sub(1));
                        (again, rules.filter(|rule| *rule == 0))
                    }),
                };
                match self.random.bool() {
                    true => records.process_with(
                        &name,
                        rules.broadcast().load_first(),
                        AfterRules(RULES),
                    ),
                    false => records.process_with(&name, rules.broadcast(), AfterRules(0)),
                }
            }
            7 => {
                let other = self.source().map(|(time, _)| (time, time as u64 % 3));
                records.union(self.parts(other, 1))
            }
            _ if self.is_in_loop => records,
            _ => records.map(|(time, _)| (time, time as u64 % 4)).iterate(&name, |inside| {
                self.is_in_loop = true;
                let inside = self.parts(inside, depth);
                self.is_in_loop = false;
                let again = inside.clone().filter_map(|it| Some((it.0, it.1.checked_sub(1)?)));
                (again, inside.filter(|(_, laps)| *laps == 0))
            }),
        }
    }
}

/// The start of each window of 100 ticks, and how many records it lacks.
fn shortfalls(job: &Job, seed: u64, is_live: bool) -> Stream<(i64, i64)> {
    let random = Rng::with_seed(seed);
    let mut builder = Builder { job, random, names: 0, sources: 0, is_in_loop: false, is_live };
    let records = builder.source();
    let records = (0..3).fold(records, |records, _| builder.part(records, 2));
    let (counts, whole) = (records.window_all(Tumbling::of(ticks(100))), 100 * builder.sources);
    let results = counts.aggregate("counts", count()).results();
    results.map(move |it| (it.window.start.as_nanos(), whole as i64 - it.value as i64))
}

fn none_missing() -> Vec<(i64, i64)> {
    (0..RECORDS as i64).step_by(100).map(|start| (start, 0)).collect()
}

#[test]
fn every_record_comes_out_once_and_on_time_through_crashes() {
    for seed in seeds(40) {
        let build = move |job: &Job| shortfalls(job, seed, false);
        let (seen, _) = without_hanging(move || run_through_crashes(seed, |it| it, build, |_| ()));
        assert_eq!(sorted(seen), none_missing(), "seed {seed}");
    }
}

#[test]
fn at_least_once_no_record_is_missing() {
    for seed in seeds(20) {
        let build = move |job: &Job| shortfalls(job, seed, false);
        let (mut seen, _) = without_hanging(move || {
            run_through_crashes(seed, Config::at_least_once, build, |_| ())
        });
        seen.retain(|(_, missing)| *missing <= 0);
        let mut seen = sorted(seen.into_iter().map(|(start, _)| (start, 0)).collect());
        seen.dedup();
        assert_eq!(seen, none_missing(), "seed {seed}");
    }
}

#[test]
fn on_threads_a_job_can_stop_at_any_moment_and_run_again_once_finished() {
    for seed in seeds(15) {
        let seen = without_hanging(move || {
            let (disk, committed) = (SimDisk::new(seed), Committed::new());
            for run in 0..4 {
                let job = Job::new(durable(&disk, 1 + (seed as usize + run) % 3));
                committed.gather(shortfalls(&job, seed, false));
                let running = job.start().unwrap();
                // It fails if the job has just ended.
                (0..run).for_each(|_| _ = running.checkpoint());
                if run < 2 { running.stop() } else { running.wait() }.unwrap();
            }
            committed.take()
        });
        assert_eq!(sorted(seen), none_missing(), "seed {seed}");
    }
}

#[test]
fn once_the_sources_are_idle_all_windows_but_the_last_close_and_the_job_rests() {
    for seed in seeds(40) {
        let (disk, clock, committed) = (SimDisk::new(seed), SimClock::default(), Committed::new());
        let random = &mut Rng::with_seed(seed);
        for run in 0..3 {
            let job = Job::new(durable(&disk, random.usize(1..=4)).clock(clock.clone()));
            committed.gather(shortfalls(&job, seed, true));
            let mut simulation = job.simulate(seed).unwrap();
            for _ in 0..random.usize(..100) {
                clock.advance(millis(random.u64(..300)));
                simulation.step().unwrap();
            }
            if run == 2 {
                for _ in 0..3 {
                    clock.advance(secs(2));
                    simulation.settle().unwrap();
                }
                simulation.checkpoint().unwrap();
                assert_eq!(sorted(committed.take()), none_missing()[..19], "seed {seed}");
                simulation.drain().unwrap();
            }
            disk.power_cut();
        }
        assert_eq!(committed.take(), none_missing()[19..], "seed {seed}");
    }
}
