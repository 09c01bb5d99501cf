//! The story of one seed: a service pushes into run after run, through faults, and then drains.

use super::job::{Executor, Shape};
use super::model::*;
use crate::ledger::Ledger;
use crate::seeds::Coverage;
use crate::support::{assert_same, at, durable, sorted, without_hanging};
use fastrand::Rng;
use std::sync::Arc;
use swiftrill::testing::{SimClock, SimDisk, Simulation};
use swiftrill::*;
use swiftrill_state::Archive;

const FAILED_START: &str = "a failed start";
const FAILED_REPLAY: &str = "a failure in a replay";
const CRASHED_REPLAY: &str = "a crash in a replay";
const FAILED_RUN: &str = "a failure while ready";
const POWER_CUT: &str = "a power cut";
const REWIND: &str = "a rewind";
const STOP: &str = "a stop";
const LOST: &str = "an unconfirmed push that was lost";
const KEPT: &str = "an unconfirmed push that survived";
pub const FAULTS: [&str; 9] =
    [FAILED_START, FAILED_REPLAY, CRASHED_REPLAY, FAILED_RUN, POWER_CUT, REWIND, STOP, LOST, KEPT];

/// Panics if the seed finds a fault. If it `is_told`, it prints what happens.
pub fn check_seed(seed: u64, is_told: bool) -> Coverage {
    without_hanging(move || {
        let mut random = Rng::with_seed(!seed);
        let shape = Shape::of(seed, &mut random);
        let (ledger, coverage, clock, service) = Default::default();
        let disk = SimDisk::new(seed);
        let mut world =
            World { shape, random, disk, clock, ledger, service, rewind: None, is_told, coverage };
        world.run_to_end();
        world.check_output(seed);
        world.coverage
    })
}

/// What the pushing side knows.
#[derive(Default)]
struct Service {
    /// By the journal's numbers. The end of it may have been lost.
    accepted: Vec<Push>,
    /// So many are promised to last, by a ticket or by a start that has found them.
    confirmed: usize,
    /// Every event but a stale one is later than all before it.
    time: i64,
    now_ms: u64,
    ids: u32,
}

/// All that outlives a run of the job.
struct World {
    shape: Shape,
    random: Rng,
    disk: SimDisk,
    clock: SimClock,
    ledger: Ledger,
    service: Service,
    /// The last one, and how many there have been.
    rewind: Option<(Start, u64)>,
    is_told: bool,
    coverage: Coverage,
}

/// One run's inputs, and what they have accepted.
struct Pushing {
    inputs: [Input<Event>; 3],
    accepted: Vec<(Push, Ticket)>,
}

impl World {
    fn note(&mut self, what: &'static str) {
        self.coverage.note(what);
        self.tell(what);
    }

    fn tell(&self, what: impl std::fmt::Debug) {
        if self.is_told {
            println!("after {} disk calls: {what:?}", self.disk.calls());
        }
    }

    fn run_to_end(&mut self) {
        self.tell(self.shape);
        for _ in 0..self.random.u8(2..12) {
            if let Err(error) = self.run(true) {
                self.tell(&error);
                let planned = ["simulated disk failure", "it is away", "has died there twice"];
                assert!(planned.iter().any(|it| error.to_string().contains(it)), "{error}");
            }
            self.disk.fail_after(u64::MAX);
            self.ledger.fail_commit_after(None);
            // Otherwise only the process died, and what it had not synced is still there.
            if self.random.bool() {
                self.note(POWER_CUT);
                self.disk.power_cut();
            }
            if self.random.u8(..10) == 0 {
                self.plan_rewind();
            }
        }
        // Two crashes at one event are taken for that event's fault, once.
        let is_blamed = |error: &Error| error.to_string().contains("has died there twice");
        let last =
            self.run(false).or_else(|it| if is_blamed(&it) { self.run(false) } else { Err(it) });
        last.unwrap();
    }

    fn plan_rewind(&mut self) {
        let mut retained = durable(&self.disk, 1).checkpoints().unwrap_or_default();
        // The newest may not have been synced yet.
        retained.pop();
        if let Some(checkpoint) = self.random.choice(retained) {
            let era = self.era() + 1;
            self.rewind = Some((Start::checkpoint(checkpoint.id).attempt(era), era));
            self.note(REWIND);
            self.tell(checkpoint);
        }
    }

    fn era(&self) -> u64 {
        self.rewind.as_ref().map_or(0, |(_, era)| *era)
    }

    /// A rewind repeats output. Nothing else does.
    fn check_output(&self, seed: u64) {
        let committed = self.ledger.committed();
        assert_eq!(committed.windows(2).find(|pair| pair[0] == pair[1]), None, "seed {seed}");
        let lines = committed.iter().map(|line| line.split_once(' ').unwrap().1.to_owned());
        let mut lines = sorted(lines.collect());
        lines.dedup();
        let expected = expected_lines(&self.service.accepted, self.shape.horizon_ms);
        assert_same(&lines, &expected, &format!("seed {seed}"));
    }

    fn config(&mut self) -> Config {
        let World { disk, clock, random, .. } = self;
        let config = durable(disk, random.usize(1..=4)).clock(clock.clone());
        let config = config.checkpoint_every(millis(1 << random.u8(..6)));
        let config = config.retain(Retention::default().count(random.usize(2..6)));
        let config = if random.bool() { config.compact_eagerly() } else { config };
        self.rewind.iter().fold(config, |config, (start, _)| config.start_from(start.clone()))
    }

