//! A simulated job with its clock, and a way to run one through crashes.

use crate::support::*;
use fastrand::Rng;
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::time::Duration;
use swiftrill::testing::{SimClock, SimDisk, Simulation};
use swiftrill::{AsyncIo, Config, Host, Input, Job, Report, Sink, Stored, Stream, Task, Writer};

pub struct Rig {
    pub clock: SimClock,
    pub simulation: Simulation,
}

impl Rig {
    pub fn new<R>(config: Config, build: impl FnOnce(&Job) -> R) -> (Rig, R) {
        Rig::on(&SimClock::default(), config, build)
    }

    pub fn on<R>(clock: &SimClock, config: Config, build: impl FnOnce(&Job) -> R) -> (Rig, R) {
        let job = Job::new(config.clock(clock.clone()));
        let built = build(&job);
        let mut rig = Rig { clock: clock.clone(), simulation: job.simulate(0).unwrap() };
        rig.settle();
        (rig, built)
    }

    pub fn settle(&mut self) {
        self.simulation.settle().unwrap();
    }

    pub fn push<T>(&mut self, input: &Input<T>, records: impl IntoIterator<Item = T>) {
        records.into_iter().for_each(|record| _ = input.try_push(record).unwrap());
        self.settle();
    }

    pub fn wait(&mut self, duration: Duration) {
        self.clock.advance(duration);
        self.settle();
    }
}

/// A sink that shows what has been committed.
pub struct Committed<T>(Arc<Mutex<Vec<T>>>);

impl<T: Stored> Committed<T> {
    pub fn new() -> Self {
        Committed(Arc::default())
    }

    pub fn gather(&self, stream: Stream<T>) {
        stream.sink("committed", Committed(Arc::clone(&self.0)));
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub struct Buffer<T>(Vec<T>);

/// A simulation commits in the step in which it stores the checkpoint, so nothing is ever pending.
impl<T: Stored> Sink<T> for Committed<T> {
    type Writer = Buffer<T>;
    type Receipt = Vec<T>;

    fn recover(&mut self, _: Vec<Vec<T>>, _: &Host) -> Outcome {
        Ok(())
    }

    fn open(&mut self, _: &Host) -> Outcome<Buffer<T>> {
        Ok(Buffer(Vec::new()))
    }

    fn prepare(&mut self, output: Vec<T>) -> Outcome<Vec<T>> {
        Ok(output)
    }

    fn commit(&mut self, receipt: Vec<T>) -> Outcome {
        self.0.lock().unwrap().extend(receipt);
        Ok(())
    }
}

impl<T: Send + 'static> Writer<T> for Buffer<T> {
    type Output = Vec<T>;

    fn write(&mut self, record: T) -> Outcome {
        self.0.push(record);
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Outcome<Option<Vec<T>>> {
        Ok(Some(std::mem::take(&mut self.0)).filter(|output| !output.is_empty()))
    }
}

/// Runs a job on bounded input to its end. Its first few runs, each on some number of workers, take
/// a checkpoint or two and then crash or stop. `between_steps` can play the world outside.
pub fn run_through_crashes<U: Stored>(
    seed: u64,
    configure: impl Fn(Config) -> Config,
    build: impl Fn(&Job) -> Stream<U>,
    mut between_steps: impl FnMut(&mut Rng),
) -> (Vec<U>, Report) {
    let (disk, committed, random) =
        (SimDisk::new(seed), Committed::new(), &mut Rng::with_seed(seed));
    for run in 0.. {
        let job = Job::new(configure(durable(&disk, random.usize(1..=4))));
        committed.gather(build(&job));
        let mut simulation = job.simulate(random.u64(..)).unwrap();
        let steps = if run < 4 { random.usize(..60) } else { 10_000_000 };
        for _ in 0..steps {
            if let Some(report) = simulation.report() {
                return (committed.take(), report);
            }
            between_steps(random);
            simulation.step().unwrap();
            if run < 4 && random.u8(..16) == 0 {
                // It fails if the job has just ended.
                let _ = simulation.checkpoint();
            }
        }
        assert!(run < 4, "the job does not end, with seed {seed}");
        if random.u8(..3) == 0 {
            simulation.stop().unwrap();
        }
        disk.power_cut();
    }
    unreachable!()
}

pub fn crashing<U: Stored>(seed: u64, build: impl Fn(&Job) -> Stream<U>) -> Vec<U> {
    run_through_crashes(seed, |config| config, build, |_| ()).0
}

/// Runs each request on the worker, so one that never waits is answered by the next step.
pub fn at_once() -> AsyncIo {
    let run = |mut task: Task| task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    AsyncIo::new(run, Duration::MAX)
}

pub fn echo<T: Stored + Clone>(requests: Stream<T>, name: &str, options: AsyncIo) -> Stream<T> {
    let outcomes = requests.map_async(name, options, |record| ready(Outcome::Ok(record)));
    outcomes.map(|outcome| outcome.unwrap())
}
