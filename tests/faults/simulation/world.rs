//! The story of one seed: a job is run again and again, through faults, until it finishes.

use super::event::digest;
use super::jobs::{ACCUMULATOR, random_job};
use crate::ledger::Ledger;
use crate::seeds::Coverage;
use crate::stored_files::StoredFiles;
use crate::support::{assert_same, durable, volatile};
use fastrand::Rng;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{Config, Error, ErrorKind, Report, Retention, millis};

/// One seed in so many is told again with a failure at each of its disk calls in turn.
const SWEPT_ONE_IN: u64 = 1_000;
/// A run with no faults that takes more steps than this hangs.
const MAX_STEPS: u32 = 200_000;

const FAILED_START: &str = "a disk failure during recovery";
const FAILED_RUN: &str = "a disk failure while running";
const FAILED_COMMIT: &str = "a crash between a checkpoint and its commit";
const POWER_CUT: &str = "a power cut";
const RESUMED: &str = "a finish from a checkpoint in mid-input";
const SWEPT: &str = "a call failed in a sweep";
pub const FAULTS: [&str; 6] = [FAILED_START, FAILED_RUN, FAILED_COMMIT, POWER_CUT, RESUMED, SWEPT];

/// The settings of one run. Nothing that is chosen here may change the output.
fn config(disk: &SimDisk, clock: &SimClock, random: &mut Rng) -> Config {
    let config =
        durable(disk, random.usize(1..=4)).clock(clock.clone()).checkpoint_every(millis(1));
    let config = config.retain(Retention::default().count(random.usize(2..5)));
    // So small that some keys spill, or all of them.
    let config = if random.bool() { config.memory_budget(1 << random.u8(10..18)) } else { config };
    if random.bool() { config.compact_eagerly() } else { config }
}

/// Panics if the seed finds a fault. If it `is_told`, it prints what happens.
pub fn check_seed(seed: u64, is_told: bool) -> Coverage {
    let (ledger, mut coverage) = (Ledger::default(), Coverage::default());
    let (job, stages) = random_job(seed, volatile(1), &ledger);
    if is_told {
        println!("stages: {stages:?}");
    }
    stages.into_iter().for_each(|stage| coverage.note(stage));
    let faultless = job.simulate(0).unwrap().wait().unwrap();
    let expected = ledger.committed();

    let mut check = |swept_call: Option<u64>| {
        let mut world = World::new(seed, swept_call, is_told);
        swept_call.inspect(|_| world.note(SWEPT));
        let report = world.run_to_end();
        let context = format!("seed {seed} and swept call {swept_call:?}");
        assert_same(&world.ledger.committed(), &expected, &context);
        let totals =
            |it: &Report| (it.records_read, it.late_records, it.accumulator::<u64>(ACCUMULATOR));
        assert_eq!(totals(&report), totals(&faultless), "with {context}");
        world.coverage.trace = world.disk.trace();
        coverage.add(world.coverage);
        world.disk.calls()
    };
    let calls = check(None);
    if seed.is_multiple_of(SWEPT_ONE_IN) {
        (0..calls).for_each(|call| _ = check(Some(call)));
    }
    coverage
}

/// All that outlives a run of the job.
struct World {
    seed: u64,
    random: Rng,
    disk: SimDisk,
    clock: SimClock,
    ledger: Ledger,
    /// A call that fails besides those that the seed picks, counted over all runs.
    swept_call: Option<u64>,
    is_told: bool,
    coverage: Coverage,
}

impl World {
    fn new(seed: u64, swept_call: Option<u64>, is_told: bool) -> Self {
        let (random, disk) = (Rng::with_seed(digest(seed)), SimDisk::new(seed));
        let (clock, ledger, coverage) = Default::default();
        World { seed, random, disk, clock, ledger, swept_call, is_told, coverage }
    }

    fn note(&mut self, what: &'static str) {
        self.coverage.note(what);
        self.tell(what);
    }

    fn tell(&self, what: impl std::fmt::Display) {
        if self.is_told {
            println!("after {} disk calls: {what}", self.disk.calls());
        }
    }