    /// How many entries the journal has. It must reach as far as was promised.
    fn journal_end(&self) -> usize {
        let archive = Archive::new(Arc::new(self.disk.clone()), "state".as_ref());
        archive.journal(self.service.confirmed as u64).unwrap().end() as usize
    }

    fn plan_faults(&mut self) {
        let random = &mut self.random;
        if random.u8(..3) > 0 {
            let first = if random.bool() { random.u64(..50) } else { random.u64(..200) };
            // A disk that works again at once shows up an error that was swallowed.
            self.disk.fail_calls(first..if random.bool() { first + 1 } else { u64::MAX });
        }
        let commits = random.u32(..4);
        self.ledger.fail_commit_after((random.u8(..6) == 0).then_some(commits));
    }

    /// One run. If it `is_troubled`, it soon fails, crashes or is stopped.
    fn run(&mut self, is_troubled: bool) -> Result<(), Error> {
        let survivors = self.journal_end();
        self.tell(("a start, with entries", survivors));
        if is_troubled {
            self.plan_faults();
        }
        let (job, executor) = (Job::new(self.config()), Executor::default());
        let inputs = self.shape.build(&job, self.era(), &self.ledger, &executor);
        let (mut pushing, status) = (Pushing { inputs, accepted: Vec::new() }, job.status());
        if self.random.u8(..4) == 0 {
            (0..2).for_each(|_| self.push(&mut pushing));
        }
        let seed = self.random.u64(..);
        let simulation = job.simulate(seed).inspect_err(|_| self.note(FAILED_START))?;
        if survivors < self.service.accepted.len() {
            self.note(LOST);
        }
        if survivors > self.service.confirmed {
            self.note(KEPT);
        }
        assert!(survivors <= self.service.accepted.len(), "the journal has made entries up");
        self.service.accepted.truncate(survivors);

        let outcome = self.live(simulation, &status, &mut pushing, &executor, is_troubled);
        let durable = pushing.accepted.iter().rposition(|(_, ticket)| ticket.is_durable());
        self.service.confirmed = survivors + durable.map_or(0, |last| last + 1);
        self.service.accepted.extend(pushing.accepted.iter().map(|(push, _)| push));
        if outcome? {
            assert_eq!(self.service.confirmed, self.service.accepted.len(), "a stop confirms all");
        }
        Ok(())
    }

    /// Says whether the run has ended well, and not by a crash.
    fn live(
        &mut self,
        mut simulation: Simulation,
        status: &StatusWatch,
        pushing: &mut Pushing,
        executor: &Executor,
        is_troubled: bool,
    ) -> Result<bool, Error> {
        let is_replaying = || matches!(status.get(), Status::Replaying);
        let [push_pace, clock_pace, answer_pace] = [12, 40, 6].map(|most| self.random.u8(1..most));
        for _ in 0..self.random.u32(..400) {
            if self.random.u8(..push_pace) == 0 {
                self.push(pushing);
            }
            if self.random.u8(..clock_pace) == 0 {
                self.clock.advance(millis(1));
                self.service.now_ms += 1;
            }
            if self.random.u8(..answer_pace) == 0 {
                executor.answer_one(&mut self.random);
            }
            let failure = if is_replaying() { FAILED_REPLAY } else { FAILED_RUN };
            simulation.step().inspect_err(|_| self.note(failure))?;
        }
        if is_troubled && self.random.u8(..5) > 0 {
            if is_replaying() {
                self.note(CRASHED_REPLAY);
            }
            return Ok(false);
        }
        executor.answer_all_from_now_on();
        self.note(if is_troubled { STOP } else { "a drain" });
        if is_troubled { simulation.stop() } else { simulation.drain() }.map(|_| true)
    }

    fn push(&mut self, Pushing { inputs, accepted }: &mut Pushing) {
        let World { random, service, .. } = self;
        (service.time, service.ids) = (service.time + 1, service.ids + 1);
        let (id, key, time) = (service.ids, random.u8(..5), service.time);
        let event = Event { id, key, time, kind: Kind::Payment };
        let (input, content) = match random.u8(..12) {
            0 | 1 => (self.shape.rules_input, Ok(Event { kind: Kind::Rule, ..event })),
            2 | 3 => (random.usize(..2), Err(time)),
            4 => (
                FIRST,
                Ok(Event { time: (time - random.i64(0..25)).max(0), kind: Kind::Stale, ..event }),
            ),
            // A retry, whose first attempt may have counted, been lost or been refused.
            5 | 6 => (FIRST, Ok(Event { id: id.saturating_sub(random.u32(..30)), ..event })),
            _ => (random.usize(..2), Ok(event)),
        };
        let ticket = match content {
            Ok(event) => inputs[input].try_push(event).ok(),
            Err(watermark) => inputs[input].push_watermark(at(watermark)).ok(),
        };
        let push = Push { input, arrived_ms: service.now_ms, content };
        ticket.iter().for_each(|_| self.tell(push));
        accepted.extend(ticket.map(|ticket| (push, ticket)));
    }
}
