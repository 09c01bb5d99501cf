//! A worker on a thread: one of its own, or for an inline job the host's.

use super::launch::Launch;
use super::worker::Worker;
use crate::checkpoint::Message;
use crate::error::{Error, Result};
use crate::wait::Parker;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// How often a spinning worker polls its entrances for each whole step.
const GLANCES: usize = 32;

/// The right to be one worker of one run, which does not end until all are given up.
pub(crate) struct Seat {
    pub(super) launch: Arc<Launch>,
    pub(super) index: usize,
    pub(super) taken: mpsc::Sender<()>,
}

/// A worker whose failures go to the coordinator.
pub(super) struct Seated {
    pub worker: Worker,
    messages: mpsc::Sender<Message>,
    _taken: mpsc::Sender<()>,
}

fn report<T>(messages: &mpsc::Sender<Message>, act: impl FnOnce() -> Result<T>) -> Result<T> {
    Error::contain("a worker", || Ok(act()?))
        .inspect_err(|error| _ = messages.send(Message::Failed(error.clone())))
}

impl Seated {
    pub fn take(Seat { launch, index, taken }: Seat) -> Result<Seated> {
        let messages = launch.plan.messages.clone();
        let worker = report(&messages, move || Worker::build(&launch, index))?;
        Ok(Seated { worker, messages, _taken: taken })
    }

    /// After an error, drop it.
    #[inline]
    pub fn act<T>(&mut self, act: impl FnOnce(&mut Worker) -> Result<T>) -> Result<T> {
        report(&self.messages, || act(&mut self.worker))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Idling {
    pub spin: Duration,
    pub yields: bool,
}

/// The whole of a worker's own thread.
pub(super) fn work(seat: Seat, parker: &Parker, idling: Idling) {
    let hub = Arc::clone(&seat.launch.plan.hub);
    hub.adopt_thread();
    // The coordinator has been told of any error.
    let _ = Seated::take(seat).and_then(|mut it| it.act(|worker| run(worker, parker, idling)));
    hub.release_thread();
}

fn run(worker: &mut Worker, parker: &Parker, idling: Idling) -> Result<()> {
    let mut idle_since = None;
    while !worker.should_exit() {
        if worker.step()? {
            idle_since = None;
        } else if idling.spin != Duration::MAX
            && idle_since.get_or_insert_with(Instant::now).elapsed() >= idling.spin
        {
            park(worker, parker, || Duration::MAX)?;
            idle_since = None;
        } else if idling.yields {
            std::thread::yield_now();
        } else {
            for _ in 0..GLANCES {
                if worker.glance()? {
                    idle_since = None;
                    break;
                }
            }
        }
    }
    Ok(())
}

/// Takes one more step, and if that finds no work, sleeps until there is some or for `longest`.
pub(super) fn park(
    worker: &mut Worker,
    parker: &Parker,
    longest: impl FnOnce() -> Duration,
) -> Result<()> {
    let (mut last_look, mut rested_at) = (Ok(false), None);
    parker.park(|| {
        last_look = worker.step();
        let is_idle = matches!(last_look, Ok(false)) && !worker.should_exit();
        rested_at = is_idle.then(|| worker.rest());
        if is_idle { worker.patience().min(longest()) } else { Duration::ZERO }
    });
    rested_at.into_iter().for_each(|at| worker.wake(at));
    worker.resume();
    last_look.map(drop)
}
