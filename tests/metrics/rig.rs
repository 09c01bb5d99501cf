//! A simulated job, and a sink and a source that a test controls.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use swiftrill::metrics::{Diagnosis, Fault, Figures, Metrics};
use swiftrill::testing::{SimClock, Simulation};
use swiftrill::{
    BoxError, Config, Emitter, Host, Job, ReadStatus, Reader, Sink, Source, Timestamp, Writer, secs,
};

pub type Outcome<T = ()> = Result<T, BoxError>;

pub fn job(config: Config) -> (Job, SimClock) {
    let clock = SimClock::default();
    // Events are dated from 1970 on, and must not be in the future.
    clock.advance(secs(1_000_000));
    (Job::new(config.clock(clock.clone())), clock)
}

pub fn at(second: &i64) -> Timestamp {
    Timestamp::from_secs(*second)
}

/// A function that takes this long.
pub fn taking<T>(clock: &SimClock, cost: Duration) -> impl FnMut(T) -> T + Clone + Send + use<T> {
    let clock = clock.clone();
    move |record| {
        clock.advance(cost);
        record
    }
}

/// Calls `each` with the number of each second, and lets that second pass.
pub fn live(
    simulation: &mut Simulation,
    clock: &SimClock,
    seconds: std::ops::Range<i64>,
    mut each: impl FnMut(i64) -> Outcome,
) -> Outcome {
    for second in seconds {
        each(second)?;
        simulation.settle()?;
        clock.advance(secs(1));
    }
    Ok(simulation.settle()?)
}

/// Steps a job that never comes to rest until it is that old.
pub fn run_until(simulation: &mut Simulation, uptime: Duration) -> Outcome {
    while simulation.metrics().snapshot().uptime < uptime {
        simulation.step()?;
    }
    Ok(())
}

pub fn figures(metrics: &Metrics, name: &str) -> Figures {
    metrics.snapshot().operator(name).expect(name).total.clone()
}

#[track_caller]
pub fn only(metrics: &Metrics, fault: Fault) -> Diagnosis {
    let mut found = metrics.diagnose();
    assert_eq!(found.iter().map(|it| it.fault).collect::<Vec<_>>(), [fault], "{found:#?}");
    found.remove(0)
}

#[track_caller]
pub fn assert_healthy(metrics: &Metrics) {
    assert_eq!(metrics.diagnose(), []);
}

/// Drops what it is given.
#[derive(Clone, Default)]
pub struct Drain {
    pub is_clogged: Arc<AtomicBool>,
    pub on_prepare: Option<Arc<dyn Fn() -> Outcome + Send + Sync>>,
    pub on_commit: Option<Arc<dyn Fn() -> Outcome + Send + Sync>>,
}

impl<T: 'static> Sink<T> for Drain {
    type Writer = Drain;
    type Receipt = ();

    fn recover(&mut self, _: Vec<()>, _: &Host) -> Outcome {
        Ok(())
    }

    fn open(&mut self, _: &Host) -> Outcome<Drain> {
        Ok(self.clone())
    }

    fn prepare(&mut self, (): ()) -> Outcome {
        self.on_prepare.iter().try_for_each(|hook| hook())
    }

    fn commit(&mut self, (): ()) -> Outcome {
        self.on_commit.iter().try_for_each(|hook| hook())
    }
}

impl<T> Writer<T> for Drain {
    type Output = ();

    fn is_ready(&mut self) -> Outcome<bool> {
        Ok(!self.is_clogged.load(Relaxed))
    }

    fn write(&mut self, _: T) -> Outcome {
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Outcome<Option<()>> {
        Ok(Some(()))
    }
}

/// A live source with named partitions.
#[derive(Clone)]
pub struct Topic(Vec<(String, Queue)>);

#[derive(Clone, Default)]
pub struct Queue(Arc<Mutex<VecDeque<i64>>>);

impl Topic {
    pub fn new(names: &[&str]) -> Self {
        Topic(names.iter().map(|name| (name.to_string(), Queue::default())).collect())
    }

    pub fn send(&self, partition: usize, record: i64) -> Outcome {
        self.0[partition].1.0.lock().map_err(|_| "poisoned")?.push_back(record);
        Ok(())
    }
}

impl Source for Topic {
    type Reader = Queue;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Outcome<Vec<String>> {
        Ok(self.0.iter().map(|(name, _)| name.clone()).collect())
    }

    fn open(&mut self, partition: &str, _: Option<()>, _: &Host) -> Outcome<Queue> {
        Ok(self.0.iter().find(|(name, _)| name == partition).ok_or("no such partition")?.1.clone())
    }

    fn is_live(&self) -> bool {
        true
    }
}

impl Reader for Queue {
    type Record = i64;
    type Position = ();

    fn read(&mut self, out: &mut Emitter<'_, i64>) -> Outcome<ReadStatus> {
        self.0.lock().unwrap().drain(..).for_each(|record| out.emit(record));
        Ok(ReadStatus::Pending)
    }

    fn position(&self) {}
}
