//! A recorded run, and a sink that tells what was done to it.

use crate::support::Outcome;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use swiftrill::offline::Rerun;
use swiftrill::testing::{SimClock, SimDisk, Simulation};
use swiftrill::*;

#[derive(Clone)]
pub struct Rig {
    pub disk: SimDisk,
    pub clock: SimClock,
    pub config: Config,
}

impl Rig {
    /// It takes only the checkpoints that are asked for, and keeps them all.
    pub fn new() -> Self {
        let (disk, clock) = (SimDisk::new(1), SimClock::default());
        let config = Config::new().state_dir("state").disk(disk.clone()).clock(clock.clone());
        let config = config
            .checkpoint_every(hours(1 << 20))
            .retain(Retention::default().age(hours(1 << 20)));
        Rig { disk, clock, config }
    }

    pub fn with(&self, change: impl FnOnce(Config) -> Config) -> Self {
        Rig { config: change(self.config.clone()), ..self.clone() }
    }

    pub fn start<R>(&self, build: impl FnOnce(&Job) -> R) -> (Simulation, R) {
        let job = Job::new(self.config.clone());
        let handles = build(&job);
        (job.simulate(0).unwrap(), handles)
    }

    /// One run of a job with an input, with a checkpoint after each batch.
    pub fn record<T: Clone + Send + 'static>(
        &self,
        build: impl FnOnce(&Job) -> Input<T>,
        batches: &[&[T]],
    ) -> Vec<u64> {
        let (mut simulation, input) = self.start(build);
        let push = |batch: &&[T]| {
            assert!(input.push_all(batch.to_vec()).is_ok());
            simulation.checkpoint().unwrap()
        };
        batches.iter().map(push).collect()
    }

    pub fn rerun(&self) -> Rerun {
        Rerun::new(self.config.clone())
    }
}

/// Sums the numbers by their last digit.
pub fn sum_up(numbers: Stream<u64>) -> Stream<(u64, u64)> {
    numbers.key_by(|number| number % 10).sum("sums", |number| *number)
}

pub fn summing(job: &Job) -> Input<u64> {
    let (input, numbers) = job.input("numbers");
    sum_up(numbers).for_each(drop);
    input
}

#[track_caller]
pub fn is_equal<R>(rerun: Rerun, build: impl FnOnce(&Job) -> R) -> R {
    let (comparison, handles) = rerun.run(build).unwrap();
    assert!(comparison.is_equal(), "{comparison}");
    handles
}

#[track_caller]
pub fn fails<T>(outcome: Result<T, Error>, kind: ErrorKind, expected: &str) {
    let error = outcome.err().expect("it should fail");
    assert!(error.kind() == kind && error.to_string().contains(expected), "{error}");
}

/// What has been committed to it, or nothing before it is opened.
#[derive(Clone)]
pub struct Book<T>(pub Arc<Mutex<Option<Vec<T>>>>);

pub struct Page<T>(Vec<T>);

impl<T: Clone> Book<T> {
    pub fn new() -> Self {
        Book(Arc::default())
    }

    pub fn committed(&self) -> Option<Vec<T>> {
        self.0.lock().unwrap().clone()
    }
}

/// A simulation commits in the step that makes the checkpoint, so a crash leaves nothing pending.
impl<T: Stored + Debug> Sink<T> for Book<T> {
    type Writer = Page<T>;
    type Receipt = Vec<T>;

    fn recover(&mut self, _: Vec<Vec<T>>, _: &Host) -> Outcome<()> {
        self.commit(Vec::new())
    }

    fn open(&mut self, _: &Host) -> Outcome<Page<T>> {
        self.commit(Vec::new()).map(|()| Page(Vec::new()))
    }

    fn prepare(&mut self, records: Vec<T>) -> Outcome<Vec<T>> {
        Ok(records)
    }

    fn commit(&mut self, records: Vec<T>) -> Outcome<()> {
        self.0.lock().unwrap().get_or_insert_default().extend(records);
        Ok(())
    }
}

impl<T: Send + 'static> Writer<T> for Page<T> {
    type Output = Vec<T>;

    fn write(&mut self, record: T) -> Outcome<()> {
        self.0.push(record);
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Outcome<Option<Vec<T>>> {
        Ok(Some(std::mem::take(&mut self.0)).filter(|it| !it.is_empty()))
    }
}