    fn run_to_end(&mut self) -> Report {
        let mut troubled_runs = self.random.u8(2..8);
        loop {
            let is_troubled = troubled_runs > 0;
            troubled_runs = troubled_runs.saturating_sub(1);
            match self.run(is_troubled) {
                // A job that has finished must stay so, through whatever comes after.
                Ok(Some(report)) if report.finished && (!is_troubled || self.random.bool()) => {
                    return report;
                }
                Ok(_) => assert!(is_troubled, "seed {} hangs", self.seed),
                Err(error) => self.expect(&error, is_troubled),
            }
            self.disk.fail_after(u64::MAX);
            // Otherwise only the process died, and what it had not synced is still there.
            if self.random.u8(..3) > 0 {
                self.note(POWER_CUT);
                self.disk.power_cut();
                self.check_oldest_checkpoint();
            }
        }
    }

    /// The only errors are those that were put in.
    fn expect(&mut self, error: &Error, is_troubled: bool) {
        self.tell(error);
        let message = error.to_string();
        let is_planned = match error.kind() {
            ErrorKind::Storage => message.contains("simulated disk failure"),
            _ => message == "sink `ledger` failed: it is away",
        };
        assert!(is_planned && (is_troubled || self.swept_call.is_some()), "{error}");
        if error.kind() == ErrorKind::Operator {
            self.note(FAILED_COMMIT);
        }
    }

    fn plan_faults(&mut self, is_troubled: bool) {
        let random = &mut self.random;
        let call = if random.bool() { random.u64(..25) } else { random.u64(..70) };
        let call = (is_troubled && random.u8(..3) > 0).then_some(call);
        let swept = self.swept_call.and_then(|swept| swept.checked_sub(self.disk.calls()));
        // A disk that works again at once shows up an error that was swallowed.
        let length = if random.bool() { 1 } else { u64::MAX };
        if let Some(first) = call.into_iter().chain(swept).min() {
            self.disk.fail_calls(first..first.saturating_add(length));
        }
        let commits = random.u32(..4);
        self.ledger.fail_commit_after((is_troubled && random.u8(..4) == 0).then_some(commits));
    }

    /// One run. If it `is_troubled`, it soon fails, crashes or is stopped.
    fn run(&mut self, is_troubled: bool) -> Result<Option<Report>, Error> {
        self.tell("a start");
        self.plan_faults(is_troubled);
        let config = config(&self.disk, &self.clock, &mut self.random);
        let (job, _) = random_job(self.seed, config, &self.ledger);
        let started = job.simulate(self.random.u64(..));
        let mut simulation = started.inspect_err(|error| self.note_storage(error, FAILED_START))?;
        let steps = if is_troubled { self.random.u32(..120) } else { MAX_STEPS };
        let pace = if is_troubled { self.random.u8(1..20) } else { self.random.u8(10..60) };
        for _ in 0..steps {
            if self.random.u8(..pace) == 0 {
                self.clock.advance(millis(1));
            }
            simulation.step().inspect_err(|error| self.note_storage(error, FAILED_RUN))?;
            if let Some(report) = simulation.report() {
                if report.restored.is_some() && report.checkpoints > 0 {
                    self.note(RESUMED);
                }
                return Ok(Some(report));
            }
        }
        if is_troubled && self.random.u8(..6) == 0 {
            self.tell("a stop");
            return simulation.stop().map(Some);
        }
        Ok(None)
    }

    fn note_storage(&mut self, error: &Error, what: &'static str) {
        if error.kind() == ErrorKind::Storage {
            self.note(what);
        }
    }

    /// Every checkpoint in the directory is whole, and not only the newest that a restart reads.
    fn check_oldest_checkpoint(&mut self) {
        if self.random.u8(..4) > 0 {
            return;
        }
        let mut files = StoredFiles::read(&self.disk);
        let manifests = files.with_extension("manifest");
        let Some((_, newer @ [_, ..])) = manifests.split_first() else { return };
        files
            .0
            .retain(|path, _| !newer.contains(path) && !path.to_string_lossy().contains("newest-"));
        let (job, _) = random_job(self.seed, durable(&files.to_disk(), 1), &Ledger::default());
        // Its receipts mean nothing to a new ledger.
        if let Some(error) = job.simulate(0).err().filter(|it| it.kind() != ErrorKind::Operator) {
            panic!("the oldest checkpoint is not whole: {error}");
        }
    }
}
